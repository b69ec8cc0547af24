"""A finished fit's trained networks and baselines, and what was fitted on their folds."""

from typing import Any

from smartnoise_jax.augment.signal import Terms
from smartnoise_jax.baselines.blend import Offset
from smartnoise_jax.baselines.linear import Linear
from smartnoise_jax.core.copula import Copula
from smartnoise_jax.core.scaling import Affine
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.fits import Fit
from smartnoise_jax.experiment.inputs import Transforms
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.store.checkpoint import Arrays, Checkpoint, below, named, restore
from smartnoise_jax.experiment.store.files import Damaged
from smartnoise_jax.experiment.store.migrations import arrays_of_format_1
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.tasks import Task
from smartnoise_jax.training.trainer import State, is_finished

_ANY: Any = 0  # only the structure counts


def trained_arrays(run: Run, fit: Fit, job: Job) -> Arrays:
    """The job's checkpoint, if it is still this run's and every member in it has finished."""
    run.check_folder()
    checkpoint = Checkpoint(fit.folder, job.name, job.number)
    try:
        saved = checkpoint.load()
    except Damaged:
        if not fit.is_update:
            raise
        saved = None
    count = job.seeds * len(job.settings) * len(fit.chosen)
    if saved is None or _finished(job, saved)[:count].sum() < count:
        raise _lost(fit, checkpoint, f"trained weights of {job.name}")
    if fit.format_version == 1:
        defaults = named(run.task.yardstick(), "fold.yardstick")
        return arrays_of_format_1(saved, defaults, run.config.label.season)
    return saved


def baseline_arrays(run: Run, fit: Fit, job: Job, fold: int) -> Arrays:
    run.check_folder()
    if fit.format_version == 1:
        raise InputError(
            f"release 0.1.0 did not store {job.name}; after an update, it forecasts the rows from "
            "that update's last date on."
        )
    checkpoint = Checkpoint(fit.folder, job.name, job.number)
    try:
        return checkpoint.models(fold)
    except Damaged:
        raise _lost(fit, checkpoint, f"fitted models of {job.name}") from None


def _lost(fit: Fit, checkpoint: Checkpoint, what: str) -> InputError:
    remedy = f"delete {fit.folder} and update again" if fit.is_update else "repeat the run"
    return InputError(f"{checkpoint.folder} has lost the {what}; {remedy} to rebuild them.")


def _finished(job: Job, saved: Arrays) -> Any:
    fields: Any = below(saved, "state")
    state = State(*(fields.get(name) for name in State._fields))
    return is_finished(job.plan, state)


def restore_fold(arrays: Arrays, task: Task) -> Transforms:
    scaler = Copula if "fold.scaler.scores" in arrays else Affine
    offset = Offset(Linear(_ANY), Terms(*[_ANY] * 4), _ANY)
    has_offset = "fold.offset.term_weights" in arrays
    like = Transforms(scaler(_ANY, _ANY), task.yardstick(), offset if has_offset else None)
    return restore(arrays, "fold", like)
