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
        factors = np.choose(self.degrees, [np.ones_like(x), x, *_curves(x)])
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
    ones = cells.shape[1]  # the number of a column of ones, whose product with a cell is the cell
    plain = np.column_stack([cells, np.ones(len(cells), np.float32)])
    curved = np.column_stack(_curves(cells))
    residual = target = _standard(target)[0]
    by_chance = np.sqrt(2 * np.log(plain.shape[1] * (plain.shape[1] + 2 * most_terms)))
    plain_error = _standard_error(plain, plain, target)
    columns, found = [plain[:, ones]], [ones]
    places, degrees = np.full((most_terms, 2), ones), np.ones((most_terms, 2), int)
    for term in range(most_terms):
        # Curves are tried alone and with the cells already found, which keeps the search short.
        known = plain[:, found]
        pair = _strongest(plain, plain, residual, plain_error)
        curve = _strongest(curved, known, residual, _standard_error(curved, known, target))
        # The errors are the target's, so they shrink as the fit explains more of it.
        if max(pair[0], curve[0]) <= by_chance * max(residual.std(), 0.01):
            break
        if pair[0] >= curve[0]:
            columns.append(plain[:, pair[1]] * plain[:, pair[2]])
            places[term] = pair[1:]
        else:
            columns.append(curved[:, curve[1]] * known[:, curve[2]])
            places[term] = curve[1] % ones, found[curve[2]]
            degrees[term, 0] = 2 + curve[1] // ones
        found = sorted({*found, *places[term]})
        design = np.column_stack(columns)
        residual = target - design @ np.linalg.lstsq(design, target)[0]
    used = places % ones
    return Terms(used, degrees * (places < ones), centre[used], spread[used])


def _curves(x: NDArray) -> tuple[NDArray, NDArray]:
    """Hermite's polynomials of degrees 2 and 3, with unit variance if `x` is standard normal."""
    return (x**2 - 1) / 2**0.5, x * (x**2 - 3) / 6**0.5


def _standard_error(left: NDArray, right: NDArray, target: NDArray) -> NDArray:
    """Of each product's summed covariance with `target`, if there is none."""
    return np.sqrt((left**2).T @ (right * target[:, None]) ** 2 + 1e-6)


def _strongest(
    left: NDArray, right: NDArray, residual: NDArray, error: NDArray
) -> tuple[float, int, int]:
    """The largest t-statistic among the products of two columns, and those columns."""
    evidence = np.abs(left.T @ (right * residual[:, None])) / error
    first, second = np.unravel_index(evidence.argmax(), evidence.shape)
    return float(evidence[first, second]), int(first), int(second)


def _standard(values: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The standardised columns, their centres and their spreads."""
    centred = values - values[0]  # exactly zero in a constant column
    mean = centred.mean(axis=0)
    centred -= mean
    spread = centred.std(axis=0)
    spread = np.where(spread > 0, spread, 1)
    return (centred / spread).astype(np.float32), values[0] + mean, spread
