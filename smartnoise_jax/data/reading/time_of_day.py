"""The columns beside a date that hold the time of day."""

import functools
import itertools
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from smartnoise_jax.data.reading.clocks import NO_OFFSET, Readings, are_dates, parse_clocks
from smartnoise_jax.data.reading.columns import KEY, SURE_DATES, Column, count_distinct
from smartnoise_jax.data.reading.sheet import distinct, is_text, sample
from smartnoise_jax.data.reading.symbols import may_label
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import quoted

_SURE_NAMES = ("time", "hour", "zeit", "uhrzeit", "время", "时间")
_LIKELY_NAME = re.compile(
    "hr|minute|hora|heure|stunde|hour(ending|beginning|ofday)|timeofday|timeutc"
)
_VAGUE_NAME = re.compile(r"hours|hh|he|\w+hour")  # also hours worked, households, a rush hour
MINUTE_NAMES = ("minute", "minutes", "min", "mm", "mn")
_PAIRS = {("hh", "mm"), *itertools.product(("hour", "hr", "hh"), ("min", "mn"))}
_UNITS = {"s": 1, "sec": 1, "seconds": 1, "min": 60, "minutes": 60}
_SPAN = r"\s*(\d\d?)\s*[-\u2013]\s*(\d\d?)\s*"
_DAY = 86_400  # seconds


def find_clock(columns: Sequence[Column], days: list[Column], group: list[Column]) -> list[Column]:
    """The time of day and perhaps its minute, or nothing. `days` hold the date."""
    free = [own for own in columns if own not in (*days, *group) and own.is_filled]
    likely = sorted(free, key=lambda own: (own.key not in _SURE_NAMES, own.is_numeric))
    clocks = (own for own in likely if _is_clock(own, days, group, free))
    if not (hour := _calendar_hour(days, free) or next(clocks, None)):
        return []
    if not hour.is_whole or _seconds(hour) is None:
        return [hour]
    return [hour, *[own for own in free if _is_minute(own, hour, days, group, free)][:1]]


def _calendar_hour(days: list[Column], free: list[Column]) -> Column | None:
    """Beside year, month and day, `hour` needs no proof, and nor does `hh` before its minute."""
    for own in free if days[1:] else []:
        if own.key == "hour" or (own.key == "hh" and any(_follows(n, own) for n in free)):
            return own
    return None


def _follows(minute: Column, hour: Column) -> bool:
    return minute.place == hour.place + 1 and (hour.key, minute.key) in _PAIRS


def _is_minute(
    column: Column, hour: Column, days: list[Column], group: list[Column], free: list[Column]
) -> bool:
    """`min` is as often the lowest reading, and `mm` rain."""
    if column is hour or column.key not in MINUTE_NAMES or not column.is_numeric:
        return False
    if ((column.numbers >= 0) & (column.numbers <= 60)).sum() <= 0.9 * len(column.numbers):
        return False
    is_next = _follows(column, hour)
    has_max = column.key == "min" and any(own.key in ("max", "maximum") for own in free)
    is_likely = is_next and column.is_whole and not has_max
    if column.key == "minute" or (is_likely and column.key != "min" and len(days) == 3):
        return True
    if is_likely:  # a station reports at its own minute, and sometimes between; a count is often 0
        shares = pd.Series(column.numbers).value_counts(normalize=True)
        if shares.iloc[0] >= (0.8 if shares.index[0] else 1):
            return True
    may_be = is_next or column.key != "mm"
    return may_be and tells_apart(column, [*days, hour], group, free, is_likely)


def seems_clock(column: Column) -> bool:
    """By its heading; or by having most hours of a day, under a vague heading or as `09 - 10`."""
    if column.key in _SURE_NAMES or _LIKELY_NAME.fullmatch(column.key):
        return column.spelling not in SURE_DATES
    if column.is_numeric:
        return bool(_VAGUE_NAME.fullmatch(column.key)) and 20 <= count_distinct(column) <= 26
    if not (is_text(column.cells) and _are_hour_spans(column)):
        return False
    return column.key == "hours" or 20 <= count_distinct(column) <= 26


