"""A run's daily life: `update`, `predict` with every arm, and repricing."""

import shutil

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.data.synthetic import random_walk

ARMS = ["majority", "no_skill", "glm", "random_forest", "boosted_trees", "linear"]
SETTINGS = {"arms": ARMS, "seeds": 2, "window": 2, "tune.boosting": [2, 3], "data.target": "y"}
SETTINGS |= {"train.epochs": 12, "train.learning_rate": 0.02, "split.test_share": 0.1}


def files_of(folder, but):
    paths = (path for path in folder.rglob("*") if path.is_file() and but not in path.parts)
    return {path: path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def series():
    """`y` follows `a` for 600 days, and from then on `b`, three times as strongly."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, 1300))
    steps = np.where(np.arange(1300) < 600, a, 3 * b) + 1.5 * noise
    y = np.r_[0, steps[:-1]].cumsum()
    return pd.DataFrame({"date": pd.date_range("2000-01-01", periods=1300), "y": y, "a": a, "b": b})


@pytest.fixture(scope="module")
def judged(series, tmp_path_factory):
    settings = SETTINGS | {"data.features": ["a", "b"]}
    return sn.run(
        "series", series[:600], tmp_path_factory.mktemp("run"), settings=settings, report=False
    )


@pytest.fixture(scope="module")
def updated(judged, series, tmp_path_factory):
    run = sn.load_run(shutil.copytree(judged.folder, tmp_path_factory.mktemp("updated") / "run"))
    before = files_of(run.folder, "updates")
    updates = [sn.update(run, series[:rows]) for rows in (1200, 1300)]
    assert files_of(run.folder, "updates") == before
    return run, updates


@pytest.mark.parametrize("arm", ARMS)
def test_each_row_gets_the_latest_fit_that_there_was(judged, updated, series, arm):
    old, new = (
        sn.predict(own, series, arm=arm).set_index("timestamp") for own in (judged, updated[0])
    )
    tested = old["forecast"][judged.windows()["timestamp"]]
    np.testing.assert_allclose(tested, judged.forecasts(arm).mean(axis=0), rtol=1e-5)
    is_later = old.index >= series["date"][1199]
    np.testing.assert_allclose(new["forecast"][~is_later], old["forecast"][~is_later], rtol=1e-5)
    if arm not in ("majority", "no_skill"):
        following = series.set_index("date")["y"].shift(-1)[old.index]
        errors = [((own["forecast"] - following)[is_later] ** 2).mean() for own in (old, new)]
        assert errors[1] < 0.7 * errors[0]
    assert "training ended at 2001-03-26" in " ".join(old.attrs["remarks"])
    assert "an update, whose training ended at 2003-07-23" in " ".join(new.attrs["remarks"])
    early = (old.index < judged.windows()["timestamp"].min()).sum()
    assert f"In-sample: {early} rows" in new.attrs["remarks"][-1]


def test_an_update_is_fitted_on_the_very_latest_labels(judged, series, tmp_path):
    run = sn.load_run(shutil.copytree(judged.folder, tmp_path / "run"))
    update = sn.update(run, series[:670])  # all of the new rule lies in the last stretch
    assert update.results["data"]["windows"]["train"]["used"] == 670 - 3
    probe = pd.concat([series[:670], series[670:].assign(y=series["y"][669], a=0)])
    for arm in ("glm", "boosted_trees", "linear"):
        forecasts = sn.predict(run, probe, arm=arm)["forecast"][-600:]
        assert np.corrcoef(forecasts, series["b"][-600:])[0, 1] > 0.3, arm


def test_the_record_holds_what_predict_gave_and_grows(updated, series):
    run, (first, second) = updated
    record = second.forecasts()
    assert record["timestamp"].tolist() == series["date"][599:-1].tolist()
    pd.testing.assert_frame_equal(record[:600], first.forecasts())
    np.testing.assert_array_equal(record["target"], series["y"][600:])
    for arm in ARMS:
        given = record.merge(sn.predict(run, series, arm=arm), on="timestamp")
        np.testing.assert_allclose(given[f"forecast/{arm}"], given["forecast"], rtol=1e-5)
    errors = ((record["forecast/glm"] - record["target"]) / record["scale"]) ** 2
    assert second.verdict.scores["glm"]["mse"] == pytest.approx(errors.mean())


def test_a_stopped_update_serves_nothing_and_then_resumes(judged, updated, series, tmp_path):
    run = sn.load_run(shutil.copytree(judged.folder, tmp_path / "run"))

    def stop(doing, share):
        if doing == "linear" and share > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sn.update(run, series[:1200], progress=stop, checkpoint_seconds=0)
    assert "the run's own" in sn.predict(run, series, latest=True).attrs["remarks"][-1]
    assert sn.update(run, series[:1200]).folder.name == updated[1][0].folder.name
    pd.testing.assert_frame_equal(*(sn.predict(own, series[:1250]) for own in (run, updated[0])))


def test_the_command_repeats_quickly_and_refuses_what_would_lose_history(
    updated, series, tmp_path, capsys
):
    run = updated[0]
    series.to_parquet(tmp_path / "today.parquet")
    before = files_of(run.folder, ".lock")
    main(["update", f"--run={run.folder}", f"--data={tmp_path / 'today.parquet'}"])
    assert files_of(run.folder, ".lock") == before
    assert "700 dates that the run did not judge" in " ".join(capsys.readouterr().out.split())
    for rows, message in (
        (slice(1000, None), "give the whole history"),
        (slice(500), "before the run's own"),
        (slice(1250), "before that of the last update"),
    ):
        with pytest.raises(sn.InputError, match=message):
            sn.update(run, series[rows])


@pytest.mark.parametrize("kind", ["forecast", "class", "direction"])
@pytest.mark.parametrize("freq", ["D", "B"])
def test_baselines_keep_the_season_in_data_that_begins_elsewhere(simple_run, kind, freq):
    rng, dates = np.random.default_rng(0), pd.date_range("2001-01-03", periods=560, freq=freq)
    y = np.where(rng.random(560) < 0.7, np.resize([0, 2, 1, 1, 0], 560), rng.integers(0, 3, 560))
    frame = pd.DataFrame({"date": dates, "y": y})
    arms = ["no_skill", "ridge" if kind == "forecast" else "glm"]
    settings = {"arms": arms, "label.kind": kind, "label.horizon": 2, "label.season": 5}
    run = simple_run("series", frame[:500], settings)
    for arm in arms:
        whole, part = (sn.predict(run, own, arm=arm, latest=True) for own in (frame, frame[403:]))
        pd.testing.assert_frame_equal(whole, part)
    if kind != "direction" and freq == "B":  # holidays may lie between the two
        with pytest.raises(sn.InputError, match="too little history"):
            sn.predict(run, frame[503:], arm="no_skill")
    scores = sn.update(run, frame).verdict.scores
    for arm in arms:
        assert scores[arm] == pytest.approx(run.arm(arm)["test"], rel=0.4)


def test_each_symbol_with_its_own_models_is_updated_by_itself(simple_run):
    bars = random_walk(2500, 3).assign(
        timestamp=lambda own: own["timestamp"] - pd.Timedelta(days=1800)
    )
    bars = bars[1900:]  # the first symbol is younger than the others' validation periods
    early = bars[bars["timestamp"] < "2001-09-01"]
    run = simple_run("demo", early[early["symbol"] < "S0002"], {"split.per_symbol": True})
    update = sn.update(run, bars)
    assert [fold["symbol"] for fold in update.results["data"]["folds"]] == ["S0000", "S0001"]
    assert "no model for S0002" in update.results["remarks"][-1]
    latest = sn.predict(run, bars, arm="glm", latest=True)
    assert len(latest) == 2 and "an update" in latest.attrs["remarks"][-1]
    assert "no model for S0002" in str(latest.attrs["remarks"])
    with pytest.raises(sn.InputError, match="data of S0000 ends before that of the last update"):
        sn.update(run, bars.drop(bars.index[590:600]))


def test_a_symbol_may_have_the_name_of_a_period(simple_run):
    bars = random_walk(720, 1).assign(symbol="train")
    run = simple_run("demo", bars[:700], {"split.per_symbol": True})
    assert set(sn.update(run, bars).forecasts()["symbol"]) == {"train"}


def test_the_record_survives_revisions_deleted_updates_and_a_stray_date(simple_run):
    bars = random_walk(760, 3)

    def until(day):
        return bars[bars["timestamp"] <= bars["timestamp"][day]]

    run = simple_run("demo", until(700), {"split.train_months": 6})
    first, second = (sn.update(run, until(day)) for day in (720, 723))
    assert second.results["data"]["windows"]["train"]["used"] == pytest.approx(3 * 172, abs=9)
    shutil.rmtree(first.folder)
    revised = sn.update(run, until(723).assign(volume=lambda own: own["volume"] ** 0.9))
    kept = [own.forecasts()[:-3] for own in (second, revised)]
    pd.testing.assert_frame_equal(*kept)
    stray = pd.concat([until(740), bars[-1:].assign(timestamp=pd.Timestamp("2091-01-01"))])
    assert sn.update(run, stray).folder.name.startswith("2002-01-10")
    dates = set(sn.update(run, until(741)).forecasts()["timestamp"])
    # Days 720 to 722 were the deleted update's, and nothing shows when that began.
    assert dates == set(bars["timestamp"][[*range(691, 714), *range(723, 732)]])
    with pytest.raises(sn.InputError, match="lacks 2 of the run's 3 symbols"):
        sn.update(run, bars[:760])


def test_a_book_of_forecast_prices_does_not_follow_their_size(simple_run):
    bars = random_walk(700, 4)[["timestamp", "symbol", "close"]]
    dearer = bars.assign(close=bars["close"] * np.repeat([1, 8, 64, 512], 700))
    settings = {"label.kind": "value", "backtest.rule": "market_neutral", "backtest.top": 1}
    found = [simple_run("demo", own, settings).results["backtest"]["glm"] for own in (bars, dearer)]
    assert found[0]["all"]["sharpe"] == pytest.approx(found[1]["all"]["sharpe"])


def test_repricing_equals_a_run_on_those_terms_and_leaves_the_run_whole(simple_run, capsys):
    bars = random_walk(700, 6)
    terms = {"cost": 0.002, "rule": "long_only", "top": 2, "hold": 3, "fill": "close"}
    terms = {f"backtest.{key}": value for key, value in terms.items()}
    run, known = simple_run("demo", bars), simple_run("demo", bars, terms)
    before = files_of(run.folder, "repriced")
    found = sn.reprice(run, terms, report=False).results["backtest"]["glm"]["all"]
    assert found["sharpe"] == pytest.approx(known.results["backtest"]["glm"]["all"]["sharpe"])
    main(["report", f"--run={run.folder}", "--set=backtest.cost=0.003"])
    assert "paying 0.3% a side" in " ".join(capsys.readouterr().out.split())
    assert "0.3% a side" in (run.folder / "repriced/cost=0.003/report.html").read_text("utf-8")
    assert files_of(run.folder, "repriced") == before
    for one, change, message in (
        (run, {"seeds": 2}, "only backtest"),
        (known, {"backtest.fill": "next_open"}, "kept no other returns"),
    ):
        with pytest.raises(sn.InputError, match=message):
            sn.reprice(one, change)
