"""Reversal and momentum: the two oldest ways to rank stocks."""

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.data.walk import Walk

_SKIPPED = 12  # momentum leaves out the last month of a year, which tends to reverse


def reversal(walk: Walk, rows: NDArray, steps: int) -> NDArray:
    return -_log_return(walk, rows, steps, 0)


def momentum(walk: Walk, rows: NDArray, steps: int) -> NDArray:
    return _log_return(walk, rows, steps, steps // _SKIPPED)


def _log_return(walk: Walk, rows: NDArray, start: int, end: int) -> NDArray:
    """From and to so many steps ago; or from its first row, for a younger symbol."""
    return np.log(walk.level[walk.as_of(rows, -end)] / walk.level[walk.as_of(rows, -start)])
