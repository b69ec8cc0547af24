"""Labels, the windows that may be used, and their purged folds."""

import collections
import dataclasses

import msgspec
import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.data.clock import read_clock
from smartnoise_jax.data.cross_section import FEWEST_SYMBOLS, CrossSections, are_alone
from smartnoise_jax.data.fills import has_no_trade
from smartnoise_jax.data.indicators import trailing_turnover
from smartnoise_jax.data.labels import Levels
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.table import Table
from smartnoise_jax.data.walk import Grid, Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.features import symbol_slices
from smartnoise_jax.experiment.folds import Fold, folds_of
from smartnoise_jax.experiment.rules import Rules
from smartnoise_jax.tasks import Task

WINDOW_SPANS_GAP = "window would span a gap"
FEW_SYMBOLS = f"fewer than {FEWEST_SYMBOLS} symbols on the date"


@dataclasses.dataclass(frozen=True)
class Dataset:
    table: Table
    task: Task
    walk: Walk
    target: NDArray  # by row
    learned: NDArray  # by row: the same, or its standing within its date
    usable: NDArray  # marks the windows with a label
    folds: list[Fold]
    left_out: dict[str, int]  # reason -> windows

    @property
    def dates(self) -> NDArray:
        return self.table.frame["timestamp"].to_numpy()

    def label_dates(self, rows: NDArray) -> NDArray:
        return self.dates[self.walk.as_of(rows, self.walk.horizon)]


def read_options(options: ReadOptions, task: Task) -> ReadOptions:
    """Paths are of a list of columns, by default all; any other label is of one."""
    target = options.target
    if task.has_paths and options.kind == "series" and isinstance(target, str):
        listed = tuple(name.strip() for name in target.split(",")) if target else ("*",)
        return msgspec.structs.replace(options, target=listed)
    if not task.has_paths and not isinstance(target, str) and (len(target) != 1 or "*" in target):
        raise InputError(f"a {task.name} is of one column; name that in data.target.")
    return options


def walk_of(table: Table, rules: Rules) -> Walk:
    frame, is_price = table.frame, table.is_bars
    time, size = frame["timestamp"].to_numpy(), len(frame)
    first_row, tick, is_gap = (np.zeros(size, kind) for kind in (np.int32, np.int64, bool))
    read = slice(0)
    for rows in symbol_slices(frame):
        if not np.array_equal(time[rows], time[read]):  # most symbols of a market share a calendar
            read, (own, gaps) = rows, read_clock(time[rows], has_holidays=is_price)
        first_row[rows], tick[rows], is_gap[rows] = rows.start, own + tick[rows.start - 1] + 1, gaps
    level = frame[table.target]
    return Walk(
        level=level.to_numpy(),
        held=(level.groupby(first_row).ffill() if level.hasnans else level).to_numpy(),
        first_row=first_row,
        symbol=frame["symbol"].cat.codes.to_numpy(),
        tick=tick,
        gaps=np.cumsum(is_gap, dtype=np.int32),
        is_price=is_price,
        horizon=0 if rules.task.rebuilds else rules.label.horizon,
        average=rules.average,
        grid=_grid(table, tick, is_gap, first_row) if rules.task.has_paths else None,
    )


def _grid(table: Table, tick: NDArray, is_gap: NDArray, first_row: NDArray) -> Grid:
    place = np.cumsum(np.where(is_gap, 1, np.diff(tick, prepend=tick[0])))
    columns = table.frame[list(table.targets)]
    if place[-1] + 1 == len(place) and not columns.isna().any(axis=None):
        values = np.ascontiguousarray(columns.to_numpy())
        return Grid(values, values, place)
    values = np.full((place[-1] + 1, len(table.targets)), np.nan)
    values[place] = columns.to_numpy()
    grid = Grid(values, columns.groupby(first_row).ffill().to_numpy(), place)
    return grid._replace(held=grid.held[grid.row_at()])


