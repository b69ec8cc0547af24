"""Labels of one symbol's rows. NaN marks a row that has none."""

import numpy as np
from numpy.typing import NDArray

TIE = 0.5
# Prices often pass through float32; a change below its rounding is no change.
_ROUNDING = 2e-7


def trend_label(level: NDArray, horizon: int, average: int) -> NDArray:
    """1 if the `average`-bar mean is higher `horizon` bars on, 0 if lower, `TIE` if equal.

    With `average=1` this is the direction of the level itself.

    >>> trend_label(np.array([1.0, 2, 2, 1]), horizon=1, average=1).tolist()
    [1.0, 0.5, 0.0, nan]
    """
    mean = np.convolve(level, np.ones(average) / average)[: len(level)]
    mean[: average - 1] = np.nan
    change = ahead(mean, horizon) - mean
    return np.where(np.abs(change) <= _ROUNDING * np.abs(mean), TIE, (np.sign(change) + 1) / 2)


def ahead(values: NDArray, horizon: int) -> NDArray:
    """Each row's value `horizon` rows later."""
    return np.concatenate([values[horizon:], np.full(min(horizon, len(values)), np.nan)])


def crosses_gap(time: NDArray, horizon: int) -> NDArray:
    """Marks the rows whose next `horizon` steps hold a gap in the data.

    A gap is over ten usual steps long, and well over the symbol's routine breaks, such as nights
    and weekends between hourly bars.
    """
    steps = np.diff(time).astype(np.int64)
    if len(steps) == 0:
        return np.zeros(len(time), bool)
    usual, routine = np.quantile(steps, [0.5, 0.99], method="lower")
    gaps = np.concatenate([[0], np.cumsum(steps > max(10 * usual, 1.5 * routine))])
    return ahead(gaps, horizon) > gaps
