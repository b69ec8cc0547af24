"""What a comparison of arms found, as plain values."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

from smartnoise_jax.wording import listing

Outcome = Literal["better", "worse", "no detectable difference", "too little data"]
Model = Literal["single", "ensemble"]


@dataclasses.dataclass(frozen=True)
class Difference:
    """The score of `arm` less that of `against`: a better arm has a negative loss difference.

    docs/reference/verdict.md says what each field means. Without an interval, those from `low` to
    `detectable` are None.
    """

    arm: str
    against: str
    model: Model
    metric: str
    estimate: float
    low: float | None
    high: float | None
    detectable: float | None
    outcome: Outcome
    decides: bool  # true of one difference a pair: the first metric of a single seed's model
    primary: bool = False
    # The estimate and its interval in per cent of the score of `against`, if that is above 0.
    percent: float | None = None
    percent_low: float | None = None
    percent_high: float | None = None
    # What would settle an undecided difference that is as large as it looks. None: no more of it.
    seeds_needed: int | None = None
    dates_needed: int | None = None

    def in_per_cent_of(self, base: float) -> Difference:
        sizes = {"percent": self.estimate, "percent_low": self.low, "percent_high": self.high}
        least = -base if self.estimate >= -base else -math.inf  # a positive score stays so
        shares: dict[str, Any] = {
            name: None if size is None or base <= 0 else 100 * max(size, least) / base
            for name, size in sizes.items()
        }
        return dataclasses.replace(self, **shares)

    @property
    def is_called(self) -> bool:
        return self.outcome in ("better", "worse")

    @property
    def ranked(self) -> tuple[str, str]:
        """The winner and the loser of a difference that is called."""
        return (self.arm, self.against) if self.outcome == "better" else (self.against, self.arm)


@dataclasses.dataclass(frozen=True)
class Verdict:
    """Which arms differ. `dataclasses.asdict` of it is ready for JSON, and `str` for reading.

    Attributes:
        headline: What beats what, in one line.
        sentences: One for each pair of arms, the primary ones first.
        notes: What was left out, and what the intervals promise.
        differences: A `Difference` for each pair and metric, of single seeds and of any ensemble.
        diverged: For each arm with diverged seeds, the rows of its forecasts that were left out.
        level: The chance of a false call: for each primary pair, and for the others together.
        comparisons: How many differences there are.
        best: The arms that cannot be told from the best one, in order of score.
        scores: Each arm's mean scores over its seeds, by metric. The first metric decides.
        count: Of the distinct dates, or of the examples if they are independent.
        unit: Which of the two: "date" or "example".

    >>> import numpy as np
    >>> import smartnoise_jax as sn
    >>> rose = np.random.default_rng(0).uniform(size=500) < 0.8
    >>> forecasts = {"no_skill": np.full(500, 0.5), "mine": np.full(500, 0.8)}
    >>> verdict = sn.compare(forecasts, rose, np.arange(500))
    >>> [(d.arm, d.metric, d.outcome) for d in verdict.differences if d.decides], verdict.best
    ([('mine', 'log_loss', 'better')], ['mine'])
    """

    headline: str
    sentences: list[str]
    notes: list[str]
    differences: list[Difference]
    diverged: dict[str, list[int]]
    level: float
    comparisons: int
    best: list[str] = dataclasses.field(default_factory=list)
    scores: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    count: int = 0
    unit: str = "date"

    def __str__(self) -> str:
        listed = "\n".join(f"- {sentence}" for sentence in self.sentences)
        parts = [self.headline, listed, best_sentence(self), " ".join(self.notes)]
        return "\n\n".join(filter(None, parts))


def best_sentence(verdict: Verdict, name: Callable[[str], str] = str) -> str:
    """Empty where the pairs say it all."""
    best = [name(arm) for arm in verdict.best]
    others = [name(arm) for arm in verdict.scores if arm not in verdict.best]
    if not best or len(verdict.scores) < 3 or all(d.low is None for d in verdict.differences):
        return ""
    if len(best) == 1:
        return f"Detectably the best: {best[0]}."
    if not others:
        return "No arm can be told from the best."
    if len(best) > len(others) + 2:
        return f"Cannot be told from the best: all but {listing(others)}."
    return f"Cannot be told from the best: {listing(best)}."
