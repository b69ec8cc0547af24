"""The books that a backtest holds."""

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn


def backtest(signal, returns, **options):
    """Of tables `[date, symbol]`, whose rows are shuffled. A NaN return is an absent row."""
    signal, returns = np.asarray(signal, float), np.asarray(returns, float)
    dates, symbols = np.nonzero(~np.isnan(returns))
    order = np.random.default_rng(0).permutation(len(dates))
    at = dates[order], symbols[order]
    result, weights = sn.backtest(signal[at], returns[at], *at, **options), np.zeros(signal.shape)
    weights[at] = result.weights
    return result, weights


def test_three_stocks_held_for_two_days_match_to_the_cent():
    """The example of docs/reference/backtest.md."""
    signal = [[3, 2, 1], [1, 3, 2], [2, 3, 1], [1, 2, 3]]
    returns = np.array([[2, 1, -2], [-1, 3, 1], [2, -1, 4], [1, 2, -3]]) / 100
    result, weights = backtest(signal, returns, rule="market_neutral", top=1, hold=2, cost=0.001)
    by_hand = [[0.25, 0, -0.25], [0, 0.25, -0.25], [-0.25, 0.5, -0.25], [-0.25, 0.25, 0]]
    np.testing.assert_allclose(weights, by_hand)
    # Earned 1%, 0.5%, -2% and 0.25%; traded 0.5, 0.5, 0.5, and 0.5 with 0.5 to close.
    assert (10_000 * result.equity).round(2).tolist() == [10095.00, 10140.43, 9932.55, 9947.45]
    assert (result.summary["net_exposure"], result.summary["gross_exposure"]) == (0, 0.625)


@pytest.mark.parametrize("rule", ["market_neutral", "long_only", "long_short", "weights"])
@pytest.mark.parametrize("hold", [1, 3])
def test_a_ragged_panel_matches_wide_tables(rule, hold):
    rng = np.random.default_rng(hold)
    returns = pd.DataFrame(rng.normal(0, 0.02, (60, 12))).mask(rng.random((60, 12)) < 0.15)
    signal = pd.DataFrame(rng.normal(0, 0.1, (60, 12))).where(returns.notna())
    top, bottom = ((signal.rank(axis=1, ascending=own) <= 2) / 2 for own in (False, True))
    wanted = {
        "market_neutral": (top - bottom) / 2,
        "long_only": top,
        "long_short": np.sign(signal).div(signal.count(axis=1), axis=0),
        "weights": signal,
    }[rule].fillna(0)
    held = (wanted.rolling(hold, min_periods=1).sum() / hold).where(returns.notna(), 0)

    def sharpe(held, cost):
        traded = held.diff().fillna(held).abs().sum(axis=1)
        traded.iloc[-1] += held.iloc[-1].abs().sum()
        net = (held * returns).sum(axis=1) - cost * traded
        return pytest.approx(np.sqrt(252) * net.mean() / net.std())

    top = 2 if rule in ("market_neutral", "long_only") else 0
    result, weights = backtest(signal, returns, rule=rule, top=top, hold=hold, cost=0.002)
    np.testing.assert_allclose(weights, held, atol=1e-12)
    assert result.summary["sharpe"] == sharpe(held, 0.002)
    assert result.summary["net_exposure"] == pytest.approx(held.sum(axis=1).mean())
    for cost, found in result.sharpe_by_cost.items():
        assert found == sharpe(held, cost)
    for delay, found in result.sharpe_by_delay.items():
        assert found == sharpe(held.shift(delay, fill_value=0).where(returns.notna(), 0), 0.002)


@pytest.mark.parametrize(
    ("signal", "options", "weights"),
    [
        ([5, 5, 5, 5], {"top": 1}, [0, 0, 0, 0]),
        ([5, 5, 5, 5], {"top": 1, "rule": "long_only"}, [0.25] * 4),
        ([9, 9, 2, 1], {"top": 1}, [0.25, 0.25, 0, -0.5]),
        ([4, 3, 2, 1], {"top": 50}, [0.25, 0.25, -0.25, -0.25]),
        ([4, np.nan, 2, 1], {"quantiles": 2}, [1 / 3, 0, 0, -1 / 3]),
        ([np.nan] * 4, {}, [0, 0, 0, 0]),
    ],
)
def test_ties_and_few_symbols_leave_a_book_balanced(signal, options, weights):
    found = backtest([signal], np.zeros((1, 4)), **{"rule": "market_neutral"} | options)[1]
    np.testing.assert_allclose(found[0], weights, atol=1e-12)


def test_a_neutral_book_breaks_even_against_cash():
    returns = np.random.default_rng(0).normal(0.01, 0.02, (50, 10))
    cost = backtest(returns, returns, rule="market_neutral")[0].summary["break_even_cost"]
    at_it = backtest(returns, returns, rule="market_neutral", cost=cost)[0]
    assert at_it.equity[-1] == pytest.approx(1)


@pytest.mark.parametrize("change", [{"hold": 0}, {"top": 1.5}, {"quantiles": 1}, {"rule": "top"}])
def test_a_bad_book_is_refused(change):
    with pytest.raises(sn.InputError, match=next(iter(change))):
        sn.backtest([1], [0.0], [1], **change)
