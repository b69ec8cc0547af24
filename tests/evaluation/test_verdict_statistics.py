"""The verdict against published tests, and on simulations whose answer is known."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from arch.bootstrap import MCS
from scipy import signal, stats
from statsmodels.tsa.stattools import diebold_mariano_test

from smartnoise_jax.core.dependence import label_overlap
from smartnoise_jax.evaluation.verdict import compare


@pytest.fixture
def calibration(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return importlib.import_module("calibrate_verdict")


def summed(shocks, horizon):
    """Each row's next `horizon` shocks, with unit variance."""
    totals = np.cumsum(shocks, axis=-1)
    return (totals[..., horizon:] - totals[..., :-horizon]) / np.sqrt(horizon)


@pytest.mark.parametrize("world", ["like the demo", "two noisy seeds", "few examples"])
def test_false_alarms_are_rare_and_the_stated_size_is_found(calibration, world):
    rates = calibration.calibrate(calibration.PUBLISHED[world], runs=150, power_runs=100)
    assert rates["false_alarms"].max() <= 0.09  # 7%, and the noise of 150 runs
    assert rates["power"] >= 0.7
    assert world != "like the demo" or rates["width"] < 2.5


@pytest.mark.parametrize("horizon", [1, 10])
def test_one_pair_agrees_with_the_diebold_mariano_test_of_statsmodels(horizon):
    rng, ratios, agreements = np.random.default_rng(horizon), [], []
    for _ in range(200):
        target, first, second = summed(rng.normal(size=(3, 1000 + horizon)), horizon)
        first, second = 0.5 * rng.uniform(0.6, 1.4) * first, 0.5 * second
        arms = {"b": second, "a": first}
        verdict = compare(arms, target, np.arange(1000), task="value", overlap=horizon)
        (ours,) = verdict.differences
        theirs = diebold_mariano_test(
            target, first, second, lags=4 * horizon, horizon=horizon, harvey_adj=True
        )
        assert np.sign(ours.estimate) == np.sign(theirs.statistic)
        their_margin = stats.t.ppf(0.975, 999) * ours.estimate / theirs.statistic
        ratios.append((ours.high - ours.estimate) / their_margin)
        agreements.append(ours.is_called == (theirs.pvalue < 0.05))
        assert theirs.pvalue < 0.06 or not ours.is_called
    assert 1.0 < np.median(ratios) < (1.15 if horizon == 1 else 1.3)
    assert np.mean(agreements) > 0.85


def test_the_best_arms_are_those_of_archs_model_confidence_set():
    rng = np.random.default_rng(0)
    for _ in range(5):
        losses = rng.normal(size=(500, 1)) + rng.normal(size=(500, 6)) + [0, 0, 0.02, 0.4, 0.5, 1]
        theirs = MCS(losses, 0.05, block_size=1, seed=0)
        theirs.compute()
        ours = compare({str(n): own for n, own in enumerate(losses.T)}, None, metric="loss")
        assert sorted(map(int, ours.best)) == sorted(theirs.included)


@pytest.mark.parametrize(("luck", "more"), [(0.0, "dates"), (0.15, "seeds")])
def test_as_many_seeds_or_dates_as_it_asks_for_settle_a_difference(luck, more):
    rng = np.random.default_rng(0)

    def found(seeds, dates, exactly=False):
        gaps = luck * rng.normal(size=(seeds, 1)) + (0.1 if luck else 1) * rng.normal(size=dates)
        arms = {"a": np.ones(dates), "b": 1.05 + gaps - (gaps.mean() if exactly else 0)}
        return compare(arms, None, np.arange(dates), metric="loss").differences[0]

    settled = []
    for _ in range(100):
        first = found(8, 400, exactly=True)
        if not first.is_called:
            needed = {"seeds": first.seeds_needed, "dates": first.dates_needed}
            assert [name for name, count in needed.items() if count] == [more]
            settled.append(found(first.seeds_needed or 8, first.dates_needed or 400).is_called)
    assert 0.65 < np.mean(settled) < 0.95


def share_called(make, outcome, **options):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(40):
        arms = make(rng)
        dates = np.arange(next(iter(arms.values())).shape[-1])
        outcomes.append(compare(arms, None, dates, metric="mse", **options).differences[0].outcome)
    return np.mean(np.array(outcomes) == outcome)


def path_losses(rng, windows, horizon, harm):
    """Two arms of 3 seeds, and two baselines. An hour's errors are heavy-tailed and last days."""
    hours = windows + horizon
    trouble = signal.lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], rng.normal(size=(5, hours)))
    hourly = (0.85 * trouble[0] + 0.5 * trouble[1:]) ** 2
    plain, noisy, *others = summed(hourly, horizon) / np.sqrt(horizon)
    seeds = 1 + 0.002 * rng.normal(size=(2, 3, 1))
    noisy = 0.6 * plain + 0.4 * noisy
    if harm:  # as it was measured
        noisy *= (1 + harm) * plain.mean() / noisy.mean()
    arms = {"linear": plain * seeds[0], "linear_paper": noisy * seeds[1]}
    return {name: 0.37 * own for name, own in arms.items()} | {
        "no_skill": 0.39 * others[0],
        "ridge": 0.37 * others[1],
    }


def test_a_harm_of_18_per_cent_on_four_months_of_hours_is_decided():
    options = {"overlap": 96, "primary": [("linear_paper", "linear")]}
    assert share_called(lambda rng: path_losses(rng, 2785, 96, 0.18), "worse", **options) >= 0.7
    assert share_called(lambda rng: path_losses(rng, 2785, 96, 0), "worse", **options) <= 0.1


@pytest.mark.parametrize(("horizon", "windows"), [(336, 2545), (720, 2161)])
def test_a_large_difference_is_decided_at_the_benchmarks_long_horizons(horizon, windows):
    options = {"overlap": horizon, "primary": [("linear_paper", "linear")]}
    for harm, outcome in ((1.0, "worse"), (0.0, "no detectable difference")):

        def make(rng, harm=harm):
            return path_losses(rng, windows, horizon, harm)

        assert share_called(make, outcome, **options) >= 0.8


def test_an_error_of_19_against_77_is_decided_on_one_year_of_seasons():
    def make(rng):
        season = 1 + 0.9 * np.cos(2 * np.pi * (np.arange(365) / 365 + rng.uniform()))
        arms = {"no_skill": 0.77 * season * rng.chisquare(1, 365)}
        return arms | {f"arm{n}": 0.19 * season * rng.chisquare(1, (4, 365)) for n in range(6)}

    assert share_called(make, "better", primary=[("arm0", "no_skill")]) >= 0.9


def test_labels_that_outlast_the_period_keep_their_whole_overlap():
    dates = np.arange(5)
    assert label_overlap(dates, dates + 24) == 24
    assert label_overlap(dates, dates + 1) == 1
