"""A number: on a table, the target's value at the horizon."""

from typing import Any

import numpy as np
from flax import struct
from numpy.typing import NDArray

from smartnoise_jax.baselines.family import GAUSSIAN
from smartnoise_jax.baselines.no_skill import NoSkill, fit_for_value, persistence
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.tasks.metrics import SQUARED_ERROR, Truth, accuracy, hits
from smartnoise_jax.tasks.task import Calibration, Task, squared_error
from smartnoise_jax.tasks.yardstick import Fitting, Yardstick


class Moves(Yardstick):
    """Networks give the move over the typical one, or else the standardised level."""

    rule: NoSkill = struct.field(default=NoSkill(persistence()))
    typical_move: float = 1.0  # relative to the price, for prices
    is_relative: bool = True
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, fitting: Fitting) -> Moves:
        walk, labels, dates, train, validation, *_ = fitting
        values = labels[train]
        moves = (values - walk.level[train]) / cls().error_scale(walk, train)
        units = cls(
            rule=fit_for_value(walk, labels, dates, train, validation, fitting.season),
            typical_move=float(np.sqrt(np.mean(moves**2))) or 1.0,
            is_relative=fitting.is_relative,
            mean=float(values.mean()),
            spread=float(values.std()) or 1.0,
        )
        return units.replace(typical=units.targets(walk, train, values).mean())

    def targets(self, walk: Walk, rows: NDArray, labels: NDArray) -> NDArray:
        origin, unit = self._units(walk, rows)
        return (labels - origin) / unit

    def majority(self, walk: Walk, rows: NDArray) -> NDArray:
        """A price's mean move, or a series' mean level."""
        if walk.is_price:
            return np.full(len(rows), self.typical)
        return self.targets(walk, rows, self.rule.blend.moments(walk, rows)[0])

    def no_skill(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.targets(walk, rows, self.rule.value(walk, rows))

    def random_walk(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.targets(walk, rows, walk.level[rows])

    def lacks_history(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.rule.blend.lacks_history(walk, rows)

    def error_scale(self, walk: Walk, rows: NDArray) -> NDArray:
        """Makes persistence's squared error 1 on the training windows."""
        return self.typical_move * walk.unit(rows)

    def to_forecast(self, walk: Walk, rows: NDArray, expected: NDArray) -> NDArray:
        origin, unit = self._units(walk, rows)
        return origin + unit * expected.astype(np.float64)

    def _units(self, walk: Walk, rows: NDArray) -> tuple[Any, Any]:
        if self.is_relative:
            return walk.level[rows], self.error_scale(walk, rows)
        return self.mean, self.spread


def _right_way(forecast: NDArray, truth: Truth) -> NDArray | None:
    if truth.now is None:
        return None
    return hits(np.sign(forecast - truth.now) * (truth.target - truth.now))


def _moves(forecast: NDArray, truth: Truth) -> tuple[NDArray, NDArray]:
    return (forecast - truth.now) / truth.scale, (truth.target - truth.now) / truth.scale


VALUE = Task(
    "value",
    loss=squared_error,
    metrics=(SQUARED_ERROR, accuracy(_right_way)),
    yardstick=Moves,
    family=GAUSSIAN,
    has_units=True,
    is_level=True,
    signal=lambda forecast, truth: (forecast - truth.now) / truth.now,  # a book ranks returns
    subject="Forecasting {target}, {ahead} ahead",
    calibration=Calibration(
        _moves, "forecast move", "actual move", " Moves are in units of the loss's scale."
    ),
    untrained=lambda is_relative: "the last value" if is_relative else "the training mean",
)
