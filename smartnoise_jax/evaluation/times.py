"""The times that a caller's `dates` stand for, however they are written."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.dates import parse_times, spelling_of
from smartnoise_jax.errors import InputError

# Smaller numbers, such as years and a spreadsheet's days, might as well count rows.
_NUMBERED_DATES = ("%Y%m", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "Unix time")


def rank_dates(dates: ArrayLike) -> tuple[NDArray, pd.Index]:
    """Each row's position among the distinct dates, and those dates as given, in time order."""
    if np.ndim(dates) != 1 or np.size(dates) == 0:
        raise InputError("dates must hold one date a row, and at least one.")
    codes, distinct = pd.Index(dates).factorize()
    if codes.min() < 0:
        raise InputError("Some dates are missing.")
    # Two spellings of one time are one date.
    ranks, _ = as_times(distinct).factorize(sort=True)
    return ranks[codes], distinct[np.unique(ranks, return_index=True)[1]]


def dated_column(name: str, values: ArrayLike, rows: int) -> NDArray:
    array = np.asarray(values)
    if array.shape != (rows,) or array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold one number for each of the {rows:,} dates.")
    return array.astype(np.float64)


def as_times(dates: pd.Index) -> pd.Index:
    """Datetimes or time spans; or numbers, if the dates only give an order.

    >>> as_times(pd.Index(["31/01/2020", "01/02/2020"])).month.tolist()
    [1, 2]
    """
    if isinstance(dates, pd.DatetimeIndex | pd.TimedeltaIndex):
        return dates
    dates = pd.Index(dates.tolist())  # without the wrapping of categories, objects or Arrow
    if isinstance(dates, pd.PeriodIndex):
        return dates.to_timestamp()
    if dates.inferred_type in ("date", "datetime", "datetime64"):
        return pd.to_datetime(dates, utc=True)
    if dates.inferred_type == "string":
        return _from_text(dates)
    if dates.dtype.kind in "iuf":
        return _from_numbers(dates)
    if dates.dtype.kind != "m":
        raise InputError("dates must be all datetimes, all periods, all text or all numbers.")
    return dates


def _from_numbers(numbers: pd.Index) -> pd.Index:
    if not np.isfinite(numbers).all():
        raise InputError("dates must be finite.")
    cells = pa.chunked_array([numbers.to_numpy()])
    if spelling_of(cells) not in _NUMBERED_DATES:
        return numbers
    times = _read(cells, "ymd")
    # Large numbers that are no dates, or that are finer than the reader, still give the order.
    keeps_order = (np.diff(times[numbers.argsort()]) > np.timedelta64(0, "s")).all()
    return pd.Index(times) if keeps_order else numbers


def _from_text(texts: pd.Index) -> pd.Index:
    cells = pa.chunked_array([texts.tolist()])
    numbers = pd.to_numeric(texts, errors="coerce")
    if not numbers.hasnans and spelling_of(cells) != "%Y":
        return _from_numbers(numbers)
    # The rows may come in any order, so their order cannot say whether the day comes first.
    readings = [_read(cells, order) for order in ("dmy", "mdy", "ymd")]
    first, *others = sorted(readings, key=lambda times: np.isnat(times).sum())
    if np.isnat(first).any():
        raise InputError(f"dates holds {texts[np.isnat(first)][0]!r}, which is not a date.")
    for other in others:
        if not np.isnat(other).any() and (other != first).any():
            raise InputError(
                f"cannot tell the day/month order of dates like {texts[other != first][0]!r}; "
                "convert them with pandas.to_datetime(dates, format=...)."
            )
    return pd.Index(first)


def _read(cells: pa.ChunkedArray, order: Literal["dmy", "mdy", "ymd"]) -> NDArray:
    """In UTC, where an offset is written. NaT where a cell is no date in that order."""
    read = parse_times(cells, "dates", ReadOptions(date_order=order))
    return np.where(np.isnat(read.offset), read.clock, read.clock - read.offset)
