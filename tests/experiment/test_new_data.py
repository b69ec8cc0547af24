"""What `predict` refuses, leaves out and says."""

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.data.synthetic import random_walk
from smartnoise_jax.report.tables import all_tables
from smartnoise_jax.report.terminal import print_run

BARS = random_walk(900).assign(rate=np.random.default_rng(1).normal(size=900))


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    """One setting's rate is too small to move a weight, so it is bound to keep epoch 0."""
    settings = tiny | {"arms": ["no_skill", "lstm"], "label.kind": "value", "seeds": 2}
    settings |= {"data.features": ["rate"], "train.learning_rate": 1e-30}
    return sn.run("demo", BARS, tmp_path_factory.mktemp("run"), settings=settings, report=False)


@pytest.mark.parametrize(
    ("freq", "named"), [("min", "1 minute"), ("MS", "30 days"), ("W", "7 days")]
)
def test_another_bar_length_is_refused(run, freq, named):
    other = BARS.assign(timestamp=pd.date_range("1950", periods=900, freq=freq))
    with pytest.raises(sn.InputError, match=f"bars of 1 day, and this data has bars of {named}"):
        sn.predict(run, other)


def test_weekdays_are_days_and_one_symbol_of_weeks_is_named(run):
    weekdays = BARS.assign(timestamp=pd.bdate_range("2000", periods=900))
    weeks = BARS[:200].assign(symbol="W", timestamp=pd.date_range("2000", periods=200, freq="W"))
    found = sn.predict(run, pd.concat([weekdays, weeks]))
    assert len(found) == 900 - 104
    assert "No forecast for W: it has bars of 7 days." in found.attrs["remarks"]


def test_windows_across_a_gap_are_left_out_and_counted(run):
    late = pd.to_timedelta(1461 * (np.arange(900) >= 800), "D")
    frame = BARS.assign(timestamp=BARS["timestamp"] + late)
    found = sn.predict(run, frame)
    assert set(frame["timestamp"][104:]) - set(found["timestamp"]) == set(
        frame["timestamp"][800:805]
    )
    assert "Left out 5 rows: window would span a gap." in found.attrs["remarks"]


def test_a_stale_feature_is_left_out_and_a_monthly_one_is_not(run):
    found = sn.predict(run, BARS.assign(rate=BARS["rate"][:400]))
    assert found["timestamp"].max() == BARS["timestamp"][404]
    assert "Left out 495 rows: the last value of rate is stale." in found.attrs["remarks"]
    assert len(sn.predict(run, BARS.assign(rate=BARS["rate"][::30]))) == 900 - 104
    with pytest.raises(sn.InputError, match="no row can be forecast: the last value of rate"):
        sn.predict(run, BARS.assign(rate=BARS["rate"][:50]))


def test_the_table_the_verdict_and_predict_say_that_a_network_learned_nothing(run, capsys):
    assert np.max(run.results["arms"]["lstm"]["best_epoch"]) == 0
    assert run.results["verdict"]["headline"].endswith("lstm learned nothing.")
    assert all_tables(run)["arms"].frame["learned"].iloc[-1] == "nothing"
    found = sn.predict(run, BARS)
    np.testing.assert_allclose(found["forecast"], BARS["close"][104:])
    assert found.attrs["remarks"][0].endswith("The forecast is the last value.")
    print_run(run)
    printed = " ".join(capsys.readouterr().out.split())
    assert found.attrs["remarks"][0] in printed
    assert "Forecasting close, " in printed
