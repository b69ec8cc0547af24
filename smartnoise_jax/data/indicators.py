"""Scale-free technical indicators of one symbol's bars."""

from collections.abc import Mapping

import numpy as np
import talib
from numpy.typing import NDArray

# Bars of history behind a row's features. The recursive ones (RSI, MACD, ATR) have by then
# forgotten where the history starts.
WARM_UP = 100
VOLATILITY_FLOOR = 1e-6


def indicators(bars: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """Each feature that the given columns allow. Early rows are NaN.

    All work on log prices: that makes them free of the price's scale, and spares TA-Lib's running
    sums the fourteen orders of magnitude that reverse splits can span.
    """
    first = bars["close"][0]
    close = np.log(bars["close"] / first)
    moves = np.abs(np.diff(close, prepend=0.0))
    volatility = np.maximum(_trailing_mean(moves, decay_weights(60)), VOLATILITY_FLOOR)

    def log_price(name: str) -> NDArray:
        return np.where(np.isnan(bars[name]), close, np.log(bars[name] / first))

    distances = {f"return_{span}": talib.MOM(close, span) for span in (1, 5, 20)}
    distances |= {f"above_sma_{span}": close - talib.SMA(close, span) for span in (5, 10, 30)}
    distances["macd"] = talib.MACD(close)[2]
    features = {"rsi": talib.RSI(close, 14) / 100, "volatility": np.log(volatility)}
    if "high" in bars and "low" in bars:
        high, low = log_price("high"), log_price("low")
        distances["atr"] = talib.ATR(high, low, close, 14)
        features["williams"] = talib.WILLR(high, low, close, 14) / 100
    if "open" in bars:
        distances["body"] = close - log_price("open")
    if "volume" in bars:
        features["volume_ratio"] = volume_ratio(bars["volume"])
    features |= {name: distance / volatility for name, distance in distances.items()}
    # Rounding error must not break ties: a rank transform would blow it up.
    return {name: values.round(5) for name, values in features.items()}


def volume_ratio(volume: NDArray) -> NDArray:
    """Over its mean in the last 20 bars."""
    usual = _trailing_mean(np.nan_to_num(volume), np.ones(20))
    return np.nan_to_num(volume) / np.where(usual > 0, usual, 1)


def decay_weights(span: float) -> NDArray:
    """Weights of an exponential mean, latest bar first, cut off at the warm-up."""
    weights = (1 - 2 / (span + 1)) ** np.arange(WARM_UP)
    return weights / weights.sum()


def trailing_turnover(turnover: NDArray) -> NDArray:
    """The mean value traded over the last 20 bars."""
    return _trailing_mean(np.nan_to_num(turnover), np.ones(20))


def _trailing_mean(values: NDArray, weights: NDArray) -> NDArray:
    return np.convolve(values, weights / weights.sum())[: len(values)]
