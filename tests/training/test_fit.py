"""`fit` on arrays."""

import dataclasses
import pickle

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.core.scaling import Affine
from smartnoise_jax.training.arrays import as_windows, standardised

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4, 2)) * [1e-3, 50] + [7, -1000]  # no column is near unit scale
Y = 2e3 * X[:, -1, 0] - 0.1 * X[:, 0, 1]
QUICK = {"seeds": 2, "epochs": 30, "learning_rate": 0.03}


def test_a_linear_rule_is_found_in_any_units_and_progress_is_told():
    shares = []
    fitted = sn.fit("linear", (X, Y), **QUICK, progress=lambda _, share: shares.append(share))
    np.testing.assert_allclose(fitted.predict(X), [Y, Y], atol=0.02 * Y.std())
    assert (shares[0], shares[-1], sorted(shares)) == (0, 1, shares)


def test_a_season_is_continued_at_a_level_that_training_never_saw():
    series = np.sin(np.arange(400)[:, None] * 2 * np.pi / 8 + [0, 1]) * [1, 30]
    both = sn.gather_windows(series, np.arange(19, 400), 20)
    fitted = sn.fit("mlp", (both[:, :16], both[:, 16:]), **QUICK, options={"hidden": 16})
    errors = fitted.predict(both[:, :16] + 500) - (both[:, 16:] + 500)
    assert np.abs(errors / [1, 30]).max() < 0.1


@pytest.mark.parametrize("features", [1, 2])
def test_paths_of_other_columns_are_not_taken_for_the_features_own(features, tmp_path):
    x = X[..., :features]
    y = 3 + 1e4 * x[:, -2:, ::-1]
    sn.fit("linear", (x, y), **QUICK).save(tmp_path / "fitted")
    errors = (sn.load_fitted(tmp_path / "fitted").predict(x) - y) / y.std(axis=0)
    assert np.abs(errors).max() < 0.05


def test_one_series_needs_no_axis_of_features_and_a_path_may_be_of_the_first_alone():
    both = sn.gather_windows(RNG.normal(0.3, 1, (400, 2)).cumsum(axis=0), np.arange(11, 400), 12)
    x, y, options = both[:, :8], both[:, 8:, :1], QUICK | {"epochs": 3}
    flat = sn.fit("linear", (x[..., 0], y[..., 0]), **options).predict(x[..., 0])
    np.testing.assert_array_equal(
        flat, sn.fit("linear", (x[..., :1], y), **options).predict(x[..., :1])[..., 0]
    )
    first = sn.fit("linear", (x, y), continues=True, **options)
    np.testing.assert_allclose(first.predict(x + 1000), first.predict(x) + 1000, atol=0.01)


def test_arrays_as_people_have_them_give_the_same_fit_also_in_64_bits():
    x, y, options = X[..., 1].copy(), np.median(Y) < Y, QUICK | {"task": "class", "epochs": 2}
    x[::7, 1] = np.nan
    fitted = sn.fit("linear", (x, y), **options)
    masked = np.ma.masked_equal(np.nan_to_num(x, nan=-9999), -9999)
    with jax.enable_x64(True):
        again = sn.fit("linear", (masked, pd.DataFrame(y)), **options)
        found = pickle.loads(pickle.dumps(again)).predict(pd.DataFrame(x).convert_dtypes())
    np.testing.assert_array_equal(found, fitted.predict(x))
    with pytest.raises(sn.InputError, match="example, time, feature"):
        fitted.predict(x[0, :, None])


def test_a_fit_that_learned_nothing_says_so_and_an_own_task_must_be_given_again(tmp_path):
    own = dataclasses.replace(sn.TASKS["value"], link=lambda output: output + 1)
    with pytest.warns(UserWarning, match="no seed did better"):
        sn.fit("linear", (X, Y), validation=(X, 2 * Y.mean() - Y), task=own, seeds=1).save(
            tmp_path / "fitted"
        )
    with pytest.raises(sn.InputError, match="a task of your own"):
        sn.load_fitted(tmp_path / "fitted")
    np.testing.assert_allclose(
        sn.load_fitted(tmp_path / "fitted", task=own).predict(X), Y.mean() + Y.std(), 0.05
    )


