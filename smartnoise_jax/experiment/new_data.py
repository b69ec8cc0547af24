"""New data for a finished run: whether it is like the run's own, and which rows can be forecast."""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.clock import bar_length, duration, steps_within_symbols
from smartnoise_jax.data.cross_section import are_alone
from smartnoise_jax.data.futures import set_futures_aside
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.data.table import Table
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.dataset import FEW_SYMBOLS, WINDOW_SPANS_GAP, untradable
from smartnoise_jax.experiment.features import symbol_slices
from smartnoise_jax.experiment.periods import as_text
from smartnoise_jax.experiment.rules import Rules
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.schema import DataEntry
from smartnoise_jax.wording import listing

_OTHER_LENGTH = 1.9  # bars so many times longer or shorter are of another kind


def read_like_training(run: Run, source: str | Path | pd.DataFrame, options: ReadOptions) -> Table:
    """The table with just the columns that the run was trained on."""
    trained = run.results["data"]
    extras, changes = tuple(trained["extras"]), dict[str, Any]()
    if options.kind == "series":
        changes["target"] = tuple(trained["targets"]) if run.task.has_paths else trained["target"]
    if trained["counts_steps"]:  # a later stretch of a counter may look like years
        changes["date_format"] = "steps"
    table = read_table(source, msgspec.structs.replace(options, features=extras, **changes))
    if table.counts_steps and not trained["counts_steps"]:
        raise InputError("the run was trained on dated rows, and this data has no dates.")
    if run.config.backtest.futures:
        table = set_futures_aside(table)[0]
    frame = table.frame
    missing = [name for name in trained["columns"] if name not in frame or frame[name].isna().all()]
    if missing:
        raise InputError(f"the run was trained with {', '.join(missing)}, which this data lacks.")
    frame = frame[["timestamp", "symbol", *trained["columns"]]]
    return dataclasses.replace(table, frame=frame, extras=extras)


def with_modelled_symbols(run: Run, table: Table) -> Table:
    """Where each symbol has its own models, a new one has none."""
    if not run.config.split.per_symbol:
        return table
    trained, symbols = run.results["data"]["symbols"], table.frame["symbol"]
    if not (is_known := symbols.isin(trained).to_numpy()).any():
        raise InputError("the run has one model a symbol, and this data has none of its symbols.")
    new = [name for name in symbols.cat.categories if name not in trained]
    notes = [f"The run has no model for {listing(new, 10)}, left out."] if new else []
    return dataclasses.replace(table.where(is_known), notes=(*table.notes, *notes))


def is_lone_symbol(table: Table, trained: list[str]) -> bool:
    """With no column of symbols, a lone one is named after its file, whose name may change."""
    names = table.frame["symbol"].cat.categories
    return len(names) == len(trained) == 1 and "symbol" not in table.columns.values()


def walk_like_training(walk: Walk, table: Table, data: DataEntry, format_version: int) -> Walk:
    """The new data's walk, with its symbols numbered and its seasons begun as those of `data`."""
    names, trained = table.frame["symbol"].cat.categories, data["symbols"]
    if not is_lone_symbol(table, trained):
        walk = walk._replace(symbol=pd.Index(trained).get_indexer(names)[walk.symbol])
    if format_version == 1:  # its rules counted rows, and held no value
        return walk._replace(held=walk.level, tick=np.arange(len(walk.tick)))
    time, ages = table.frame["timestamp"].to_numpy().view(np.int64), np.zeros(len(walk.tick))
    for rows in symbol_slices(table.frame):
        if (symbol := walk.symbol[rows.start]) >= 0:
            clock, bar = data["clocks"][symbol], 1e6 * data["bar_seconds"]
            ages[rows] = _first_age(time[rows], walk.tick[rows], clock, bar)
    return walk._replace(first_age=ages)


def _first_age(time: NDArray, tick: NDArray, clock: list[int], bar: float) -> float:
    """The ticks from a symbol's first row in the run to its first here; NaN if nothing shows it."""
    first, last, ticks = clock
    if time[0] == first:
        return 0
    if time[at := min(int(np.searchsorted(time, last)), len(time) - 1)] == last:
        return ticks - (tick[at] - tick[0])
    never_closes = abs(last - first - ticks * bar) < bar / 2
    return round((time[0] - first) / bar) if never_closes else np.nan


