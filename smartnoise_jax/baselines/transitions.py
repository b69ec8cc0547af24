"""The chances of each class that need no skill: how often it followed in like circumstances."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.data.walk import Walk

_PRIOR_WEIGHTS = (1e9, 1000, 100, 10, 1)  # in windows
_ALWAYS = (("now",), ("symbol",), ("symbol", "now"))
_WITH_A_SEASON = (("last season",), ("symbol", "phase"), ("symbol", "phase", "now"))


class Transitions(NamedTuple):
    facts: tuple[str, ...]  # what makes circumstances alike
    season: int
    seen: NDArray  # the circumstances of the training windows, sorted
    chances: NDArray  # [circumstance, class], with a last row for a new one

    def __call__(self, walk: Walk, rows: NDArray) -> NDArray:
        own = _circumstances(walk, rows, self.facts, self.season, self.chances.shape[1])
        at = np.searchsorted(self.seen, own) % len(self.seen)
        return self.chances[np.where(self.seen[at] == own, at, -1)]


def fit_transitions(
    walk: Walk, labels: NDArray, train: NDArray, validation: NDArray, season: int, classes: int
) -> Transitions:
    """Validation picks the circumstances, and how far each is drawn to the shares of all."""
    later, held_out = labels[train].astype(int), labels[validation].astype(int)
    common = (np.bincount(later, minlength=classes) + 1 / classes) / (len(later) + 1)
    best, lowest = None, np.inf
    for facts in _ALWAYS + (_WITH_A_SEASON if season else ()):
        seen, at = np.unique(
            _circumstances(walk, train, facts, season, classes), return_inverse=True
        )
        counts = np.zeros((len(seen) + 1, classes))
        np.add.at(counts, (at, later), 1)
        for weight in _PRIOR_WEIGHTS:
            chances = (counts + weight * common) / (counts.sum(axis=1, keepdims=True) + weight)
            rule = Transitions(facts, season, seen, chances)
            loss = -np.log(rule(walk, validation)[np.arange(len(held_out)), held_out]).mean()
            best, lowest = (rule, loss) if loss < lowest else (best, lowest)
    assert best
    return best


def _circumstances(
    walk: Walk, rows: NDArray, facts: tuple[str, ...], season: int, classes: int
) -> NDArray:
    """One number a row, which is the same where all these facts are."""
    period = max(season, 1)
    known = {
        "now": walk.level[rows],
        "last season": walk.held[walk.as_of(rows, -(-walk.horizon % period))],
        "symbol": walk.symbol[rows],
        "phase": walk.phase(rows, period),
    }
    numbers = np.zeros(len(rows), np.int64)
    for fact in facts:
        numbers = numbers * (max(classes, period) + 1) + np.nan_to_num(known[fact]).astype(int)
    return numbers
