"""Whole runs on data whose right answer is known."""

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.data import synthetic
from smartnoise_jax.data.demo import demo_bars
from smartnoise_jax.data.surrogate import surrogate


@pytest.fixture
def run(tiny, tmp_path):
    def run(preset, data, changes, **options):
        return sn.run(preset, data, tmp_path, settings=tiny | changes, report=False, **options)

    return run


def outcomes(found, against="no_skill"):
    differences = found.results["verdict"]["differences"]
    return {d["arm"]: d["outcome"] for d in differences if d["decides"] and d["against"] == against}


def losses(found, split="test"):
    return {name: arm[split][found.results["loss"]] for name, arm in found.results["arms"].items()}


@pytest.mark.parametrize("source", ["random walk", "real returns with random signs"])
def test_no_arm_beats_no_skill_where_there_is_none_to_have(run, source):
    real = surrogate(sn.read_table(demo_bars()), 0, "bars").frame
    data = synthetic.random_walk(2500, 4) if source == "random walk" else real
    found = run("demo", data, {"train.max_windows": 2048, "train.learning_rate": 0.02})
    assert len(outcomes(found)) == 8
    assert set(outcomes(found).values()) <= {"worse", "no detectable difference"}
    assert min(losses(found).values()) > losses(found)["no_skill"] - 0.005
    assert 0.69 < found.results["arms"]["no_skill"]["test"]["accuracy"] < 0.76


def test_a_planted_signal_is_found_by_the_network_and_not_by_the_glm(run):
    planted = synthetic.planted_direction(600, 20)
    changes = {
        "data.target": "y",
        "label.kind": "direction",
        "arms": ["no_skill", "glm", "lstm_protected"],
    }
    size = {"seeds": 4, "model.hidden": 16, "train.epochs": 15, "train.learning_rate": 0.01}
    found = run("series", planted.frame, changes | size)
    assert outcomes(found)["lstm_protected"] == "better" != outcomes(found)["glm"]
    assert planted.best_loss.mean() - 0.02 < losses(found)["lstm_protected"] < 0.66
    assert found.results["arms"]["lstm_protected"]["chosen"] == [1]
    # The terms of its start come back from the checkpoint.
    stored = found.windows().assign(own=found.forecasts("lstm_protected").mean(axis=0))
    stored = stored.merge(sn.predict(found, planted.frame), "left")
    np.testing.assert_allclose(stored["forecast"], stored["own"], atol=1e-5)


def test_every_regulariser_at_zero_strength_is_the_plain_network(run, bars):
    tuned = ["protected", "dropout", "weight_decay", "sam", "adversarial", "mixup"]
    arms = [f"lstm_{name}" for name in [*tuned, "time", "feature"]]
    changes = {f"tune.{name}": [0, 0.3] for name in [*tuned, "noise"]}
    found = run("demo", bars, changes | {"arms": ["lstm", *arms], "seeds": 1, "train.epochs": 1})
    plain = found.forecasts("lstm", weights="last")
    for arm in arms:
        off, on = (found.forecasts(arm, weights="last", setting=setting) for setting in (0, 1))
        np.testing.assert_allclose(off, plain, atol=1e-4, err_msg=arm)
        assert np.abs(on - plain).max() > 1e-4, arm


def test_on_a_random_walk_only_the_leaky_pipeline_calls_the_direction(run):
    arms = ["no_skill", "wavelet_rule", "wavelet_rule_leaky", "wsaes_lstm", "wsaes_lstm_leaky"]
    changes = {
        "arms": arms,
        "seeds": 1,
        "split.folds": 4,
        "split.fold_months": 12,
        "model.hidden": 8,
    }
    walk = synthetic.random_walk(2800)
    found = run("wavelet_lstm", walk, changes | {"train.epochs": 30, "encoder.epochs": 15})
    for name, arm in found.results["arms"].items():
        assert arm["leaky"] == name.endswith("leaky")
        assert (
            arm["test"]["accuracy"] > 0.6 if arm["leaky"] else 0.46 < arm["test"]["accuracy"] < 0.54
        )
    with pytest.raises(sn.InputError, match="leaky"):
        sn.predict(found, walk, arm="wsaes_lstm_leaky")
    stored = (
        found.windows().assign(own=found.forecasts("wsaes_lstm")[0]).merge(sn.predict(found, walk))
    )
    np.testing.assert_allclose(stored["forecast"], stored["own"], rtol=1e-6)


