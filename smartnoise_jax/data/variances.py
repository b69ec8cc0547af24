"""Measures of one symbol's variance, from its bars."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.data.indicators import WARM_UP, volume_ratio
from smartnoise_jax.data.labels import later

SPANS = (1, 5, 22, WARM_UP)  # of daily bars: a day, a week, a month, and as long as features see
# Adjusted prices have passed through float32 several times; a move below this is their rounding.
_ROUNDING = 1e-6
_LEAST_SHARE = 0.01  # of the long variance, so that a flat bar has a logarithm


def log_returns(close: NDArray) -> NDArray:
    """The first is 0."""
    moves = np.diff(np.log(close), prepend=np.log(close[0]))
    return np.where(np.abs(moves) < _ROUNDING, 0, moves)


def realised_variance(close: NDArray, tick: NDArray, horizon: int) -> NDArray:
    """The sum of the squared log returns of the next `horizon` ticks.

    >>> realised_variance(np.exp([0.0, 1, -1, -1]), np.arange(4), 2).round(6).tolist()
    [5.0, 4.0, nan, nan]
    """
    totals = np.cumsum(log_returns(close) ** 2)
    return later(totals, tick, horizon) - totals


def recent_means(values: NDArray, spans: tuple[int, ...]) -> NDArray:
    """`[row, span]`: the mean of the last so many values, or of all that there are."""
    totals, count = np.r_[0, np.cumsum(values)], np.arange(1, len(values) + 1)
    sums = [totals[1:] - totals[np.maximum(count - span, 0)] for span in spans]
    return np.column_stack(sums) / np.minimum.outer(count, spans)


def recent_variances(bars: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """A bar's variance over each of `SPANS`: by the closes, and by the range (Parkinson, 1980)."""
    measures = {"variance": log_returns(bars["close"]) ** 2}
    if "high" in bars and "low" in bars:
        by_range = np.log(bars["high"] / bars["low"]) ** 2 / (4 * np.log(2))
        measures["range"] = np.where(np.isnan(by_range), measures["variance"], by_range)
    return {
        f"{name}_{span}": means
        for name, values in measures.items()
        for span, means in zip(SPANS, recent_means(values, SPANS).T, strict=True)
    }


def variance_features(bars: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """The log of the long variance; and relative to that, the others, the return and the gap."""
    variances, moves = recent_variances(bars), log_returns(bars["close"])
    long = np.maximum(variances.pop(f"variance_{WARM_UP}"), _ROUNDING**2)
    features = {name: np.log(own / long + _LEAST_SHARE) for name, own in variances.items()}
    features |= {"long_variance": np.log(long), "return_1": moves / np.sqrt(long)}
    if "open" in bars:
        features["overnight"] = (moves - np.log(bars["close"] / bars["open"])) / np.sqrt(long)
    if "volume" in bars:
        features["volume_ratio"] = np.log(volume_ratio(bars["volume"]) + _LEAST_SHARE)
    return {name: values.round(5) for name, values in features.items()}