def checked_bar(run: Run, table: Table) -> pd.Timedelta:
    """The length of the run's bars. A table with others is refused."""
    trained = _bar_length(run)
    if _differs(own := bar_length(steps_within_symbols(table.frame)), trained):
        raise InputError(
            f"the run was trained on bars of {duration(trained, table.counts_steps)}, and this "
            f"data has bars of {duration(own, table.counts_steps)}."
        )
    return trained


def rows_to_forecast(
    run: Run, table: Table, walk: Walk, rules: Rules, only: pd.Timestamp | None
) -> tuple[NDArray, Table]:
    """The rows whose windows are like those of training, and the table, which counts the rest.

    With `only`, no other date is looked at.
    """
    frame, needed, trained = table.frame, rules.history, checked_bar(run, table)
    time, window = frame["timestamp"].to_numpy(), rules.window
    names, known = frame["symbol"].cat.categories, set(run.results["data"]["symbols"])
    if (longest := frame["symbol"].value_counts().max()) < needed:
        raise InputError(
            f"too little history: a forecast needs {needed} rows of a symbol, not {longest}."
        )
    everything, notes = np.arange(len(frame)), []
    usable = everything - walk.first_row >= needed - 1
    if only:
        usable &= time == only.to_datetime64()
    for symbol, rows in zip(names, symbol_slices(frame), strict=True):
        if rows.stop - rows.start < needed:
            notes.append(f"No forecast for {symbol}: it has fewer than {needed} rows.")
        elif symbol not in known and _differs(own := bar_length(np.diff(time[rows])), trained):
            length = duration(own, table.counts_steps)
            notes.append(f"No forecast for {symbol}: it has bars of {length}.")
            usable[rows] = False
    reasons = {} if walk.grid else {f"no value of {table.target}": np.isnan(walk.level)}
    reasons[WINDOW_SPANS_GAP] = walk.spans_gap(everything, window)
    for name in frame.columns[2:]:
        if (walk.grid or name != table.target) and frame[name].hasnans:
            is_known = frame[name].notna().to_numpy()
            stale = [_is_stale(is_known[rows], window) for rows in symbol_slices(frame)]
            reasons[f"the last value of {name} is stale"] = np.concatenate(stale)
    if rules.task.within_date:  # a symbol outside the run's universe must not top its ranking
        turnover = rules.features.min_turnover
        parts = [untradable(table, rows, walk, turnover) for rows in symbol_slices(frame)]
        reasons |= {why: np.concatenate([own[why] for own in parts]) for why in parts[0]}
    if rules.compares_symbols:
        reasons[FEW_SYMBOLS] = are_alone(usable & ~np.any(list(reasons.values()), axis=0), time)
        if len(names) < len(known) / 2:
            notes.append(
                f"Symbols are compared with one another, and this data has {len(names):,} where "
                f"the run had {len(known):,}."
            )
    left_out = {}
    for reason, applies in reasons.items():
        if count := int((usable & applies).sum()):
            left_out[reason] = count
        usable &= ~applies
    if not usable.any():
        when = f" at {as_text(only, table.counts_steps)}, the last date," if only else ""
        raise InputError(f"no row{when} can be forecast: {'; '.join([*left_out, *notes][:3])}.")
    table = dataclasses.replace(
        table, left_out=table.left_out | left_out, notes=(*table.notes, *notes)
    )
    return np.flatnonzero(usable), table


def _is_stale(is_known: NDArray, window: int) -> NDArray:
    """A value is stale once it is older than the window, and than twice the column's usual wait."""
    known = np.flatnonzero(is_known)
    if not len(known):
        return is_known
    usual = np.quantile(np.diff(known), 0.9, method="lower") if len(known) > 1 else 1
    rows = np.arange(len(is_known))
    age = rows - known[np.maximum(np.searchsorted(known, rows, side="right") - 1, 0)]
    return age > max(window, 2 * usual)


def _bar_length(run: Run) -> pd.Timedelta:
    data = run.results["data"]
    if "bar_seconds" in data:
        return pd.Timedelta(seconds=data["bar_seconds"])
    # Format 1 kept only the times of the windows that it scored.
    windows = pd.concat([run.windows("train"), run.windows("validation")])
    steps = windows.drop_duplicates(["symbol", "timestamp"]).groupby("symbol")["timestamp"].diff()
    steps = steps.dropna().abs()
    return steps.min() if data["windows"]["train"]["sampled"] else bar_length(steps.to_numpy())


def _differs(length: pd.Timedelta, trained: pd.Timedelta) -> bool:
    return length > _OTHER_LENGTH * trained or trained > _OTHER_LENGTH * length
