"""The variance of the returns to the horizon. Networks give the log of its ratio to no_skill's."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.baselines.family import GAMMA
from smartnoise_jax.data.variances import SPANS, log_returns, realised_variance, recent_means
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks.metrics import Metric, Truth
from smartnoise_jax.tasks.task import Calibration, Task
from smartnoise_jax.tasks.yardstick import Fitting, Yardstick

# Of the median variance. A price that has stood still will move again, and QLIKE divides by this.
_FLOOR = 0.01


class Variances(Yardstick):
    """The unit is no_skill's forecast: a multiple of the recent variance."""

    typical: Any = 1.0  # the mean training label
    floor: float = 0.0
    factor: float = 1.0

    @classmethod
    def fit(cls, fitting: Fitting) -> Variances:
        walk, train, labels = fitting.walk, fitting.train, fitting.labels[fitting.train]
        own = cls(labels.mean(), floor=_FLOOR * float(np.median(labels)))
        return own.replace(factor=float(own.targets(walk, train, labels).mean()))

    def targets(self, walk: Walk, rows: NDArray, labels: NDArray) -> NDArray:
        return labels / self._unit(walk, rows)

    def majority(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.typical / self._unit(walk, rows)

    def no_skill(self, walk: Walk, rows: NDArray) -> NDArray:
        return np.ones(len(rows))

    def to_forecast(self, walk: Walk, rows: NDArray, expected: NDArray) -> NDArray:
        return (expected * self._unit(walk, rows)).astype(np.float32)

    def _unit(self, walk: Walk, rows: NDArray) -> NDArray:
        def recent(own: slice) -> NDArray:
            return recent_means(log_returns(walk.level[own]) ** 2, SPANS[-2:]).mean(axis=1)

        return self.factor * (walk.horizon * walk.along(rows, recent) + self.floor)


def _positive(labels: NDArray) -> NDArray:
    if labels.ndim != 1 or not (np.isfinite(labels) & (labels > 0)).all():
        raise InputError("A variance must be one number above 0. Leave the other examples out.")
    return labels


def _qlike(forecast: NDArray, truth: Truth) -> NDArray:
    if (forecast <= 0).any():
        raise InputError("A forecast of a variance must be above 0.")
    return GAMMA.loss(np.log(forecast), truth.target)


VOLATILITY = Task(
    "volatility",
    loss=lambda output, target: target * jnp.exp(-output) + output - jnp.log(target) - 1,
    metrics=(Metric("qlike", "QLIKE", _qlike),),
    label=lambda series: realised_variance(series.level, series.tick, series.horizon),
    link=jnp.exp,
    yardstick=Variances,
    family=GAMMA,
    targets=_positive,
    tie=0.0,
    needs_prices=True,
    is_variance=True,
    subject="Forecasting the variance of returns over the next {ahead}",
    calibration=Calibration(
        lambda forecast, truth: (forecast, truth.target), "forecast variance", "realised variance"
    ),
    untrained=lambda _: "that of no_skill",
)