def test_validation_chooses_the_strength_and_scores_the_kept_weights():
    x, y = RNG.normal(size=(1040, 10, 4)), RNG.normal(size=1040)
    y += x[:, -1, 0]
    held_out = x[40:], y[40:]
    fitted = sn.fit(
        "linear",
        (x[:40], y[:40]),
        validation=held_out,
        augment="white",
        strengths=[500, 0.2],
        **QUICK,
    )
    assert fitted.strength == 0.2
    by_hand = np.mean((fitted.predict(x[40:]) - y[40:]) ** 2, axis=1) / y[:40].var()
    np.testing.assert_allclose(fitted.validation_loss, by_hand, rtol=1e-4)


def test_a_function_gets_the_users_units_and_may_move_the_target():
    def double_the_slope(key, x, y):
        return x, y - 0.1 * (x[:, 0, 1] + 1000)

    moved = np.asarray(double_the_slope(None, X, Y)[1])
    fitted = sn.fit("linear", (X, Y), validation=(X, moved), augment=double_the_slope, **QUICK)
    np.testing.assert_allclose(fitted.predict(X), [moved, moved], atol=0.02 * moved.std())


def test_windows_end_together_and_missing_values_take_the_last_known_one():
    windows = as_windows([[1.0, np.nan, 3], [5, np.nan], [7]], "x")
    found = standardised(windows, Affine(2.0, 1.0), fills=True)[..., 0] + 2
    assert found.tolist() == [[1, 1, 3], [2, 5, 5], [2, 2, 7]]
    assert as_windows([[1, 2, 3, 4]], "x", (3, 1)).ravel().tolist() == [2, 3, 4]


def test_classes_in_sorted_rows_of_unequal_length_are_all_learned():
    y = np.repeat([0, 1, 2], 20)
    x = [RNG.normal(label, 0.1, (RNG.integers(3, 7), 1)) for label in y]
    fitted = sn.fit("cnn", (x, y), task="class", **QUICK, options={"hidden": 8, "layers": 1})
    chances = fitted.predict(x)
    np.testing.assert_allclose(chances.sum(axis=2), 1, rtol=1e-5)
    assert (chances.argmax(axis=2) == y).all()


def test_a_held_out_path_overlaps_no_training_path():
    train, held_out = sn.TASKS["value"].hold_out(np.zeros((100, 5, 1)), 0.2)
    assert (train[-1], held_out[0], held_out[-1]) == (75, 80, 99)


class Normed(nn.Module):
    rate: float = 0.1
    slope: float = 1.0

    @nn.compact
    def __call__(self, windows, train):
        x = nn.BatchNorm(not train, momentum=0.9)(5 + 3 * windows.reshape(len(windows), -1))
        return nn.Dense(1)(self.slope * nn.Dropout(self.rate)(x, deterministic=not train))


def test_an_own_model_may_use_dropout_and_batch_statistics(tmp_path):
    fitted = sn.fit(Normed(), (X, Y), augment=sn.fit_noise(X, "joint", 0.05), **QUICK)
    statistics = fitted.weights["statistics"]["batch_stats"]["BatchNorm_0"]
    np.testing.assert_allclose(statistics["mean"], 5, atol=0.5)
    np.testing.assert_allclose(statistics["var"], 9, rtol=0.2)
    forecasts = fitted.predict(X)
    assert 0.002 < np.mean((forecasts - Y) ** 2) / Y.var() < 0.05  # dropout shrinks the weights
    np.testing.assert_allclose(fitted.predict(X[:1]), forecasts[:, :1], rtol=1e-6)

    fitted.save(tmp_path / "fitted")
    np.testing.assert_array_equal(
        sn.load_fitted(tmp_path / "fitted", Normed()).predict(X), forecasts
    )
    with pytest.raises(sn.InputError, match="a model of your own, Normed"):
        sn.load_fitted(tmp_path / "fitted")
    with pytest.raises(sn.InputError, match="not the one that was trained"):
        sn.load_fitted(tmp_path / "fitted", Normed(slope=2))
    (tmp_path / "fitted").write_bytes((tmp_path / "fitted").read_bytes()[:-9])
    with pytest.raises(sn.InputError, match="is damaged"):
        sn.load_fitted(tmp_path / "fitted", Normed())


class AlwaysDropping(nn.Module):
    deterministic: bool | None = False

    @nn.compact
    def __call__(self, windows):
        return nn.Dense(1)(nn.Dropout(0.5, deterministic=self.deterministic)(windows[:, -1]))


