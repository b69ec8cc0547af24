"""What a run's stored networks and baselines expect of new windows."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import flax.errors
import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.core.devices import share
from smartnoise_jax.core.seeds import MemberMapper, take
from smartnoise_jax.data.table import Table
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.baseline_arms import Baseline
from smartnoise_jax.experiment.features import build_features
from smartnoise_jax.experiment.fits import Fit, Served
from smartnoise_jax.experiment.inputs import Scene, Transforms, offsets, sample_of
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.new_data import walk_like_training
from smartnoise_jax.experiment.store.checkpoint import Arrays, below
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.weights import baseline_arrays, restore_fold, trained_arrays
from smartnoise_jax.training.examples import Examples, subset
from smartnoise_jax.training.recipe import Recipe

_CELLS_AT_ONCE = 10_000_000  # of paths and their windows


class Piece(NamedTuple):
    """Some of the rows that were asked for."""

    places: NDArray  # among those rows
    scene: Scene
    expected: NDArray  # [seed, row, ...] in a network's units; NaN where history is lacking

    def forecasts(self) -> NDArray:
        return self.scene.yardstick.to_forecast(self.scene.walk, self.scene.rows, self.expected)


class Server:
    """Forecasts some `rows` of one table with any arm of a run."""

    def __init__(self, run: Run, table: Table, walk: Walk, rows: NDArray) -> None:
        self._run, self._table, self._walk, self._task = run, table, walk, run.task
        self._features = functools.lru_cache(1)(lambda view: build_features(table, view, rows)[1])
        self._mappers: dict[tuple[str, int], MemberMapper] = {}

    def pieces(self, fits: list[Fit], rows: NDArray, served: Served) -> Iterator[Piece]:
        for place in np.unique(served.fit):
            fit = fits[place]
            walk = walk_like_training(self._walk, self._table, fit.data, fit.format_version)
            weights = functools.lru_cache(1)(
                lambda number, fit=fit: trained_arrays(self._run, fit, fit.jobs[number])
            )
            for fold in np.unique(served.fold[served.fit == place]):
                at = np.flatnonzero((served.fit == place) & (served.fold == fold))
                number = [fit.chosen[fold] in job.settings for job in fit.jobs].index(True)
                job = fit.jobs[number]
                if isinstance(job.arm, Baseline):
                    saved = own = baseline_arrays(self._run, fit, job, fold)
                else:
                    saved = weights(number)
                    own = {k: a[fold] for k, a in saved.items() if k.startswith("fold.")}
                fitted = restore_fold(own, self._task)
                for part in self._chunks(at, job):
                    scene = self._scene(job, fitted, walk, rows[part])
                    if isinstance(job.arm, Baseline):
                        expected = _of_baseline(job, saved, fit.chosen[fold], scene)
                    else:
                        expected = self._of_networks(fit, job, fold, saved, fitted, scene)
                    yield Piece(part, scene, expected)

    def _chunks(self, at: NDArray, job: Job) -> list[NDArray]:
        if not self._task.has_paths:
            return [at]
        outputs = self._run.results["data"]["outputs"]
        size = max(_CELLS_AT_ONCE // (math.prod(outputs) + job.view.window * outputs[1]), 1)
        return np.split(at, range(size, len(at), size))

    def _scene(self, job: Job, fitted: Transforms, walk: Walk, rows: NDArray) -> Scene:
        features, task = self._features(job.view), self._task
        windows = sample_of(task, walk, rows, features, fitted, job.view.window)
        return Scene(task, self._table, walk, job.view, fitted.yardstick, rows, windows)

    def _of_networks(
        self, fit: Fit, job: Job, fold: int, saved: Arrays, fitted: Transforms, scene: Scene
    ) -> NDArray:
        """Without the seeds that diverged."""
        shape = job.seeds, len(job.settings), len(fit.chosen)
        place = list(job.settings).index(fit.chosen[fold])
        members = np.arange(math.prod(shape)).reshape(shape)[:, place, fold]
        members = members[~saved["state.diverged"][members]]
        if not len(members):
            raise InputError(f"every seed of {job.name} diverged; choose another arm.")
        sample, every = scene.windows, subset([np.arange(len(scene.rows))])
        examples = Examples(*sample[:2], None, offsets(fitted, sample), every, {}, every)
        # An update has no validation to stop it, and ends at the epoch that the run found best.
        weights = take(below(saved, "state.averaged" if fit.is_update else "state.best"), members)
        mapper = self._mapper(job, sample.rows.shape[1])
        try:
            expected = mapper((weights, np.zeros(len(members), np.int32)), share(examples))
        except flax.errors.ScopeParamNotFoundError, flax.errors.ScopeParamShapeError:
            raise _other_model(job) from None
        if not fitted.offset:
            return expected
        return np.where(fitted.yardstick.lacks_history(scene.walk, scene.rows), np.nan, expected)

    def _mapper(self, job: Job, features: int) -> MemberMapper:
        if (job.name, job.number) not in self._mappers:
            recipe = job.recipe(features, tuple(self._run.results["data"]["outputs"]))
            check_model(self._run, job, recipe)
            finish: Any = self._task.kept if self._task.rebuilds else lambda expected, _: expected
            self._mappers[job.name, job.number] = recipe.forecaster(finish)
        return self._mappers[job.name, job.number]


def check_model(run: Run, job: Job, recipe: Recipe) -> None:
    trained = run.arm(job.name).get("model_sample")
    if trained and not job.number and not recipe.model.gives(trained, recipe.seen):
        raise _other_model(job)


def _of_baseline(job: Job, saved: Arrays, setting: int, scene: Scene) -> NDArray:
    assert isinstance(job.arm, Baseline)
    model = below(saved, f"model.{list(job.settings).index(setting)}")
    expected = np.array(job.arm.forecast(model, scene), float)
    if job.arm.lacks_history:
        expected[job.arm.lacks_history(model, scene)] = np.nan
    return expected[None]


def _other_model(job: Job) -> InputError:
    return InputError(f"the model given for {job.name} is not the one that was trained.")
