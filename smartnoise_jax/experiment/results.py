"""Gathers a finished run's jobs into results.json and the tables beside it."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.evaluation.verdict import default_pairs
from smartnoise_jax.evaluation.verdict.pairs import Pair
from smartnoise_jax.experiment.arms import Network
from smartnoise_jax.experiment.config import Config
from smartnoise_jax.experiment.description import Origin, describe_data, describe_windows
from smartnoise_jax.experiment.factors import factor_summaries
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.judging import judge
from smartnoise_jax.experiment.noise_sample import noise_sample
from smartnoise_jax.experiment.paths import (
    PATHS,
    STEP_ERRORS,
    paths_table,
    tested_rows,
    unscored_columns,
)
from smartnoise_jax.experiment.questions import MODEL, primary_questions
from smartnoise_jax.experiment.runner import Runner
from smartnoise_jax.experiment.scores import AXES, chosen_forecasts, score_arm
from smartnoise_jax.experiment.store import files, predictions
from smartnoise_jax.experiment.store.checkpoint import Checkpoint
from smartnoise_jax.experiment.store.migrations import FORMAT_VERSION
from smartnoise_jax.experiment.store.predictions import WEIGHTS, ArmForecasts
from smartnoise_jax.experiment.store.schema import ArmEntry, Results
from smartnoise_jax.experiment.trading import TRADED, trade_arms
from smartnoise_jax.experiment.untrained import (
    untrained_clause,
    untrained_folds,
    untrained_forecast,
    untrained_sentences,
)
from smartnoise_jax.training.choice import Caution
from smartnoise_jax.training.recipe import OFFSET, STRENGTH


class _Arm(NamedTuple):
    entry: ArmEntry
    forecasts: ArmForecasts

    def chosen(self, weights: int, fold: NDArray, rows: NDArray) -> NDArray:
        """`[seed, window, ...]` for these rows of the table, at each one's fold's setting."""
        setting, own = self.entry["chosen"][fold[rows]], self.forecasts.by_setting
        needed = {s: own[s][:, min(weights, own[s].shape[1] - 1)][:, rows] for s in set(setting)}
        return chosen_forecasts(needed, setting)

    def fact(self, name: str) -> np.ma.MaskedArray:
        """`[fold, seed, ...]` at each fold's setting."""
        by_setting = self.forecasts.facts[name]
        own = [by_setting[s][:, fold] for fold, s in enumerate(self.entry["chosen"])]
        return np.ma.masked_invalid(own)


def gather_results(runner: Runner, folder: Path, origin: Origin, config: Config) -> Results:
    """Writes the tables, and returns the content of results.json."""
    dataset, task, first = runner.dataset, runner.dataset.task, runner.jobs[0]
    windows = describe_windows(dataset, runner.yardsticks, origin.futures, config.backtest.fill)
    arms = {name: _load_arm(runner, folder, own, windows) for name, own in runner.by_arm.items()}
    predictions.write_table(folder, windows, {name: arm.forecasts for name, arm in arms.items()})
    curves = {name: _curves(arm.forecasts) for name, arm in arms.items() if arm.entry["is_network"]}
    if curves:
        files.write_frame(folder / files.CURVES, pd.concat(curves, names=["arm"]).reset_index(0))
    if task.has_paths:
        drawn = {
            name: arm.fact(PATHS)[-1].mean(axis=0).filled(np.nan) for name, arm in arms.items()
        }
        files.write_frame(folder / files.PATHS, paths_table(runner.inputs(first.view)[-1], drawn))
        files.write_frame(folder / files.TARGETS, tested_rows(dataset))
    entries = {name: arm.entry for name, arm in arms.items()}
    _write_noise_sample(runner, folder, entries)
    kinds = {job.name: job.arm for job in runner.jobs}
    questions = primary_questions(kinds, entries, windows, task)
    data = describe_data(dataset, origin, runner.feature_names, runner.outputs)
    data["notes"][:0] = unscored_columns(dataset.table, runner.yardsticks)
    if task.has_paths:
        data["units"] = [own.units.width for own in runner.yardsticks if own.units]

    def seeds_of(rows: NDArray) -> Callable[[str], NDArray]:
        return lambda name: arms[name].chosen(0, windows["fold"].to_numpy(), rows)

    traded, tested = (np.flatnonzero(windows["split"].isin(own)) for own in (TRADED, ["test"]))
    backtests, equity = trade_arms(
        task, config, data, entries, windows.iloc[traded], seeds_of(traded)
    )
    if equity is not None:
        files.write_frame(folder / files.EQUITY, equity)
    return Results(
        format_version=FORMAT_VERSION,
        task=task.name,
        loss=task.deciding.name,
        axes=list(AXES),
        seeds=first.seeds,
        setting=origin.setting,
        data=data,
        audit=runner.audits,
        arms=entries,
        questions=questions,
        verdict=_verdict(runner, arms, windows, "stopped", questions),
        verdict_last=_verdict(runner, arms, windows, "last", {}),
        backtest=backtests,
        factors=factor_summaries(dataset, arms, seeds_of(tested), config.backtest.quantiles),
    )


