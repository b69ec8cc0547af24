"""Whether a level, or its moving average, will be higher. A forecast is the chance of a rise."""

import dataclasses

import jax
import numpy as np
import optax
from flax import struct
from numpy.typing import NDArray
lazy from scipy.special import expit

from smartnoise_jax.baselines.family import LOGISTIC
from smartnoise_jax.baselines.no_skill import NoSkill, fit_for_direction, persistence
from smartnoise_jax.data.labels import TIE, trend_label
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks.metrics import Truth, accuracy, hits, log_loss
from smartnoise_jax.tasks.task import Calibration, Task, latest
from smartnoise_jax.tasks.yardstick import Fitting, Yardstick


class Odds(Yardstick):
    rule: NoSkill = struct.field(default=NoSkill(persistence()))

    @classmethod
    def fit(cls, fitting: Fitting) -> Odds:
        walk, labels, dates, train, validation, *_ = fitting
        if np.ptp(labels[train]) == 0:
            raise InputError("every training window has the same label: there is nothing to learn.")
        rule = fit_for_direction(walk, labels, dates, train, validation, fitting.season)
        return cls(labels[train].mean(), rule=rule)

    def no_skill(self, walk: Walk, rows: NDArray) -> NDArray:
        return expit(self.rule.logit(walk, rows))

    def random_walk(self, walk: Walk, rows: NDArray) -> NDArray:
        return expit(self.rule.trend.logit(walk, rows))

    def lacks_history(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.rule.blend.lacks_history(walk, rows)


def _targets(labels: NDArray) -> NDArray:
    if labels.ndim != 1 or not np.isin(labels, (0, 1)).all():
        raise InputError("A direction's target must be 0 or 1. For numbers use task='value'.")
    return labels


def _latest_of_both(targets: NDArray, share: float) -> tuple[NDArray, NDArray]:
    parts = latest(targets, share)
    if any(len(np.unique(targets[part])) == 1 for part in parts):
        raise InputError(
            "the last examples, which validate, or those before them all have one label; give "
            "validation=(x, y), or task='class' if the examples are not in time order."
        )
    return parts


def _given(forecast: NDArray, truth: Truth) -> NDArray:
    return np.where(truth.target > 0, forecast, 1 - forecast)


DIRECTION = Task(
    "direction",
    loss=optax.sigmoid_binary_cross_entropy,
    metrics=(log_loss(_given), accuracy(lambda *both: hits(_given(*both) - 0.5))),
    label=lambda series: trend_label(*series),
    link=jax.nn.sigmoid,
    yardstick=Odds,
    family=LOGISTIC,
    targets=_targets,
    hold_out=_latest_of_both,
    tie=TIE,
    is_probability=True,
    signal=lambda forecast, _: forecast - 0.5,
    calibration=Calibration(
        lambda forecast, truth: (forecast, truth.target),
        "forecast chance of a rise",
        "share that rose",
    ),
    untrained=lambda _: "a probability of 0.5",
)
TREND = dataclasses.replace(DIRECTION, averages=True)
