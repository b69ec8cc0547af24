"""Takes every job of one run to its end, skipping what the folder already holds."""

import functools
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.hosts import from_every_host, from_primary, is_primary
from smartnoise_jax.core.seeds import take
from smartnoise_jax.core.windows import gathered
from smartnoise_jax.data.table import Table
from smartnoise_jax.experiment.agreement import agree_on_data
from smartnoise_jax.experiment.arms import Network
from smartnoise_jax.experiment.audits import audit_columns, audit_features
from smartnoise_jax.experiment.baseline_arms import Baseline
from smartnoise_jax.experiment.config import Config
from smartnoise_jax.experiment.dataset import build_dataset
from smartnoise_jax.experiment.features import View, build_features
from smartnoise_jax.experiment.inputs import FoldInputs, Scene, fold_inputs
from smartnoise_jax.experiment.jobs import Job, task_of
from smartnoise_jax.experiment.networks import NetworkJob
from smartnoise_jax.experiment.paths import glance, path_facts
from smartnoise_jax.experiment.rules import Rules
from smartnoise_jax.experiment.store.checkpoint import Arrays, Checkpoint, restore
from smartnoise_jax.experiment.store.schema import Hardware
from smartnoise_jax.interrupts import saving
from smartnoise_jax.progress import Progress
from smartnoise_jax.tasks.yardstick import Fitting
from smartnoise_jax.training.hardware import device_name, precision_used
from smartnoise_jax.training.memory import needs_of
from smartnoise_jax.training.recipe import STRENGTH, Recipe
from smartnoise_jax.training.trainer import share_done

_CELLS_AT_ONCE = 2_000_000
_JOBS_IN_CACHES = 16
_SIZES = "train.batch_size, window, model.hidden or model.layers"


class _Sizing(NamedTuple):
    most_per_device: int
    is_light: bool  # another job may be held beside it
    precision: str


