"""The windows of each fold's periods, purged and capped."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.splits import purged_period, sample_at_most, sample_whole_dates
from smartnoise_jax.data.table import Table
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.config import Split
from smartnoise_jax.experiment.features import symbol_slices
from smartnoise_jax.experiment.periods import (
    SPLITS,
    TEST_TIES,
    Period,
    as_text,
    day_of,
    fold_periods,
    last_period,
)
from smartnoise_jax.experiment.rules import Rules

_FEWEST_WINDOWS = {"train": 30, "validation": 5, "test": 1}


class Fold(NamedTuple):
    """A window is named by its last row in the table."""

    symbol: str  # empty if the fold holds every symbol
    period: Period
    train: NDArray
    tuning: NDArray  # training windows before validation: in a run, `train` itself
    stopping: NDArray  # validation windows that stop the training and tune the baselines
    scored: dict[str, NDArray]  # by split: the windows in the prediction table
    available: dict[str, int]  # by split, before any cap
    is_update: bool = False

    @property
    def scored_rows(self) -> NDArray:
        return np.concatenate(list(self.scored.values()))


def folds_of(
    table: Table, walk: Walk, rules: Rules, usable: NDArray, tradable: NDArray
) -> Iterator[Fold]:
    """The masks mark the windows that have a label, and those that could have been traded."""
    frame, split = table.frame, rules.split
    time = frame["timestamp"].to_numpy()
    for group in symbol_slices(frame) if split.per_symbol else [slice(0, len(frame))]:
        symbol = str(frame["symbol"].iloc[group.start]) if split.per_symbol else ""
        rows = group.start + np.flatnonzero(usable[group])
        only_traded = group.start + np.flatnonzero(tradable[group] & ~usable[group])
        if len(rows):  # trading ends with the last label of any symbol
            only_traded = only_traded[time[only_traded] <= time[rows].max()]
        known = time[walk.as_of(rows, walk.horizon)]
        if rules.task.within_date:  # a rank is known once the last of its date's returns is
            known = pd.Series(known).groupby(time[rows]).transform("max").to_numpy()
        dates = np.sort(pd.unique(time[group]))
        if len(known):  # a stray date far ahead must not pass for the data's end
            dates = dates[dates <= known.max()]
        span = pd.Timestamp(dates[0]), pd.Timestamp(dates[-1])
        if rules.last_stretch is None:
            periods = fold_periods(split, dates, table.counts_steps)
        else:
            periods = [last_period(split, *span, rules.last_stretch[symbol])]
        for period in periods:
            fold = _fold(symbol, period, rows, only_traded, time, known, walk, rules)
            _check_size(fold, span, rules.history + walk.horizon, split, table.counts_steps)
            yield fold


def _fold(
    symbol: str,
    period: Period,
    rows: NDArray,
    only_traded: NDArray,
    time: NDArray,
    known: NDArray,
    walk: Walk,
    rules: Rules,
) -> Fold:
    """`known` is when the label of each of `rows` is."""
    starts, has_paths = [np.datetime64(start, "us") for start in period], rules.task.has_paths
    # A path belongs to the period that holds all of it, and its window may lie before that.
    at = time[rows + 1] if has_paths else time[rows]
    train = rows[purged_period(at, known, *starts[:2])]
    validation = rows[purged_period(at, known, *starts[1:3])]
    test = rows[purged_period(at, known if has_paths else at, *starts[2:])]
    only_traded = only_traded[purged_period(time[only_traded], time[only_traded], *starts[2:])]
    available = dict(zip(SPLITS, map(len, (train, validation, test)), strict=True))
    train = sample_at_most(train, rules.most_training)
    stopping = sample_at_most(validation, rules.evaluate.max_validation_windows)
    if rules.last_stretch is not None:  # no window is left to test on, so one stands in
        rolled = np.datetime64(period.train + (period.test - period.validation))
        every = rows[at >= rolled] if rules.split.train_months else rows
        available |= {"train": len(every) if len(train) else 0, "test": 1}
        scored = dict.fromkeys(SPLITS, stopping[-1:])
        every = sample_at_most(every, rules.most_training)
        return Fold(symbol, period, every, train, stopping, scored, available, is_update=True)
    cap = -(-rules.evaluate.max_windows // rules.split.folds)

    def capped(part: NDArray) -> NDArray:
        if 0 < cap < len(part) and rules.evaluate.max_symbols:
            symbols = walk.first_row[part]
            kept = sample_at_most(np.unique(symbols), rules.evaluate.max_symbols)
            part = part[np.isin(symbols, kept)]
        return part[sample_whole_dates(time[part], cap)]

    traded = capped(np.union1d(test, only_traded))
    is_scored = np.isin(traded, test)
    scored = {"train": capped(train), "validation": capped(validation)}
    scored |= {"test": traded[is_scored], TEST_TIES: traded[~is_scored]}
    return Fold(symbol, period, train, train, stopping, scored, available)


def _check_size(
    fold: Fold, span: tuple[pd.Timestamp, ...], rows_needed: int, split: Split, counts_steps: bool
) -> None:
    def between(start: pd.Timestamp, end: pd.Timestamp) -> str:
        return " to ".join(day_of(as_text(time, counts_steps)) for time in (start, end))

    for name, start, end in zip(SPLITS, fold.period, fold.period[1:], strict=False):
        count = fold.available[name]
        if count < _FEWEST_WINDOWS[name]:
            keys = "split.folds" if split.folds > 1 else "split.validation and split.test"
            if split.fold_months:
                keys = "split.fold_months and split.folds"
            raise InputError(
                f"too little history{f' in {fold.symbol}' if fold.symbol else ''}: the {name} "
                f"period ({between(start, end)}) has {count} usable windows and needs "
                f"{_FEWEST_WINDOWS[name]}, where the data spans {between(*span)} and one window "
                f"with its label takes {rows_needed} rows; bring more data, shorten window or "
                f"label.horizon, or change {keys}."
            )