def _load_arm(runner: Runner, folder: Path, jobs: list[Job], windows: pd.DataFrame) -> _Arm:
    places = sorted((i, job, place) for job in jobs for place, i in enumerate(job.settings))
    saved = {job.number: Checkpoint(folder, job.name, job.number).results() for job in jobs}
    arrays = {
        name: [saved[job.number][name][: job.seeds, place] for _, job, place in places]
        for name in saved[0]
    }
    forecasts = ArmForecasts(arrays.pop("forecasts"), arrays)
    task, arm = runner.dataset.task, jobs[0].arm
    numbers = [job.numbers[place] for _, job, place in places]
    margin = arm.regulariser().margin if isinstance(arm, Network) else None
    strengths = np.array([own[STRENGTH] for own in numbers])
    caution = Caution(strengths, margin, task.is_probability) if margin else None
    entry: ArmEntry = {
        "is_network": isinstance(arm, Network),
        "leaky": arm.denoising == "leaky",
        "settings": [job.settings[i] for i, job, _ in places],
        "has_offset": [bool(own.get(OFFSET)) and task.takes_offset for own in numbers],
        "stored": [[job.number, place, len(job.settings)] for _, job, place in places],
        **score_arm(task, windows, forecasts, caution),
    }
    entry["untrained_folds"] = untrained_folds(entry)
    if entry["is_network"]:
        entry["untrained_forecast"] = [untrained_forecast(task, jobs[0], own) for own in numbers]
    if entry["is_network"] and jobs[0].is_own:
        recipe = runner.recipe(jobs[0])
        entry["model_sample"] = recipe.model.sample(recipe.seen)
    loaded = _Arm(entry, forecasts)
    if task.has_paths:
        entry["mse_by_step"] = loaded.fact(STEP_ERRORS).mean(axis=(0, 1)).filled(np.nan)
    return loaded


def _verdict(
    runner: Runner,
    arms: dict[str, _Arm],
    windows: pd.DataFrame,
    weights: str,
    questions: dict[str, Pair],
) -> dict[str, Any] | None:
    if len(arms) < 2:
        return None
    rows, fold = np.flatnonzero(windows["split"] == "test"), windows["fold"].to_numpy()
    entries = {name: arm.entry for name, arm in arms.items()}
    asked = [(job.name, getattr(job.arm, "against", "")) for job in runner.jobs]
    tried = {name: len(entry["settings"]) for name, entry in entries.items()}
    if MODEL in questions:  # its network was chosen from among all of them
        rivals = [name for name, own in entries.items() if own["is_network"] and not own["leaky"]]
        tried[questions[MODEL][0]] = sum(tried[name] for name in rivals)
    found = judge(
        runner.dataset.task,
        windows.iloc[rows],
        {name: arm.chosen(WEIGHTS.index(weights), fold, rows) for name, arm in arms.items()},
        runner.jobs[0].view.window,
        pairs=default_pairs(list(arms)) + [pair for pair in asked if pair[1]],
        primary=list(questions.values()),
        leaky=[name for name, entry in entries.items() if entry["leaky"]],
        settings_tried=tried,
    )
    if weights == "stopped":
        notes = [*untrained_sentences(entries), *found.notes]
        headline = found.headline + untrained_clause(entries)
        found = dataclasses.replace(found, headline=headline, notes=notes)
    return dataclasses.asdict(found)


def _curves(forecasts: ArmForecasts) -> pd.DataFrame:
    names = [name for name in forecasts.facts if name.startswith("curve_")]
    frames = []
    for setting, curve in enumerate(forecasts.facts[names[0]]):
        places = np.indices(curve.shape).reshape(3, -1)
        columns = dict(zip(("seed", "fold", "epoch"), places, strict=True))
        losses = {n.removeprefix("curve_"): forecasts.facts[n][setting].ravel() for n in names}
        frames.append(pd.DataFrame({"setting": setting, **columns, **losses}))
    return pd.concat(frames).dropna(subset="validation")


def _write_noise_sample(runner: Runner, folder: Path, entries: dict[str, ArmEntry]) -> None:
    """At the last fold's settings. Arms that differ only in their model share the first one's."""
    samples, drawn = {}, []
    for job in runner.jobs:
        setting = int(entries[job.name]["chosen"][-1])
        if isinstance(job.arm, Network) and setting in job.settings:
            noise = job.arm.noise, job.arm.augment, job.settings[setting], job.view
            if job.arm.regulariser().augmenter and (job.is_own or noise not in drawn):
                if not job.is_own:
                    drawn.append(noise)
                fold = runner.inputs(job.view)[-1]
                samples[f"arm {job.name}"] = noise_sample(job, runner.recipe(job), setting, fold)
    files.write_arrays(folder / files.NOISE_SAMPLE, samples)
