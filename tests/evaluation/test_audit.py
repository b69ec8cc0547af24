import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import talib
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from smartnoise_jax.data import wavelet
from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.audit import audit_lookahead

ROWS = 1200
FAR = range(100, ROWS)
LOW_PASS = signal.butter(2, 0.1)


def walk(rows=ROWS, seed=0):
    prices = 100 * np.exp(np.cumsum(np.random.default_rng(seed).normal(0, 0.01, rows)))
    return pd.Series(prices, pd.date_range("2015-01-01", periods=rows), name="close")


def with_gaps():
    prices = walk()
    prices.iloc[[200, 901, 902, 903, 904, 905]] = np.nan
    return prices


def panel():
    parts = [
        walk(400, seed).iloc[listed:].rename_axis("timestamp").reset_index().assign(symbol=symbol)
        for seed, (symbol, listed) in enumerate([("A", 0), ("B", 40), ("C", 0)])
    ]
    return pd.concat(parts, ignore_index=True).astype({"symbol": "category"})


def subtract_in_place(prices):
    prices -= prices.iloc[0]
    return prices


def needs_history(prices):
    if len(prices) < 50:
        raise ValueError("too short")
    return prices.rolling(50).mean()


LEAKS = {
    "whole-series wavelet": (wavelet.leaky_wavelet_denoise, FAR),
    "per-split wavelet": (lambda x: wavelet.leaky_per_split_wavelet_denoise(x, [600]), FAR),
    "centred mean": (lambda x: x.rolling(11, center=True).mean(), [5]),
    "centred maximum": (lambda x: x.rolling(41, center=True, min_periods=1).max(), [20]),
    "negative shift": (lambda x: x.shift(-1), [1]),
    "long negative shift": (lambda x: x.shift(-250), [250]),
    "tomorrow's direction": (lambda x: x.shift(-1) > x, [1]),
    "tomorrow's direction in words": (lambda x: np.where(x.shift(-1) > x, "up", "down"), [1]),
    "dropped last rows": (lambda x: x.shift(-2).dropna(), [2]),
    "a millionth of tomorrow": (lambda x: x + 1e-6 * x.shift(-1, fill_value=0), [1]),
    "back-filled warm-up": (lambda x: x.rolling(20).mean().bfill(), [19]),
    "z-score": (lambda x: (x - x.mean()) / x.std(), [ROWS - 1]),
    "min-max scaling": (lambda x: (x - x.min()) / (x.max() - x.min()), [ROWS - 1]),
    "ranking": (lambda x: x.rank(), FAR),
    "winsorising": (lambda x: x.clip(*x.quantile([0.01, 0.99])), FAR),
    "filtfilt": (lambda x: signal.filtfilt(*LOW_PASS, x), range(20, ROWS)),
    "Savitzky-Golay": (lambda x: signal.savgol_filter(x, 9, 2, mode="nearest"), [4]),
    "Gaussian filter": (lambda x: ndimage.gaussian_filter1d(x, 2), [8]),
    "Fourier low-pass": (lambda x: np.fft.irfft(np.fft.rfft(x)[:20], len(x)), [ROWS - 1]),
    "weekly bars": (lambda x: x.resample("W").transform("last"), [6]),
    "monthly bars": (lambda x: x.resample("MS").mean().reindex(x.index, method="ffill"), [30]),
    "gradient": (np.gradient, [1]),
    "wrapped lag": (lambda x: np.roll(x, 1), [ROWS - 1]),
    "share of the length": (lambda x: np.arange(len(x)) / len(x), FAR),
}
CAUSAL = {
    "causal wavelet": wavelet.wavelet_denoise,
    "causal db4": lambda x: wavelet.wavelet_denoise(x, wavelet="db4", level=1),
    "identity": lambda x: x,
    "lag": lambda x: x.shift(3),
    "log return": lambda x: np.log(x).diff(),
    "rolling deviation": lambda x: x.rolling(20).std(),
    "rolling rank": lambda x: x.rolling(20).rank(),
    "dropped warm-up": lambda x: x.rolling(20).mean().dropna(),
    "exponential mean": lambda x: x.ewm(span=30).mean(),
    "expanding z-score": lambda x: (x - x.expanding().mean()) / x.expanding().std(),
    "drawdown": lambda x: x / x.cummax() - 1,
    "infinities": lambda x: 1 / x.diff().round(),
    "lfilter": lambda x: signal.lfilter(*LOW_PASS, x),
    "convolution by FFT": lambda x: signal.fftconvolve(x, np.ones(30) / 30)[: len(x)],
    "single-precision FFT": lambda x: signal.fftconvolve(
        x.to_numpy(np.float32), np.ones(30, np.float32)
    )[: len(x)],
    "last week's bar": lambda x: x.resample("W").last().reindex(x.index, method="ffill"),
    "RSI": talib.RSI,
    "MACD, a tuple": talib.MACD,
    "a dict": lambda x: {"up": x.diff() > 0, "day": x.index.day_name()},
    "dummies": lambda x: pd.get_dummies(x.index.month),
    "changes its argument": subtract_in_place,
    "refuses short input": needs_history,
}


@pytest.mark.parametrize(("fn", "reaches"), LEAKS.values(), ids=LEAKS)
def test_catches_planted_leaks(fn, reaches):
    found = audit_lookahead(fn, walk())
    assert found.leaks and found.deterministic
    assert found.reach in reaches


@pytest.mark.parametrize("fn", CAUSAL.values(), ids=CAUSAL)
def test_passes_causal_functions(fn):
    prices = walk()
    found = audit_lookahead(fn, prices)
    assert (found.leaks, found.reach, found.columns, found.deterministic) == (False, 0, (), True)
    pd.testing.assert_series_equal(prices, walk())


