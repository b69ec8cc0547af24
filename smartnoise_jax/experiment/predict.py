"""Forecasts of new data from a finished run and its updates."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.clock import coming_times
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.summary import remarks
from smartnoise_jax.data.table import Table
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.dataset import walk_of
from smartnoise_jax.experiment.fits import Fit, Served, are_stored, fits_of, served_by
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.new_data import (
    read_like_training,
    rows_to_forecast,
    with_modelled_symbols,
)
from smartnoise_jax.experiment.periods import as_text, day_of
from smartnoise_jax.experiment.runner import rules_of
from smartnoise_jax.experiment.serving import Server
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.updates import updates_of
from smartnoise_jax.experiment.untrained import untrained_sentences
from smartnoise_jax.wording import counted, listing

_NO_HISTORY = "too little history to find a value that the arm needs, such as last season's"
_MOST_PATH_VALUES = 10_000_000


def default_arm(run: Run) -> str:
    """The honest network that did best on validation; or without one, the best baseline."""
    metric = run.task.deciding
    losses = {
        name: (not arm["is_network"], metric.sign * score)
        for name, arm in run.results["arms"].items()
        if not arm["leaky"] and (score := arm["validation"][metric.name]) is not None
    }
    if not losses:
        raise InputError("the run has no trained arm without a leak to forecast with.")
    return min(losses, key=losses.__getitem__)


def forecast_table(
    run: Run,
    source: str | Path | pd.DataFrame,
    options: ReadOptions,
    jobs: list[Job],
    origins: int | None,
    latest: bool,
) -> pd.DataFrame:
    """The seeds' mean forecast and spread, from each symbol's latest `origins` rows (0: all)."""
    name, task, outputs = jobs[0].name, run.task, tuple(run.results["data"]["outputs"])
    rules = rules_of(run.config, max(job.view.window for job in jobs))
    table = read_like_training(run, source, options)
    if len(run.results["data"]["symbols"]) > 1:  # one model serves data of any name
        table = with_modelled_symbols(run, table)
    walk = walk_of(table, rules)
    last = table.frame["timestamp"].max() if latest else None
    rows, table = rows_to_forecast(run, table, walk, rules, last)
    if origins := int(task.has_paths) if origins is None else origins:
        rows = pd.Series(rows).groupby(walk.first_row[rows]).tail(origins).to_numpy()
    if task.has_paths and len(rows) * math.prod(outputs) > _MOST_PATH_VALUES:
        raise InputError(
            f"{len(rows):,} paths have {len(rows) * math.prod(outputs):,} values, and the limit is "
            f"{_MOST_PATH_VALUES:,}; ask for fewer origins."
        )
    fits = fits_of(run, jobs, updates_of(run))
    served = served_by(fits, table.frame.iloc[rows])
    if 0 < (is_stored := are_stored(fits, served)).sum() < len(rows):
        table = _counting(table, "before the first update, as 0.1.0 stored no baseline", ~is_stored)
        rows, served = rows[is_stored], served.where(is_stored)
    forecast, spread = np.empty((2, len(rows), *outputs))
    for piece in Server(run, table, walk, rows).pieces(fits, rows, served):
        seeds, at = piece.forecasts(), piece.places
        forecast[at], spread[at] = seeds.mean(axis=0), seeds.std(axis=0, ddof=len(seeds) > 1)
    is_known = ~np.isnan(forecast.reshape(len(rows), -1)).all(axis=1)
    if not is_known.any():
        raise InputError(f"no row can be forecast: {_NO_HISTORY}.")
    table = table if is_known.all() else _counting(table, _NO_HISTORY, ~is_known)
    result = _layout(table, walk, rows[is_known], dict(zip(task.axes, outputs, strict=True)))
    result["forecast"], result["spread"] = forecast[is_known].ravel(), spread[is_known].ravel()
    notes = [*untrained_sentences({name: run.arm(name)}), *remarks(table)]
    if result["forecast"].hasnans:
        notes.append("A column that was constant or empty in training has no forecast.")
        result = result.dropna(subset="forecast", ignore_index=True)
    notes += _stale_origins(table, walk, rows) if origins else []
    notes += _missing_at_the_end(table, last) if last else []
    result.attrs["remarks"] = notes + _about_fits(fits, served.where(is_known))
    return result


def _counting(table: Table, reason: str, is_left_out: NDArray) -> Table:
    return dataclasses.replace(table, left_out=table.left_out | {reason: int(is_left_out.sum())})


def _layout(table: Table, walk: Walk, rows: NDArray, axes: dict[str, int]) -> pd.DataFrame:
    """One row for each number of each forecast."""
    window, *places = np.indices((len(rows), *axes.values())).reshape(len(axes) + 1, -1)
    time = table.frame["timestamp"].to_numpy()
    layout = {"timestamp": table.as_written(time[rows])[window]}
    layout["symbol"] = table.frame["symbol"].array[rows[window]]
    layout |= dict(zip(axes, places, strict=True))
    if walk.grid:
        step, column = places
        pasts = (slice(walk.first_row[row], row + 1) for row in rows)
        times = np.array([coming_times(time[own], walk.tick[own], walk.horizon) for own in pasts])
        layout["step"] = step + 1
        layout["column"] = pd.Categorical.from_codes(column, table.targets)
        layout["label_timestamp"] = table.as_written(times)[window, step]
    return pd.DataFrame(layout)


def _stale_origins(table: Table, walk: Walk, rows: NDArray) -> list[str]:
    """Whoever asks for the latest forecast must know if it is not from the last row."""
    latest = pd.Series(rows).groupby(walk.first_row[rows]).max().to_numpy()
    behind = np.searchsorted(walk.first_row, walk.first_row[latest], side="right") - 1 - latest
    return [
        f"The latest forecast for {table.frame['symbol'].iloc[row]} is from "
        f"{counted(count, 'row')} before its last."
        for row, count in zip(latest[behind > 0], behind[behind > 0], strict=True)
    ]


def _missing_at_the_end(table: Table, last: pd.Timestamp) -> list[str]:
    ends = table.frame.groupby("symbol")["timestamp"].max()
    if not (names := list(ends.index[ends < last])):
        return []
    return [f"No row at {_when(as_text(last, table.counts_steps))}: {listing(names, 10)}."]


def _about_fits(fits: list[Fit], served: Served) -> list[str]:
    """When the training behind the latest forecasts ended, and which forecasts it had seen."""
    fit = fits[served.fit.max()]
    folds = [
        fit.data["folds"][own] for own in np.unique(served.fold[served.fit == served.fit.max()])
    ]
    fold = max(folds, key=lambda own: (len(own["test"]), own["test"]))
    if fit.is_update:
        found = [
            f"The latest fit used is an update, whose training ended at {_when(fold['test'])}."
        ]
    else:
        found = [
            f"The latest fit used is the run's own: its training ended at "
            f"{_when(fold['validation'])}, and its validation at {_when(fold['test'])}. "
            "`update` refits on newer data."
        ]
    if count := int(served.is_in_sample.sum()):
        found.append(
            f"In-sample: {counted(count, 'row')} from before the first test period, as no fit "
            "could have been made by then."
        )
    return found


def _when(text: str) -> str:
    return day_of(text) if text.endswith("T00:00:00") else text
