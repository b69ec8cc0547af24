"""What is fitted on a fold's training rows, and the scaled samples that follow from it."""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import TrainingSet
from smartnoise_jax.augment.signal import Terms, find_signal, find_terms
from smartnoise_jax.baselines.blend import Offset, fit_offset
from smartnoise_jax.baselines.sample import Sample
from smartnoise_jax.core.copula import Copula, fit_copula
from smartnoise_jax.core.dependence import label_overlap
from smartnoise_jax.core.scaling import Affine, fit_affine
from smartnoise_jax.core.splits import evenly_spaced, sample_at_most
from smartnoise_jax.core.windows import gather_windows, gathered, rows_in_windows
from smartnoise_jax.data.table import Table
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.experiment.config import Tune
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.features import View
from smartnoise_jax.experiment.folds import Fold
from smartnoise_jax.tasks import Task
from smartnoise_jax.tasks.yardstick import Yardstick
from smartnoise_jax.training.recipe import most_gathered

_MOST_FITTED_ROWS = 500_000
_CHUNK = 200_000
_SHOWN_WINDOWS = 256


class Transforms(NamedTuple):
    """All that a fold's networks need, beside their weights, to forecast new data."""

    scaler: Copula | Affine
    yardstick: Yardstick
    offset: Offset | None


class Scene(NamedTuple):
    """Windows to forecast, with all that a baseline may look at."""

    task: Task
    table: Table
    walk: Walk
    view: View
    yardstick: Yardstick
    rows: NDArray  # each window's last in the table
    windows: Sample

    def in_units(self, forecasts: NDArray) -> NDArray:
        """From the data's units to a network's."""
        return self.yardstick.targets(self.walk, self.rows, forecasts)


@dataclasses.dataclass(frozen=True)
class FoldInputs:
    """One fold's windows in one view of the features. All samples share their scaled rows."""

    dataset: Dataset
    fold: Fold
    view: View
    tune: Tune
    scaler: Copula | Affine
    yardstick: Yardstick
    windows: Sample
    ends: NDArray  # each window's last row in the table
    # Numbers in `windows`: "train", "tuning", "stopping", "scored", "test", and "shown" of that.
    places: dict[str, NDArray]

    @property
    def task(self) -> Task:
        return self.dataset.task

    @property
    def outputs(self) -> tuple[int, ...]:
        """The shape of one target."""
        return () if self.task.rebuilds else self.windows.target.shape[1:]

    def __getitem__(self, part: str) -> Sample:
        return self.windows.part(self.places[part])

    def parts(self) -> tuple[Sample, Sample, Sample | None]:
        """What a model is tuned on and by; and in an update, what it is then fitted on."""
        return self["tuning"], self["stopping"], self["train"] if self.fold.is_update else None

    def scene(self, places: NDArray) -> Scene:
        data, rows, windows = self.dataset, self.ends[places], self.windows.part(places)
        return Scene(self.task, data.table, data.walk, self.view, self.yardstick, rows, windows)

    def in_table(self, kept: NDArray) -> NDArray:
        """What the task keeps of the scored windows, as the prediction table holds it."""
        if self.task.keeps_scores:
            return kept.astype(np.float32)
        return self.yardstick.to_forecast(self.dataset.walk, self.fold.scored_rows, kept)

    def transforms(self, has_offset: bool) -> Transforms:
        has_offset = has_offset and self.task.takes_offset
        return Transforms(self.scaler, self.yardstick, self.offset if has_offset else None)

    def training_set(self, most: int = 0) -> TrainingSet:
        """A sample of the training windows that is small enough to gather."""
        places = sample_at_most(self._gathered(), most)
        # Up to 6% are dropped, so that folds of nearly one size share a compilation.
        places = places[len(places) % 2 ** max(len(places).bit_length() - 5, 0) :]
        windows = self._windows_at(places)
        targets = windows if self.task.rebuilds else gathered(self.windows.target[places])
        dates = self.dataset.dates[self.ends[places]]

        def signal() -> NDArray:
            if self.outputs:
                return find_signal(windows, targets, dates=dates)
            return self.terms.directions(windows.shape[1:])

        kind = self.task.target_kind(self.task.has_paths)
        return TrainingSet(windows, targets, signal, kind, dates)

    def _gathered(self) -> NDArray:
        cells = max(self.view.window * self.windows.rows.shape[1], math.prod(self.outputs))
        return sample_at_most(self.places["train"], most_gathered(cells))

    def _windows_at(self, places: NDArray) -> NDArray:
        return gather_windows(self.windows.rows, self.windows.ends[places], self.view.window)

    @functools.cached_property
    def terms(self) -> Terms:
        """What predicts the part of the training targets that a random walk leaves."""
        places = self._gathered()
        rows, unexplained = self.ends[places], np.zeros(len(places))
        if not self.task.rebuilds:
            known = self.yardstick.random_walk(self.dataset.walk, rows)
            unexplained = self.windows.target[places] - known
        if self.task.is_variance:
            unexplained = np.log(self.windows.target[places])
        return find_terms(self._windows_at(places), unexplained, dates=self.dataset.dates[rows])

    @functools.cached_property
    def offset(self) -> Offset:
        dates = self.dataset.dates[self.fold.stopping]
        assert self.task.family
        return fit_offset(
            self["tuning"],
            self["stopping"],
            self.terms,
            self.task.family,
            self.view.window,
            self.tune.glm,
            dates,
            label_overlap(dates, self.dataset.label_dates(self.fold.stopping)),
        )


