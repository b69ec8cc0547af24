"""The verdict on a table of forecasts: alone, or among the arms of a run."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from smartnoise_jax.core.dependence import label_overlap
from smartnoise_jax.data.sheet import listed
from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.verdict import compare, default_pairs
from smartnoise_jax.evaluation.verdict.pairs import Pair
from smartnoise_jax.evaluation.verdict.scoring import Metrics, scoring_of
from smartnoise_jax.experiment.judging import judge
from smartnoise_jax.experiment.questions import early_losses
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.outside.joining import joined
from smartnoise_jax.outside.table import Forecasts, numbered
from smartnoise_jax.report.judged import Judged
from smartnoise_jax.report.labels import looks_of
from smartnoise_jax.report.looks import Look, coloured
from smartnoise_jax.tasks import Task, task_named
from smartnoise_jax.wording import counted, listing


class Asked(NamedTuple):
    task: str | Task | None = None
    metric: Metrics = None
    primary: Sequence[Pair] | None = None
    overlap: int | None = None
    independent: bool = False


class Comparison(NamedTuple):
    judged: Judged
    outline: str
    notes: list[str]  # what was left out


def judge_alone(table: Forecasts, asked: Asked) -> Comparison:
    forecasts, rows = table.by_model, table.rows
    if len(forecasts) < 2:
        raise InputError(
            f"there must be two models to compare, or a --run; found: {listed(list(forecasts))}."
        )
    target, task, metric = rows["target"].to_numpy(), _task_of(table, asked), asked.metric
    if task and task_named(task).axes and not task_named(task).has_units:
        forecasts = _as_probabilities(table)
    if task and task_named(task).is_probability and not metric:
        # A forecast of 0 or 1 is a call, and one wrong call would swamp the log loss.
        is_call = any(np.isin(own[~np.isnan(own)], (0, 1)).all() for own in forecasts.values())
        metric = "accuracy" if is_call else None
    series = numbered([own for _, own in table.series.items()]) if table.series.shape[1] else None
    dates = next((rows[role].to_numpy() for role in ("cutoff", "time") if role in rows), None)
    how = f"{counted(len(rows), 'row')} of {counted(len(forecasts), 'model')}"
    if asked.independent and series is not None:
        scoring = scoring_of(task, metric, target, None, 1.0, len(rows))
        by_series = {}
        for name, seeds in forecasts.items():
            scores = [scoring.scores(seed)[scoring.metrics[0].name] for seed in seeds]
            by_series[name] = [np.bincount(series, own) / np.bincount(series) for own in scores]
        verdict = compare(by_series, None, metric=scoring.metrics[0], primary=asked.primary)
        how += f", averaged within {verdict.count:,} series that are taken as independent"
    else:
        dates = None if asked.independent else dates
        overlap = asked.overlap or (1 if dates is None else _overlap(rows))
        options: dict[str, Any] = {"task": task, "metric": metric, "overlap": overlap}
        verdict = compare(forecasts, target, dates, primary=asked.primary, **options)
        if dates is None:
            how += ", taken as independent examples"
        else:
            how += f", on {counted(verdict.count, 'cutoff' if 'cutoff' in rows else 'date')}"
            how += f" (a forecast spans {overlap:,})" if overlap > 1 else ""
            how += "" if series is None else f" and {series.max() + 1:,} series"
    notes = list(table.notes)
    if series is not None and series.max() > 1 and not asked.independent and verdict.count < 10:
        notes.append("If the series are unrelated, --independent takes each as one example.")
    if series is not None:
        how += f" (by {listing(list(table.series))})"
    looks = coloured({name: Look(name) for name in forecasts})
    loss = next(own.metric for own in verdict.differences) if verdict.differences else ""
    return Comparison(Judged(verdict, looks, loss), f"{how}.", notes)


def judge_with_run(table: Forecasts, asked: Asked, run: Run) -> Comparison:
    if asked.task or asked.overlap or asked.independent:
        raise InputError("with --run, the task and the overlap are the run's, and cannot be set.")
    entries, windows = run.results["arms"], run.windows()
    if run.task.axes and not run.task.has_units:
        table = table._replace(by_model=_as_probabilities(table, run.results["data"]["outputs"][0]))
    at, by_model, notes = joined(table, run, windows)
    theirs = {f"{name}_outside" if name in entries else name: own for name, own in by_model.items()}
    forecasts = {name: run.forecasts(name)[:, at] for name in entries} | theirs
    early = pd.concat([run.windows("validation"), windows])
    leaders = list(early_losses(entries, early, run.results["loss"]))[:1]
    against_leader = [(name, leader) for name in theirs for leader in leaders]
    verdict = judge(
        run.task,
        windows.iloc[at],
        forecasts,
        run.config.window,
        metric=asked.metric,
        primary=asked.primary or (against_leader if len(theirs) == 1 else []),
        pairs=default_pairs(list(forecasts)) + against_leader,
        leaky=[name for name, entry in entries.items() if entry["leaky"]],
        settings_tried={name: len(entry["settings"]) for name, entry in entries.items()},
    )
    looks = coloured(looks_of(run) | {name: Look(name, "Made elsewhere.") for name in theirs})
    outline = (
        f"{counted(len(theirs), 'model')} beside the {counted(len(entries), 'arm')} of the run "
        f"{run.folder}, on {counted(len(at), 'test window')}."
    )
    loss = next((own.metric for own in verdict.differences), run.results["loss"])
    return Comparison(Judged(verdict, looks, loss), outline, [*table.notes, *notes])


def _task_of(table: Forecasts, asked: Asked) -> str | Task | None:
    """What the numbers are, unless the user says."""
    forecasts = list(table.by_model.values())
    if asked.task or not isinstance(asked.metric, str | None):
        return asked.task
    if forecasts[0].ndim == 3:
        return "class"
    are_chances = all(np.nanmin(own) >= 0 and np.nanmax(own) <= 1 for own in forecasts)
    return "direction" if are_chances and table.rows["target"].isin((0, 1)).all() else "value"


def _as_probabilities(table: Forecasts, classes: int = 0) -> dict[str, np.ndarray]:
    """Forecasts that name a class give it all the probability."""
    if all(own.ndim == 3 for own in table.by_model.values()):
        return table.by_model
    named = np.concatenate([table.rows["target"], *map(np.ravel, table.by_model.values())])
    used = np.unique(named[~np.isnan(named)])
    if not np.isin(used, np.arange(classes or 1000)).all():
        raise InputError(
            "a forecast of a class must be its number, from 0; or give a row for each class, "
            "with its number in a column 'class' and its probability as the forecast."
        )
    numbers = np.arange(classes or used.max() + 1)
    return {
        name: np.where(np.isnan(own)[..., None], np.nan, own[..., None] == numbers)
        for name, own in table.by_model.items()
    }


def _overlap(rows: pd.DataFrame) -> int:
    """How many distinct dates one forecast spans, where the table shows it."""
    if "cutoff" in rows and "time" in rows:
        if (rows["time"] < rows["cutoff"]).any():
            raise InputError("some rows have a time before their cutoff, so they are no forecasts.")
        last = rows.groupby("cutoff")["time"].max()
        return label_overlap(last.index.to_numpy(), last.to_numpy())
    return max(math.ceil(rows["horizon"].max()), 1) if "horizon" in rows else 1
