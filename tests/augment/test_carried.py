import functools

import jax
import numpy as np
import pytest
from scipy import signal, special

import smartnoise_jax as sn

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
X = (5 + signal.lfilter([1], [1, -0.6], RNG.normal(size=(4000, 6, 2)), axis=1)).astype(np.float32)
call = jax.jit(lambda carried, x, y: carried(KEY, x, y))
close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4)


def rule(x):
    x = np.asarray(x) - 5
    return x[:, -1, 0] - 0.5 * x[:, 1, 1] + 0.7 * x[:, 2, 0] * x[:, -1, 1]


def windows_of(series, steps, horizon):
    both = np.lib.stride_tricks.sliding_window_view(series, steps + horizon, axis=0).swapaxes(1, 2)
    return both[:, :steps], both[:, steps:]


@pytest.mark.parametrize("sd", [1.0, 3.0])
def test_windows_keep_their_mean_and_covariance_and_a_value_keeps_its_rule(sd):
    luck = 0.5 * RNG.normal(size=len(X))
    x, y = map(np.asarray, call(sn.fit_carried(X, rule(X) + luck, sd), X, rule(X) + luck))
    flat, noisy = (own.reshape(len(X), -1) for own in (X, x))
    close(noisy.mean(axis=0), flat.mean(axis=0), atol=0.07)
    close(np.cov(noisy.T), np.cov(flat.T), atol=0.15)
    kept = 1 / np.sqrt(1 + sd**2)
    assert np.corrcoef(flat[:, -1], noisy[:, -1])[0, 1] == pytest.approx(kept, abs=0.04)
    assert np.median(np.abs(y - rule(x) - kept * luck)) < 0.05


def test_a_direction_becomes_a_probability_that_is_right_on_average():
    rose = RNG.uniform(size=len(X)) < special.expit(rule(X))
    x, y = map(np.asarray, call(sn.fit_carried(X, rose, 3.0), X, rose))
    assert 0 <= y.min() < y.max() <= 1
    chance = special.expit(rule(x))
    for low in (0.1, 0.4, 0.7):
        alike = (low < chance) & (chance < low + 0.2)
        assert y[alike].mean() == pytest.approx(chance[alike].mean(), abs=0.03)


def test_a_path_goes_on_as_the_noisy_window_does():
    time = np.arange(900)[:, None]
    waves = np.hstack([50 + 10 * np.sin(2 * np.pi * time / 12), np.cos(2 * np.pi * time / 8)])
    x, y = windows_of(waves, 48, 24)
    noisy_x, noisy_y = map(np.asarray, call(sn.fit_carried(x, y), x, y))
    assert noisy_x[:, -1].std(axis=0) == pytest.approx(np.sqrt(1.5) * waves.std(axis=0), rel=0.1)
    close(noisy_y, noisy_x[:, 24:], atol=0.05)


def test_the_path_of_a_random_walk_is_carried_by_its_last_value_and_keeps_its_gaps():
    x, y = windows_of(np.random.default_rng(1).normal(size=(3000, 3)).cumsum(axis=0), 40, 10)
    y = y[..., 0].copy()
    y[::7, 3] = np.nan
    noisy_x, noisy_y = call(sn.fit_carried(x, y, 100.0, task="forecast"), x, y)
    np.testing.assert_array_equal(np.isnan(noisy_y), np.isnan(y))
    assert np.nanstd(noisy_y - noisy_x[:, -1, :1]) < 0.25 * np.nanstd(y - x[:, -1, :1])


@pytest.mark.parametrize("gaps", [(1000, 1, 2), (1000, 12, 2)], ids=["paths", "steps"])
def test_missing_paths_and_steps_cost_the_teacher_little(gaps):
    rng, time = np.random.default_rng(4), np.arange(1035)[:, None]
    x, y = windows_of(np.sin(2 * np.pi * time / [12, 8]) + rng.normal(0, 0.3, (1035, 2)), 24, 12)

    def error(known):
        return np.mean((sn.fit_carried(x, known).paths + x.mean(axis=1, keepdims=True) - y) ** 2)

    assert error(np.where(rng.uniform(size=gaps) < 0.3, np.nan, y)) < 1.25 * error(y)


def test_a_few_wild_stretches_do_not_mislead_the_teacher_of_paths():
    rng, time = np.random.default_rng(4), np.arange(2000)[:, None]
    series = np.sin(2 * np.pi * time / 12) + 0.1 * rng.normal(size=(2000, 1))
    series[500:520] += 8 * rng.normal(size=(20, 1)).cumsum(axis=0)
    x, y = windows_of(series, 24, 12)
    carried = sn.fit_carried(x, y)
    calm = slice(600, None)
    taught = carried.paths[calm] + x[calm].mean(axis=1, keepdims=True)
    centred = [(own - x.mean(axis=1, keepdims=True))[..., 0] for own in (x, y)]
    plain = centred[0] @ np.linalg.lstsq(*centred)[0] - centred[1]
    assert np.mean((taught - y[calm]) ** 2) < np.mean(plain[calm] ** 2) / 4


@pytest.mark.parametrize("normalise", [False, True])
def test_its_defaults_help_a_network_on_a_short_series(normalise):
    time = np.arange(900)[:, None]
    drift = 0.05 * np.random.default_rng(5).normal(size=(900, 2)).cumsum(axis=0)
    series = (
        np.sin(2 * np.pi * time / 12) + drift + np.random.default_rng(6).normal(0, 0.5, (900, 2))
    )
    x, y = windows_of(series, 36, 12)
    options = {"validation": (x[160:220], y[160:220]), "seeds": 2, "normalise": normalise}
    plain, noisy = (
        np.mean(
            (sn.fit("mlp", (x[:150], y[:150]), augment=own, **options).predict(x[240:]) - y[240:])
            ** 2
        )
        for own in (None, sn.fit_carried(x[:150], y[:150]))
    )
    assert noisy < plain


