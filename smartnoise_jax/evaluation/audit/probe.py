"""Calls a function on data whose future was removed or replaced, and sees which outputs move."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from smartnoise_jax.errors import InputError

# Changes below these shares of a column's size are rounding. Truncation needs more room: another
# length can take another order of summation, perhaps in single precision inside the function.
_DOUBLE_ROUNDING, _SINGLE_ROUNDING, _TRUNCATION_ROUNDING = 1e-10, 1e-5, 1e-4


class Probe:
    """One function and its data. A step is a row's place in time; a panel's rows share steps."""

    def __init__(
        self, fn: Callable[[Any], Any], data: Any, tolerance: float | None, seed: int
    ) -> None:
        self._fn = fn
        self._data = data if isinstance(data, pd.DataFrame | pd.Series) else np.asarray(data)
        self.is_jax = isinstance(data, jax.Array)
        if self._data.ndim == 0 or len(self._data) < 2:
            raise InputError("the audit needs an array or DataFrame of at least 2 rows.")
        self.steps = _time_steps(self._data)
        self.step_count = int(self.steps.max()) + 1
        if self.step_count < 2:
            raise InputError("the audit needs at least 2 different timestamps.")
        random = np.random.default_rng(seed)
        # One future far above the data and one far below, so that a maximum and a minimum move.
        self._futures = [_other_rows(self._data, random, factor) for factor in (3.0, 1 / 3)]

        self.columns, self.output = self._call(self._data)
        sizes = np.where(np.isfinite(self.output), np.abs(self.output), 0.0)
        if not np.isfinite(self.output).any():
            raise InputError("the function returned no finite value, so there is nothing to audit.")
        self._sizes = np.maximum(sizes, sizes.mean(axis=0))
        with np.errstate(over="ignore"):
            is_single = (sizes.astype(np.float32) == sizes).all(axis=0)
        rounding = np.where(is_single, _SINGLE_ROUNDING, _DOUBLE_ROUNDING)
        self._rounding = rounding if tolerance is None else tolerance
        self._truncation_rounding = _TRUNCATION_ROUNDING if tolerance is None else tolerance

        every_row = np.ones(len(self.steps), bool)
        repeats = [self._moved(self._data, every_row, self._rounding) for _ in range(2)]
        self.is_random = np.any(repeats, axis=(0, 1))
        self.calls = self.failed_calls = 0

    def gap_ends(self) -> np.ndarray:
        """The steps at which missing input ends, longest gap first: where filling looks ahead."""
        missing = np.asarray(pd.isna(self._data)).reshape(len(self.steps), -1)
        rows = np.arange(len(missing))[:, None]
        gap_lengths = rows - np.maximum.accumulate(np.where(missing, -1, rows), axis=0)
        ended = np.where(missing[1:], 0, gap_lengths[:-1]).max(axis=1)
        return self.steps[1:][np.argsort(-ended, kind="stable")[: np.count_nonzero(ended)]]

    def first_moved_steps(self, cut: int, *, truncate: bool) -> np.ndarray:
        """For each column, the first step that depends on steps from `cut` on; `cut` if none."""
        past = self.steps < cut
        first = np.full(len(self.columns), cut)
        altered = _with_future(self._data, past, self._futures[cut % 2])
        trials: list[tuple[Any, Any, Any]] = [(altered, past, self._rounding)]
        if truncate:
            trials.append((_only_rows(self._data, past), slice(None), self._truncation_rounding))
        for data, kept, rounding in trials:
            self.calls += 1
            try:
                with warnings.catch_warnings(action="ignore"):
                    moved = self._moved(data, past, rounding, kept)
            except Exception:  # A user's function may refuse a short history in any way.
                self.failed_calls += 1
                continue
            moved_steps = np.where(moved & ~self.is_random, self.steps[past, None], cut)
            first = np.minimum(first, moved_steps.min(axis=0))
        return first

    def _moved(
        self, data: Any, rows: np.ndarray, rounding: Any, kept: Any = slice(None)
    ) -> np.ndarray:
        """Where the `kept` rows of the output on `data` differ from `rows` of the first output."""
        columns, output = self._call(data)
        before, after = self.output[rows], output[kept]
        if columns != self.columns:
            # A column may be absent from a shorter history, as a late symbol's dummy is.
            frame = pd.DataFrame(after, columns=pd.Index(columns, tupleize_cols=False))
            absent = [name not in columns for name in self.columns]
            after = np.where(absent, before, frame.reindex(columns=list(self.columns)))
        with np.errstate(invalid="ignore"):
            close = np.abs(after - before) <= rounding * self._sizes[rows]
        return ~(close | (after == before) | (np.isnan(after) & np.isnan(before)))

    def _call(self, data: Any) -> tuple[tuple[Hashable, ...], np.ndarray]:
        # A copy each time, because the function may change its argument.
        output = self._fn(jax.numpy.array(data) if self.is_jax else data.copy())
        if _is_numbered(data) and _is_numbered(output) and 0 < len(output) < len(data):
            # Were the last rows dropped, or others and the index reset? Other labels will tell.
            return self._call(data.set_axis(data.index + 1))
        output = _as_frame(output, data)
        if len(output) != len(data):
            raise InputError(
                f"the function returned {len(output)} rows for {len(data)}; "
                "keep every row, with NaN where there is no value."
            )
        return tuple(output.columns), _as_numbers(output)


def _time_steps(data: Any) -> np.ndarray:
    """Ranks rows by `timestamp`, else by the first datetime level or column, else as they lie."""
    if isinstance(data, np.ndarray):
        return np.arange(len(data))
    fields = [data.index.get_level_values(level) for level in range(data.index.nlevels)]
    fields += [column for _, column in pd.DataFrame(data).items()]
    times = [field for field in fields if field.name == "timestamp"]
    times += [field for field in fields if field.dtype.kind == "M"]
    if not times:
        return np.arange(len(data))
    steps = pd.factorize(times[0], sort=True)[0]
    if (steps < 0).any():
        raise InputError("some rows have no timestamp, so their future is unknown.")
    return steps


def _other_rows(data: Any, random: np.random.Generator, factor: float) -> Any:
    """Rows drawn anew and rescaled whole, so that prices stay positive and highs above lows."""
    drawn = random.integers(len(data), size=len(data))
    factors = factor * random.uniform(0.8, 1.25, len(data))

    def redraw(values: Any) -> Any:
        if values.dtype.kind != "f":
            return values[drawn]
        return (values[drawn] * factors.reshape(-1, *[1] * (values.ndim - 1))).astype(values.dtype)

    if isinstance(data, np.ndarray):
        return redraw(data)
    frame = pd.DataFrame(data).copy()
    for position, (name, column) in enumerate(frame.items()):
        is_counter = column.dtype.kind in "iu" and column.is_monotonic_increasing
        if column.dtype.kind in "fiub" and name not in ("timestamp", "symbol") and not is_counter:
            frame.isetitem(position, redraw(column.array))
    return frame if isinstance(data, pd.DataFrame) else frame.iloc[:, 0].rename(data.name)


def _with_future(data: Any, past: np.ndarray, future: Any) -> Any:
    if isinstance(data, np.ndarray):
        return np.where(past.reshape(-1, *[1] * (data.ndim - 1)), data, future)
    rows = np.arange(len(data)) + np.where(past, 0, len(data))
    return pd.concat([data, future]).take(rows).set_axis(data.index)


def _only_rows(data: Any, rows: np.ndarray) -> Any:
    return data[rows].reset_index(drop=True) if _is_numbered(data) else data[rows]


def _is_numbered(rows: Any) -> bool:
    return isinstance(rows, pd.DataFrame | pd.Series) and rows.index.equals(
        pd.RangeIndex(len(rows))
    )


def _as_frame(output: Any, data: Any) -> pd.DataFrame:
    """The function's output as a frame in the order of the rows of `data`."""
    if isinstance(output, tuple):
        output = np.column_stack(output)
    if not isinstance(output, pd.DataFrame | pd.Series | Mapping):
        array = np.asarray(output)
        if array.ndim == 0:
            raise InputError(f"the function must return rows, not a {type(output).__name__}.")
        return pd.DataFrame(array.reshape(len(array), -1))
    frame = pd.DataFrame(output)
    if isinstance(data, np.ndarray) or frame.index.equals(data.index):
        return frame
    # Rows were dropped or sorted, so match them by label. A groupby puts its keys in front.
    extra_levels = list(range(frame.index.nlevels - data.index.nlevels))
    labels = frame.index.droplevel(extra_levels)
    if labels.is_unique and data.index.is_unique and labels.isin(data.index).all():
        return frame.set_axis(labels).reindex(data.index)
    return frame


def _as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Text, dates and categories become hashes, which differ when they do."""
    frame = frame.infer_objects()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "fiub":
            column = frame.iloc[:, position]
            hashes = pd.util.hash_pandas_object(column, index=False).astype(float)
            frame.isetitem(position, hashes.where(column.notna()))
    return frame.to_numpy(np.float64, copy=True, na_value=np.nan)
