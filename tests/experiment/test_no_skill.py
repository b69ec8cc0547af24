"""The yardstick, against series whose best forecast is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, rankdata

import smartnoise_jax as sn
from smartnoise_jax.data.synthetic import random_walk

RNG = np.random.default_rng(0)
DAYS = pd.date_range("2000", periods=3000)
NOISE = {
    "white noise": RNG.normal(size=3000),
    "returns": 0.01 * RNG.standard_t(3, 3000),
    "ranks": rankdata(RNG.random(3000)),
    "counts": RNG.poisson(2, 3000),
}


def series(values):
    return pd.DataFrame({"date": DAYS[: len(values)], "y": values})


def score(run, arm, metric=None):
    return run.results["arms"][arm]["test"][metric or run.results["loss"]]


@pytest.mark.parametrize("name", NOISE)
def test_on_noise_no_skill_is_as_good_as_the_mean(simple_run, name):
    run = simple_run("series", series(NOISE[name]), {"arms": ["majority", "no_skill", "glm"]})
    assert run.results["verdict"]["headline"] == "Nothing beats no_skill."
    windows = run.windows()
    best = np.mean(((windows["target"] - NOISE[name].mean()) / windows["scale"]) ** 2)
    assert [score(run, "no_skill"), score(run, "majority")] == pytest.approx([best] * 2, rel=0.01)


@pytest.mark.parametrize(
    ("name", "label"),
    [("ranks", "direction"), ("counts", "direction"), ("white noise", "trend")],
)
def test_a_direction_is_judged_against_what_the_mean_implies(simple_run, name, label):
    changes = {"label.kind": label, "label.horizon": 3, "label.average": 3}
    run = simple_run("series", series(NOISE[name]), changes)
    assert run.results["verdict"]["headline"] == "Nothing beats no_skill."
    assert score(run, "no_skill") < score(run, "glm") + 0.005
    assert score(run, "no_skill", "accuracy") > 0.72


def test_an_autoregression_gets_its_textbook_forecast_in_each_symbol(simple_run):
    shocks, path = RNG.normal(size=(2, 3000)), np.zeros((2, 3000))
    for day in range(1, 3000):
        path[:, day] = 0.7 * path[:, day - 1] + shocks[:, day]
    frames = [series(path[0] + 50).assign(symbol="A"), series(3 * path[1]).assign(symbol="B")]
    value, direction = (
        simple_run("series", pd.concat(frames), {"label.kind": kind, "label.horizon": 2})
        for kind in ("value", "direction")
    )
    windows = value.windows()
    size = np.where(windows["symbol"] == "A", 1, 3)
    change = (0.7**2 - 1) * (windows["now"] - 50 * (windows["symbol"] == "A")) / size
    found = (value.forecasts("no_skill")[0] - windows["now"]) / size
    assert np.abs(found - change).mean() < 0.1  # persistence is off by 0.57
    chance = norm.cdf(change / np.sqrt(1 + 0.7**2))
    assert np.abs(direction.forecasts("no_skill")[0] - chance).mean() < 0.035  # 0.5 is off by 0.17


def test_for_prices_that_walk_it_stays_persistence(simple_run):
    run = simple_run("demo", random_walk(900, 2), {"label.kind": "value"})
    np.testing.assert_allclose(run.forecasts("no_skill")[0], run.windows()["now"])


@pytest.mark.parametrize(("days", "season"), [(DAYS, 7), (pd.bdate_range("2000", periods=3000), 5)])
def test_season_and_horizon_follow_the_clock(simple_run, days, season):
    rng = np.random.default_rng(1)
    values = np.sin(2 * np.pi * np.arange(3000) / season) + rng.normal(0, 0.03, 3000)
    frame = pd.DataFrame({"date": days, "y": values})
    full, gappy = (
        simple_run("series", own, {"label.season": season, "window": 8})
        for own in (frame, frame[rng.random(3000) > 0.3])
    )
    assert score(gappy, "no_skill") == pytest.approx(score(full, "no_skill"), rel=0.3)
    windows = gappy.windows()
    ahead = days.get_indexer(windows["label_timestamp"]) - days.get_indexer(windows["timestamp"])
    assert np.mean(ahead == 1) > 0.99


def test_the_offset_predicts_the_same_from_a_short_history(simple_run, tiny):
    frame = series(5 + NOISE["white noise"][:900])
    run = simple_run("series", frame, tiny | {"arms": ["lstm_residual"], "seeds": 1})
    whole, short = (sn.predict(run, own)["forecast"] for own in (frame, frame[-6:]))
    assert short.item() == pytest.approx(whole.iloc[-1], abs=1e-5)
    assert whole.std() < 0.2


@pytest.mark.parametrize(
    ("steps", "label"),
    [("drift", "value"), ("drift", "direction"), ("drift", "trend"), ("skew", "direction")],
)
def test_a_drift_or_unequal_odds_are_no_skill(simple_run, steps, label):
    rng = np.random.default_rng(2)
    moves = rng.normal(0.4, 1, 3000) if steps == "drift" else rng.exponential(size=3000) - 1
    run = simple_run("series", series(moves.cumsum()), {"label.kind": label})
    assert run.results["verdict"]["headline"] == "Nothing beats no_skill."
    assert score(run, "no_skill") < score(run, "glm") * 1.02


def test_a_missing_value_costs_a_trend_no_more_than_a_missing_row(simple_run):
    frame, is_lost = series(NOISE["white noise"]), np.random.default_rng(0).random(3000) < 0.05
    changes = {"label.kind": "trend", "label.horizon": 10, "arms": ["no_skill"]}
    empty, absent = (
        simple_run("series", own, changes).results["data"]["windows"]["test"]["scored"]
        for own in (frame.assign(y=frame["y"].mask(is_lost)), frame[~is_lost])
    )
    assert empty == pytest.approx(absent, rel=0.02)


def test_a_forecast_whose_last_season_is_out_of_reach_is_left_out(simple_run, tiny):
    rng = np.random.default_rng(0)
    frame = series(np.sin(2 * np.pi * np.arange(900) / 7) + rng.normal(0, 0.03, 900))
    frame = frame.drop([886, 893])
    run = simple_run("series", frame, tiny | {"arms": ["lstm_residual"], "label.season": 7})
    whole, short = (sn.predict(run, own) for own in (frame, frame.loc[880:]))
    assert "such as last season's" in " ".join(short.attrs["remarks"])
    both = short.merge(whole, on="timestamp")
    np.testing.assert_allclose(both["forecast_x"], both["forecast_y"], atol=1e-5)
