"""Windows as row indices, so that only one batch of them exists at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def gather_windows(rows: Any, ends: Any, length: int) -> Any:
    """`[batch, time, feature]`: the `length` rows up to and including each row in `ends`.

    >>> gather_windows(np.arange(5)[:, None], np.array([1, 4]), 2)[..., 0].tolist()
    [[0, 1], [3, 4]]
    """
    return rows[ends[:, None] + np.arange(1 - length, 1, dtype=np.int32)[None]]


def rows_in_windows(ends: NDArray, length: int) -> NDArray:
    """The sorted rows that at least one window holds."""
    ends = np.unique(ends)
    # Each window adds the rows after the previous window's end, `length` at most.
    added = np.minimum(np.diff(ends, prepend=ends[0] - length), length)
    return np.repeat(ends + 1 - np.cumsum(added), added) + np.arange(added.sum())