class Runner:
    """Making one checks, before anything is written, that the run can be done.

    `last_stretch` makes it an update: see `Rules`. Nothing below this class sees the whole config.
    """

    def __init__(
        self,
        config: Config,
        table: Table,
        by_arm: Mapping[str, list[Job]],
        last_stretch: dict[str, pd.Timedelta] | None = None,
    ) -> None:
        agree_on_data(table)
        self._tune, self._evaluate = config.tune, config.evaluate
        self.by_arm = by_arm
        self.jobs = [job for jobs in self.by_arm.values() for job in jobs]
        longest, label = max(job.view.window for job in self.jobs), config.label
        rules = rules_of(config, longest)._replace(last_stretch=last_stretch)
        self.dataset = dataset = build_dataset(table, rules)
        views = {(job.view.denoising, job.view.wavelet): job.view for job in self.jobs}
        self.audits: dict[str, str] = {
            view.denoising: audit_features(table, view) for view in views.values()
        }
        self.audits["columns"] = audit_columns(dataset, longest, config.features.known_ahead)
        known = dataset.walk, dataset.target, dataset.dates
        self.yardsticks = [
            dataset.task.yardstick.fit(
                Fitting(*known, fold.tuning, fold.stopping, longest, label.season, label.relative)
            )
            for fold in dataset.folds
        ]
        self.feature_names: list[str] = []
        self._latest: tuple[View | None, list[FoldInputs]] = (None, [])
        self._ahead: dict[int, Future[NetworkJob]] = {}  # by the job's place
        self.outputs = self.inputs(self.jobs[0].view)[0].outputs
        self._sizings = self._check_networks()

    def inputs(self, view: View) -> list[FoldInputs]:
        """Each fold's scaled windows. Only the latest view is kept, as it may be large."""
        if self._latest[0] != view:
            self._latest = (None, [])
            self.feature_names, features = build_features(self.dataset.table, view)
            pairs = zip(self.dataset.folds, self.yardsticks, strict=True)
            folds = [fold_inputs(self.dataset, *pair, features, view, self._tune) for pair in pairs]
            self._latest = view, folds
        return self._latest[1]

    def recipe(self, job: Job) -> Recipe:
        return job.recipe(len(self.feature_names), self.outputs)

    def hardware(self) -> list[Hardware]:
        """What the networks train on, over all hosts."""
        own = [[device_name(), sizing.precision] for sizing in self._sizings.values()]
        used = {tuple(pair) for pairs in from_every_host(own) for pair in pairs}
        return [Hardware(device=device, precision=precision) for device, precision in sorted(used)]

    def repair(self, folder: Path) -> None:
        for job in self.jobs:
            Checkpoint(folder, job.name, job.number).repair(isinstance(job.arm, Network))

    def run(self, folder: Path, progress: Progress, checkpoint_seconds: float) -> None:
        costs = np.array([_cost(job) for job in self.jobs], float)
        ends = np.cumsum(costs) / costs.sum()
        checkpoints = [Checkpoint(folder, job.name, job.number) for job in self.jobs]
        begun = from_primary(lambda: [own.folder.exists() for own in checkpoints])
        with ThreadPoolExecutor(1) as compiler:
            for place, (job, checkpoint) in enumerate(zip(self.jobs, checkpoints, strict=True)):

                def report(share: float, job: Job = job, place: int = place) -> None:
                    progress(job.name, ends[place] - (1 - share) * costs[place] / costs.sum())

                report(0)
                if job.is_own and is_primary():
                    checkpoint.clear()
                if isinstance(job.arm, Baseline):
                    self._compile_next(place, begun, compiler)
                    from_primary(functools.partial(self._fit_baseline, job, checkpoint))
                    continue
                ready = self._ahead.pop(place).result() if place in self._ahead else None
                self._compile_next(place, begun, compiler)
                self._train_networks(job, ready, checkpoint, report, checkpoint_seconds)
                # A job's programs hold hundreds of memory maps, and Linux allows 65,530.
                if not self._ahead or place % _JOBS_IN_CACHES == _JOBS_IN_CACHES - 1:
                    jax.clear_caches()

    def _compile_next(self, now: int, begun: list[bool], compiler: ThreadPoolExecutor) -> None:
        """Has the next networks compiled while this job runs, if they are new and need its data."""
        for place, job in enumerate(self.jobs[now:], now):
            sizing = self._sizings.get((job.name, job.number))
            if self._ahead or job.view != self.jobs[now].view or (sizing and not sizing.is_light):
                return
            if place > now and isinstance(job.arm, Network):
                if not (begun[place] or job.is_own or job.arm.encoder):
                    self._ahead[place] = compiler.submit(self._networks(job).prepared)
                return

    def _networks(self, job: Job) -> NetworkJob:
        most = self._sizings[job.name, job.number].most_per_device
        return NetworkJob(job, self.inputs(job.view), self._evaluate, most)

    def _fit_baseline(self, job: Job, checkpoint: Checkpoint) -> None:
        assert isinstance(job.arm, Baseline)
        if checkpoint.results():
            return
        task, by_fold, stored = self.dataset.task, [], []
        for fold in self.inputs(job.view):
            fitted = [job.arm.fit(fold, numbers[STRENGTH]) for numbers in job.numbers]
            models = [functools.partial(job.arm.forecast, own) for own in fitted]
            kept = np.stack([_in_chunks(fold, own, task.kept, "scored") for own in models])
            found = {"forecasts": fold.in_table(kept)[None, :, None]}
            if task.has_paths:
                glances = np.stack([_in_chunks(fold, own, glance, "shown") for own in models])
                found |= path_facts(glances[None])
            by_fold.append(found)
            stored.append({"fold": fold.transforms(False), "model": fitted})
        checkpoint.save_models(stored)
        checkpoint.save_results(_joined(by_fold))

    def _train_networks(
        self,
        job: Job,
        ready: NetworkJob | None,
        checkpoint: Checkpoint,
        report: Callable[[float], None],
        seconds: float,
    ) -> None:
        seeds_done = from_primary(lambda: len(checkpoint.results().get("forecasts", ())))
        if seeds_done >= job.seeds:
            return
        folds, networks = self.inputs(job.view), ready or self._networks(job)
        saved, count = from_primary(checkpoint.load), len(networks.members.seed)
        state = on_disk = restore(saved, "state", networks.state_structure()) if saved else None

        def save() -> None:
            nonlocal on_disk
            latest = state  # at a signal, training goes on while this saves
            if is_primary() and latest and latest is not on_disk:
                checkpoint.save(latest, networks.transforms)
                on_disk = latest

        with saving(save, seconds) as save_if_due:  # also at a signal, or when another host is lost
            for state in networks.epochs(state):  # noqa: B020 (the latest state outlives the loop)
                report(share_done(job.plan, take(state, slice(count))))
                save_if_due()
        assert state
        task, first = self.dataset.task, seeds_done * len(job.settings) * len(folds)
        forecast = networks.forecaster(state, first, task.kept, "scored")
        new = {"kept": np.stack([forecast(state.best), forecast(state.params)], axis=1)}
        if task.has_paths:
            new["glances"] = networks.forecaster(state, first, glance, "shown")(state.best)
        facts = {"best_epoch": state.best_epoch, "diverged": state.diverged}
        facts |= {f"curve_{name}": curve for name, curve in state.curves.items()}
        new |= take(facts, slice(first, count))
        axes, by_fold = (-1, len(job.settings), len(folds)), []  # seed, setting and fold
        new = {name: values.reshape(*axes, *values.shape[1:]) for name, values in new.items()}
        for place, fold in enumerate(folds):
            own = {name: values[:, :, place] for name, values in new.items()}
            own["forecasts"] = fold.in_table(own.pop("kept")[:, :, :, : len(fold.places["scored"])])
            if task.has_paths:
                own |= path_facts(own.pop("glances")[:, :, : len(fold.places["shown"])])
            by_fold.append(own)
        results = _joined(by_fold)
        from_primary(lambda: checkpoint.save_results(_appended(checkpoint.results(), results)))

    def _check_networks(self) -> dict[tuple[str, int], _Sizing]:
        """Refuses what cannot be trained, and says how each job will sit on a device."""
        task, folds, sizings = self.dataset.task, self.dataset.folds, {}
        parts = len(task.metrics) if task.keeps_scores else math.prod(self.outputs)
        scored = [parts * len(fold.scored_rows) for fold in folds]
        networks = [job for job in self.jobs if isinstance(job.arm, Network)]
        kept = 2 * sum(scored) * sum(job.seeds * len(job.settings) for job in networks)
        for job in networks:
            recipe, members = self.recipe(job), job.seeds * len(job.settings) * len(folds)
            if job.is_own:
                recipe.model.check(recipe.seen)
            needs = needs_of(recipe, job.plan, max(len(fold.train) for fold in folds))
            sizings[job.name, job.number] = _Sizing(
                needs.most_per_device(_SIZES),
                needs.leaves_room(members, sum(own.windows.rows.nbytes for own in self._latest[1])),
                precision_used(job.plan.precision, recipe.model.variable_shapes(recipe.seen)),
            )
            advice = "seeds or the grid, or model.hidden", "evaluate.max_windows"
            needs.check_host(members, 4 * members * max(scored) + kept, *advice)
        return sizings


