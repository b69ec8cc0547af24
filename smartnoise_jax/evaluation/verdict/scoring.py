"""From what a caller gives `compare` to one score an example, for each metric."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks import TASKS, Task, metric_named, task_named
from smartnoise_jax.tasks.metrics import ERRORS, Metric, Truth

type Metrics = (
    str | Metric | Mapping[str, Callable[[Any, Any], Any]] | Sequence[str | Metric] | None
)


@dataclasses.dataclass(frozen=True)
class Scoring:
    metrics: tuple[Metric, ...]  # the first one decides
    count: int  # of examples
    truth: Truth | None  # without one, the forecasts are scores already
    axes: tuple[int | str, ...] | None  # of one forecast; a name has any length. None: unknown
    kept: tuple[str, ...] = ()  # the metrics along the last axis of such scores
    is_probability: bool = False

    @property
    def by_date(self) -> bool:
        """Whether there is one score a date."""
        return self.truth is not None and self.metrics[0].by_date

    def on_dates(self, dates: NDArray) -> Scoring:
        truth = self.truth and self.truth._replace(sections=CrossSections(dates))
        return dataclasses.replace(self, truth=truth)

    def by_seed(self, name: str, forecasts: ArrayLike) -> NDArray:
        """`[seed, example, ...]`, checked."""
        given = _numbers(forecasts, f"The forecasts of {name}")
        if self.axes is None:
            has_seeds = given.shape[1:2] == (self.count,)
        else:
            has_seeds = given.ndim > 1 + len(self.axes)
        own = given if has_seeds else given[None]
        wanted = (self.count, *(own.shape[2:] if self.axes is None else self.axes))
        fits = own.ndim == 1 + len(wanted) and all(
            isinstance(size, str) or size == got
            for size, got in zip(wanted, own.shape[1:], strict=True)
        )
        if not fits or not own.size:
            one = ", ".join(map(str, (self.count, *(self.axes or ()))))
            raise InputError(
                f"The forecasts of {name} must be shaped [seed, {one}] or [{one}], not "
                f"{list(given.shape)}."
            )
        if self.truth and isinstance(wanted[-1], str) and self.truth.target.max() >= own.shape[-1]:
            raise InputError(f"The forecasts of {name} have no class {self.truth.target.max():g}.")
        return own

    def has_diverged(self, name: str, forecast: NDArray) -> bool:
        """Whether one seed's forecast is not finite where it counts."""
        if self.truth and self.truth.target.shape == forecast.shape and forecast.ndim > 1:
            forecast = forecast[~np.isnan(self.truth.target)]
        if not np.isfinite(forecast).all():
            return True
        if self.is_probability and (forecast.min() < 0 or forecast.max() > 1):
            raise InputError(
                f"The forecasts of {name} must be probabilities, from 0 to 1. For numbers, the "
                "task is 'value'."
            )
        if self.is_probability and self.axes and np.abs(forecast.sum(axis=-1) - 1).max() > 0.05:
            raise InputError(f"The probabilities that {name} gives the classes must add up to 1.")
        return False

    def scores(self, forecast: NDArray) -> dict[str, NDArray]:
        """Of one seed. A metric that needs what the truth lacks is left out."""
        forecast = forecast.astype(np.promote_types(forecast.dtype, np.float32), copy=False)
        if self.truth is None:
            parts = {name: forecast[:, place] for place, name in enumerate(self.kept)}
            return {
                own.name: self._mean(own, parts.get(own.name, forecast)) for own in self.metrics
            }
        with np.errstate(over="ignore"):  # an error too large to square has diverged
            found = [(metric, metric.score(forecast, self.truth)) for metric in self.metrics]
        if found[0][1] is None:
            raise InputError(
                f"The metric {found[0][0].name} cannot score these as values; name the task."
            )
        return {own.name: self._mean(own, scores) for own, scores in found if scores is not None}

    def _mean(self, metric: Metric, scores: ArrayLike) -> NDArray:
        """Over the parts of a vector target that are known."""
        scores = np.asarray(scores)
        if self.by_date:
            return scores
        if scores.shape[:1] != (self.count,):
            raise InputError(
                f"The metric {metric.name} must give a score for each of the {self.count:,} "
                f"examples, not one shaped {list(scores.shape)}."
            )
        if scores.ndim == 1:
            return scores
        is_aligned = self.truth and self.truth.target.shape == scores.shape
        is_known = ~np.isnan(self.truth.target) if self.truth and is_aligned else True
        return scores.mean(axis=tuple(range(1, scores.ndim)), dtype=np.float64, where=is_known)


