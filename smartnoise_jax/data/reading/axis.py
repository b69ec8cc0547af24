"""A sheet's time: its dates, a column that counts the steps, or else the order of its rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.clocks import NO_TIME, Readings
from smartnoise_jax.data.reading.columns import (
    DATES_IF_FIRST,
    SURE_DATES,
    Column,
    Columns,
)
from smartnoise_jax.data.reading.dates import parse_times
from smartnoise_jax.data.reading.numbers import parse_numbers
from smartnoise_jax.data.reading.sheet import option, sample
from smartnoise_jax.data.reading.time_of_day import add_clock, find_clock
from smartnoise_jax.data.steps import as_times
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import quoted

_CALENDAR = {"year": "year yr yyyy yy", "month": "month mo mm", "day": "day dy dd"}
_STEP_NAME = re.compile(r"t|(time)?steps?|time(idx|index)|tick|iter(ation)?")
_LIKE_A_DATE = (
    r"(?i)\d\D{1,2}\d|(19|20)\d\d|\b(jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)\w*\W*(\d|$)"
)
_EITHER_ORDER = r"(0?\d|1[0-2])\D(0?\d|1[0-2])\D"
_LARGEST_STEP = 9e12  # in microseconds, it still fits int64
_COUNTER_NAME = re.compile(r"no|nr|id|idx|row(no|num|number|id)?|(time)?step|counter")
_FEWEST_STEPS = 9  # a shorter run of equal steps may be chance, unless the heading says so


class Axis(NamedTuple):
    kind: str  # "dates", "calendar", "steps" or "rows"
    main: list[Column]  # the date; year, month and day; or the counter
    clock: Sequence[Column] = ()

    @property
    def used(self) -> list[Column]:
        return [*self.main, *self.clock]

    @property
    def counts_steps(self) -> bool:
        return self.kind in ("steps", "rows")

    def with_clock(self, columns: Sequence[Column], group: list[Column]) -> Axis:
        """With the time of day, if one of these columns holds it."""
        if self.clock or self.counts_steps:
            return self
        return self._replace(clock=find_clock(columns, self.main, group))

    def uses(self, spelling: str) -> dict[Column, str]:
        if self.kind == "calendar":
            return dict.fromkeys(self.used, "part of the timestamp")
        first = f"timestamp ({spelling})" if spelling else "timestamp"
        return dict.fromkeys(self.main, first) | dict.fromkeys(self.clock, "time of day")


def repeats_the_time(column: Column) -> bool:
    """Such a column is no feature. A temperature under `T (degC)` is none of them."""
    if not column.has_time_name or (column.is_ticker and column.spelling not in SURE_DATES):
        return False
    if column.is_numeric and not column.spelling:
        return column.role == "timestamp" and (column.is_whole or column.is_ordered(0.95))
    return column.role == "timestamp" or column.spelling != "clock"


def find_axis(columns: Columns, free: list[Column], options: ReadOptions) -> Axis:
    """It has a clock only if one is named. `free` were not named for another use."""
    is_series, is_stated = options.kind == "series", options.date_format == "steps"
    may_count = is_series and (is_stated or not options.date_format)
    timely = [own for own in columns if repeats_the_time(own)]
    dated = [own for own in timely if own.spelling not in ("", "clock")]
    full = [own for own in dated if own.spelling != "%Y"]
    if len(named := columns.several(options.timestamp, "timestamp")) > 1:
        return named_axis(named, "data.timestamp")
    date = named[0] if named else None
    if may_count and date and (is_stated or (date.is_whole and not _hides_dates(date))):
        return Axis("steps", [date])
    if not (date or full or is_stated) and (days := find_calendar(columns)):
        return Axis("calendar", days)
    best = min(full or dated, key=lambda own: _rank_as_date(own, options), default=None)
    date = date or best or _first_dates(columns)
    if may_count and (is_stated or not (date or any(map(_hides_dates, free)))):
        if counter := _counter(free):
            return Axis("steps", [counter])
        if is_stated or not any(own in timely and own.is_filled for own in free):
            return Axis("rows", [])
    if not (date := date or (timely[0] if timely and options.date_format else None)):
        raise InputError(_why_no_dates(columns, timely, is_series))
    return Axis("dates", [date])


def named_axis(named: list[Column], setting: str) -> Axis:
    if named[3:] or named[0].spelling == "%Y":
        raise InputError(
            f"{setting} names a full date, and at most its time of day and minute; columns headed "
            "year, month and day need no option."
        )
    return Axis("dates", named[:1], named[1:])


def read_axis(axis: Axis, label: str, options: ReadOptions) -> Readings:
    if axis.kind == "steps":
        steps = parse_numbers(axis.used[0].cells, ".")
        is_whole = (np.abs(steps) < _LARGEST_STEP) & (steps == steps.round())
        times = np.where(is_whole, as_times(np.where(is_whole, steps, 0)), NO_TIME)
        return Readings(times, spelling="steps")
    if axis.kind == "calendar":
        values = (own.values for own in axis.main)
        units = pd.DataFrame({"day": 1} | dict(zip(_CALENDAR, values, strict=False)))
        if units["year"].median() < 1000:
            raise InputError(
                f"write the years under {quoted(axis.main[0].name)} of {label} in full."
            )
        units["year"] = units["year"].mask(units["year"] < 1000)
        days = pd.to_datetime(units.where(units.abs() < 10_000), errors="coerce")
        readings = Readings(days.to_numpy("M8[us]"))
    else:
        readings = parse_times(axis.main[0].cells, label, options)
    return add_clock(readings, axis.clock)


def row_order(columns: Columns, codes: np.ndarray) -> Readings:
    """Each row's number within its symbol. A blank row among data is a missing value."""
    is_blank = np.all([own.cells.is_null().to_numpy() for own in columns], axis=0)
    is_end = np.logical_and.accumulate(is_blank[::-1])[::-1]
    rows = as_times(pd.Series(codes).groupby(codes).cumcount())
    return Readings(np.where(is_end | (is_blank & (codes == 0) & codes.any()), NO_TIME, rows))


