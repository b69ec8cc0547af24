"""A ranking's further figures: ICIR, returns by quantile, and the rank IC at other horizons."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.evaluation.factor import scorable, score_factor
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.store.saved_run import Run

_HORIZONS = (1, 2, 5, 10, 21)


def factor_summaries(
    dataset: Dataset, arms: Iterable[str], seeds_of: Callable[[str], NDArray], quantiles: int
) -> dict[str, dict[str, Any]]:
    """Of each arm's seed ensemble. `seeds_of` gives its forecasts of the test windows."""
    if not dataset.task.within_date:
        return {}
    walk, rows = dataset.walk, np.concatenate([fold.scored["test"] for fold in dataset.folds])
    dates, found = np.unique(dataset.dates[rows], return_inverse=True)[1], {}

    def returns_over(steps: int) -> NDArray:
        ahead = walk.as_of(rows, steps)  # a later symbol's ticks go on from this one's
        is_there = walk.tick[ahead] == walk.tick[rows] + steps
        is_there &= walk.first_row[ahead] == walk.first_row[rows]
        is_there &= walk.gaps[ahead] == walk.gaps[rows]
        return np.where(is_there, walk.level[ahead] / walk.level[rows] - 1, np.nan)

    returns = {steps: returns_over(steps) for steps in sorted({*_HORIZONS, walk.horizon})}
    returns = {steps: own for steps, own in returns.items() if scorable(own, dates).any()}
    for name in arms:
        if (factor := _ensemble(seeds_of(name))) is not None:
            scores = {
                steps: score_factor(factor, own, dates, quantiles=quantiles).summary
                for steps, own in returns.items()
            }
            by_horizon = [[steps, own["rank_ic"]] for steps, own in scores.items()]
            found[name] = scores[walk.horizon] | {"rank_ic_by_horizon": by_horizon}
    return found


def regrouped(run: Run, quantiles: int) -> dict[str, dict[str, Any]]:
    """The run's summaries, with another number of quantiles."""
    windows, found = run.windows(), {}
    for name, summary in run.results["factors"].items():
        factor: Any = _ensemble(run.forecasts(name))
        scores = score_factor(factor, windows["target"], windows["timestamp"], quantiles=quantiles)
        found[name] = summary | {"quantile_returns": scores.summary["quantile_returns"]}
    return found


def _ensemble(seeds: NDArray) -> NDArray | None:
    held = seeds[np.isfinite(seeds).all(axis=1)]
    return held.mean(axis=0) if len(held) else None
