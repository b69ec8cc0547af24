"""The difference in score between two arms, and the luck in it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from smartnoise_jax.evaluation.sampling import Sampling, expected_best
from smartnoise_jax.evaluation.verdict.arms import ScoredArm, Scores, Seeds
from smartnoise_jax.evaluation.verdict.findings import Model
from smartnoise_jax.evaluation.verdict.luck import Luck, SeedLuck

# Scores closer than this, relative to their size, differ by float32 rounding.
_ROUNDING = 1e-6


class Contrast(NamedTuple):
    """The score of `arm` less that of `against`, for one model and metric."""

    arm: str
    against: str
    model: Model
    metric: str
    first: Scores
    second: Scores
    luck: Luck | None  # None with too few dates, or when divergence left too few seeds

    @property
    def estimate(self) -> float:
        return self.first.mean - self.second.mean


class _Side(NamedTuple):
    arm: ScoredArm
    seeds: Seeds
    sign: int


def contrasts(
    arm: ScoredArm,
    against: ScoredArm,
    sampling: Sampling,
    tried: Mapping[str, float],
    ensembles: bool,
) -> Iterator[Contrast]:
    """Every difference between two arms, the deciding one first; none if no seed is left.

    Arms that ran the same number of seeds are paired row by row. Otherwise each keeps its own
    seeds, and their luck adds up.
    """
    paired = arm.seeds_run == against.seeds_run
    shared = tuple(seed for seed in arm.finite if seed in against.finite)
    ours = _Side(arm, shared if paired else arm.finite, 1)
    theirs = _Side(against, shared if paired else against.finite, -1)
    if not (ours.seeds and theirs.seeds):
        return
    has_lone_survivor = any(len(own.seeds) == 1 < own.arm.seeds_run for own in (ours, theirs))
    sets = [[ours, theirs]] if paired else [[ours], [theirs]]
    sets = [sides for sides in sets if len(sides[0].seeds) > 1]
    models: list[Model] = ["single", "ensemble"] if ensembles and sets else ["single"]
    for model in models:
        for metric, first in arm.scores(model, ours.seeds).items():
            second, luck = against.scores(model, theirs.seeds)[metric], None
            if not (sampling.shortage or has_lone_survivor):
                swings = first.swings - second.swings
                period = sampling.spread(swings)
                per_power = period.variance / (np.mean(swings**2) or 1)
                seeds = [_seed_luck(own, model, metric, per_power, tried) for own in sets]
                seeds = [own._replace(passing=min(own.passing, period.variance)) for own in seeds]
                luck = Luck(period, seeds, _ROUNDING * max(abs(first.mean), abs(second.mean)))
            yield Contrast(arm.name, against.name, model, metric, first, second, luck)


def _seed_luck(
    sides: list[_Side], model: Model, metric: str, per_power: float, tried: Mapping[str, float]
) -> SeedLuck:
    """`per_power` turns a mean square of swings into a variance."""
    seeds, count = sides[0].seeds, len(sides[0].seeds)
    luck = sum(own.sign * own.arm.scores(model, seeds)[metric].seed_luck for own in sides)
    power = 0.0
    for seed in seeds if model == "single" else ():
        swings = sum(own.sign * own.arm.own_swings(metric, seeds, seed) for own in sides)
        power += np.mean(np.square(swings)) / (count * (count - 1))
    # The setting that won had, on average, so many standard errors of luck with these seeds.
    flattery = expected_best(max(tried[own.arm.name] for own in sides))
    return SeedLuck(count, float(np.sum(np.square(luck))), per_power * power, 1 + flattery**2)