def find_calendar(columns: Sequence[Column]) -> list[Column]:
    """Year, month and perhaps day. Short names count only if all are there: `mm` may be rain."""
    by_key = {own.key: own for own in reversed(columns)}
    found = [[by_key[key] for key in own.split() if key in by_key] for own in _CALENDAR.values()]
    if all(found):
        year, month, day = (own[0] for own in found)
        # `DY` may be a dividend yield, and `yr` may count the years of dates written elsewhere.
        is_beside = abs(day.place - month.place) == 1 and day.is_whole
        is_day = day.key == "day" or (is_beside and np.median(day.numbers) <= 31)
        is_dated = any(own.spelling in SURE_DATES for own in columns)
        if is_day and (year.spelling == "%Y" or not is_dated):
            return [year, month, day]
    return [by_key[key] for key in _CALENDAR if key in by_key and {"year", "month"} <= set(by_key)]


def _why_no_dates(columns: Columns, timely: list[Column], is_series: bool) -> str:
    texts = [own for own in columns if not own.is_numeric and _hides_dates(own)]
    hint = f", or count steps with {option('date_format', 'steps')}." if is_series else "."
    if odd := next((own for own in timely + texts if len(sample(own.cells))), None):
        return (
            f"{quoted(sample(odd.cells)[0])} in column {quoted(odd.name)} of {columns.label} is "
            f"not a date that we know; give its form, as in {option('date_format', '%Y-%j')}{hint}"
        )
    name_it = f"Name it with {option('timestamp', 'NAME')}{hint}"
    return f"no column of dates was found; {columns.found}. {name_it}"


