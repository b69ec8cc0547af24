"""EWMA and HAR, each with one set of weights for all symbols, fitted by QLIKE."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import optimize, signal

from smartnoise_jax.baselines.family import GAMMA
from smartnoise_jax.data.variances import log_returns, recent_variances
from smartnoise_jax.data.walk import Walk

_DECAYS = (0.8, 0.87, 0.91, 0.94, 0.96, 0.97, 0.98, 0.99)
_LEAST_CONSTANT = 1e-3  # of the median label, so that no forecast is 0
_LOG_FLOORS = (0.01, 0.1, 0.3)  # of a window's mean term, as one flat bar says little


class Labelled(NamedTuple):
    rows: NDArray
    variance: NDArray


def qlike(forecast: NDArray, variance: NDArray) -> float:
    return float(GAMMA.loss(np.log(forecast), variance).mean())


def fit_weights(terms: NDArray, variance: NDArray) -> NDArray:
    """The weights from 0 up, of `[row, term]` and a constant, whose sum has the least QLIKE."""
    typical = np.median(terms) or terms.mean() or 1  # the optimiser needs weights near 1
    sizes = np.r_[np.full(terms.shape[1], typical), 1] / np.median(variance)
    shares = np.c_[terms, np.ones(len(terms))] / sizes / variance[:, None]

    def loss(weights: NDArray) -> tuple[float, NDArray]:
        ratio = shares @ weights
        return np.mean(1 / ratio + np.log(ratio)), (1 - 1 / ratio) / ratio @ shares / len(ratio)

    bounds = [(0, None)] * terms.shape[1] + [(_LEAST_CONSTANT, None)]
    start = np.full(len(sizes), 1 / len(sizes))
    return optimize.minimize(loss, start, jac=True, bounds=bounds).x / sizes


def weighted(terms: NDArray, weights: NDArray) -> NDArray:
    return terms @ weights[:-1] + weights[-1]


def fading_sums(values: NDArray, decay: float) -> NDArray:
    return signal.lfilter([1], [1, -decay], values)


def fit_ewma(walk: Walk, train: Labelled) -> dict[str, Any]:
    def fitted(decay: float) -> tuple[float, dict[str, Any]]:
        terms = _fading_mean(walk, train.rows, decay)
        weights = fit_weights(terms, train.variance)
        return qlike(weighted(terms, weights), train.variance), {"decay": decay, "weights": weights}

    return min(map(fitted, _DECAYS), key=lambda pair: pair[0])[1]


def ewma(walk: Walk, rows: NDArray, decay: float, weights: NDArray) -> NDArray:
    return weighted(_fading_mean(walk, rows, decay), weights)


def _fading_mean(walk: Walk, rows: NDArray, decay: float) -> NDArray:
    def means(own: slice) -> NDArray:
        squares = log_returns(walk.level[own]) ** 2
        return fading_sums(squares, decay) / fading_sums(np.ones(len(squares)), decay)

    return walk.along(rows, means)[:, None]


def har_terms(walk: Walk, bars: Mapping[str, NDArray], rows: NDArray) -> NDArray:
    def terms(own: slice) -> NDArray:
        variances = recent_variances({name: column[own] for name, column in bars.items()})
        return np.column_stack(list(variances.values()))

    return walk.along(rows, terms)


def fit_har(
    terms_of: Callable[[NDArray], NDArray],
    tuning: Labelled,
    validation: Labelled,
    train: Labelled | None,
) -> dict[str, Any]:
    """In levels (Corsi, 2009) or logs, as `validation` prefers; again on `train`, if given."""
    terms, held_out = terms_of(tuning.rows), terms_of(validation.rows)
    models = {floor: _fit_har(terms, tuning.variance, floor) for floor in (None, *_LOG_FLOORS)}
    best = min(models, key=lambda floor: qlike(har(held_out, **models[floor]), validation.variance))
    return _fit_har(terms_of(train.rows), train.variance, best) if train else models[best]


def _fit_har(terms: NDArray, variance: NDArray, log_floor: float | None) -> dict[str, Any]:
    if log_floor is None:
        return {"weights": fit_weights(terms, variance)}
    floors = np.array([log_floor, _LEAST_CONSTANT * np.median(terms.mean(axis=1)) + 1e-30])
    slopes, level = GAMMA.ridges(_logs(terms, floors), variance, np.array([1e-6 * len(terms)]))
    return {"weights": np.r_[slopes[0], level], "floors": floors}


def har(terms: NDArray, weights: NDArray, floors: NDArray | None = None) -> NDArray:
    if floors is None:
        return weighted(terms, weights)
    return np.exp(weighted(_logs(terms, floors), weights))


def _logs(terms: NDArray, floors: NDArray) -> NDArray:
    return np.log(terms + floors[0] * terms.mean(axis=1, keepdims=True) + floors[1])
