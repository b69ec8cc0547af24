"""Finds the cells of a window that carry signal, so that noise can spare them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A cube follows an input without bound, so a term stops at this many of its standard deviations.
_REACH = 5.0


class Terms(NamedTuple):
    """Products of two Hermite polynomials, each of one standardised cell of a window.

    A polynomial of degree 0 is 1, so a term may hold one cell, or be padding that holds none.
    """

    cells: NDArray  # [term, 2], numbered as in a flattened window
    degrees: NDArray  # [term, 2]
    centre: NDArray  # [term, 2]
    spread: NDArray  # [term, 2]

    def __call__(self, windows: NDArray) -> NDArray:
        """`[batch, term]`, each near unit variance; 0 for the padding."""
        x = (windows.reshape(len(windows), -1)[:, self.cells] - self.centre) / self.spread
        factors = np.choose(self.degrees, _polynomials(x))
        return factors.prod(axis=2).clip(-_REACH, _REACH) * self.degrees.any(axis=1)

    def directions(self, shape: tuple[int, ...]) -> NDArray:
        """One indicator `[time, feature]` for each cell, or one direction of zeros if none."""
        used = np.unique(self.cells[self.degrees > 0]).tolist() or [-1]
        indicators = np.equal.outer(used, np.arange(np.prod(shape)))
        return indicators.astype(np.float32).reshape(-1, *shape)


def find_signal(windows: ArrayLike, target: ArrayLike, most_terms: int = 24) -> NDArray:
    """The (time, feature) cells that predict `target`, alone or together.

    Forward selection among cells, their squares and cubes, and products of two: the term whose
    covariance with the residual has the largest t-statistic joins a least-squares fit, until none
    beats what chance gives among so many. Pass training windows only. It runs on the host.

    Returns:
        `[direction, time, feature]`, one indicator a cell, for `protect=`. If nothing was
        found it is one direction of zeros, which protects nothing.

    >>> x = np.random.default_rng(0).normal(size=(2000, 5, 3))
    >>> np.argwhere(find_signal(x, x[:, 4, 0] * x[:, 1, 2]).any(axis=0)).tolist()
    [[1, 2], [4, 0]]
    """
    return find_terms(windows, target, most_terms).directions(np.shape(windows)[1:])


def find_terms(windows: ArrayLike, target: ArrayLike, most_terms: int = 24) -> Terms:
    """The terms that `find_signal` selects, padded to `most_terms`."""
    windows, target = np.asarray(windows, np.float64), np.asarray(target, np.float64)
    if windows.ndim != 3 or target.shape != windows.shape[:1]:
        raise ValueError(
            "find_signal takes [batch, time, feature] and one target a window, "
            f"got shapes {windows.shape} and {target.shape}."
        )
    cells, centre, spread = _standard(windows.reshape(len(windows), -1))
    count = cells.shape[1]
    # Column `degree * count + cell` holds that cell's polynomial, so column 0 is all ones.
    basis = np.asfortranarray(np.hstack(_polynomials(cells)))
    plain, curved = np.r_[0, count : 2 * count], np.arange(2 * count, 4 * count)
    residual = target = _standard(target)[0]
    by_chance = np.sqrt(2 * np.log(len(plain) * (len(plain) + 4 * most_terms)))
    every_pair = _Search(basis, plain, plain, target)
    columns, chosen = [basis[:, 0]], np.zeros((most_terms, 2), int)
    for term in range(most_terms):
        # A curve is tried only where one of the two cells is known, which keeps the search short.
        known = np.unique(chosen[chosen > 0] % count)
        searches = [every_pair, _Search(basis, curved, np.r_[0, known + count], target)]
        if len(known):
            searches += [_Search(basis, np.r_[known + 2 * count, known + 3 * count], plain, target)]
        evidence, *pair = max(search.strongest(residual) for search in searches)
        # The errors are the target's, so they shrink as the fit explains more of it.
        if evidence <= by_chance * max(residual.std(), 0.01):
            break
        chosen[term] = pair
        columns.append(basis[:, pair].prod(axis=1))
        design = np.column_stack(columns)
        residual = target - design @ np.linalg.lstsq(design, target)[0]
    degrees, used = np.divmod(chosen, count)
    return Terms(used, degrees, centre[used], spread[used])


class _Search:
    """The products of one column of `basis` from `left` and one from `right`."""

    def __init__(self, basis: NDArray, left: NDArray, right: NDArray, target: NDArray) -> None:
        self._numbers = left, right
        self._left, self._right = basis[:, left], basis[:, right]
        # Of each product's summed covariance with the target, if there is none.
        self._error = np.sqrt((self._left**2).T @ (self._right * target[:, None]) ** 2 + 1e-6)

    def strongest(self, residual: NDArray) -> tuple[float, int, int]:
        """The largest t-statistic against `residual`, and its two columns."""
        evidence = np.abs(self._left.T @ (self._right * residual[:, None])) / self._error
        first, second = np.unravel_index(evidence.argmax(), evidence.shape)
        return float(evidence[first, second]), self._numbers[0][first], self._numbers[1][second]


def _polynomials(x: NDArray) -> list[NDArray]:
    """Hermite's, of degrees 0 to 3. They are orthonormal if `x` is standard normal."""
    return [np.ones_like(x), x, (x**2 - 1) / 2**0.5, x * (x**2 - 3) / 6**0.5]


def _standard(values: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The standardised columns, their centres and their spreads."""
    centred = values - values[0]  # exactly zero in a constant column
    mean = centred.mean(axis=0)
    centred -= mean
    spread = centred.std(axis=0)
    spread = np.where(spread > 0, spread, 1)
    return (centred / spread).astype(np.float32), values[0] + mean, spread