def _rank_as_date(column: Column, options: ReadOptions) -> tuple[bool, ...]:
    is_unclear = all(re.match(_EITHER_ORDER, str(cell)) for cell in sample(column.cells))
    is_unclear &= not (options.date_order or options.date_format)
    return "day" in column.spelling, column.role != "timestamp", is_unclear


def _first_dates(columns: Columns) -> Column | None:
    first = columns[0]
    if first.spelling in DATES_IF_FIRST or (first.is_unnamed and first.spelling == "%Y%m"):
        return first
    return next((own for own in columns if own.spelling in SURE_DATES), None)


def _hides_dates(column: Column) -> bool:
    """Whether it looks like dates or times of day, which the order of the rows must not replace."""
    if not column.is_numeric:
        like = r"\d" if column.has_time_name else _LIKE_A_DATE
        fits = [bool(re.search(like, str(cell))) for cell in sample(column.cells)]
        return not column.is_identifier and 2 * sum(fits) > len(fits)
    if column.is_identifier or _COUNTER_NAME.fullmatch(column.key) or not column.is_ordered():
        return False
    steps = np.unique(column.numbers)  # dates without separators jump at each month's end
    is_packed = steps[0] >= 100_000 and len(np.unique(np.diff(steps))) > 1
    return bool(column.spelling) or (is_packed and column.has_time_name)


def _counter(free: list[Column]) -> Column | None:
    """By its heading if one says so, and else a row number."""
    named = [own for own in free if _STEP_NAME.fullmatch(own.key)]
    named += [own for own in free if own.role == "timestamp" or own.key == "week"]
    for column in named + [own for own in free if own.is_unnamed or own.key == "idx"]:
        if column.is_whole and not column.is_ticker:
            gaps = np.diff(np.unique(column.numbers))
            if not len(gaps) or np.mean(gaps == gaps.min()) >= 0.5 or column.is_ordered():
                return column
    for column in free:
        is_so_named = _COUNTER_NAME.fullmatch(column.key)
        if (is_so_named or (not column.place and free[1:])) and column.is_whole:
            steps = np.diff(np.sort(column.numbers) if is_so_named else column.numbers)
            if (is_so_named or len(steps) >= _FEWEST_STEPS) and _counts(steps):
                return column
    return None


def is_counter(column: Column, times: np.ndarray, codes: np.ndarray) -> bool:
    """Whether it counts down the file's rows, or along each symbol's times.

    Such a column is forecast perfectly, and as a feature it tells the date.
    """
    head = column.head()
    head = np.unique(head[np.isfinite(head)])
    if ((head % 1).any() and not _counts(np.diff(head))) or "rank" in column.key:
        return False
    values, is_so_named = parse_numbers(column.cells, "."), _COUNTER_NAME.fullmatch(column.key)
    is_data = np.isfinite(values) & ~np.isnat(times)
    values, times, codes = values[is_data], times[is_data].view(np.int64), codes[is_data]
    if np.array_equal(values, times // (3600 * 10**6) % 24) and not is_so_named:
        return False  # in one day's file, the hours never start again
    rows = np.lexsort((times, codes))
    is_repeat = (np.diff(times[rows]) == 0) & (np.diff(codes[rows]) == 0)
    rows = np.delete(rows, 1 + np.flatnonzero(is_repeat))
    in_time = np.diff(values[rows])[np.diff(codes[rows]) == 0]
    fewest = 1 if is_so_named else _FEWEST_STEPS
    return any(len(steps) >= fewest and _counts(steps) for steps in (np.diff(values), in_time))


def _counts(steps: np.ndarray) -> bool:
    """All go one way, and most are equal. Hours and ranks turn back, and a meter's steps vary."""
    steps = steps * np.sign(steps.sum())
    forward = steps[steps > 0]
    if not len(forward) or steps.min() < 0 or len(forward) < 0.99 * len(steps):
        return False
    return bool(np.mean(np.isclose(forward, forward.min(), rtol=1e-6, atol=0)) > 2 / 3)
