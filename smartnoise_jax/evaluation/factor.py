"""How well a factor ranks the coming returns of each date's symbols."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from smartnoise_jax.data.cross_section import FEWEST_SYMBOLS, CrossSections, are_alone
from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.times import dated_column, rank_dates
from smartnoise_jax.tasks.metrics import Truth
from smartnoise_jax.tasks.ranking import RANKING

MOST_QUANTILES = 100


@dataclasses.dataclass(frozen=True)
class FactorScores:
    """`by_date` has each date's `rank_ic` and `ic`. `summary` is ready for JSON."""

    summary: dict[str, Any]
    by_date: pd.DataFrame


def score_factor(
    factor: ArrayLike, forward_return: ArrayLike, dates: ArrayLike, *, quantiles: int = 5
) -> FactorScores:
    """Scores a factor or forecast across symbols. Each array has one value a (date, symbol) row.

    A date's information coefficient (IC) is the correlation of factor and return, and its rank IC
    that of their ranks. Both are 0 where either is the same for all. A row with a NaN is left out,
    and then a date with fewer than three rows.

    Args:
        factor: Known at the row's close. Higher stands for a higher return.
        forward_return: What followed the row, over any horizon.
        dates: Each row's date, or a number that orders the rows.
        quantiles: Into how many equally full groups the factor sorts each date's symbols.

    Returns:
        `FactorScores`. Its `summary` has the means over dates, "rank_ic" and "ic"; "rank_icir" and
        "icir", each mean over its standard deviation; and "quantile_returns", each group's mean
        return less that of the date's symbols, the lowest group first. None stands for no figure.

    >>> scores = score_factor([1, 2, 3, 4], [-0.02, 0.01, 0.0, 0.05], [1, 1, 1, 1], quantiles=2)
    >>> round(scores.summary["rank_ic"], 4), np.round(scores.summary["quantile_returns"], 4)
    (0.8, array([-0.015,  0.015]))
    """
    if not (isinstance(quantiles, int | np.integer) and 2 <= quantiles <= MOST_QUANTILES):
        raise InputError(f"quantiles must be a whole number from 2 to {MOST_QUANTILES}.")
    ranks, distinct = rank_dates(dates)
    values = dated_column("factor", factor, len(ranks))
    returns = dated_column("forward_return", forward_return, len(ranks))
    used = scorable(np.where(np.isfinite(values), returns, np.nan), ranks)
    if not used.any():
        raise InputError(f"No date has a factor and a return for {FEWEST_SYMBOLS} symbols.")
    values, returns, sections = values[used], returns[used], CrossSections(ranks[used])
    scores = RANKING.scores(values, Truth(returns, sections=sections))
    by_date = pd.DataFrame(scores, distinct[np.unique(ranks[used])])
    summary: dict[str, Any] = {name: float(own.mean()) for name, own in by_date.items()}
    for name, own in by_date.items():
        summary[f"{name}ir"] = float(own.mean() / own.std()) if own.std() > 1e-12 else None
    summary["quantile_returns"] = _quantile_returns(values, returns, sections, quantiles)
    return FactorScores(summary, by_date)


def scorable(returns: NDArray, date_ranks: NDArray) -> NDArray:
    is_known = np.isfinite(returns)
    return is_known & ~are_alone(is_known, date_ranks)


def _quantile_returns(
    factor: NDArray, returns: NDArray, sections: CrossSections, quantiles: int
) -> list[float | None]:
    """The groups are those of `pandas.qcut`, where a value on an edge is in the lower one."""
    date, below = sections.number, sections.ranks(factor, "min") - 1
    group = np.ceil(below * quantiles / (sections.count(factor) - 1)[date]).clip(1).astype(int)
    excess = pd.Series(returns - sections.mean(returns)[date])
    means = excess.groupby([group, date]).mean().groupby(level=0).mean().to_dict()
    return [means.get(number) for number in range(1, quantiles + 1)]
