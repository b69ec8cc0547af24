"""Windows as row indices, so that only one batch of them exists at a time."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray


def gather_windows(rows: Any, ends: Any, length: int) -> Any:
    """Cuts windows out of rows: `windows[i] = rows[ends[i] - length + 1 : ends[i] + 1]`.

    A window that does not lie within the rows is a `ValueError`. If `ends` is traced, as under
    `jit`, that window is all NaN instead; rows of integers get JAX's fill value for their type.

    Args:
        rows: `[row, feature]`, a NumPy or JAX array.
        ends: `[batch]` integers: each window's last row.
        length: Rows in a window. Under `jit` it must be static.

    Returns:
        `[batch, length, feature]`, with the oldest row first.

    >>> gather_windows(np.arange(5)[:, None], np.array([1, 4]), 2)[..., 0].tolist()
    [[0, 1], [3, 4]]
    """
    is_traced = isinstance(ends, jax.core.Tracer)
    ends = ends if is_traced else np.asarray(ends)
    if ends.ndim != 1 or ends.dtype.kind not in "iu":
        raise ValueError(f"ends must be a list of row numbers, got {ends.dtype} {ends.shape}.")
    if not isinstance(length, int | np.integer) or length < 1:
        raise ValueError(f"length must be a whole number of at least 1, not {length!r}.")
    ends, back = ends.astype(int), np.arange(1 - length, 1, dtype=np.int32)[None]
    outside = (ends < length - 1) | (ends >= len(rows))
    if is_traced:
        index = jnp.where(outside[:, None], len(rows), ends[:, None] + back)
        return jnp.asarray(rows).at[index].get(mode="fill", wrap_negative_indices=False)
    if outside.any():
        raise ValueError(
            f"ends holds {ends[outside][0]}, but in {len(rows):,} rows a window of {length} "
            f"ends at row {length - 1} or later, and before row {len(rows):,}."
        )
    return rows[ends[:, None] + back]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class WindowView:
    """Stands for `gather_windows(rows, ends, length)`, where that would not fit in memory."""

    rows: Any
    ends: Any
    length: int = dataclasses.field(metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.ends), self.length, *self.rows.shape[1:])

    def __getitem__(self, index: Any) -> WindowView:
        return WindowView(self.rows, self.ends[index], self.length)


def gathered(values: Any) -> Any:
    """The array that a `WindowView` stands for; anything else as it is."""
    if not isinstance(values, WindowView):
        return values
    return gather_windows(values.rows, values.ends, values.length)


def joined(parts: Sequence[Any]) -> Any:
    """Arrays, or `WindowView`s, end to end."""
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], WindowView):
        return np.concatenate(parts)
    starts = np.cumsum([0] + [len(part.rows) for part in parts])
    ends = [part.ends + start for part, start in zip(parts, starts, strict=False)]
    rows = np.concatenate([part.rows for part in parts])
    return WindowView(rows, np.concatenate(ends), parts[0].length)


def rows_in_windows(ends: NDArray, length: int) -> NDArray:
    """The sorted rows that at least one window holds."""
    ends = np.unique(ends)
    # Each window adds the rows after the previous window's end, `length` at most.
    added = np.minimum(np.diff(ends, prepend=ends[0] - length), length)
    return np.repeat(ends + 1 - np.cumsum(added), added) + np.arange(added.sum())