def rules_of(config: Config, window: int) -> Rules:
    """`window` is the longest of any setting, so that all are scored on the same rows."""
    sections = config.label, config.features, config.split, config.evaluate
    return Rules(task_of(config), window, *sections, config.train.max_windows)


def _cost(job: Job) -> float:
    return len(job.settings) * (job.seeds * job.plan.epochs if isinstance(job.arm, Network) else 1)


def _in_chunks(
    fold: FoldInputs, forecast: Callable[[Scene], NDArray], finish: Callable[..., Any], part: str
) -> NDArray:
    """`finish(expected, target)` of a baseline, which cannot hold all paths at once."""
    places = fold.places[part]
    if not fold.task.keeps_scores:
        return finish(forecast(fold.scene(places)), None)
    cells = fold.view.window * fold.windows.rows.shape[1] + math.prod(fold.outputs)
    size, finish = max(_CELLS_AT_ONCE // cells, 1), jax.jit(finish)
    chunks = np.split(places, range(size, len(places), size))
    scenes = map(fold.scene, chunks)
    return np.concatenate(
        [np.asarray(finish(forecast(own), gathered(own.windows.target))) for own in scenes]
    )


def _joined(by_fold: list[Arrays]) -> Arrays:
    """Forecasts `[seed, setting, weights, window, ...]`, and facts `[seed, setting, fold, ...]`."""
    forecasts = np.concatenate([fold.pop("forecasts") for fold in by_fold], axis=3)
    facts = {name: np.stack([fold[name] for fold in by_fold], axis=2) for name in by_fold[0]}
    return facts | {"forecasts": forecasts}


def _appended(old: Arrays, new: Arrays) -> Arrays:
    return {name: np.concatenate([old[name], new[name]]) for name in new} if old else new