def fold_inputs(
    dataset: Dataset, fold: Fold, yardstick: Yardstick, features: NDArray, view: View, tune: Tune
) -> FoldInputs:
    parts = {"train": fold.train, "tuning": fold.tuning, "stopping": fold.stopping}
    parts["scored"] = fold.scored_rows
    ends, test = np.unique(np.concatenate(list(parts.values()))), fold.scored["test"]
    parts |= {"test": test, "shown": evenly_spaced(test, _SHOWN_WINDOWS)}
    fitted_on = sample_at_most(rows_in_windows(fold.train, view.window), _MOST_FITTED_ROWS)
    scaler = _fit_scaler(features[fitted_on], view.features.scaler, yardstick.units)
    transforms = Transforms(scaler, yardstick, None)
    windows = sample_of(dataset.task, dataset.walk, ends, features, transforms, view.window)
    windows = windows._replace(target=yardstick.targets(dataset.walk, ends, dataset.learned[ends]))
    places = {name: np.searchsorted(ends, rows) for name, rows in parts.items()}
    return FoldInputs(dataset, fold, view, tune, scaler, yardstick, windows, ends, places)


def sample_of(
    task: Task, walk: Walk, ends: NDArray, features: NDArray, fitted: Transforms, window: int
) -> Sample:
    """The windows that end at these rows, with no targets. Only the rows they hold are scaled."""
    # A path is forecast from steps of the clock: an absent row repeats the one before it.
    places = walk.grid.place[ends] if walk.grid else ends
    held = rows_in_windows(places, window)
    sources = walk.grid.row_at()[held] if walk.grid else held
    rows = np.empty((len(held), features.shape[1]), np.float32)
    for start in range(0, len(held), _CHUNK):
        scaled = fitted.scaler.transform(features[sources[start : start + _CHUNK]])
        rows[start : start + _CHUNK] = np.nan_to_num(scaled).clip(-1e6, 1e6)  # missing: typical
    no_skill = np.zeros(len(ends))
    if task.family and task.takes_offset:
        no_skill = task.family.output(fitted.yardstick.no_skill(walk, ends))
    return Sample(rows, np.searchsorted(held, places), None, no_skill)


def offsets(fitted: Transforms, windows: Sample) -> NDArray:
    return fitted.offset(windows) if fitted.offset else np.zeros(len(windows.ends))


def _fit_scaler(rows: NDArray, kind: str, of_paths: Affine | None) -> Copula | Affine:
    """Columns whose paths are forecast come first, and have the units of those paths."""
    if kind == "copula" and not of_paths:
        return fit_copula(rows)
    # A column that was constant or empty in training says nothing later either.
    scaler = fit_affine(rows, kind == "minmax" and not of_paths, if_constant=np.inf)
    for own, given in zip(scaler, of_paths or (), strict=False):
        own[: len(given)] = given
    return scaler
