"""The record that holds all that differs between tasks."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import TargetKind
from smartnoise_jax.baselines.family import Family
from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.data.labels import Levels
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks.metrics import Metric, Truth
from smartnoise_jax.tasks.yardstick import Yardstick


class Calibration(NamedTuple):
    """How the report plots forecasts against what happened."""

    pairs: Callable[[NDArray, Truth], tuple[NDArray, NDArray]]  # forecasts and outcomes
    x_label: str
    y_label: str
    note: str = ""


def mean_error(
    size: Callable[[Array], Array],
    output: Float[Array, "batch *shape"],
    target: Float[Array, "batch *shape"],
) -> Float[Array, " batch"]:
    """The mean `size` of each example's errors. Missing values of a path do not count."""
    if output.ndim == 1:
        return size(output - target)
    is_known, axes = ~jnp.isnan(target), tuple(range(1, output.ndim))
    return size(jnp.where(is_known, output - target, 0)).sum(axes) / is_known.sum(axes).clip(1)


def squared_error(output: Array, target: Array) -> Array:
    return mean_error(jnp.square, output, target)


def numbers(labels: NDArray) -> NDArray:
    """Labels as targets, where they may be any finite numbers."""
    values = labels.reshape(len(labels), -1)
    if np.isinf(values).any() or np.isnan(values).all(axis=1).any():
        raise InputError("a target is NaN or infinite. Leave those examples out.")
    return labels


def latest(targets: NDArray, share: float) -> tuple[NDArray, NDArray]:
    """The last examples validate, as neighbours in time are alike. No two paths overlap."""
    first = len(targets) - max(round(share * len(targets)), 1)
    overlap = targets.shape[1] - 1 if targets.ndim == 3 else 0
    return np.arange(first - overlap), np.arange(first, len(targets))


@dataclasses.dataclass(frozen=True)
class Task:
    """What is forecast, and how that is trained and scored: an entry of `TASKS`.

    Attributes:
        name: As results.json gives it.
        loss: `(output, target) -> [batch]`, in JAX: what networks minimise.
        metrics: The first one decides. It picks settings and gives the verdict.
        label: Gets one symbol's `.level` by row, with `.later()` for that level at the horizon,
            and returns each row's label; NaN where it has none.
        link: From a network's output to the target that it expects, in JAX.
        yardstick: The class that fits `no_skill`. By default that is the mean training label.
        family: How `glm`, the trees and the offset fit it. Without one it has none of them.

    docs/how-to/extending.md has the other fields.

    >>> miss = Metric("miss", "absolute error", lambda f, truth: np.abs(f - truth.target))
    >>> size = Task(
    ...     "size",
    ...     loss=lambda output, target: jnp.abs(output - target),
    ...     metrics=(miss,),
    ...     label=lambda series: np.abs(series.later() - series.level),
    ... )

    After `sn.TASKS["size"] = size`, a run takes `label.kind="size"`.
    """

    name: str
    loss: Callable[[Array, Array], Array]
    metrics: tuple[Metric, ...]
    label: Callable[[Levels], NDArray] = Levels.later
    link: Callable[[Array], Array] = jnp.asarray
    yardstick: type[Yardstick] = Yardstick
    family: Family | None = None

    # On arrays.
    targets: Callable[[NDArray], NDArray] = numbers  # checks labels, and gives what `loss` takes
    has_units: bool = False  # `fit` standardises the targets
    hold_out: Callable[[NDArray, float], tuple[NDArray, NDArray]] = latest

    # On a table.
    needs_prices: bool = False
    # From the labels of all symbols to what is learned, if the task compares those of a date.
    within_date: Callable[[CrossSections, NDArray], NDArray] | None = None
    averages: bool = False  # its label is of a moving average
    tie: float = np.nan  # the label of a window that is left out of the scores
    is_ordered: bool = True  # the target column has moves, which a null run can mirror
    rebuilds: bool = False  # the target is the window itself
    has_paths: bool = False  # the target is every step to the horizon, of every target column
    axes: tuple[str, ...] = ()  # of one window's forecast
    is_probability: bool = False
    is_variance: bool = False  # labels are above 0, and only their ratios count
    is_level: bool = False  # a forecast is in the units of the target column
    signal: Callable[[NDArray, Truth], NDArray] | None = None  # above 0: go long
    subject: str = "Forecasting the {name} of {target}, {ahead} ahead"  # the report's title
    calibration: Calibration | None = None
    untrained: Callable[[bool], str] = lambda is_relative: "that of the untrained network"

    def __post_init__(self) -> None:
        if len({metric.by_date for metric in self.metrics}) != 1:
            raise InputError(f"the task {self.name} needs metrics, all by window or all by date.")

    @property
    def deciding(self) -> Metric:
        return self.metrics[0]

    def target_kind(self, continues: bool) -> TargetKind:
        """What an augmentation is told. `continues`: the target is a path of the first features."""
        if self.is_probability:
            return "class" if self.axes else "direction"
        if self.is_variance:
            return "variance"
        return "reconstruction" if self.rebuilds else "forecast" if continues else "value"

    @property
    def takes_offset(self) -> bool:
        """Whether its simple models give one number, which a network can correct."""
        return self.family is not None and not self.axes

    @property
    def keeps_scores(self) -> bool:
        """Whether a forecast is too large for the prediction table, which then has its scores."""
        return self.rebuilds or self.has_paths

    @property
    def kept_parts(self) -> bool:
        """Whether the prediction table has several numbers for one forecast."""
        return len(self.metrics) > 1 if self.keeps_scores else bool(self.axes)

    def kept(self, expected: Any, target: Any) -> Any:
        """What the prediction table holds of a batch's forecasts, in a network's units."""
        if not self.keeps_scores:
            return expected
        scores = [metric.score(expected, Truth(target)) for metric in self.metrics]
        return jnp.stack(scores, axis=1) if self.kept_parts else scores[0]

    def scores(self, kept: NDArray, truth: Truth) -> dict[str, NDArray]:
        """Each metric's score for each window or date, the deciding one first."""
        if self.keeps_scores:
            parts = np.moveaxis(kept, -1, 0) if self.kept_parts else [kept]
            return {metric.name: part for metric, part in zip(self.metrics, parts, strict=True)}
        scores = {metric.name: metric.score(kept, truth) for metric in self.metrics}
        return {name: own for name, own in scores.items() if own is not None}
