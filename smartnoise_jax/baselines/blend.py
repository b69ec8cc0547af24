"""The offset: a blend of simple models, which a network may correct."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import stdtrit

from smartnoise_jax.augment.signal import Terms
from smartnoise_jax.baselines.family import Family
from smartnoise_jax.baselines.linear import Linear, linear_models
from smartnoise_jax.baselines.sample import Sample
from smartnoise_jax.core.dependence import standard_error

_BLENDED = 20
_CONFIDENCE = 0.925
_MOST_WINDOWS = 500_000
_TERM_PENALTY = 0.001  # the terms are few, so this only steadies those that are alike


class Offset(NamedTuple):
    """A logit or scaled value that is linear in the window, the no-skill output and the terms."""

    linear: Linear
    terms: Terms
    term_weights: NDArray

    def __call__(self, sample: Sample) -> NDArray:
        steps = len(self.linear.weights)
        own = sample.in_chunks(lambda part: self.terms(part.flat(steps)) @ self.term_weights)
        return self.linear(sample) + own


def fit_offset(
    train: Sample,
    validation: Sample,
    terms: Terms,
    family: Family,
    window: int,
    penalties: Sequence[float],
    dates: NDArray,
    overlap: int = 1,
) -> Offset:
    """Blends the no-skill forecast, the terms, and ridge models on top of each.

    The blend is drawn back to the no-skill forecast as far as its gain on validation is in doubt.
    `dates` are the validation windows', and one label spans `overlap` of them.
    """
    train = train.at_most(_MOST_WINDOWS)
    nothing = Linear(np.zeros((window, train.rows.shape[1])), no_skill=1.0)
    bases = [Offset(nothing, terms, np.zeros(len(terms.cells)))]
    if terms.degrees.any():
        values = train.in_chunks(lambda part: terms(part.flat(window)))
        as_rows = train._replace(rows=values, ends=np.arange(len(values)))
        (fit,) = linear_models(as_rows, family, 1, [_TERM_PENALTY], on_no_skill=True)
        bases.append(Offset(fit._replace(weights=nothing.weights), terms, fit.weights[0]))
    models = list(bases)
    for base in bases:
        based = train._replace(no_skill=base(train))
        ridges = linear_models(based, family, window, penalties, on_no_skill=True)
        models += [_on_top(ridge, base) for ridge in ridges]
    outputs = np.array([model(validation) for model in models])
    shares = _shares(outputs, validation.target, family)
    losses = family.loss(np.array([outputs[0], shares @ outputs]), validation.target)
    trust = _trust(losses[0] - losses[1], dates, overlap)
    return _sum([models[0], _sum(models, shares)], np.array([1 - trust, trust]))


def _shares(outputs: NDArray, target: NDArray, family: Family) -> NDArray:
    """Greedy selection with replacement (Caruana et al., 2004): steadier than the single best."""
    counts = np.zeros(len(outputs))
    for size in range(1, _BLENDED + 1):
        blends = (counts @ outputs + outputs) / size
        counts[family.loss(blends, target).mean(axis=1).argmin()] += 1
    return counts / _BLENDED


def _trust(gains: NDArray, dates: NDArray, overlap: int) -> float:
    """James and Stein's factor, 1 - 1/t², or 0 if luck could well have given the gain."""
    gain, (error, freedom) = gains.mean(), standard_error(gains, dates, overlap)
    return 1 - (error / gain) ** 2 if gain > stdtrit(freedom, _CONFIDENCE) * error else 0.0


def _on_top(ridge: Linear, base: Offset) -> Offset:
    """One model for a ridge that was given the output of `base` as its no-skill output."""
    earlier = len(base.linear.weights) - len(ridge.weights)
    own = Linear(np.pad(ridge.weights, ((earlier, 0), (0, 0))), ridge.intercept)
    return _sum([Offset(own, base.terms, 0 * base.term_weights), base], np.r_[1, ridge.no_skill])


def _sum(models: list[Offset], factors: NDArray) -> Offset:
    parts = zip(*((*model.linear, model.term_weights) for model in models), strict=True)
    weights, intercept, no_skill, term_weights = (np.tensordot(factors, p, 1) for p in parts)
    return Offset(Linear(weights, float(intercept), float(no_skill)), models[0].terms, term_weights)
