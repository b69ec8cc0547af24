"""The time and the cutoff of each forecast: which columns hold them, and their values."""

import re
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.axis import Axis, find_axis, find_calendar, named_axis, read_axis
from smartnoise_jax.data.reading.clocks import Readings, are_dates, to_utc
from smartnoise_jax.data.reading.columns import SURE_DATES, Column, Columns, count_distinct
from smartnoise_jax.data.reading.sheet import Origin, Sheet
from smartnoise_jax.data.reading.time_of_day import (
    MINUTE_NAMES,
    add_clock,
    seems_clock,
    tells_apart,
)
from smartnoise_jax.errors import InputError
from smartnoise_jax.outside.pool import Pool, is_headed, starts_whole
from smartnoise_jax.wording import quoted

_HOUR_NAME = re.compile(
    "hh|(forecast|lead|delivery|issue|init|run|cutoff|origin|valid|target)hours?"
)
type Axes = dict[str, Axis]  # "time" and "cutoff", where they exist


class Times(NamedTuple):
    axes: Axes
    beside: list[Column]  # others that came with the time, such as `hour` or `week`
    spare: list[Column]  # the rest that tell of times; none is a model or a series


def named_time(pool: Pool, text: str, flag: str) -> list[Column]:
    """A date, perhaps with its time of day and minute."""
    return [pool.named(name, flag) for name in pool.columns.split(text) if name]


def take_times(pool: Pool, time: list[Column], cutoff: list[Column], options: ReadOptions) -> Times:
    """`time` and `cutoff` are what the user named."""
    pool.take(own for own in pool.free if own.key == "leadtime")  # its unit is not known
    time = time or pool.take([own for own in pool.known("time") if not _is_clock(own, pool)][:1])
    # Beside the label's time, a run's own tables call the origin `timestamp`.
    origins = pool.known("cutoff") + [own for own in pool.free if time and own.key == "timestamp"]
    cutoff = cutoff or pool.take([own for own in origins if not _is_clock(own, pool)][:1])
    time, cutoff = _completed(time, pool), _completed(cutoff, pool)
    timely = _timely(pool, has_time=bool(time), has_cutoff=bool(cutoff))
    axes = {"time": _axis(time, "time", pool, options)} if time else {}
    beside: list[Column] = []
    if not time:
        beside = pool.take(timely or [own for own in pool.free if _is_written_time(own)][:1])
        axes = {"time": _axis_among(beside, pool, options)} if beside else {}
    spare = [own for own in pool.free if own in timely or _is_written_time(own)]
    spare = [own for own in spare if not is_headed(own, "seed")]  # a run named by its start
    spare = pool.take([*spare, *(own for own in _hours(pool) if axes and own not in spare)])
    axes |= {"cutoff": _axis(cutoff, "cutoff", pool, options)} if cutoff else {}
    return Times(axes, beside, spare)


def with_clock(times: Times, group: list[Column], target: Column) -> Axes:
    """A spare column is the time of day only if it tells apart the several targets of one date."""
    if (axis := times.axes.get("time")) is None:
        return times.axes
    timed = axis.with_clock([*times.beside, *times.spare], group)
    if timed.clock and (hour := timed.clock[0]) in times.spare:
        days = [*axis.main, *group]
        is_one_target = count_distinct(*days, target) == count_distinct(*days)
        if is_one_target or not tells_apart(hour, axis.main, group, []):
            return times.axes
    return times.axes | {"time": timed}


def _is_clock(column: Column, pool: Pool) -> bool:
    """`06:00`; or `0600` under `valid_time`, beside `valid_date`."""
    date = f"{column.key.removesuffix('time')}date"
    is_beside = column.is_numeric and any(own.key == date for own in pool.free)
    return column.spelling == "clock" or (is_beside and column.spelling != "Unix time")


def _completed(found: list[Column], pool: Pool) -> list[Column]:
    """With `issue_time` or `issue_hour` for a lone `issue_date`."""
    if len(found) != 1 or not (stem := found[0].key.removesuffix("date")):
        return found
    clocks = [own for own in pool.free if own.key in (f"{stem}time", f"{stem}hour")]
    # A number under `forecast_hour` is as often the lead, or the hour that is forecast.
    is_plain = stem != "forecast" and found[0].spelling in (*SURE_DATES, "%Y%m%d")
    clocks = [own for own in clocks if own.spelling == "clock" or (is_plain and starts_whole(own))]
    minutes = [own for own in pool.free if own.key in ("minute", f"{stem}minute")]
    has_hours = bool(clocks) and clocks[0].key.endswith("hour") and clocks[0].is_numeric
    return found + pool.take(clocks[:1] + (minutes[:1] if has_hours else []))


