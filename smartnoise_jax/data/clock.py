"""A symbol's clock: which times count as a step, whether or not they have a row."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy import ndimage

from smartnoise_jax.wording import counted

_DAY = np.timedelta64(1, "D")
_SATURDAY = np.datetime64("2000-01-01")
_BEFORE_LOGGERS = np.datetime64("1980-01-01")
# So many days or weeks in a row without a bar at one time mean that it is closed then. Both are
# far shorter than summer time, which moves a market's hours in UTC.
_DAYS_OF_HABIT, _WEEKS_OF_HABIT = 20, 8
_LONGEST_HOLIDAY, _HOLIDAY_SHARE = 14 * _DAY, 0.12
_MOST_STEPS_A_ROW = 50
_BY_CHANCE = 1e-6
_RECENT_ROWS = 500
_FEWEST_ROUTINE, _LONGEST_ROUTINE = 5, 100  # a jump that is rarer or longer is a gap


def commonest(steps: NDArray) -> np.timedelta64:
    lengths, counts = np.unique(steps, return_counts=True)
    return lengths[counts.argmax()]


def usual_step(frame: pd.DataFrame) -> pd.Timedelta | None:
    """The commonest time between a symbol's rows, or None if no symbol has two."""
    steps = steps_within_symbols(frame)
    return pd.Timedelta(commonest(steps)) if len(steps) else None


def steps_within_symbols(frame: pd.DataFrame) -> np.ndarray:
    same_symbol = np.diff(frame["symbol"].cat.codes.to_numpy()) == 0
    return np.diff(frame["timestamp"].to_numpy())[same_symbol]


def bar_length(steps: NDArray) -> pd.Timedelta:
    """The lower quartile, which neither absent rows nor irregular times move far; NaT of none."""
    return pd.Timedelta(np.quantile(steps, 0.25, method="lower") if len(steps) else None)


def duration(span: pd.Timedelta, counts_steps: bool) -> str:
    if counts_steps:
        return counted(round(span.total_seconds()), "step")
    for unit in ("day", "hour", "minute"):
        count, rest = divmod(span, pd.Timedelta(**{f"{unit}s": 1}))
        if not rest:
            return counted(count, unit)
    return f"{span.total_seconds():g} s"


def read_clock(time: NDArray, has_holidays: bool = False) -> tuple[NDArray, NDArray]:
    """Each row's tick, and whether a gap comes just before it.

    Ticks count the usual step from 0. An absent row takes a tick; nights, weekends and other
    regular closures take none, nor do a market's holidays. Rows at irregular times are one tick
    apart. A gap is a jump of over ten steps that is also well above the routine jumps.

    >>> days = np.array(["2024-01-04", "2024-01-05", "2024-01-08", "2024-01-10"], "M8[us]")
    >>> read_clock(days)[0].tolist()
    [0, 1, 2, 4]
    """
    if len(time) < 2:
        return np.zeros(len(time), np.int64), np.zeros(len(time), bool)
    steps = np.diff(time)
    step = commonest(steps)
    regular = _regular_jumps(time, step, has_holidays)
    jumps = steps / np.median(steps) if regular is None else regular
    place = min(int(0.99 * (len(jumps) - 1)), max(len(jumps) - _FEWEST_ROUTINE, 0))
    routine = 1.5 * np.partition(jumps, place)[place]
    if regular is not None:  # its nights are out already
        routine = min(routine, _LONGEST_ROUTINE)
    is_gap = jumps > max(10, routine)
    ticks = np.arange(len(time)) if regular is None else np.r_[0, np.cumsum(regular)]
    return ticks, np.r_[False, is_gap]


