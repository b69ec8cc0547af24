"""Statistics across the symbols of each date."""

import functools

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy import stats

FEWEST_SYMBOLS = 3  # on a date, to rank them


def are_alone(is_marked: NDArray, time: NDArray) -> NDArray:
    """Of the marked rows, those whose date has too few of them to compare."""
    date = pd.factorize(time)[0]
    return is_marked & (np.bincount(date, is_marked) < FEWEST_SYMBOLS)[date]


class CrossSections:
    """Rows grouped by date. A NaN counts in nothing, and stays NaN.

    >>> CrossSections(np.array([1, 1, 2, 1])).ranks(np.array([5.0, 3, 9, 5])).tolist()
    [2.5, 1.0, 1.0, 2.5]
    """

    def __init__(self, dates: NDArray) -> None:
        self.dates = dates

    @functools.cached_property
    def number(self) -> NDArray:
        """Each row's place among the distinct dates."""
        return pd.factorize(self.dates, sort=True)[0]

    def count(self, values: NDArray) -> NDArray:
        """By date."""
        return np.bincount(self.number, ~np.isnan(values))

    def mean(self, values: NDArray) -> NDArray:
        """By date."""
        with np.errstate(invalid="ignore"):
            return np.bincount(self.number, np.nan_to_num(values)) / self.count(values)

    def ranks(self, values: NDArray, ties: str = "average") -> NDArray:
        """From 1 up within each date; `ties` is "average", "min" or "max"."""
        is_missing, ranks = np.isnan(values), np.empty(len(values))
        last = np.where(is_missing, np.inf, values)
        for rows in self._blocks:
            ranks[rows] = stats.rankdata(last[rows], ties, axis=1)
        return np.where(is_missing, np.nan, ranks)

    def standardised(self, values: NDArray) -> NDArray:
        """With a mean of 0 and a spread of 1 within each date; 0 where all are alike."""
        mean = self.mean(values)
        centred = values - mean[self.number]
        spread = np.sqrt(self.mean(centred**2))
        return centred / np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)[self.number]

    def standardised_ranks(self, values: NDArray) -> NDArray:
        return self.standardised(self.ranks(values))

    @functools.cached_property
    def _blocks(self) -> list[NDArray]:
        """`[date, row]` for each size of a date: rectangles sort several times as fast."""
        order, sizes = np.argsort(self.number, kind="stable"), np.bincount(self.number)
        starts = np.cumsum(sizes) - sizes
        return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]