def build_dataset(table: Table, rules: Rules) -> Dataset:
    _check_fit(table, rules)
    task, walk, frame, window = rules.task, walk_of(table, rules), table.frame, rules.window
    time, needed = frame["timestamp"].to_numpy(), rules.history
    target = np.empty(len(frame))
    usable = np.ones(len(frame), bool)
    tradable = np.full(len(frame), walk.is_price and bool(task.signal))
    left_out: collections.Counter[str] = collections.Counter()
    for rows in symbol_slices(frame):
        level, tick, gaps = walk.level[rows], walk.tick[rows], walk.gaps[rows]
        target[rows] = task.label(Levels(level, tick, walk.horizon, walk.average))
        after_label = np.searchsorted(tick, tick + walk.horizon)
        by_past = {
            "too little history": np.arange(len(level)) < needed - 1,
            WINDOW_SPANS_GAP: walk.spans_gap(np.arange(rows.start, rows.stop), window),
        } | untradable(table, rows, walk, rules.features.min_turnover)
        by_future = {
            "label would span a gap": gaps[np.minimum(after_label, len(gaps) - 1)] > gaps,
            "no label": _has_no_path(walk.grid, rows, walk.horizon)
            if walk.grid
            else np.isnan(target[rows] + level),
            "tie": target[rows] == task.tie,
        }
        for reason, applies in (by_past | by_future).items():
            left_out[reason] += int((applies & usable[rows]).sum())
            usable[rows] &= ~applies
        tradable[rows] &= ~np.any(list(by_past.values()), axis=0)

    learned = target
    if task.within_date:
        is_alone = are_alone(usable, time)
        left_out[FEW_SYMBOLS] = int(is_alone.sum())
        usable, tradable = usable & ~is_alone, tradable & ~are_alone(tradable, time)
        if is_alone.any() and not usable.any():
            raise InputError(f"no date has {FEWEST_SYMBOLS} symbols to rank; do their times agree?")
        learned = task.within_date(CrossSections(time), np.where(usable, target, np.nan))
    folds = list(folds_of(table, walk, rules, usable, tradable))
    return Dataset(table, task, walk, target, learned, usable, folds, dict(+left_out))


def _check_fit(table: Table, rules: Rules) -> None:
    """Refuses data that the rules cannot apply to."""
    task, symbols = rules.task, len(table.frame["symbol"].cat.categories)
    if rules.features.min_turnover and not (table.is_bars and "volume" in table.frame):
        raise InputError("features.min_turnover needs a volume column.")
    if task.needs_prices and not table.is_bars:
        raise InputError(f"a {task.name} is of returns, so it needs prices: data.kind=bars.")
    if task.within_date and rules.split.per_symbol:
        raise InputError(f"a {task.name} compares symbols, so it cannot have split.per_symbol.")
    if task.has_paths and rules.features.within_date != "none":
        raise InputError(
            "a path goes on from its own column, so features.within_date cannot apply."
        )
    if rules.compares_symbols and symbols < FEWEST_SYMBOLS:
        what = f"a {task.name}" if task.within_date else "features.within_date"
        raise InputError(f"{what} needs {FEWEST_SYMBOLS} symbols, and the data has {symbols}.")


def _has_no_path(grid: Grid, rows: slice, horizon: int) -> NDArray:
    """Marks a symbol's rows whose path runs past its end, or holds no value."""
    place = grid.place[rows] - grid.place[rows.start]
    values = grid.values[grid.place[rows.start] :][: place[-1] + 1]
    known = np.cumsum(~np.isnan(values).all(axis=1))
    end = place + horizon
    return (end > place[-1]) | (known[np.minimum(end, place[-1])] == known[place])


def untradable(table: Table, rows: slice, walk: Walk, min_turnover: float) -> dict[str, NDArray]:
    """Rules on the past alone: dropping a window for its future would select on the outcome."""
    if not walk.is_price or "volume" not in table.frame:
        return {}
    volume = table.frame["volume"].to_numpy()[rows]
    reasons = {"no trade in the last bar": has_no_trade(volume, walk.level[rows])}
    if min_turnover:
        traded = walk.level[rows] * volume if table.turnover is None else table.turnover[rows]
        reasons["below features.min_turnover"] = trailing_turnover(traded) < min_turnover
    return reasons