@pytest.mark.parametrize("level", [1, 2, 5])
def test_a_train_threshold_leaks_the_rest_of_the_block(level):
    def denoise(prices):
        return wavelet.leaky_train_threshold_wavelet_denoise(prices, 320, level=level)

    assert audit_lookahead(denoise, walk(), start=320).reach == 2**level - 1


@pytest.mark.parametrize(("fill", "reach"), [("bfill", 5), ("interpolate", 5), ("ffill", 0)])
def test_filling_rare_gaps(fill, reach):
    assert audit_lookahead(getattr(pd.Series, fill), with_gaps()).reach == reach


@given(st.integers(2, 70), st.integers(0, 99))
def test_reach_of_a_block_mean_wherever_its_edges_lie(size, offset):
    def block_means(values):
        blocks = (np.arange(len(values)) + offset) // size - offset // size
        return (np.bincount(blocks, values) / np.bincount(blocks))[blocks]

    assert audit_lookahead(block_means, walk(400).to_numpy(), seed=offset).reach == size - 1


def test_names_each_leaking_column_with_its_reach():
    found = audit_lookahead(
        lambda x: pd.DataFrame({"lag": x.shift(), "next": x.shift(-1), "week": x.shift(-7)}), walk()
    )
    assert found.reach_by_column == {"next": 1, "week": 7}
    assert "'next' sees 1 row ahead and column 'week' sees 7 rows ahead" in str(found)


def test_jax_functions_get_jax_arrays():
    prices = jnp.asarray(np.column_stack([walk(), walk(seed=1)]))
    assert not audit_lookahead(jax.jit(lambda x: jnp.cumsum(x, axis=0)), prices).leaks
    found = audit_lookahead(lambda x: x.at[:-2, 1].set(x[2:, 1]), prices)
    assert found.reach_by_column == {1: 2}


@pytest.mark.parametrize("order", [["symbol", "timestamp"], ["timestamp", "symbol"]])
@pytest.mark.parametrize(
    ("fn", "reach"),
    [
        (lambda f: f.assign(change=f.groupby("symbol").close.pct_change()), 0),
        (lambda f: f.groupby("symbol").close.rolling(5).mean(), 0),
        (lambda f: f.groupby("timestamp").close.rank().to_numpy(), 0),
        (lambda f: f.groupby("symbol").close.shift(-2), 2),
        (lambda f: f.close / f.groupby("symbol").close.transform("mean"), 399),
    ],
)
def test_panels(fn, reach, order):
    found = audit_lookahead(fn, panel().sort_values(order, ignore_index=True))
    assert (found.reach, found.failed_calls) == (reach, 0)


def test_dropped_rows_are_matched_by_their_numbers():
    prices = walk().reset_index(drop=True)
    assert audit_lookahead(lambda x: x.shift(-2).dropna(), prices).reach == 2
    assert not audit_lookahead(lambda x: x.shift(2).dropna(), prices).leaks


def test_a_window_that_runs_from_one_symbol_into_the_next_leaks():
    assert audit_lookahead(lambda f: f.close.diff(), panel()).reach == 399


def test_a_random_column_is_named_and_the_others_are_still_judged():
    random = np.random.default_rng(0)
    found = audit_lookahead(lambda x: x + random.normal(size=len(x)), walk())
    assert not found.leaks and not found.deterministic
    assert "not deterministic" in str(found) and "No look-ahead" not in str(found)
    found = audit_lookahead(lambda x: {"a": random.normal(size=len(x)), "b": x.shift(-1)}, walk())
    assert (found.columns, found.random_columns) == (("b",), ("a",))


@pytest.mark.parametrize(
    ("fn", "least", "most"),
    [
        (lambda x: x.shift(-1), 0.95, 1.0),
        (wavelet.leaky_wavelet_denoise, 0.63, 0.8),
        (lambda x: x / x.std(), 0.46, 0.54),
    ],
)
def test_worth_of_a_leak_on_a_random_walk(fn, least, most):
    prices = walk(4000)
    worth = audit_lookahead(fn, prices, prices=prices).worth
    assert least <= worth.with_leak <= most
    assert worth.without_leak == pytest.approx(0.5, abs=0.04)


def test_worth_in_a_panel_and_with_too_few_prices():
    def tomorrow(frame):
        return frame.groupby("symbol").close.shift(-1)

    assert audit_lookahead(tomorrow, panel(), prices="close").worth.with_leak > 0.95
    assert audit_lookahead(tomorrow, panel()[:30], prices="close").worth is None


@pytest.mark.parametrize(
    ("fn", "data", "settings", "message"),
    [
        (np.diff, walk(), {}, "1199 rows for 1200"),
        (lambda f: f[5:].reset_index(drop=True), panel(), {}, "keep every row"),
        (np.mean, walk(), {}, "must return rows"),
        (lambda x: None, walk(), {}, "must return rows"),
        (lambda x: x * np.nan, walk(), {}, "no finite value"),
        (lambda x: x if x.equals(walk()) else 1 / 0, walk(), {}, "cannot be audited"),
        (abs, walk(1), {}, "at least 2 rows"),
        (abs, walk(), {"prices": "close"}, "no price column"),
        (abs, walk(), {"prices": [1.0]}, "one number for each"),
        (abs, walk(), {"start": ROWS}, "leaves none"),
        (abs, walk(), {"block": 0}, "block"),
    ],
)
def test_bad_input_is_refused(fn, data, settings, message):
    with pytest.raises(InputError, match=message):
        audit_lookahead(fn, data, **settings)
