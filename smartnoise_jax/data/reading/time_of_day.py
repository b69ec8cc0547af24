"""The columns beside a date that hold the time of day."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from smartnoise_jax.data.reading.clocks import NO_OFFSET, parse_clocks
from smartnoise_jax.data.reading.columns import KEY, Column, Columns
from smartnoise_jax.data.reading.sheet import distinct, is_text, sample
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import quoted

_SURE_NAMES = ("time", "hour", "zeit", "uhrzeit", "время", "时间")
_LIKELY_NAME = re.compile("hr|hora|heure|stunde|hour(ending|beginning|ofday)|timeofday|timeutc")
_SHORT_UNIT = re.compile(r"(?i)[(\[](m?s|sec\w*|min\w*)[)\]]")
_DAY = 86_400  # seconds


def find_clock(columns: Columns, days: list[Column], group: list[Column]) -> list[Column]:
    """The time of day and perhaps its minute, or nothing. `days` hold the date."""
    free = [own for own in columns if own not in (*days, *group) and own.is_filled]
    for column in sorted(free, key=lambda own: own.key not in _SURE_NAMES):
        if _is_clock(column, [*days, *group], free):
            return with_minute(column, columns)
    return []


def with_minute(hour: Column, columns: Columns) -> list[Column]:
    minutes = [own for own in columns if own.key == "minute" and own is not hour and own.is_whole]
    return [hour, *minutes[:1]] if hour.is_whole and _seconds(hour) is not None else [hour]


def read_clock(clock: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time since midnight, and its offset from UTC. NaT where there is none."""
    hour, *minute = clock
    if (seconds := _seconds(hour)) is None:
        if minute:
            raise InputError(f"beside a minute, {quoted(hour.name)} has to hold hours, 0 to 24.")
        texts, codes = distinct(hour.cells)
        since, offset = parse_clocks(tuple(texts))
        if len(pd.Index(offset).dropna().unique()) > 2:  # spans such as 09:00-10:00, and no zones
            since = offset = np.full_like(since, NO_OFFSET)
        return since[codes], offset[codes]
    for values in (own.head(len(seconds)) for own in minute):
        seconds = seconds + 60 * np.where((values >= 0) & (values <= 60), values, np.nan)
    seconds = np.where((seconds >= 0) & (seconds <= _DAY), seconds, np.nan)
    return pd.to_timedelta(seconds, "s").to_numpy("m8[us]"), np.full(len(seconds), NO_OFFSET)


def _seconds(column: Column) -> np.ndarray | None:
    """Of a column that counts hours, seconds or parts of a day. None if it shows a clock."""
    if pa.types.is_duration(column.cells.type):
        return column.cells.to_numpy() / np.timedelta64(1, "s")
    if not column.is_numeric or (minutes := _minutes(column)) - {"00", "25", "50"}:
        return None
    values = column.head(len(column.cells))
    if minutes in ({"25"}, {"50"}):  # 9.50, 10.50 is half past, or ten to the hour
        return np.full_like(values, np.nan)
    if not len(known := np.sort(pd.unique(values[np.isfinite(values)]))):
        return values
    if known[-1] <= 1 and not column.is_whole and column.key != "hour":
        return np.round(values * _DAY)  # a spreadsheet's time, shown as a number
    if known[len(known) // 2] <= 25:  # 9.3 may be 9:18, or 9.30 after a spreadsheet saved it
        return np.where(np.round(values * 4) == values * 4, values * 3600, np.nan)
    return values if 2400 < known[-1] <= _DAY and not (known % 900).any() else None


def _minutes(column: Column) -> set[str]:
    """The minutes that its cells show, if all are like 9.30. Not 10.5, which is a fraction."""
    cells = [text for cell in sample(column.cells) if re.search(r"\d", text := str(cell).strip())]
    are_minutes = all(re.fullmatch(r"\d\d?[.,][0-5]\d", cell) for cell in cells)
    return {cell[-2:] for cell in cells} if are_minutes else set()


def _is_clock(column: Column, keys: list[Column], free: list[Column]) -> bool:
    """It may also be a duration, the day's number, a whole timestamp or the time of sunrise."""
    if pa.types.is_nested(kind := column.cells.type):
        return False
    is_sure = column.key in _SURE_NAMES
    is_shown = (is_text(column.cells) or pa.types.is_time(kind)) and column.spelling == "clock"
    if not (is_sure or is_shown or _LIKELY_NAME.fullmatch(column.key)) or column.spelling == "text":
        return False
    is_valid = ~np.isnat(read_clock([Column(column.name, column.cells[:1000], 0)])[0])
    if not is_shown and (is_valid.mean() < 0.5 or _SHORT_UNIT.search(column.name)):
        return False
    if is_sure and not column.is_numeric and not pa.types.is_duration(kind):
        return True
    if column.is_numeric and np.median(values := np.sort(pd.unique(column.numbers))) >= 1e9:
        return False
    # Days and weeks are not scattered.
    is_scattered = column.is_whole and (len(values) == 1 or np.median(np.diff(values)) > 7)
    if is_sure and is_scattered and is_valid.all():
        return True
    return any(_tells_apart(column, keys, free, rows) for rows in (2000, len(column.cells)))


def _tells_apart(column: Column, keys: list[Column], free: list[Column], rows: int) -> bool:
    """Whether it tells apart some of the first rows that neither the date nor a label does."""

    def count(*columns: Column) -> int:
        table = pa.table({str(own.place): own.cells[:rows] for own in columns}).unify_dictionaries()
        return len(table.group_by(table.column_names).aggregate([]))

    def is_label(own: Column) -> bool:
        if own.role == "symbol" or KEY.search(own.name):
            return True
        if own.is_numeric or own.spelling or not is_text(own.cells):
            return False
        # "Morning" and "evening" only say the same again.
        says_more = not is_sure or count(own, column) > count(column)
        return says_more and count(own) <= min(rows, len(own.cells)) / 2

    is_sure = column.key in _SURE_NAMES
    keys = [*keys, *(own for own in free if own is not column and is_label(own))]
    return count(*keys, column) > count(*keys) * (1 if is_sure else 1.1)
