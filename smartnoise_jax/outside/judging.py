"""The verdict on a table of forecasts: alone, or among the arms of a run."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.verdict import compare, default_pairs
from smartnoise_jax.evaluation.verdict.pairs import Pair
from smartnoise_jax.evaluation.verdict.scoring import Metrics, scoring_of
from smartnoise_jax.experiment.judging import judge
from smartnoise_jax.experiment.questions import early_losses
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.outside.joining import joined
from smartnoise_jax.outside.overlap import apparent_overlap, stated_overlap
from smartnoise_jax.outside.table import Forecasts, numbered
from smartnoise_jax.report.judged import Judged
from smartnoise_jax.report.labels import arm_name, looks_of
from smartnoise_jax.report.looks import Look, coloured
from smartnoise_jax.report.sentences import cautions
from smartnoise_jax.tasks import Task, task_named
from smartnoise_jax.wording import counted, listed, listing

_FEW_SPANS = 10


class Asked(NamedTuple):
    task: str | Task | None = None
    metric: Metrics = None
    primary: Sequence[Pair] | None = None
    overlap: int | None = None
    independent: bool = False


class Comparison(NamedTuple):
    judged: Judged
    outline: str
    notes: list[str]  # what was left out or assumed
    name: Callable[[str], str] = str  # an arm's, in the terminal and in CSV files


def judge_alone(table: Forecasts, asked: Asked) -> Comparison:
    rows, notes, task = table.rows, list(table.notes), _task_of(table, asked)
    if len(table.by_model) < 2:
        found = listed(list(table.by_model))
        raise InputError(f"there must be two models to compare, or a --run; found: {found}.")
    forecasts = _as_probabilities(table) if task and task.axes else table.by_model
    target, metric = rows["target"].to_numpy(), _metric_of(task, forecasts, asked, notes)
    scoring = scoring_of(task, metric, target, None, 1.0, len(rows))
    series = numbered([own for _, own in table.series.items()]) if table.series.shape[1] else None
    role = next((role for role in ("cutoff", "time") if role in rows and not asked.independent), "")
    if asked.overlap and not role:
        raise InputError("--overlap needs a column of times, and cannot go with --independent.")
    if asked.independent and series is not None:
        by_series = {}
        for name, seeds in forecasts.items():
            scores = [scoring.scores(seed)[scoring.metrics[0].name] for seed in seeds]
            by_series[name] = [np.bincount(series, own) / np.bincount(series) for own in scores]
        verdict = compare(by_series, None, metric=scoring.metrics[0], primary=asked.primary)
        how = f"averaged within {verdict.count:,} series that are taken as independent"
    elif not role:
        verdict = compare(forecasts, target, task=task, metric=metric, primary=asked.primary)
        how = "taken as independent examples"
    else:
        overlap = asked.overlap or stated_overlap(rows)
        if not overlap:
            overlap = apparent_overlap(table, role)
            notes.append(
                f"The table does not show how far ahead it looks. By its errors, a forecast spans "
                f"{counted(overlap, 'date')}; --overlap sets that."
            )
        options: dict[str, Any] = {"task": task, "metric": metric, "primary": asked.primary}
        verdict = compare(forecasts, target, rows[role].to_numpy(), overlap=overlap, **options)
        how = f"on {counted(verdict.count, 'cutoff' if role == 'cutoff' else 'date')}"
        how += f" (a forecast spans {overlap:,})" if overlap > 1 else ""
        how += "" if series is None else f" and {series.max() + 1:,} series"
        if series is not None and series.max() > 1 and verdict.count < _FEW_SPANS * overlap:
            notes.append("If the series are unrelated, --independent takes each as one example.")
    how += "" if series is None else f" (by {listing(list(table.series))})"
    looks = coloured({name: Look(name) for name in forecasts})
    outline = f"{counted(len(rows), 'row')} of {len(forecasts)} models, {how}."
    return Comparison(Judged(verdict, looks, scoring.metrics[0]), outline, notes)


def judge_with_run(table: Forecasts, asked: Asked, run: Run) -> Comparison:
    if asked.task or asked.overlap or asked.independent:
        raise InputError("with --run, the task and the overlap are the run's, and cannot be set.")
    entries, windows, task = run.results["arms"], run.windows(), run.task
    if task.axes and not task.keeps_scores:
        table = table._replace(by_model=_as_probabilities(table, run.results["data"]["outputs"][0]))
    at, by_model, notes = joined(table, run, windows)
    theirs = {}
    for name, own in by_model.items():
        while name in entries or name in theirs:
            name += "_outside"
        theirs[name] = own
    metric = _metric_of(task, theirs, asked, notes)
    forecasts = theirs | {name: run.forecasts(name)[:, at] for name in entries}
    early = pd.concat([run.windows("validation"), windows])
    leaders = list(early_losses(entries, early, task))[:1]
    tried = {name: len(entry["settings"]) for name, entry in entries.items()}
    against_leader = [(name, leader) for name in theirs for leader in leaders]
    verdict = judge(
        task,
        windows.iloc[at],
        forecasts,
        run.config.window,
        metric=metric,
        primary=asked.primary or (against_leader if len(theirs) <= 2 else []),
        pairs=default_pairs(list(forecasts)) + against_leader,
        leaky=[name for name, entry in entries.items() if entry["leaky"]],
        settings_tried=tried | dict.fromkeys(leaders, sum(tried.values())),
    )
    looks = coloured(looks_of(run) | {name: Look(name, "Made elsewhere.") for name in theirs})
    outline = (
        f"{counted(len(theirs), 'model')} beside the {counted(len(entries), 'arm')} of the run "
        f"{run.folder}, on {counted(len(at), 'test window')}."
    )
    deciding = scoring_of(task, metric, windows["target"], None, 1.0, len(windows)).metrics[0]
    return Comparison(
        Judged(verdict, {name: looks[name] for name in forecasts}, deciding),
        outline,
        [*table.notes, *notes, *cautions(run)],
        lambda name: arm_name(run, name) if name in entries else name,
    )


def _metric_of(
    task: Task | None, forecasts: dict[str, np.ndarray], asked: Asked, notes: list[str]
) -> Metrics:
    """A probability of 0 or 1 is a call, and one wrong call would swamp the log loss."""
    if asked.metric or not (task and task.is_probability):
        return asked.metric
    calls = [name for name, own in forecasts.items() if np.isin(own[~np.isnan(own)], (0, 1)).all()]
    if calls:
        notes.append(f"Accuracy decides, as there are no probabilities from {listed(calls)}.")
    return "accuracy" if calls else None


def _task_of(table: Forecasts, asked: Asked) -> Task | None:
    """What the numbers are, unless the user says. A metric of the user's own needs none."""
    if not asked.task:
        return task_named(_apparent_task(table)) if isinstance(asked.metric, str | None) else None
    # A row is one number of a path.
    return task_named("value" if task_named(asked.task).keeps_scores else asked.task)


def _apparent_task(table: Forecasts) -> str:
    forecasts = list(table.by_model.values())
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
