import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.data.surrogate import surrogate
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError

PRICES = ["open", "high", "low", "close"]


def bars(close, symbol="A", start="2000-01-01"):
    rng = np.random.default_rng(0)
    opening = np.append(close[0], close[:-1]) * rng.choice([1, 1.01], len(close))
    return pd.DataFrame(
        {
            "timestamp": pd.date_range(start, periods=len(close)),
            "symbol": symbol,
            "open": opening,
            "high": np.maximum(opening, close) * rng.choice([1, 1.02], len(close)),
            "low": np.minimum(opening, close) * rng.choice([1, 0.97], len(close)),
            "close": close,
            "volume": rng.uniform(size=len(close)),
        }
    )


def mirror(frame, seed=0):
    return surrogate(Table(frame, "close", (), {}), seed, "bars").frame


def log_returns(frame):
    return np.log(frame["close"]).groupby(frame["symbol"]).diff()


@pytest.fixture
def panel():
    """Two symbols that never fall. The second starts later."""
    moves = np.random.default_rng(1).choice([0, 0.001, 0.003], (2, 2000))
    first, second = 50 * np.exp(moves.cumsum(axis=1))
    return pd.concat([bars(first), bars(second, "B", "2001-01-01")], ignore_index=True)


def test_sizes_ties_and_other_columns_are_kept(panel):
    before = panel.copy()
    new = mirror(panel)
    pd.testing.assert_frame_equal(panel, before)
    pd.testing.assert_frame_equal(new.drop(columns=PRICES), panel.drop(columns=PRICES))
    np.testing.assert_allclose(log_returns(new).abs(), log_returns(panel), atol=1e-12)
    np.testing.assert_allclose(new["high"] / new["low"], panel["high"] / panel["low"])
    for name in ("open", "close"):
        assert (new[name] == new["close"].shift()).equals(panel[name] == panel["close"].shift())


def test_direction_is_a_seeded_coin_shared_by_symbols(panel):
    new = mirror(panel)
    signs = np.sign(log_returns(new)).replace(0, np.nan)
    assert abs(signs.mean()) < 0.06
    assert abs(signs.autocorr()) < 0.06
    assert signs.groupby(new["timestamp"]).nunique().max() == 1
    assert new.equals(mirror(panel))
    assert not new.equals(mirror(panel, seed=1))


def test_a_mirrored_bar_is_upside_down(panel):
    new = mirror(panel)
    fell = log_returns(new) < 0
    upper_wick, old_lower_wick = new["high"] / new["close"], panel["close"] / panel["low"]
    np.testing.assert_allclose(upper_wick[fell], old_lower_wick[fell])


@pytest.mark.parametrize("absent", [[], ["open"], ["low"], ["open", "high", "low"]])
def test_bars_stay_valid_with_whichever_columns_there_are(panel, absent):
    new = mirror(panel.drop(columns=absent))
    assert list(new) == list(panel.drop(columns=absent))
    prices = new.filter(PRICES)
    assert "high" in absent or (new["high"] == prices.max(axis=1)).all()
    assert "low" in absent or (new["low"] == prices.min(axis=1)).all()


def test_endless_bad_ticks_stay_within_float32():
    prices = mirror(bars(np.tile([1.0, 1e4], 5000)))[PRICES].to_numpy()
    assert ((prices > 1e-30) & (prices < 1e30)).all()


def test_real_equities_stay_finite(shared):
    wild = [("symbol", "in", ["TOPS", "RCAT", "CRVO", "LDWY"])]
    frame = pd.read_parquet(shared / "data" / "equities_daily", filters=wild).dropna()
    prices = mirror(frame.astype(dict.fromkeys(PRICES, float)))[PRICES].to_numpy()
    assert (np.isfinite(prices) & (prices > 0)).all()


def test_a_series_keeps_its_gaps_and_the_size_of_its_changes():
    flow = [np.nan, 5, -1, np.nan, 3, 3, 100, 90, np.nan]
    days = pd.date_range("2020-01-01", periods=9)
    frame = pd.DataFrame({"timestamp": days, "symbol": list("AAAAAABBB"), "flow": flow})
    new = surrogate(Table(frame, "flow", (), {}), 3, "series").frame["flow"]
    assert new.isna().equals(frame["flow"].isna())
    assert (new[1], new[6]) == (5, 100)
    assert new.dropna().groupby(frame["symbol"]).diff().dropna().abs().tolist() == [6, 4, 0, 10]


def test_bad_input_is_refused(panel):
    with pytest.raises(InputError, match="above 0"):
        mirror(panel.assign(close=0.0))
    with pytest.raises(InputError, match="kind"):
        surrogate(Table(panel, "close", (), {}), 0, "ticks")