def coming_times(time: NDArray, tick: NDArray, count: int) -> NDArray:
    """The times of the `count` steps after a symbol's rows; NaT if its latest show no rule.

    >>> days = np.array(["2024-01-03", "2024-01-04", "2024-01-05", "2024-01-08"], "M8[us]")
    >>> pd.DatetimeIndex(coming_times(days, np.arange(4), 5)).day.tolist()
    [9, 10, 11, 12, 15]
    """
    time, tick, ahead = time[-_RECENT_ROWS:], tick[-_RECENT_ROWS:], np.arange(1, count + 1)
    if rule := pd.DatetimeIndex(time, freq="infer").freq:
        return pd.date_range(time[-1], periods=count + 1, freq=rule, unit="us").to_numpy()[1:]
    paces = np.unique(np.diff(time) // np.diff(tick))
    return time[-1] + ahead * (paces[0] if len(paces) == 1 else np.timedelta64("NaT", "us"))


def _regular_jumps(time: NDArray, step: np.timedelta64, has_holidays: bool) -> NDArray | None:
    """The ticks from each row to the next; None if the times keep to no grid."""
    lengths = np.diff(time) / step
    if step > _DAY:
        lengths /= lengths[np.abs(lengths - 1) < 0.2].mean()  # months differ in length
    if np.mean(np.abs(lengths - lengths.round()) < 0.2) < 0.9:
        return None
    jumps = np.maximum(lengths.round(), 1).astype(np.int64)
    if step > _DAY or jumps.max() == 1:
        return jumps
    # Only a step counter (see `data.steps`) keeps such a pace so early, and it never closes.
    if time[0] < _BEFORE_LOGGERS and (step % np.timedelta64(1, "m") or _DAY % step):
        return jumps
    if _DAY % step:
        return None
    day = int(_DAY // step)
    # Whole empty weeks are counted, not laid out: one stray date may lie a century away.
    empty_weeks = np.maximum(jumps // (7 * day) - 1, 0)
    slots = np.r_[0, np.cumsum(jumps - 7 * day * empty_weeks)]
    if slots[-1] > _MOST_STEPS_A_ROW * len(time):
        return None
    present = np.zeros(slots[-1] + 1, bool)
    present[slots] = True
    days = ((time[0] - _SATURDAY) // step + np.arange(len(present))) // day
    days -= days[0] // 7 * 7
    is_weekend = days % 7 < 2
    is_open = ~_is_closed(present, 7 * day, _WEEKS_OF_HABIT, fewest=3)
    is_open &= ~is_weekend | np.isin(days % 7, days[slots] % 7)  # too few weeks show no habit
    if day > 1:
        is_open &= ~_is_closed(present, day, _DAYS_OF_HABIT, fewest=1, hour=day // 24)
    if has_holidays and not is_open[is_weekend].all():
        is_open &= ~_holidays(present, is_open, days, slots, np.diff(time))
    ticks = np.cumsum(is_open)
    week_later = ticks[np.minimum(slots[:-1] + 7 * day, slots[-1])]
    return np.diff(ticks[slots]) + empty_weeks * (week_later - ticks[slots[:-1]])


def _is_closed(present: NDArray, period: int, habit: int, fewest: int, hour: int = 0) -> NDArray:
    """Marks the empty slots that are empty at the same time of the periods around them too.

    That is all `habit` periods on one side, or both sides if they hold `fewest` periods. Near
    the ends of the data, a change to summer time has no `habit` periods on one side, so a night
    may grow by an `hour` of slots on less evidence.
    """
    slot = np.arange(len(present))
    table = np.pad(present, (period * (habit + 1), period * habit + -len(present) % period))
    totals = np.cumsum(table.reshape(-1, period), axis=0, dtype=np.int32).ravel()
    oldest, now, newest = (
        totals[period * shift :][: len(present)] for shift in (0, habit + 1, 2 * habit + 1)
    )
    before, after = slot // period, slot[::-1] // period
    none_before, none_after = now == oldest, (now == newest) & ~present
    closed = (none_before & (before >= habit)) | (none_after & (after >= habit))
    closed |= none_before & none_after & (before + after >= fewest)
    # Thin trading leaves some slots empty in every one of a few periods, but no long run of them.
    absent = np.mean(~present[~closed])
    periods = min(max(len(present) // period, 1), habit)
    if absent > 0 and closed.any():
        run = min(int(np.log(_BY_CHANCE) / np.log(absent) / periods) + 1, max(period // 24, 1))
        closed = ndimage.binary_opening(closed, np.ones(run, bool))
    if hour:
        nights = ndimage.minimum_filter1d(closed, 2 * hour + 1)
        closed |= (none_before | none_after) & ndimage.maximum_filter1d(nights, 4 * hour + 1)
    return closed


def _holidays(
    present: NDArray, is_open: NDArray, days: NDArray, slots: NDArray, steps: NDArray
) -> NDArray:
    """Marks the whole days without a bar, if they are as few and as short as holidays are."""
    has_bar = np.bincount(days, present) > 0
    is_short = np.repeat(np.r_[steps <= _LONGEST_HOLIDAY, True], np.r_[np.diff(slots), 1])
    holidays = is_open & is_short & ~has_bar[days]
    are_few = len(np.unique(days[holidays])) <= _HOLIDAY_SHARE * has_bar.sum() + 5
    return holidays & are_few
