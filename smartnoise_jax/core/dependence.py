"""How much less windows tell when they overlap in time, or share a date across symbols."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MOST_BLOCKS = 10
_CLEARLY = 3.0  # standard errors


def dot(first: NDArray, second: NDArray) -> float:
    """Without BLAS, whose threads wait on one another while a network has the cores."""
    return np.einsum("i,i", first, second)


def label_overlap(dates: NDArray, label_dates: NDArray) -> int:
    """How many distinct dates one label spans: fewer than its horizon where dates are sampled."""
    distinct = np.unique(dates)
    spans = np.searchsorted(distinct, label_dates) - np.searchsorted(distinct, dates)
    if spans.max() == len(distinct) > 1:  # labels outlast the period, so go on at its pace
        pace = (distinct[-1] - distinct[0]) / (len(distinct) - 1)
        spans = np.ceil((label_dates - dates) / pace)
    return max(int(np.quantile(spans, 0.9, method="higher")), 1)


def standard_error(values: NDArray, dates: ArrayLike, overlap: int = 1) -> tuple[float, int]:
    """Of the mean, from a few long blocks of dates; and its degrees of freedom."""
    ranks = np.unique(dates, return_inverse=True)[1]
    count = int(ranks.max()) + 1
    blocks = min(max(count // (2 * overlap), 2), _MOST_BLOCKS)
    sums = np.bincount(ranks * blocks // count, values - values.mean())
    return float(np.sqrt(np.sum(sums**2) * blocks / (blocks - 1)) / len(values)), blocks - 1


def is_clear_gain(gains: NDArray, dates: ArrayLike, errors: float = 1.0) -> bool:
    """Whether their mean is above 0 by so many standard errors."""
    return bool(gains.mean() > errors * standard_error(gains, dates)[0])


class ChanceCovariance:
    """Bartlett's formula, for windows that each have one of the `places` 0, 1, ... in time.

    Two unrelated series covary by chance as far as both are alike at the same distances in time.
    Windows in one place, such as the symbols of a date, are at distance 0.
    """

    def __init__(self, places: NDArray) -> None:
        self._places = places
        self._length = 2 ** (2 * int(places.max()) + 1).bit_length()
        pairs = self._products(np.ones(len(places))).round()
        self._weights = np.divide(2, pairs, out=np.zeros_like(pairs), where=pairs > 0)
        self._weights[0] /= 2  # the other distances stand for pairs in both orders

    def inflation(self, first: NDArray, second: NDArray) -> float:
        """The variance of their covariance, over what it would be for independent windows."""
        first, second = first - first.mean(), second - second.mean()
        independent = dot(first, first) * dot(second, second) / len(first)
        if independent <= 0:
            return 1.0
        products = np.array([self._products(first), self._products(second)])
        # A series and its own lag share their chance likenesses, which would triple the variance.
        scores = products / [[first.var()], [second.var()]] * np.sqrt(self._weights / 2)
        is_real = np.abs(scores).max(axis=0) > _CLEARLY
        # Far distances are poorly known, and must not cancel what the near ones show.
        alike = np.cumsum(products.prod(axis=0) * self._weights * is_real).max()
        return 1 + float(alike / independent)

    def _products(self, values: NDArray) -> NDArray:
        """At each distance, the sum of products over pairs of different windows."""
        spectrum = np.fft.rfft(np.bincount(self._places, values), self._length)
        products = np.fft.irfft(np.abs(spectrum) ** 2)[: self._length // 2]
        products[0] -= dot(values, values)
        return products
