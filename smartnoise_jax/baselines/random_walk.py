"""What follows for a moving average if the series is a random walk from now on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import minimize_scalar

from smartnoise_jax.data.indicators import VOLATILITY_FLOOR, WARM_UP, decay_weights
from smartnoise_jax.data.walk import Walk

_SPANS = (10, 20, 60, 120)
_POWERS = (1, 2)  # a mean of absolute moves, or of squares
_CHUNK = 20_000


class TrendRule(NamedTuple):
    """logit = intercept + slope * (the average's change at a flat level) / recent volatility."""

    span: int = _SPANS[0]
    power: int = 1
    slope: float = 0.0
    intercept: float = 0.0

    def logit(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.intercept + self.slope * _scores(walk, rows, [(self.span, self.power)])[0]


def fit_trend_rule(walk: Walk, labels: NDArray, train: NDArray, validation: NDArray) -> TrendRule:
    """Fits the slope on the training rows, and picks the volatility measure on validation."""
    if walk.average == 1:
        return TrendRule()  # nothing of the next move is known in advance
    measures = [(span, power) for span in _SPANS for power in _POWERS]
    fitted, held_out = (
        _scores(walk, rows, measures) * (2 * labels[rows] - 1) for rows in (train, validation)
    )

    def loss(slope: float, margins: NDArray) -> float:
        return np.logaddexp(0, -slope * margins).mean()

    slopes = [minimize_scalar(loss, bounds=(0, 100), args=(margins,)).x for margins in fitted]
    best = int(np.argmin([loss(*pair) for pair in zip(slopes, held_out, strict=True)]))
    return TrendRule(*measures[best], float(slopes[best]))


def with_intercept(rule: TrendRule, walk: Walk, labels: NDArray, train: NDArray) -> TrendRule:
    """The rule for a walk that rises more often than it falls, or less."""
    logits, signs = rule.logit(walk, train), 2 * labels[train] - 1
    fit = minimize_scalar(
        lambda shift: np.logaddexp(0, -signs * (logits + shift)).mean(), bounds=(-10, 10)
    )
    return rule._replace(intercept=float(fit.x))


def known_change(walk: Walk, rows: NDArray) -> NDArray:
    """The average's change at a flat level: today's value replaces each one that leaves it."""
    leaving = range(1 - walk.average, 1)[: walk.horizon]
    changes = (walk.level[rows] - walk.held[walk.as_of(rows, step)] for step in leaving)
    return np.nan_to_num(sum(changes, np.zeros(len(rows)))) / walk.average


def _scores(walk: Walk, rows: NDArray, measures: list[tuple[int, int]]) -> NDArray:
    """`[measure, row]`: the change that is already known, in units of each volatility."""
    if walk.average == 1:
        return np.zeros((len(measures), len(rows)))
    scores = []
    for chunk in np.split(rows, range(_CHUNK, len(rows), _CHUNK)):
        index = chunk[:, None] + np.arange(-WARM_UP, 1)
        history = walk.level[np.maximum(index, walk.first_row[chunk, None])]
        change = known_change(walk, chunk)
        if walk.is_price:
            change, history = change / history[:, -1], np.log(history)
        moves = np.nan_to_num(np.abs(np.diff(history, axis=1)))
        sizes = [
            (moves**power @ decay_weights(span)[::-1]) ** (1 / power) for span, power in measures
        ]
        floor = VOLATILITY_FLOOR if walk.is_price else np.finfo(np.float32).tiny
        scores.append(change / np.maximum(sizes, floor))
    return np.concatenate(scores, axis=1)