def scoring_of(
    task: str | Task | None,
    metric: Metrics,
    target: ArrayLike | None,
    now: ArrayLike | None,
    scale: ArrayLike,
    count: int,
) -> Scoring:
    asked = _asked(metric)
    if task is None and target is None:
        if len(asked) != 1:
            raise InputError(
                "target must hold one number for each example. If the forecasts are losses "
                "already, give their name as metric."
            )
        return Scoring(tuple(map(_of_losses, asked)), count, None, ())
    own = task_named(task) if task else _task_that_has([m for m in asked if isinstance(m, str)])
    if task is None and asked and all(isinstance(each, Metric) for each in asked):
        return Scoring(_chosen(asked, ()), count, _truth(target, now, scale, count), None)
    if own.keeps_scores and np.ndim(target) < 2:  # type: ignore[arg-type]
        kept = tuple(each.name for each in own.metrics) if own.kept_parts else ()
        if any(isinstance(each, Metric) for each in asked):
            raise InputError("A metric of your own needs the target, not each example's scores.")
        return Scoring(_chosen(asked, own.metrics), count, None, (len(kept),) if kept else (), kept)
    truth = _truth(target, now, scale, count)
    has_classes = bool(own.axes) and not own.keeps_scores
    if has_classes and truth.target.ndim > 1:
        raise InputError(f"target must hold one number for each example, for the task {own.name}.")
    own.targets(np.unique(truth.target[~np.isnan(truth.target)]))  # refuses what it cannot have
    metrics = ERRORS if own.keeps_scores else own.metrics  # those of paths are written in JAX
    axes = own.axes if has_classes else truth.target.shape[1:]
    chosen = _chosen(asked, metrics, () if has_classes else ERRORS)
    return Scoring(chosen, count, truth, axes, is_probability=own.is_probability)


def _asked(metric: Metrics) -> list[str | Metric]:
    if isinstance(metric, Mapping):
        return [_of_function(str(name), function) for name, function in metric.items()]
    if callable(metric):
        name = getattr(metric, "__name__", "loss").replace("<lambda>", "loss")
        return [_of_function(name, metric)]
    asked: list[Any] = (
        list(metric) if isinstance(metric, list | tuple) else [metric] if metric else []
    )
    if not all(isinstance(each, str | Metric) for each in asked):
        raise InputError("metric must be a name, a Metric, a list of them, or {name: function}.")
    return asked


def _of_function(name: str, function: Callable[[Any, Any], Any]) -> Metric:
    if not callable(function):
        raise InputError(f"The metric {name} must be a function of (forecast, target).")
    return dataclasses.replace(
        metric_named(name), score=lambda forecast, truth: function(forecast, truth.target)
    )


def _of_losses(metric: str | Metric) -> Metric:
    return metric_named(metric) if isinstance(metric, str) else metric


def _task_that_has(names: list[str]) -> Task:
    def has_them(task: Task) -> bool:
        metrics = (*task.metrics, *ERRORS) if task.has_units else task.metrics
        return set(names) <= {own.name for own in metrics}

    return next(filter(has_them, TASKS.values()), next(iter(TASKS.values())))


def _chosen(
    asked: list[str | Metric], usual: tuple[Metric, ...], others: tuple[Metric, ...] = ()
) -> tuple[Metric, ...]:
    """Those that were asked for, then the task's other ones."""
    known = {metric.name: metric for metric in (*others, *usual)}
    chosen: dict[str, Metric] = {}
    for metric in (*asked, *usual):
        if isinstance(metric, str) and metric not in known:
            raise InputError(f"metric must be one of {', '.join(known)}, not {metric!r}.")
        own = known[metric] if isinstance(metric, str) else metric
        chosen.setdefault(own.name, own)
    first = next(iter(chosen.values()))
    return tuple(own for own in chosen.values() if own.by_date == first.by_date)


def _truth(target: ArrayLike | None, now: ArrayLike | None, scale: ArrayLike, count: int) -> Truth:
    outcomes = np.asarray(target)
    if outcomes.shape[:1] != (count,) or outcomes.dtype.kind not in "biuf" or not outcomes.size:
        raise InputError(f"target must hold one number, or array, for each of {count:,} examples.")
    outcomes = outcomes.astype(np.float64, copy=False)
    if np.isinf(outcomes).any() or np.isnan(outcomes).reshape(count, -1).all(axis=1).any():
        raise InputError("target holds NaN or infinity. Leave those examples out.")

    def like_target(name: str, values: ArrayLike) -> NDArray:
        array = _numbers(values, name)
        if array.shape == (count,):
            array = array.reshape(count, *[1] * (outcomes.ndim - 1))
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds NaN or infinity. Leave those examples out.")
        try:
            return np.broadcast_to(array, outcomes.shape)
        except ValueError:
            raise InputError(
                f"{name} must hold one number for each of {count:,} examples."
            ) from None

    scales = like_target("scale", scale)
    if scales.min() <= 0:
        raise InputError("scale must be above 0.")
    return Truth(outcomes, None if now is None else like_target("now", now), scales)


def _numbers(values: ArrayLike, what: str) -> NDArray:
    try:
        array = np.asarray(values)
    except ValueError:  # rows of different lengths
        array = np.array("")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be an array of numbers.")
    return array
