"""Ridge-penalised linear and logistic models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.baselines.family import Family
from smartnoise_jax.baselines.sample import Sample

_UNPENALISED = 100.0  # a column this much larger escapes the ridge penalty
# A linear model follows an input without bound, also when a column merely changes its unit.
_REACH = 6.0


class Linear(NamedTuple):
    """A logit or scaled value from the last steps of a window and the no-skill output."""

    weights: NDArray  # [step, feature]
    intercept: float = 0.0
    no_skill: float = 0.0

    def __call__(self, sample: Sample) -> NDArray:
        steps, weights = len(self.weights), self.weights.ravel()
        own = sample.in_chunks(lambda part: part.flat(steps).clip(-_REACH, _REACH) @ weights)
        return own + self.intercept + self.no_skill * sample.no_skill


def linear_models(
    train: Sample,
    family: Family,
    window: int,
    penalties: Sequence[float],
    on_no_skill: bool = False,
) -> list[Linear]:
    """For each penalty, a model of the last step and one of the whole window."""
    models = []
    for steps in sorted({1, window}):
        sample = train.small_enough(steps)
        extra = _UNPENALISED * on_no_skill * sample.no_skill
        cells = sample.flat(steps).clip(-_REACH, _REACH)
        inputs = np.concatenate([cells, extra[:, None]], axis=1, dtype=np.float64)
        # A penalty is on the mean loss, and sklearn's is on the sum.
        alphas = np.maximum(penalties, 1e-9) * len(inputs)
        fits = family.ridges(inputs, sample.target, alphas)
        models += [
            Linear(weights[:-1].reshape(steps, -1), float(intercept), _UNPENALISED * weights[-1])
            for weights, intercept in zip(*fits, strict=True)
        ]
    return models


def best_linear(
    tuning: Sample,
    validation: Sample,
    train: Sample | None,
    family: Family,
    window: int,
    penalties: Sequence[float],
) -> Linear:
    """The model that does best on `validation`; fitted again on `train`, if that is given."""
    models = linear_models(tuning, family, window, penalties)
    outputs = np.array([model(validation) for model in models])
    best = family.loss(outputs, validation.target).mean(axis=1).argmin()
    if not train:
        return models[best]
    steps, penalty = len(models[best].weights), penalties[best % len(penalties)]
    return linear_models(train, family, steps, [penalty])[-1]
