import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.backtest import backtest

SIGNAL, RETURNS, DAYS = [1, 0.3, -2, np.nan], [0.02, -0.01, -0.03, 0.05], [1, 2, 3, 4]


def dollars(equity):
    return (10_000 * equity).round(2).tolist()


def test_worked_by_hand_to_the_cent():
    result = backtest(SIGNAL, RETURNS, DAYS, cost=0.001, hold_costs=(0.0025, 0.0045))
    # Buy: +2% - 0.1%. Keep: -1%. Reverse: +3% - 0.2%. Cover: -0.1%.
    assert dollars(result.equity) == [10_190.00, 10_088.10, 10_370.57, 10_360.20]
    # +2% - 0.25%, -1%, -3%, +5% - 0.45%.
    assert dollars(result.hold_equity) == [10_175.00, 10_073.25, 9_771.05, 10_215.64]
    assert result.summary["max_drawdown"] == pytest.approx(0.01)
    assert result.summary["hold_max_drawdown"] == pytest.approx(1 - 0.99 * 0.97)
    assert result.summary["turnover"] == pytest.approx(252)


def test_long_flat_with_summed_returns_by_hand():
    options = {"rule": "long_flat", "compound": False, "periods_per_year": 8}
    result = backtest(SIGNAL, RETURNS, DAYS, cost=0.001, **options)
    assert dollars(result.equity) == [10_190, 10_090, 10_080, 10_080]
    assert result.summary["annual_return"] == pytest.approx(0.016)
    assert result.summary["break_even_cost"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_ragged_shuffled_panel_matches_a_wide_table(seed):
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([range(40), list("abcd")], names=["date", "symbol"])
    panel = pd.DataFrame(rng.normal(0, 0.02, (160, 2)), rows, ["signal", "move"])
    panel = panel.sample(frac=0.7, random_state=seed)
    wide = panel.unstack().sort_index()
    weights = np.sign(wide["signal"]).div(wide["signal"].count(axis=1), axis=0).fillna(0)
    traded = (weights - weights.shift(fill_value=0)).abs().sum(axis=1)
    traded.iloc[-1] += weights.iloc[-1].abs().sum()
    net = (weights * wide["move"]).sum(axis=1) - 0.002 * traded
    long = panel.reset_index()
    result = backtest(long["signal"], long["move"], long["date"], long["symbol"], cost=0.002)
    np.testing.assert_allclose(result.equity, (1 + net).cumprod())
    assert result.summary["sharpe"] == pytest.approx(net.mean() / net.std() * 252**0.5)


@pytest.mark.parametrize("compound", [True, False])
def test_at_the_break_even_cost_the_gain_is_gone(compound):
    returns, noise = np.random.default_rng(0).normal(0, 0.01, (2, 300))

    def summary(cost):
        options = {"cost": cost, "hold_costs": (0.001, 0.001), "compound": compound}
        return backtest(returns + noise, returns, np.arange(300), **options).summary

    even = summary(summary(0.0)["break_even_cost"])
    assert even["cost"] > 0
    assert even["total_return"] == pytest.approx(even["hold_total_return"])


def test_sharpe_interval_covers_the_truth_under_autocorrelation():
    rng, covered = np.random.default_rng(1), []
    for _ in range(200):
        returns = 0.001 + 0.01 * np.convolve(rng.normal(size=502), np.ones(3) / 3**0.5, "valid")
        summary = backtest(np.ones(500), returns, np.arange(500), cost=0).summary
        covered.append(summary["sharpe_low"] < 0.1 * 252**0.5 < summary["sharpe_high"])
    assert 0.9 <= np.mean(covered) <= 0.99


def test_luck_is_the_expected_best_of_the_settings_tried():
    rng = np.random.default_rng(2)
    returns = rng.normal(0.001, 0.01, 1000)
    one, many = (
        backtest(np.ones(1000), returns, np.arange(1000), settings_tried=n).summary
        for n in (1, 100)
    )
    error = np.sqrt(252 / 1000)  # of the Sharpe ratio of independent returns
    best_of_100 = rng.normal(size=(4000, 100)).max(axis=1).mean()
    assert one["sharpe_by_luck"] == 0
    assert many["sharpe_by_luck"] == pytest.approx(best_of_100 * error, rel=0.15)
    assert many["deflated_sharpe"] < one["deflated_sharpe"]


def test_a_year_is_counted_from_the_dates():
    hours = pd.date_range("2020-01-01", periods=8766, freq="h")
    summary = backtest(np.ones(8766), np.full(8766, 1e-5), hours).summary
    assert summary["periods_per_year"] == pytest.approx(8766)
    assert summary["annual_return"] == pytest.approx(summary["total_return"])


def test_ruin_is_final():
    result = backtest([-1, -1, 1], [1.5, 2.0, 0.5], [1, 2, 3])
    assert result.equity.tolist() == [0, 0, 0]
    assert result.summary["max_drawdown"] == 1


@pytest.mark.filterwarnings("error")
@given(
    st.lists(
        st.tuples(st.sampled_from([-1, 0, 1, np.nan]), st.sampled_from([-1, 0, 0.01, 1e6, np.nan])),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([1, 200]),
    st.booleans(),
)
def test_degenerate_input_stays_finite(rows, repeats, compound):
    signal, returns = np.array(rows * repeats).T
    seconds = pd.date_range("2020-01-01", periods=len(signal), freq="s")
    result = backtest(signal, returns, seconds, compound=compound)
    json.dumps(result.summary, allow_nan=False)
    assert np.isfinite([result.equity, result.hold_equity]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signal": [1]}, "signal"),
        ({"next_return": [2, -3, 1, 1]}, "simple return"),
        ({"dates": [1, 1, 2, 2]}, "twice"),
        ({"symbols": ["a"]}, "symbols"),
        ({"rule": "short"}, "rule"),
        ({"cost": -1}, "cost"),
        ({"hold_costs": 0.1}, "two costs"),
        ({"settings_tried": 0}, "settings_tried"),
        ({"periods_per_year": 0}, "periods_per_year"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        backtest(**{"signal": SIGNAL, "next_return": RETURNS, "dates": DAYS} | change)
