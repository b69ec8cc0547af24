"""Finds the cells of a window that carry signal, so that noise can spare them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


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
    windows, target = np.asarray(windows, np.float64), np.asarray(target, np.float64)
    if windows.ndim != 3 or target.shape != windows.shape[:1]:
        raise ValueError(
            "find_signal takes [batch, time, feature] and one target a window, "
            f"got shapes {windows.shape} and {target.shape}."
        )
    cells = _standard(windows.reshape(len(windows), -1)).astype(np.float32)
    ones = cells.shape[1]  # the number of a column of ones, whose product with a cell is the cell
    plain = np.column_stack([cells, np.ones(len(cells), np.float32)])
    curved = np.column_stack([cells**2 - 1, cells * (cells**2 - 3)])  # Hermite polynomials
    residual = target = _standard(target).astype(np.float32)
    by_chance = np.sqrt(2 * np.log(plain.shape[1] * (plain.shape[1] + 2 * most_terms)))
    plain_spread = _spread(plain, plain, target)
    terms, found = [plain[:, ones]], [ones]
    for _ in range(most_terms):
        # Curves are tried alone and with the cells already found, which keeps the search short.
        known = plain[:, found]
        pair = _strongest(plain, plain, residual, plain_spread)
        curve = _strongest(curved, known, residual, _spread(curved, known, target))
        # The spreads are the target's, so they shrink as the fit explains more of it.
        if max(pair[0], curve[0]) <= by_chance * max(residual.std(), 0.01):
            break
        if pair[0] >= curve[0]:
            terms.append(plain[:, pair[1]] * plain[:, pair[2]])
            found = sorted({*found, *pair[1:]})
        else:
            terms.append(curved[:, curve[1]] * known[:, curve[2]])
            found = sorted({*found, curve[1] % ones})
        design = np.column_stack(terms)
        residual = target - design @ np.linalg.lstsq(design, target)[0]
    indicators = np.equal.outer(found[:-1] or [ones], np.arange(ones))
    return indicators.astype(np.float32).reshape(-1, *windows.shape[1:])


def _spread(left: NDArray, right: NDArray, target: NDArray) -> NDArray:
    """The standard error of each product's summed covariance with `target`, if there is none."""
    return np.sqrt((left**2).T @ (right * target[:, None]) ** 2 + 1e-6)


def _strongest(
    left: NDArray, right: NDArray, residual: NDArray, spread: NDArray
) -> tuple[float, int, int]:
    """The largest t-statistic among the products of two columns, and those columns."""
    evidence = np.abs(left.T @ (right * residual[:, None])) / spread
    first, second = np.unravel_index(evidence.argmax(), evidence.shape)
    return float(evidence[first, second]), int(first), int(second)


def _standard(values: NDArray) -> NDArray:
    centred = values - values[0]  # exactly zero in a constant column
    centred -= centred.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)