def _are_hour_spans(column: Column) -> bool:
    """Of one length, and within a day, as bands of age or of hours worked are not."""
    found = [re.fullmatch(_SPAN, str(cell)) for cell in sample(column.cells)[:30]]
    spans = [(int(own[1]), int(own[2])) for own in found if own]
    lengths = {(end - start) % 24 for start, end in spans}
    return len(spans) == len(found) and len(lengths) == 1 and max(map(max, spans)) <= 24


def add_clock(readings: Readings, clock: Sequence[Column]) -> Readings:
    """Unless the dates have times of their own."""
    if not clock or not are_dates(readings.clock):
        return readings
    since, offset = read_clock(clock)
    readings = readings._replace(clock=readings.clock + since)
    return readings if np.isnat(offset).all() else readings._replace(offset=offset)


def read_clock(clock: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time since midnight, and its offset from UTC. NaT where there is none."""
    hour, *minute = clock
    if (seconds := _seconds(hour)) is None:
        if minute:
            raise InputError(f"beside a minute, {quoted(hour.name)} has to hold hours, 0 to 24.")
        texts, codes = distinct(hour.cells)
        since, offset = parse_clocks(tuple(texts))
        if _are_spans(texts, since, -offset):
            offset = np.full_like(since, NO_OFFSET)
        elif len(pd.Index(offset).dropna().unique()) > 2:  # neither spans nor one zone
            since = offset = np.full_like(since, NO_OFFSET)
        return since[codes], offset[codes]
    seconds = np.where((seconds >= 0) & (seconds <= _DAY), seconds, np.nan)
    for values in (own.values for own in minute):
        seconds += 60 * np.where((values >= 0) & (values <= 60), values, np.nan)
    return pd.to_timedelta(seconds, "s").to_numpy("m8[us]"), np.full(len(seconds), NO_OFFSET)


def _are_spans(texts: list[str], starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether `-10:00` in cells like `09:00-10:00` is an end, which moves with its start."""
    is_known = ~np.isnat(starts + ends)
    if not is_known.any() or any(re.search(r"\d:\d\d:", text) for text in texts):
        return False
    starts, ends = starts[is_known], ends[is_known]
    first, last = len(np.unique(starts)), len(np.unique(ends))
    moves = last >= first and (first > 1 or last == 1)  # else it is summer time that moves it
    return bool((moves and np.mean(ends > starts) >= 0.5) or ends.max() > np.timedelta64(12, "h"))


def _seconds(column: Column) -> np.ndarray | None:
    """Of a column that counts hours, minutes, seconds or parts of a day. None for a clock."""
    if pa.types.is_duration(column.cells.type):
        return column.cells.to_numpy() / np.timedelta64(1, "s")
    if not column.is_numeric:
        return None
    if unit := _unit(column):
        return unit * column.values
    cells = [text for cell in sample(column.cells) if re.search(r"\d", text := str(cell).strip())]
    has_minutes = all(re.fullmatch(r"\d\d?[.,][0-5]\d", cell) for cell in cells)
    minutes = {cell[-2:] for cell in cells if has_minutes}
    if minutes - {"00", "25", "50"} or any(re.match(r"0\d\d", cell) for cell in cells):
        return None  # 9.30, 0930
    values = column.values
    known = np.sort(pd.unique(column.numbers))
    if not len(known):
        return values
    if minutes in ({"25"}, {"50"}) and column.key != "hour":
        return np.full_like(values, np.nan)  # 9.50, 10.50 is half past, or ten to the hour
    if known[-1] <= 1 and not column.is_whole and column.key != "hour":
        return np.round(values * _DAY)  # a spreadsheet's time, shown as a number
    if known[len(known) // 2] <= 25:
        # 9.3 may be 9.30 after a spreadsheet saved it, unless another cell is like 9.7.
        is_clear = (np.round(values * 4) == values * 4) | (known % 1 > 0.65).any()
        return np.where(is_clear, np.round(values * 3600), np.nan)
    are_seconds = len(known) > 1 and 2400 < known[-1] <= _DAY and not (known % 900).any()
    return values if are_seconds else None


def _unit(column: Column) -> float:
    """In seconds, where the heading says so, as `Time (min)` does. Else 0."""
    stated = re.search(r"[(\[](\w+)[)\]]", column.name.lower())
    return 60 if column.key == "minute" else _UNITS.get(stated[1], 0) if stated else 0


def _is_clock(column: Column, days: list[Column], group: list[Column], free: list[Column]) -> bool:
    """It may also be a duration, the day's number, a whole timestamp or the time of sunrise."""
    if pa.types.is_nested(kind := column.cells.type):
        return False
    is_shown = (is_text(column.cells) or pa.types.is_time(kind)) and column.spelling == "clock"
    if not (is_shown or seems_clock(column)):
        return False
    is_valid = ~np.isnat(read_clock([Column(column.name, column.cells[:1000], 0)])[0])
    if not is_shown and is_valid.mean() < 0.5:
        return False
    if column.is_numeric and np.median(column.numbers) >= 1e9:
        return False
    if column.key in _SURE_NAMES and len(days) == 1 and _needs_no_repeats(column, is_valid):
        return True
    if not tells_apart(column, days, group, free):
        return False
    return column.key in _SURE_NAMES or _is_grid(column) or not _has_rival(column, days, free)


def _is_grid(column: Column) -> bool:
    """Whether its times divide the day evenly, or at least six of them are a step apart."""
    times = pd.Index(read_clock([column])[0]).dropna().total_seconds().unique() % _DAY
    gaps = np.diff(times := np.unique(times), append=times[:1] + _DAY)
    equal = max(np.unique(gaps, return_counts=True)[1], default=0)
    return bool(equal == len(gaps) > 2 or equal >= max(5, len(gaps) / 2))


def _has_rival(clock: Column, days: list[Column], free: list[Column]) -> bool:
    """Whether a few numbers tell a day's rows apart as well: each shop has its opening time."""
    times, moments = count_distinct(clock), count_distinct(*days, clock)
    numeric = (own for own in free if own.is_numeric and own is not clock)
    return any(count_distinct(n) <= times and count_distinct(*days, n) >= moments for n in numeric)


def _needs_no_repeats(column: Column, is_valid: np.ndarray) -> bool:
    """Clocks, or numbers for a few closing times: those of days and weeks are not scattered."""
    if not column.is_numeric:
        return not pa.types.is_duration(column.cells.type)
    values = np.sort(pd.unique(column.numbers))
    if not (column.is_whole and is_valid.all()) or _unit(column):
        return False
    is_scattered = len(values) == 1 or np.median(np.diff(values)) > 7
    return bool(is_scattered and (values[-1] <= 24 or _seconds(column) is None))


def tells_apart(
    column: Column,
    days: list[Column],
    group: list[Column],
    free: list[Column],
    is_likely: bool = False,
) -> bool:
    """Whether it is what tells a day's rows apart, among the first rows or else among all.

    If it `is_likely`, a twentieth of the rows will do, and under a sure heading one row.
    """
    others = [own for own in free if own not in (column, *days)]
    keys = [*days, *group, *(own for own in others if own.role == "symbol" or KEY.search(own.name))]

    def holds(rows: int) -> bool:
        count = functools.cache(functools.partial(count_distinct, rows=rows))
        labels = [*keys, *(own for own in others if may_label(own) and count(own) <= rows / 2)]
        is_regular = count(*days) * count(column) <= 2 * count(*days, column)  # most days have most
        if not (is_likely or column.key in _SURE_NAMES):
            return is_regular and count(*labels, column) >= 1.5 * count(*labels)
        if is_regular and count(*keys) < 0.99 * rows <= count(*keys, column):
            return True  # even if the name of the shift would do as well
        return count(*labels, column) > (1.05 if is_likely else 1) * count(*labels)

    return any(map(holds, sorted({min(2000, len(column.cells)), len(column.cells)})))