class Wide(nn.Module):
    @nn.compact
    def __call__(self, windows):
        return nn.Dense(3)(windows[:, -1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "lsmt"}, "unknown model 'lsmt'"),
        ({"model": "no_such_module:Net"}, "cannot be imported"),
        ({"model": "os:getcwd"}, "no subclass of flax.linen.Module"),
        ({"model": AlwaysDropping()}, "an argument `train`"),
        ({"model": Wide()}, r"must give \[batch\], not \[batch, 3\]"),
        ({"model": Normed(), "augment": "dropout"}, "no argument `dropout`"),
        ({"options": {"depth": 3}}, "no option 'depth'"),
        ({"options": {"average": 0}}, "whole number"),
        ({"task": "values"}, "task must be one of"),
        ({"task": "direction"}, "0 or 1"),
        ({"task": "class"}, "whole numbers"),
        ({"train": X}, r"a pair \(x, y\)"),
        ({"train": (X, Y[1:])}, "one target for each"),
        ({"train": (X[0, 0], Y)}, r"\[example, time, feature\]"),
        ({"train": (X, np.where(Y[0] < Y, np.nan, Y))}, "a target is NaN"),
        ({"train": (np.where(X[0] < X, np.inf, X), Y)}, "infinity"),
        ({"train": (X[:1], Y[:1])}, "too few examples"),
        ({"validation": (X[..., :1], Y)}, r"\[example, time, 2\], as in training"),
        ({"validation": 1.5}, "a share below 1"),
        ({"augment": "papr"}, "unknown augmentation"),
        ({"augment": lambda key, x, y: x}, r"must return \(inputs, targets\)"),
        ({"augment": lambda key, x, epoch: x * epoch}, "wrap a noise function"),
        ({"augment": sn.Mixup}, "Mixup cannot be"),
        ({"augment": sn.fit_noise}, "fit_noise cannot be"),
        ({"augment": sn.Augmenter(lambda _: np.add)}, "a pytree of numbers"),
        ({"augment": sn.Mixup(), "train": (X + 1e9, Y)}, "too far from 0"),
        ({"task": "direction", "train": (X, np.arange(600) > 400)}, "all have one label"),
        ({"train": (X, ["a"] * 600)}, "must be numbers"),
        ({"train": (X[:20], np.zeros((20, 30, 2))), "continues": True}, "too few examples"),
        ({"continues": True}, "to continue x"),
        ({"model": AlwaysDropping(None)}, "an argument `train`"),
        ({"strengths": [1]}, "by name"),
        ({"seeds": 0}, "seeds must be"),
        ({"learning_rate": 1e12}, "every seed diverged"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(sn.InputError, match=message):
        sn.fit(**{"model": "linear", "train": (X, Y), "seeds": 1, "epochs": 1} | changes)


class Shaped(nn.Module):
    outputs: tuple = ()
    width: int = 3

    @nn.compact
    def __call__(self, windows):
        return nn.Dense(self.outputs[0])(nn.Dense(self.width)(windows[:, -1])).squeeze()


def test_a_module_or_its_class_is_told_its_outputs(tmp_path):
    options = {"task": "class", "seeds": 1, "epochs": 1}
    fitted = sn.fit(Shaped, (X, np.arange(600) % 3), options={"width": np.int64(2)}, **options)
    fitted.save(tmp_path / "fitted")
    for model in (Shaped, Shaped(width=2)):
        found = sn.load_fitted(tmp_path / "fitted", model).predict(X[:1])
        np.testing.assert_array_equal(found, fitted.predict(X[:1]))
    with pytest.raises(sn.InputError, match="not the one that was trained"):
        sn.load_fitted(tmp_path / "fitted", Shaped())


def test_fitted_noise_is_called_in_either_way():
    x, key = jnp.array(RNG.normal(size=(8, 3, 2))), jax.random.key(0)
    noise, y = sn.fit_noise(x, alpha=0.5), np.arange(8)
    for epoch, alone in (
        (0, noise(key, x)),
        (2, noise(key, x, np.array([2]))),
        (2, noise(key, x, epoch=2)),
    ):
        np.testing.assert_array_equal(noise(key, x, y, epoch)[0], alone)
    assert noise(key, x, y)[1] is y


@pytest.mark.parametrize(("margin", "strength"), [(None, 0), (lambda _: 1e9, 1), (lambda _: 1, 0)])
def test_a_lower_strength_has_to_win_by_the_augmenters_margin(margin, strength):
    def at(_, strength, __):
        return lambda key, x, y: (x, y + 0.3 * strength)

    shift = sn.Augmenter(lambda _: None, (0.0, 1.0), at, margin=margin)
    noisy = Y + np.random.default_rng(1).normal(0, Y.std(), len(Y))
    assert sn.fit("linear", (X, noisy), augment=shift, **QUICK).strength == strength
