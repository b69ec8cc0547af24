"""`--config=ranking`, from bars to a book."""

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.data.synthetic import planted_factor, random_walk
from smartnoise_jax.report.terminal import print_run

BASELINES = {"arms": ["no_skill", "reversal", "momentum", "ridge"], "window": 2}
SMALL = {"seeds": 3, "model.hidden": 8, "model.layers": 1, "train.epochs": 4, "tune.boosting": [2]}


@pytest.fixture(scope="module")
def planted():
    return planted_factor(900, 80, 0.05)


@pytest.fixture(scope="module")
def run(planted, tmp_path_factory):
    settings = SMALL | {"window": 1, "label.horizon": 1, "data.features": ["factor"]}
    settings |= {"arms": [*BASELINES["arms"], "boosted_trees", "mlp_carried"]}
    return sn.run("ranking", planted, tmp_path_factory.mktemp("ranking"), settings=settings)


def test_a_rank_ic_of_five_per_cent_is_found_under_a_moving_market(run, planted):
    outcomes = {
        own["arm"]: own["outcome"]
        for own in run.results["verdict"]["differences"]
        if own["decides"] and own["against"] == "no_skill"
    }
    assert {arm for arm in outcomes if outcomes[arm] == "better"} >= {"ridge", "mlp_carried"}
    assert outcomes["reversal"] == outcomes["momentum"] == "no detectable difference"
    windows = run.windows().merge(planted.astype({"timestamp": "M8[us]"}))
    best = sn.score_factor(windows["factor"], windows["target"], windows["timestamp"]).summary
    assert best["rank_ic"] == pytest.approx(0.05, abs=0.015)
    assert run.arm("ridge")["test"]["rank_ic"] > 0.7 * best["rank_ic"]
    assert run.arm("no_skill")["test"] == {"rank_ic": 0, "ic": 0}


def test_validation_picks_the_highest_rank_ic_and_the_figures_agree(run):
    scores = run.arm("reversal")["scores"]["stopped"]["validation"]["rank_ic"]
    assert run.arm("reversal")["chosen"] == [np.argmax(scores)]
    ridge = run.results["factors"]["ridge"]
    assert ridge["rank_ic"] == pytest.approx(run.arm("ridge")["test"]["rank_ic"], abs=1e-6)
    assert ridge["quantile_returns"][0] < 0 < ridge["quantile_returns"][-1]
    by_horizon = dict(ridge["rank_ic_by_horizon"])
    assert by_horizon[1] == ridge["rank_ic"] > 2 * by_horizon[21]  # the factor lasts one day


def test_the_book_is_neutral_and_the_report_shows_it(run, capsys):
    summary = run.results["backtest"]["ridge"]["all"]
    assert summary["net_exposure"] == pytest.approx(0, abs=1e-9)
    assert summary["gross_exposure"] == pytest.approx(1)
    assert run.results["backtest"]["no_skill"]["all"]["turnover"] == 0
    page = (run.folder / "report.html").read_text("utf-8")
    for words in ("net exposure", "rank ICIR", "Returns by quantile", "by cost", "by delay"):
        assert words in page
    thirds = sn.reprice(run, {"backtest.quantiles": 3}, report=False).results["factors"]["ridge"]
    assert len(thirds["quantile_returns"]) == 3
    print_run(run)
    assert "rank IC; higher is better" in " ".join(capsys.readouterr().out.split())


def test_predict_ranks_the_last_date_as_it_ranks_every_other(run, planted):
    for arm in run.results["arms"]:
        every = sn.predict(run, planted, arm=arm)
        tested = run.windows().astype({"symbol": str}).merge(every.astype({"symbol": str}))
        np.testing.assert_allclose(tested["forecast"], run.forecasts(arm).mean(0), atol=1e-5)
    latest = sn.predict(run, planted[:-1], latest=True)
    assert (len(latest), latest["timestamp"].nunique()) == (79, 1)
    assert "No row at 2002-06-18: S0079." in latest.attrs["remarks"]
    known = sn.predict(run, planted[:-1]).merge(latest[["timestamp"]][:1])
    np.testing.assert_allclose(latest["forecast"], known["forecast"], atol=1e-6)
    with pytest.raises(sn.InputError, match="fewer than 3 symbols"):
        sn.predict(run, planted[:900])
    with pytest.raises(sn.InputError, match="too little history"):
        sn.predict(run, planted.groupby("symbol").tail(102), arm="momentum", origins=1)


