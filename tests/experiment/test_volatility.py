"""`--config=volatility`, where the true variance is known."""

import jax
import numpy as np
import pandas as pd
import pytest
from arch import arch_model

import smartnoise_jax as sn
from smartnoise_jax.baselines import garch
from smartnoise_jax.data.synthetic import garch_walk, random_walk
from smartnoise_jax.data.variances import log_returns

ALPHA, BETA = 0.15, 0.8


@pytest.fixture(scope="module")
def bars():
    return garch_walk(2500, 10, ALPHA, BETA)


@pytest.fixture(scope="module")
def run(bars, tmp_path_factory):
    settings = {
        "seeds": 2,
        "model.hidden": 16,
        "model.layers": 1,
        "window": 5,
        "tune.boosting": [2],
    }
    settings |= {"train.learning_rate": 0.003, "tune.carried": [1.5]}
    arms = ["no_skill", "ewma", "har", "garch", "glm", "boosted_trees", "mlp_carried"]
    out = tmp_path_factory.mktemp("volatility")
    return sn.run(
        "volatility", bars.drop(columns="variance"), out, settings=settings | {"arms": arms}
    )


def qlike(forecast, realised):
    return np.mean(realised / forecast - np.log(realised / forecast) - 1)


def test_the_label_and_its_score_are_as_defined(run, bars):
    close = bars.pivot(index="timestamp", columns="symbol", values="close")
    realised = (np.log(close).diff() ** 2).rolling(5).sum().shift(-5).stack()
    windows = run.windows()
    at = pd.MultiIndex.from_frame(windows[["timestamp", "symbol"]])
    np.testing.assert_allclose(windows["target"], realised[at], rtol=1e-6)
    by_hand = qlike(run.forecasts("har")[0], windows["target"])
    assert run.arm("har")["test"]["qlike"] == pytest.approx(by_hand, rel=1e-5)


def test_garch_all_but_finds_the_truth_and_the_others_come_near(run, bars):
    windows = run.windows().merge(bars.astype({"timestamp": "M8[us]"}))
    kept = ((ALPHA + BETA) ** np.arange(5)).sum()
    best = qlike(5e-4 + kept * (windows["variance"] - 1e-4), windows["target"])
    scores = {name: arm["test"]["qlike"] / best for name, arm in run.results["arms"].items()}
    assert scores.pop("garch") == pytest.approx(1, abs=0.01)
    assert scores.pop("no_skill") > 1.15
    assert all(0.995 < score < 1.07 for score in scores.values()), scores


def test_every_arm_predicts_what_the_run_scored(run, bars):
    for arm in run.results["arms"]:
        found = run.windows().merge(sn.predict(run, bars.drop(columns="variance"), arm=arm))
        np.testing.assert_allclose(found["forecast"], run.forecasts(arm).mean(0), rtol=1e-4)


def test_garchs_forecasts_are_those_of_arch(bars):
    returns = log_returns(bars["close"][:2500].to_numpy())[1:]
    fit = arch_model(100 * returns, mean="zero").fit(disp="off")
    params = garch.fit_one(returns)
    np.testing.assert_allclose(params * [1e4, 1, 1], fit.params, rtol=0.01)
    theirs = fit.forecast(horizon=7, start=500).variance.sum(axis=1)
    ours = garch.variance_ahead((100 * returns) ** 2, *fit.params, 7)
    np.testing.assert_allclose(ours[500:], theirs, rtol=1e-6)


def test_a_price_that_stood_still_and_a_bad_tick_leave_every_score_finite(simple_run):
    bars = random_walk(900, 3)
    prices = ["open", "high", "low", "close"]
    for start in (200, 1600):
        bars.loc[start : start + 130, prices] = bars.loc[start, "close"]
    bars.loc[2000, prices] *= 10
    run = simple_run("volatility", bars, {"arms": ["no_skill", "ewma", "har", "garch", "glm"]})
    assert run.results["data"]["windows_left_out"]["tie"] > 250
    assert all(0 < arm["test"]["qlike"] < 5 for arm in run.results["arms"].values())
    with pytest.raises(sn.InputError, match="every variance"):
        simple_run("volatility", bars, {"evaluate.null": True})


def test_carried_noise_keeps_a_variance_above_0_and_keeps_its_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2, 2))
    y = np.exp(0.5 * x[:, -1, 0]) * rng.chisquare(1, len(x))
    noisy_x, noisy_y = sn.fit_carried(x, y, 2.0, task="variance")(jax.random.key(0), x, y)
    assert noisy_y.min() > 0
    assert np.mean(noisy_y / np.exp(0.5 * noisy_x[:, -1, 0])) == pytest.approx(1, abs=0.03)
