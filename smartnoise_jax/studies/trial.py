"""What the suite gives each of its tasks, and what a task gives back."""

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from smartnoise_jax.evaluation.verdict import Verdict
from smartnoise_jax.experiment.config import Config
from smartnoise_jax.experiment.judging import judge
from smartnoise_jax.experiment.store.saved_run import Run

DEVELOPMENT, TEST = STAGES = ("development", "test")
PATH_RIVALS = ("freq_mask", "freq_mix", "dominant_shuffle", "patch_shuffle")
RIVALS = (*PATH_RIVALS, "warp", "slice")


class Trial(NamedTuple):
    paths: Mapping[str, str | None]  # by the name of a flag
    changes: Mapping[str, Any]  # to the config
    with_test: bool
    run: Callable[[Config, Path | pd.DataFrame], Run]  # in the task's own folder


class Scored(NamedTuple):
    stage: str
    arms: list[str]
    validation: Mapping[str, float | None]  # the losses
    compare: Callable[..., Verdict]  # takes `pairs` and `primary`


class SuiteTask(NamedTuple):
    flag: str  # that gives its data; empty for a simulation
    perform: Callable[[Trial], Iterator[Scored]]


def scored_run(run: Run, stage: str, rows: Any = slice(None)) -> Scored:
    """On those `rows` of its test windows."""
    arms, windows = run.results["arms"], run.windows()
    at = np.arange(len(windows))[rows]
    forecasts = {arm: run.forecasts(arm)[:, at] for arm in arms}
    tried = {arm: len(entry["settings"]) for arm, entry in arms.items()}
    given = run.task, windows.iloc[at], forecasts, run.config.window
    validation = {arm: entry["validation"][run.results["loss"]] for arm, entry in arms.items()}
    verdict = functools.partial(judge, *given, settings_tried=tried)
    return Scored(stage, list(arms), validation, verdict)


def arms_of(models: tuple[str, ...], methods: tuple[str, ...]) -> list[str]:
    return [f"{model}_{method}".rstrip("_") for model in models for method in ("", *methods)]