def _timely(pool: Pool, has_time: bool, has_cutoff: bool) -> list[Column]:
    """Those that are headed like a time or a count of steps."""
    counters, calendar = [] if has_cutoff else pool.known("counter"), find_calendar(pool.free)
    timely = [
        own
        for own in pool.free
        if own.has_time_name or own in counters
        if not (re.fullmatch("[A-Z]{1,3}", own.name) and own.is_numeric)  # DT, a tree
        if starts_whole(own) or not own.is_numeric
        # Other clocks wait until the series and models are known: `fit_time` differs by model.
        if own.spelling != "clock" or own.role == "timestamp" or own.key == "hour"
    ]
    if has_time or calendar or any(own.has_time_name for own in timely):
        timely = [own for own in timely if own.key != "step"]  # beside a time, it is the horizon
    return [own for own in pool.free if own in timely or own in calendar]


def _hours(pool: Pool) -> list[Column]:
    """Whole numbers under `hr` are no model's forecasts, and `09 - 10` is no series."""
    hours = {n.place for n in pool.columns if seems_clock(n) or _HOUR_NAME.fullmatch(n.key)}
    return [
        own
        for own in pool.free
        if own.place in hours or (own.place - 1 in hours and own.key in MINUTE_NAMES)
        if starts_whole(own) or (not own.is_numeric and seems_clock(own))
    ]


def _is_written_time(column: Column) -> bool:
    return column.spelling in (*SURE_DATES, "clock")


def _axis(columns: list[Column], flag: str, pool: Pool, options: ReadOptions) -> Axis:
    """Of a date or step, perhaps with its time of day."""
    axis = _axis_among(columns[:1], pool, options)
    if columns[1:] and axis.counts_steps:
        raise InputError(f"a time of day needs a date, and {quoted(columns[0].name)} has none.")
    return named_axis(columns, f"--{flag}") if columns[1:] else axis


def _axis_among(columns: list[Column], pool: Pool, options: ReadOptions) -> Axis:
    """Whole numbers that are no dates are steps."""
    names = [own.name for own in columns]
    part = Columns(Sheet(Origin(pool.columns.label), "", names, [own.cells for own in columns]))
    if not part[1:]:  # it is the time, whatever its heading
        part[0].role, part[0].has_time_name = "timestamp", True
    axis = find_axis(part, part, msgspec.structs.replace(options, timestamp=""))
    if not axis.main:
        return Axis("steps", columns[:1])
    return Axis(axis.kind, [columns[own.place] for own in axis.main])


def axes_in(columns: Columns, axes: Axes) -> Axes:
    """The same places in another sheet."""

    def moved(part: list[Column]) -> list[Column]:
        return [columns[own.place] for own in part]

    return {role: Axis(n.kind, moved(n.main), moved([*n.clock])) for role, n in axes.items()}


def read_times(axes: Axes, codes: NDArray, label: str, options: ReadOptions) -> dict[str, NDArray]:
    """`codes` number the series. The cutoff is local if the times are dates, and else in UTC."""
    found: dict[str, NDArray] = {}
    zone = "" if any(axis.counts_steps for axis in axes.values()) else options.timezone
    for role, days in zip(axes, _read_days([*axes.values()], label, options), strict=True):
        readings = add_clock(days, axes[role].clock)
        is_daily = all(map(are_dates, found.values()))
        times = to_utc(readings, codes, zone, keeps_dates=is_daily)
        found[role] = readings.clock if found and is_daily and not are_dates(times) else times
    return found


def _read_days(axes: list[Axis], label: str, options: ReadOptions) -> list[Readings]:
    cells = [own.cells for axis in axes for own in axis.main]
    if not (len(axes) == len(cells) == 2 and cells[0].type == cells[1].type):
        return [read_axis(axis._replace(clock=()), label, options) for axis in axes]
    # Read as one, since a few cutoffs may not show whether the day or the month comes first.
    both = Column("", pa.chunked_array(cells[0].chunks + cells[1].chunks, cells[0].type), 0)
    clock, offset, _ = read_axis(Axis(axes[0].kind, [both]), label, options)
    offsets = np.split(np.broadcast_to(offset, clock.shape), 2)
    return list(map(Readings, np.split(clock, 2), offsets, strict=True))
