"""Paths of many steps and columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import smartnoise_jax as sn
from smartnoise_jax.baselines.seasonal import find_season
from smartnoise_jax.cli.main import main
from smartnoise_jax.report.page import write_report

WINDOW, HORIZON = 24, 6
SMALL = {"window": WINDOW, "label.horizon": HORIZON, "seeds": 2, "arms": ["no_skill", "ridge"]}


def series(rows=1000, seed=0):
    rng, step = np.random.default_rng(seed), np.arange(rows)
    columns = {
        "load": 500 + 80 * np.sin(2 * np.pi * step / 12) + rng.normal(0, 8, rows),
        "walk": 0.01 * rng.normal(size=rows).cumsum(),
        "noise": rng.normal(-3, 1, rows),
    }
    return pd.DataFrame({"date": pd.date_range("2020", periods=rows, freq="h"), **columns})


FRAME = series()
VALUES = FRAME.iloc[:, 1:].to_numpy()
LOAD_NOISE = VALUES[:, 0] - 500 - 80 * np.sin(2 * np.pi * np.arange(1000) / 12)
SCALED = (VALUES - VALUES[:700].mean(axis=0)) / VALUES[:700].std(axis=0)


def run_of(frame, folder, changes=None):
    return sn.run("forecast", frame, folder, settings=SMALL | (changes or {}), report=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    changes = {"arms": ["no_skill", "ridge", "linear"], "train.learning_rate": 0.02}
    return run_of(FRAME, tmp_path_factory.mktemp("forecast"), changes)


def windows_and_paths(first, last, rows=SCALED):
    """As the published loaders cut the rows from `first` to `last`."""
    both = np.lib.stride_tricks.sliding_window_view(rows[first:last], WINDOW + HORIZON, 0)
    return both[..., :WINDOW], both[..., WINDOW:]  # each [window, column, step]


def test_the_splits_are_those_of_the_published_protocol(run):
    counts = [run.results["data"]["windows"][s]["scored"] for s in ("train", "validation", "test")]
    assert counts == [700 - WINDOW - HORIZON + 1, 100 - HORIZON + 1, 200 - HORIZON + 1]
    assert run.windows()["timestamp"].iloc[0] == FRAME["date"][799]


def test_predict_gives_in_the_datas_units_the_paths_that_were_scored(tmp_path):
    one = run_of(FRAME, tmp_path, {"arms": ["linear"], "seeds": 1, "train.epochs": 2})
    paths = sn.predict(one, FRAME[:-HORIZON], origins=195)
    actual = FRAME.melt("date", var_name="column").rename(columns={"date": "label_timestamp"})
    paths = paths.merge(actual)
    errors = (paths["forecast"] - paths["value"]) / paths["column"].map(
        FRAME[:700].std(ddof=0, numeric_only=True)
    )
    arm = one.results["arms"]["linear"]
    assert len(paths) == 195 * HORIZON * 3
    assert arm["test"] == pytest.approx(
        {"mse": np.mean(errors**2), "mae": errors.abs().mean()}, 1e-4
    )
    np.testing.assert_allclose(arm["mse_by_step"], (errors**2).groupby(paths["step"]).mean(), 1e-4)


@pytest.mark.parametrize(("burst", "is_weighted"), [(0, False), (900, True)])
def test_the_ridge_is_scikit_learns(burst, is_weighted, tmp_path):
    frame = FRAME.assign(load=FRAME["load"] + burst * (FRAME.index // 8 == 40))
    values = frame.iloc[:, 1:].to_numpy()
    rows = (values - values[:700].mean(axis=0)) / values[:700].std(axis=0)
    found = run_of(frame, tmp_path, {"tune.ridge": [0.1]}).results["arms"]["ridge"]["test"]["mse"]
    ease = np.sqrt((WINDOW + 1) / 2 / np.arange(WINDOW, 0, -1))  # the penalty grows with the lag

    def table(first, last, with_mean, to_last):
        x, y = (own.reshape(-1, own.shape[2]) for own in windows_and_paths(first, last, rows))
        mean = x.mean(axis=1, keepdims=True)
        drawn_to = mean + to_last * (x[:, -1:] - mean)
        return np.hstack([(x - mean) * ease, 1e4 * with_mean * mean]), y - drawn_to

    def fitted(with_mean, to_last, penalty, weights):
        x, y = table(0, 700, with_mean, to_last)
        penalty *= weights @ np.mean((x[:, :-1] / ease) ** 2, axis=1)
        return Ridge(penalty, fit_intercept=with_mean).fit(x, y, weights)

    def misses(model, *which):
        x, y = table(*which)
        return np.mean((model.predict(x) - y) ** 2, axis=1)

    alike = np.ones(3 * (700 - WINDOW - HORIZON + 1))
    first, errors = misses(fitted(False, 0.5, 3, alike), 0, 700, False, 0.5), []
    for weights in (alike, 1 / (first + 0.3 * first.mean())):
        for kind in ((False, 1), (False, 0), (True, 0)):
            model, periods = fitted(*kind, 0.1, weights), ((700, 800), (800, 1000))
            errors.append([misses(model, a - WINDOW, b, *kind).mean() for a, b in periods])
    # Each kind's best on validation; which kind is taken rests on a standard error.
    best = [min(errors[kind], errors[kind + 3]) for kind in range(3)]
    (taken,) = [own for own in best if own[1] == pytest.approx(found, rel=1e-5)]
    assert (errors.index(taken) >= 3) == is_weighted


def test_columns_that_start_late_or_never_vary_cost_the_others_nothing(tmp_path):
    loads = {f"load {seed}": series(seed=seed)["load"] for seed in range(4)}
    whole = FRAME[["date"]].assign(**loads)
    late = whole.assign(**{name: loads[name][500:] for name in ("load 0", "load 1")})
    late["idle"] = np.where(late.index < 750, 0, 1e4 * FRAME["noise"])
    first, second = (run_of(own, tmp_path / str(own.shape[1])) for own in (whole, late))
    for arm in SMALL["arms"]:
        assert second.arm(arm)["test"]["mse"] == pytest.approx(first.arm(arm)["test"]["mse"], 0.3)
    assert second.results["data"]["notes"][0].endswith("empty in training: idle.")


@pytest.mark.parametrize("kind", ["noise", "walk", "season"])
def test_the_ridge_seldom_beats_no_skill_where_there_is_no_skill(kind, tmp_path):
    def is_beaten(seed):
        noise = np.random.default_rng(seed).normal(size=(1500, 12))
        season = noise + 3 * np.sin(np.arange(1500)[:, None] * np.pi / 6)
        frame = pd.DataFrame({"noise": noise, "walk": noise.cumsum(axis=0), "season": season}[kind])
        frame = frame.add_prefix("y").assign(date=pd.date_range("2020", periods=1500, freq="h"))
        results = run_of(frame, tmp_path / str(seed)).results
        losses = [results["arms"][arm]["test"]["mse"] for arm in SMALL["arms"]]
        assert losses[1] < 1.3 * losses[0]
        return results["verdict"]["headline"].startswith("ridge beats")

    assert sum(map(is_beaten, range(6))) <= 1


@pytest.mark.parametrize(
    ("column", "best"),
    [
        ("load", lambda x, y: np.mean(LOAD_NOISE[800:] ** 2) / VALUES[:700, 0].var()),
        ("walk", lambda x, y: np.mean((y - x[..., -1:])[:, 1] ** 2)),
        ("noise", lambda x, y: np.mean(y[:, 2] ** 2)),
    ],
)
def test_no_skill_knows_a_season_a_walk_and_a_mean(column, best, tmp_path):
    found = run_of(FRAME, tmp_path, {"data.target": column}).results
    assert found["data"]["features"] == [column]
    known = best(*windows_and_paths(800 - WINDOW, 1000))
    assert found["arms"]["no_skill"]["test"]["mse"] == pytest.approx(known, rel=0.2)


def test_a_season_is_found_only_where_there_is_one():
    assert [find_season(VALUES[:, [column]], 30) for column in range(3)] == [12, 1, 1]


def test_nothing_after_the_validation_period_changes_what_was_fitted(run, tmp_path):
    other = pd.concat([FRAME[:800], series(seed=1)[800:].assign(load=lambda f: 9 * f["load"])])
    changed = sn.run(run.config, other, tmp_path, report=False)
    for arm in run.config.arms:
        for split in ("train", "validation"):
            np.testing.assert_array_equal(changed.forecasts(arm, split), run.forecasts(arm, split))


def test_absent_rows_and_values_keep_the_seasons_phase(tmp_path):
    rng = np.random.default_rng(1)
    holes = FRAME[rng.random(1000) > 0.03].assign(noise=lambda f: f["noise"].where(f.index % 9 > 0))
    changes = {"data.target": ["load"], "data.features": ["noise"]}
    whole, found = (run_of(own, tmp_path / str(len(own)), changes) for own in (FRAME, holes))
    for arm in SMALL["arms"]:
        assert found.arm(arm)["test"]["mse"] < 3 * whole.arm(arm)["test"]["mse"] < 0.1


def test_a_step_counter_serves_as_time(run, tmp_path, capsys):
    counted = FRAME.drop(columns="date").assign(step=np.arange(1000))
    counted.to_csv(tmp_path / "counted.csv", index=False)
    changes = {"split.validation": 700, "split.test": 800}
    found = sn.run(run.config, tmp_path / "counted.csv", tmp_path / "run", settings=changes)
    np.testing.assert_allclose(found.forecasts("linear"), run.forecasts("linear"), 1e-4)
    assert found.windows()["timestamp"].iloc[0] == 799
    assert "1970" not in (found.folder / "tables" / "folds.csv").read_text()
    main(["predict", f"--run={found.folder}", f"--data={tmp_path / 'counted.csv'}"])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "timestamp,symbol,step,column,label_timestamp,forecast,spread"
    assert lines[-1].startswith("999,counted,6,noise,1005,")
    assert len(lines) == 1 + HORIZON * 3


def test_the_report_draws_paths_and_the_error_by_step(run):
    page = write_report(run).read_text("utf-8")
    assert all(title in page for title in ("Error by step", "Paths of load", "test mae"))
    drawn = pd.read_parquet(run.folder / "paths.parquet").query("column == 'load' and step > 0")
    by_arm = drawn.pivot(index=["timestamp", "step"], columns="arm", values="value")
    np.testing.assert_array_equal(by_arm[""].iloc[:HORIZON], FRAME["load"][800 : 800 + HORIZON])
    assert (by_arm.sub(by_arm[""], axis=0).abs().mean() < 20).all()
    against = {(d["arm"], d["against"]) for d in run.results["verdict"]["differences"]}
    assert against == {("ridge", "no_skill"), ("linear", "no_skill"), ("linear", "ridge")}


def test_folds_and_noise_go_with_paths(tmp_path):
    changes = {"arms": ["gru_protected"], "split.folds": 2, "seeds": 1, "tune.protected": [1]}
    changes |= {"model.hidden": 4, "model.layers": 1, "train.epochs": 2}
    found = run_of(FRAME, tmp_path, changes | {"data.target": "load,walk", "data.features": ["*"]})
    assert found.forecasts("gru_protected").shape == (1, len(found.windows()), 2)
    assert np.min(found.arm("gru_protected")["best_epoch"]) > 0
    assert sn.predict(found, FRAME)["column"].unique().tolist() == ["load", "walk"]