@pytest.mark.parametrize("is_one_hot", [False, True])
def test_a_class_gets_noise_from_its_own_examples_and_keeps_its_label(is_one_hot):
    classes = np.arange(len(X)) % 3
    x = (X - 5) * (1 + classes[:, None, None]) + 20 * classes[:, None, None]
    y = np.eye(3)[classes] if is_one_hot else classes
    noisy, same = map(np.asarray, call(sn.fit_carried(x, y), x, y))
    np.testing.assert_array_equal(same, y)
    for own in (classes == n for n in range(3)):
        assert noisy[own].mean() == pytest.approx(x[own].mean(), abs=0.2)
        assert 1 < noisy[own, -1].std() / x[own, -1].std() < 1.3


def test_some_examples_of_a_class_stay_almost_as_they_are_however_strong_the_noise():
    classes = np.arange(len(X)) % 2
    noisy = call(sn.fit_carried(X, classes, 100.0, task="class"), X, classes)[0]
    least, middle = np.quantile(np.std(noisy - X, axis=(1, 2)) / X.std(), [0.05, 0.5])
    assert least < 0.05 < 0.2 < middle < 0.7


TARGETS = {
    "value": rule(X[:40]),
    "column": rule(X[:40])[:, None],
    "vector": X[:40, 0] ** 2,
    "direction": rule(X[:40]) > 0,
    "classes": np.arange(40) % 4,
    "path": X[40:80, :3],
    "window": X[:40],
}


@pytest.mark.parametrize("kind", TARGETS)
def test_at_zero_nothing_changes_even_with_two_examples_or_a_constant_feature(kind):
    x, y = X[:40] * [1, 0], TARGETS[kind]
    for count in (2, 40):
        carried = sn.fit_carried(x[:count], y[:count])
        assert all(np.isfinite(own).all() for own in call(carried, x[:2], y[:2]))
        noisy_x, noisy_y = call(carried._replace(sd=0.0), x[:2], y[:2])
        close(noisy_x, x[:2]), close(noisy_y, y[:2])


@pytest.mark.parametrize("labels", [lambda c: c[:, None], lambda c: c + 1, lambda c: 1.0 * c])
def test_classes_stay_whole_however_they_are_numbered(labels):
    y = labels(np.arange(40) % 3)
    np.testing.assert_array_equal(call(sn.fit_carried(X[:40], y), X[:40], y)[1], y)


def test_a_path_in_other_units_is_not_taken_to_continue_the_window():
    x, returns = 100 + X[:200], 0.01 * (X[200:400, :3] - 5)
    assert np.abs(call(sn.fit_carried(x, returns), x, returns)[1]).max() < 0.1
    for targets in (returns, x):
        np.testing.assert_array_equal(jax.jit(sn.warp)(KEY, x, targets)[1], targets)


def test_dates_put_shuffled_windows_back_in_order_for_the_teacher():
    x, y = windows_of(np.random.default_rng(2).normal(size=(200, 1)).cumsum(axis=0), 40, 20)
    order = np.random.default_rng(3).permutation(len(x))
    shuffled = sn.fit_carried(x[order], y[order], dates=order)
    close(shuffled.paths, sn.fit_carried(x, y).paths[order], atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X[:, 0]}, "shaped"),
        ({"y": rule(X)[1:]}, "shaped"),
        ({"x": X * np.nan}, "in x"),
        ({"y": np.r_[np.nan, rule(X)[1:]]}, "in y"),
        ({"x": X.astype(float) + 1e8}, "too far from 0"),
        ({"x": X * 1e20}, "scale it down"),
        ({"sd": -1}, "sd must"),
        ({"dates": [1, 2]}, "dates"),
        ({"task": "rank"}, "task must"),
        *(({"task": task}, task) for task in ("forecast", "direction", "class", "reconstruction")),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(sn.InputError, match=message):
        sn.fit_carried(**{"x": X, "y": rule(X)} | change)


def test_raw_variances_stay_positive_and_keep_their_size():
    rng = np.random.default_rng(0)
    level = signal.lfilter([0.25], [1, -0.97], rng.normal(size=3000))
    rows = 1e-4 * np.exp(level + 0.5 * rng.normal(size=3000))
    both = np.lib.stride_tricks.sliding_window_view(rows, 11)
    x, y = both[:, :10, None], both[:, 10]
    carried = sn.fit_carried(x, y, 1.5, task="variance")
    new_x, new_y = call(carried, x, y)
    assert new_x.min() >= 0 and new_y.mean() == pytest.approx(y.mean(), rel=0.1)
    close(np.log(new_x + 1e-9).std(), np.log(x).std(), atol=0.1)
    np.testing.assert_allclose(call(carried._replace(sd=0.0), x, y)[1], y, rtol=1e-3)


def test_masks_stray_fill_values_and_one_hot_labels_are_named():
    x, y = X[:300].copy(), X[:300, -1, 0] > 0
    with pytest.raises(sn.InputError, match='task="class"'):
        call(sn.fit_carried(x, y), x, np.eye(2)[y * 1])
    x[1, 0, 0] = 9.97e36
    for given, message in (x, "x goes past"), (np.ma.masked_greater(x, 1e30), "NaN"):
        with pytest.raises(sn.InputError, match=message):
            sn.fit_carried(given, y)