def test_a_series_with_holes_is_forecast_by_last_season_and_by_a_model_of_ones_own(run):
    class LastStep(nn.Module):
        @nn.compact
        def __call__(self, windows):
            return nn.Dense(1)(windows.reshape(len(windows), -1))[:, 0]

    rng = np.random.default_rng(0)
    load = np.tile([-2.0, 0, 3, 1], 400) + rng.normal(0, 0.1, 1600)
    load[rng.choice(1600, 30)] = np.nan
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=1600, freq="6h"), "load": load})
    changes = {"arms": ["majority", "no_skill", "boosted_trees"], "label.season": 4}
    changes |= {"train.epochs": 20, "train.learning_rate": 0.03, "tune.boosting": [3]}
    own = {"linear": sn.Network(model=lambda config: LastStep())}
    found = run("series", frame, changes, arms=own)
    assert losses(found)["majority"] > 0.4
    assert max(losses(found)[name] for name in ("no_skill", "boosted_trees", "linear")) < 0.15
    assert sn.predict(found, frame, arms=own)["forecast"].iloc[-1] == pytest.approx(-2, abs=1)


def test_a_transformer_autoencoder_rebuilds_clean_windows_with_noise_fitted_per_batch(run, bars):
    changes = {"arms": ["lstm_paper"], "model.kind": "transformer", "noise.per_batch": True}
    changes |= {"split.validation": "", "split.test": "", "model.hidden": 8, "train.epochs": 10}
    found = run("crypto_autoencoder", bars, changes | {"grid": {"noise.sd": [0.1, 10]}})
    quiet, loud = (found.forecasts("lstm_paper", setting=setting).mean() for setting in (0, 1))
    assert quiet < 0.8 < loud


def test_the_null_run_and_a_grid_over_the_label_are_runs_of_their_own(run, bars):
    changes = {"arms": ["majority", "no_skill"], "evaluate.null": True}
    found = run("demo", bars, changes | {"grid": {"label.horizon": [10, 1]}})
    short, null = (sn.load_run(found.folder / own["folder"]) for own in found.results["variants"])
    assert short.results["arms"]["no_skill"]["test"]["accuracy"] > 0.85
    assert (found.config.label.horizon, null.config.label.horizon) == (10, 10)
    moves = [own.windows()["next_return"].to_numpy() for own in (found, null)]
    np.testing.assert_allclose(*np.abs(np.log1p(moves)), atol=1e-9)
    assert 0.4 < np.mean(moves[0] * moves[1] > 0) < 0.6


def test_a_column_that_changes_its_unit_does_not_blow_up_a_linear_forecast(run, bars):
    frame = bars.assign(volume=bars["volume"] * np.where(bars["timestamp"] > "2002", 1e4, 1))
    changes = {"arms": ["glm"], "split.folds": 1, "split.fold_months": 0, "split.train_months": 0}
    assert losses(run("wavelet_lstm", frame, changes))["glm"] < 1.5


def test_an_index_is_traded_through_its_future(run, bars):
    frame = bars.assign(
        symbol=bars["symbol"].map({"S0000": "Dow index", "S0001": "Dow Index Future"})
    )
    windows = run("demo", frame, {"arms": ["no_skill"], "backtest.futures": True}).windows()
    future = bars[900:].set_index("timestamp")["close"].pct_change().shift(-1)
    assert set(windows["symbol"]) == {"Dow index"}
    np.testing.assert_allclose(windows["next_return"], future[windows["timestamp"]])


@pytest.mark.parametrize(
    ("file", "target"),
    [("ETTh1.csv", "OT"), ("weather.csv", "precipitation"), ("ChoptankRiverFlow.txt", "")],
)
def test_the_series_preset_runs_on_real_files(run, shared, file, target):
    found = run(
        "series", shared / "data" / file, {"data.target": target, "arms": ["no_skill", "glm"]}
    )
    assert max(losses(found, "train").values()) < 1 + 1e-9  # persistence