def test_reversal_and_momentum_are_past_returns(simple_run):
    bars = random_walk(700, 5)
    run = simple_run("ranking", bars, BASELINES | {"tune.reversal": [5], "tune.momentum": [252]})
    close = bars.pivot(index="timestamp", columns="symbol", values="close")
    at = pd.MultiIndex.from_frame(run.windows()[["timestamp", "symbol"]])
    for name, known in {
        "reversal": np.log(close.shift(5) / close),
        "momentum": np.log(close.shift(21) / close.shift(252)),
    }.items():
        np.testing.assert_allclose(run.forecasts(name)[0], known.stack()[at], atol=1e-6)
    np.testing.assert_allclose(run.windows()["target"], (close.shift(-5) / close - 1).stack()[at])


@pytest.mark.parametrize("kind", ["ranking", "excess"])
def test_nothing_is_found_in_random_walks(simple_run, kind):
    run = simple_run("ranking", random_walk(900, 40), BASELINES | {"label.kind": kind})
    assert run.results["verdict"]["headline"].startswith("Nothing beats no_skill")


def test_nothing_is_found_in_real_returns_with_random_signs(simple_run, shared):
    file = min((shared / "data" / "equities_daily").glob("*.parquet"))
    bars = pd.read_parquet(file, filters=[("symbol", "<", "AL")])
    run = simple_run("ranking", bars, BASELINES | {"evaluate.null": True})
    assert run.results["variants"][0]["headline"].startswith("Nothing beats no_skill")


@pytest.mark.parametrize(
    ("preset", "arms"),
    [
        ("ranking", [*BASELINES["arms"], "boosted_trees", "mlp_carried"]),
        ("volatility", ["no_skill", "ewma", "har", "garch", "glm"]),
    ],
)
def test_scrambling_the_future_changes_nothing_before_it(simple_run, preset, arms):
    bars, cut = random_walk(800, 8), pd.Timestamp("2001-11-15")
    bars = bars.drop(bars.index[3::47]).assign(own=np.sin(np.arange(len(bars))[:-137]))
    scrambled, is_later = bars.copy(), bars["timestamp"] > cut
    columns = bars.columns[2:]
    scrambled.loc[is_later, columns] = (
        bars.loc[is_later, columns].sample(frac=1, random_state=0).values
    )
    settings = SMALL | {"arms": arms, "seeds": 2, "data.features": ["own"], "tune.carried": [1.5]}
    settings |= {"split.validation": "2001-05-01", "split.test": "2001-08-01", "window": 2}
    settings |= {"split.folds": 2, "split.fold_months": 4, "data.splits": "keep"}
    runs = [simple_run(preset, own, settings) for own in (bars, scrambled)]

    windows = [own.windows() for own in runs]
    is_early = [own["timestamp"] <= cut for own in windows]
    for arm in arms:
        first, second = (own.forecasts(arm) for own in runs)
        np.testing.assert_array_equal(first[:, is_early[0]], second[:, is_early[1]])
        assert arm == "no_skill" or not np.array_equal(first, second)
    np.testing.assert_array_equal(
        *(own["target"][own["label_timestamp"] <= cut] for own in windows)
    )
    if preset == "ranking":  # an order is filled a bar later, and earns until the next, if absent
        curves = [pd.read_parquet(own.folder / "equity.parquet") for own in runs]
        early = [own[own["timestamp"] <= cut - pd.Timedelta(days=3)] for own in curves]
        pd.testing.assert_frame_equal(*early, check_exact=True)


def test_a_stock_is_traded_up_to_its_last_days(simple_run):
    bars = random_walk(700, 5)[:-60]
    run = simple_run("ranking", bars, BASELINES)
    unlabelled = run.windows("test_tie").query("symbol == 'S0004'")
    assert unlabelled["timestamp"].tolist() == bars["timestamp"][-5:].tolist()


@pytest.mark.parametrize(
    ("symbols", "change", "message"),
    [
        (2, {}, "needs 3 symbols, and the data has 2"),
        (3, {"split.per_symbol": True}, "cannot have split.per_symbol"),
        (3, {"data.kind": "series", "data.target": "close", "features.kind": "columns"}, "prices"),
    ],
)
def test_what_cannot_be_ranked_is_refused(simple_run, symbols, change, message):
    with pytest.raises(sn.InputError, match=message):
        simple_run("ranking", random_walk(400, symbols), change)
