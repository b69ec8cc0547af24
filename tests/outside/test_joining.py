"""Outside forecasts beside the arms of a run."""

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.data import synthetic


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {"arms": ["no_skill", "glm"], "window": 5, "label": {"kind": "value", "horizon": 3}}
    out = tmp_path_factory.mktemp("values")
    return sn.run(data=synthetic.random_walk(900, 2), out=out, settings=settings, report=False)


@pytest.fixture
def table(run):
    """The run's own glm, as Nixtla's libraries would write it."""
    names = {"symbol": "unique_id", "label_timestamp": "ds", "timestamp": "cutoff", "target": "y"}
    return run.windows()[list(names)].rename(columns=names).assign(copy=run.forecasts("glm")[0])


@pytest.mark.parametrize("absent", [[], ["ds"], ["cutoff"]])
def test_rows_are_lined_up_by_time_and_symbol(run, table, absent):
    rows = table.drop(columns=absent).sample(frac=1, random_state=0).round({"y": 2})
    scores = sn.compare_table(rows, run=run).scores
    assert scores["copy"] == scores["glm"]
    assert scores["glm"] == pytest.approx(run.arm("glm")["test"])


def test_a_lone_time_is_the_origin_if_only_that_gives_the_targets(run, table):
    verdict = sn.compare_table(
        table.drop(columns="ds").rename(columns={"cutoff": "timestamp"}), run=run
    )
    assert verdict.scores["copy"] == verdict.scores["glm"]


def test_calls_are_judged_by_accuracy_and_a_leaky_arm_is_marked(tmp_path, capsys):
    settings = {"arms": ["no_skill", "wavelet_rule_leaky"], "window": 5}
    run = sn.run(
        data=synthetic.random_walk(900), out=tmp_path / "run", settings=settings, report=False
    )
    calls = run.forecasts("no_skill")[0] > 0.5
    run.windows()[["timestamp", "target"]].assign(mine=calls).to_csv(tmp_path / "calls.csv")
    flags = [f"--data={tmp_path}/calls.csv", f"--run={run.folder}", f"--out={tmp_path}/out"]
    main(["compare", "--target=target", *flags])
    ranking = pd.read_csv(tmp_path / "out/tables/ranking.csv", index_col="arm")
    assert (ranking.columns[0], ranking["gap"]["mine"]) == ("accuracy", 0)
    assert "wavelet_rule_leaky (leaky)" in ranking.index
    assert "Leaky on purpose" in capsys.readouterr().out


def test_rows_that_do_not_match_are_counted(run, table, tmp_path, capsys):
    other_horizon = table[:7].assign(ds=table["cutoff"][:7], y=1.0)
    rows = pd.concat([table[10:], other_horizon, table[:5].assign(unique_id="other")])
    rows.rename(columns={"copy": "glm"}).to_csv(tmp_path / "cv.csv", index=False)
    before = sorted(run.folder.rglob("*"))
    main(["compare", f"--data={tmp_path}/cv.csv", f"--run={run.folder}", f"--out={tmp_path}/out"])
    printed = " ".join(capsys.readouterr().out.split())
    assert f"12 of the {len(table) + 2} rows match no test window" in printed
    assert f"10 of the run's {len(table)} test windows have no match" in printed
    assert "Is glm_outside better than" in printed
    ranking = pd.read_csv(tmp_path / "out/tables/ranking.csv")
    assert set(ranking["arm"]) == {"no_skill", "glm", "glm_outside"}
    assert sorted(run.folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(y=t["y"] * np.where(t.index == 9, 1.001, 1)), "differ .* in 1 of"),
        (lambda t: t.assign(ds=t["cutoff"]), "no row matches .* 3 steps ahead"),
        (lambda t: t.assign(unique_id="x" + t["unique_id"].astype(str)), "the run's symbols"),
        (lambda t: t.drop(columns=["ds", "cutoff"]), "need a column"),
    ],
)
def test_other_targets_and_times_are_refused(run, table, change, message):
    with pytest.raises(sn.InputError, match=message):
        sn.compare_table(change(table), run=run)


def test_whole_paths_are_scored_in_the_runs_units(tmp_path):
    series = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)) * [1, 50], columns=[*"ab"])
    settings = {"arms": ["majority", "no_skill"], "window": 8, "label.horizon": 4}
    run = sn.run(
        "forecast", series.reset_index(names="step"), tmp_path, settings=settings, report=False
    )
    origins = run.windows()["timestamp"].to_numpy()
    means = series[: run.windows("train")["label_timestamp"].max() + 1].mean()
    frame = pd.DataFrame(
        {"unique_id": name, "ds": t + n, "cutoff": t, "y": series[name][t + n], "flat": means[name]}
        for name in "ab"
        for t in origins
        for n in range(1, 6)
        if t + n < len(series)
    )
    verdict = sn.compare_table(frame[1:], run=run)
    assert verdict.scores["flat"] == pytest.approx(verdict.scores["majority"], rel=1e-5)
    assert f"1 of the run's {len(origins)} test windows have no match" in str(verdict)
    frame.loc[frame.index[-9], "y"] += 1  # neither the first column nor a last step
    with pytest.raises(sn.InputError, match=r"targets differ .* in 1 of"):
        sn.compare_table(frame, run=run)
