"""How much a mean would vary in another period, or over other examples.

A series is reduced to its mean and to *swings*: numbers that vary as that mean would. They are
linear in the series, so the swings of a difference are the difference of the swings.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
lazy from scipy import special

FEWEST_DATES = 3
_MOST_CELLS = 1000
# These were chosen on the tuning worlds of scripts/verdict_worlds.py.
_FEW_COSINES, _MOST_COSINES = 16, 128
_CHANCE_OF_NO_DRIFT = 0.69
_DRIFT_SHARES = (0.5, 0.8, 0.95)  # of the mean's variance
_DRIFT_SPEEDS = (2, 4, 8, 16)  # the cosine at which a drift has half of its power


class Spread(NamedTuple):
    """An estimated variance, with its degrees of freedom."""

    variance: Any
    freedom: Any

    def margin(self, level: float) -> Any:
        """The half-width of Student's interval."""
        return -special.stdtrit(self.freedom, level / 2) * np.sqrt(self.variance)


class Sampling(Protocol):
    count: int
    unit: str  # what `count` counts
    shortage: str  # why there can be no interval; empty if there can

    def swings(self, values: NDArray) -> NDArray:
        """Of a series with one value a row."""

    def spread(self, swings: NDArray) -> Spread:
        """Of that series' mean."""


class Independent:
    """Examples that say nothing about each other, so their order means nothing."""

    unit = "example"

    def __init__(self, count: int) -> None:
        self.count = count
        self.shortage = (
            f"An interval needs {FEWEST_DATES} examples." if count < FEWEST_DATES else ""
        )

    def swings(self, values: NDArray) -> NDArray:
        deviations = values - values.mean(dtype=np.float64)
        return deviations / math.sqrt(max(self.count - 1, 1))

    def spread(self, swings: NDArray) -> Spread:
        return Spread(float(np.mean(swings**2)), self.count - 1)


class Dated:
    """Rows on dates. The swings are the series' weights on slow cosines (Lazarus et al., 2018)."""

    unit = "date"

    def __init__(self, date_ranks: NDArray, overlap: int = 1) -> None:
        shares = np.bincount(date_ranks) / len(date_ranks)
        self.count = dates = len(shares)
        # Dates that hold most of the rows leave the others little say.
        effective = round(1 / float(shares @ shares))
        self.shortage = _shortage(dates, effective, overlap)
        # A cosine that is as fast as a label says little, so those serve only a short period.
        waves = int(np.clip(dates // (2 * overlap), _FEW_COSINES, _MOST_COSINES))
        waves = max(min(waves, dates // overlap, effective - 1), 1)
        # Runs of dates, far shorter than any cosine, keep the cost from growing with the period.
        width = math.ceil(dates / _MOST_CELLS)
        self._cell_of_row = date_ranks // width
        self._shares = np.bincount(self._cell_of_row) / len(date_ranks)
        edges = np.minimum(width * np.arange(len(self._shares) + 1), dates)
        middles = (edges[1:] + edges[:-1]) / (2 * dates)
        self._cosines = math.sqrt(2) * np.cos(np.pi * np.outer(np.arange(1, waves + 1), middles))
        # A cell pulls the mean toward itself by its share, which hides that much of its deviation.
        self._cosines *= (1 - 1 / len(middles)) / np.maximum(1 - self._shares, 1e-9)
        self._powers, self._log_priors = _spectra(waves, _overlap_powers(waves, dates, overlap))

    def swings(self, values: NDArray) -> NDArray:
        sums = np.bincount(self._cell_of_row, weights=values) / len(values)
        return self._cosines @ (sums - sums.sum() * self._shares)

    def spread(self, swings: NDArray) -> Spread:
        """Averages the answers of several spectra, each as far as it explains the swings."""
        if not swings.any():
            return Spread(0.0, len(swings))
        logs = np.log(np.mean(swings**2 / self._powers, axis=1))
        fit = -0.5 * (len(swings) * logs + np.log(self._powers).sum(axis=1))
        weights = special.softmax(fit + self._log_priors)
        centre = weights @ logs
        # The log of a variance with n degrees of freedom has a variance of about 2 / n.
        return Spread(math.exp(centre), 1 / (1 / len(swings) + weights @ (logs - centre) ** 2 / 2))


def expected_best(tries: float) -> float:
    """The mean of the largest of `tries` standard normals, by Gumbel's approximation."""
    if tries < 2:
        return 0.0
    quantiles = -special.ndtri([1 / tries, 1 / (tries * np.e)])
    return float(quantiles @ [1 - np.euler_gamma, np.euler_gamma])


def _shortage(dates: int, effective: int, overlap: int) -> str:
    if dates < (needed := max(overlap, FEWEST_DATES)):
        why = f" when a label spans {overlap:,} dates" if overlap > 1 else ""
        return f"An interval needs {needed:,} distinct dates{why}, and this period has {dates:,}."
    if effective < FEWEST_DATES:
        return f"An interval needs {FEWEST_DATES} dates, and most rows here are on one or two."
    return ""


def _overlap_powers(waves: int, dates: int, overlap: int) -> NDArray:
    """Each swing's variance over the mean's, if every date sums the next `overlap` shocks."""
    shocks = np.linspace(1 - overlap, dates - 1, min(dates + overlap - 1, 2 * _MOST_CELLS))
    first, last = (np.clip(shocks + reach, 0, dates) / dates for reach in (0, overlap))
    angles = np.pi * np.arange(1, waves + 1)[:, None]
    weights = math.sqrt(2) * (np.sin(angles * last) - np.sin(angles * first)) / angles
    return np.sum(weights**2, axis=1) / np.sum((last - first) ** 2)


def _spectra(waves: int, steady: NDArray) -> tuple[NDArray, NDArray]:
    """The swings' variances `[spectrum, swing]` without and with a drift, and their log priors."""
    drifts = [1 / (1 + (np.arange(1, waves + 1) / speed) ** 2) for speed in _DRIFT_SPEEDS]
    mixed = [(1 - share) * steady + share * drift for share in _DRIFT_SHARES for drift in drifts]
    priors = [_CHANCE_OF_NO_DRIFT, *[(1 - _CHANCE_OF_NO_DRIFT) / len(mixed)] * len(mixed)]
    return np.array([steady, *mixed]), np.log(priors)
