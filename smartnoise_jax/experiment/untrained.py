"""Which networks learned nothing: no epoch did better on validation than their first weights."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.store.schema import ArmEntry
from smartnoise_jax.tasks import Task
from smartnoise_jax.training.recipe import OFFSET
from smartnoise_jax.wording import counted, listing

_UNKNOWN = "that of the untrained network"
_MOST_NAMED = 6


def learned(entry: ArmEntry) -> NDArray:
    """`[fold, seed]` at the chosen settings: 1 if it kept a later epoch, 0 if not; NaN if lost."""
    kept = (np.array(entry["best_epoch"]) > 0).astype(float)
    for place in entry["diverged"]:
        kept[place["setting"], place["fold"], place["seed"]] = np.nan
    return kept[entry["chosen"], np.arange(kept.shape[1])]


def untrained_folds(entry: ArmEntry) -> list[int]:
    if not entry["is_network"]:
        return []
    kept = learned(entry)
    return np.flatnonzero((kept == 0).any(axis=1) & ~(kept == 1).any(axis=1)).tolist()


def untrained_clause(arms: Mapping[str, ArmEntry]) -> str:
    """A short sentence for the headline, on the arms that learned nothing in any fold."""
    names = [name for name, arm in arms.items() if len(untrained_folds(arm)) == len(arm["chosen"])]
    return f" {listing(names)} learned nothing." if names else ""


def untrained_sentences(arms: Mapping[str, ArmEntry]) -> list[str]:
    """Where each arm learned nothing, and what it gives there instead."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name, entry in arms.items():
        if folds := untrained_folds(entry):
            where, count = "", len(entry["chosen"])
            if len(folds) < count:
                named = f" ({listing([str(fold) for fold in folds])})"
                where = f" in {len(folds):,} of {counted(count, 'fold')}"
                where += named if len(folds) <= _MOST_NAMED else ""
            said = entry.get("untrained_forecast", [_UNKNOWN] * len(entry["settings"]))
            instead = " or ".join(dict.fromkeys(said[entry["chosen"][fold]] for fold in folds))
            groups.setdefault((where, instead), []).append(name)
    return [
        f"{listing(names)} learned nothing{where}: no seed did better on validation than before "
        f"training. The forecast is {instead}."
        for (where, instead), names in groups.items()
    ]


def untrained_forecast(task: Task, job: Job, numbers: Mapping[str, float]) -> str:
    """What one of a job's settings forecasts before training, in words."""
    if job.is_own:
        return _UNKNOWN
    if numbers.get(OFFSET) and task.takes_offset:
        return "the offset alone (no_skill, with simple models where they gained on validation)"
    return task.untrained(job.view.is_relative)
