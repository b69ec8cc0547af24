"""Finds the cells of a window that carry signal, so that noise can spare them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from smartnoise_jax.core.dependence import ChanceCovariance, dot
from smartnoise_jax.errors import InputError

# A cube follows an input without bound, so a term stops at this many of its standard deviations.
_REACH = 5.0
_MOST_PAIRED = 1500  # of more cells, only the latest are tried in every pair
_COLUMNS_AT_ONCE = 2048
_MOST_CANDIDATES = 200
_COMPONENTS = 3


class Terms(NamedTuple):
    """Products of two Hermite polynomials, each of one standardised cell of a window.

    A polynomial of degree 0 is 1, so a term may hold one cell, or be padding that holds none.
    """

    cells: NDArray  # [term, 2], numbered as in a flattened window
    degrees: NDArray  # [term, 2]
    centre: NDArray  # [term, 2]
    spread: NDArray  # [term, 2]

    def __call__(self, windows: Any) -> Any:
        """`[batch, term]`, each near unit variance; 0 for the padding. In NumPy or JAX."""
        centre, spread, degrees = self.centre[None], self.spread[None], self.degrees[None]
        x = (windows.reshape(len(windows), -1)[:, self.cells] - centre) / spread
        factors: Any = sum((degrees == degree) * _hermite(x, degree) for degree in range(4))
        return factors.prod(axis=2).clip(-_REACH, _REACH) * degrees.any(axis=2)

    def directions(self, shape: tuple[int, ...]) -> NDArray:
        """One indicator `[time, feature]` for each cell, or one direction of zeros if none."""
        used = np.unique(self.cells[self.degrees > 0]).tolist() or [-1]
        indicators = np.equal.outer(used, np.arange(np.prod(shape)))
        return indicators.astype(np.float32).reshape(-1, *shape)


def find_signal(
    windows: ArrayLike, target: ArrayLike, most_terms: int = 24, *, dates: ArrayLike | None = None
) -> NDArray:
    """The (time, feature) cells that predict `target`, alone or together.

    Forward selection among cells, their squares and cubes, and products of two: the term with the
    most evidence joins a least-squares fit, until none beats what chance gives among so many.
    The evidence allows for overlapping labels and slow inputs. It runs on the host, not under jit.

    Args:
        windows: `[batch, time, feature]`, training windows only. Keep them in time order, or
            one symbol after another, unless `dates` are given.
        target: `[batch]`; or `[batch, ...]`, such as one-hot classes or paths, of which the
            three leading principal components are searched.
        most_terms: Where the search stops in any case.
        dates: Each window's date. Give them for a panel, whose symbols may move together.

    Returns:
        `[direction, time, feature]`, one indicator a cell, for `protect=`. If nothing was
        found it is one direction of zeros, which protects nothing.

    >>> x = np.random.default_rng(0).normal(size=(2000, 5, 3))
    >>> np.argwhere(find_signal(x, x[:, 4, 0] * x[:, 1, 2]).any(axis=0)).tolist()
    [[1, 2], [4, 0]]
    """
    parts = _leading_components(np.asarray(target)) if np.ndim(target) > 1 else [target]
    found = [find_terms(windows, part, most_terms, dates) for part in parts]
    return Terms(*map(np.concatenate, zip(*found, strict=True))).directions(np.shape(windows)[1:])


def _leading_components(targets: NDArray) -> NDArray:
    """`[component, batch]`. A missing value counts as the mean."""
    flat = np.ma.masked_invalid(targets.reshape(len(targets), -1), copy=False)
    centred = (flat - flat.mean(axis=0)).filled(0).astype(np.float64)
    parts = centred @ np.random.default_rng(0).normal(size=(centred.shape[1], 4 * _COMPONENTS))
    for _ in range(3):  # a few rounds of power iteration cost far less than all components
        parts = centred @ (centred.T @ np.linalg.qr(parts)[0])
    left, sizes, _ = np.linalg.svd(parts, full_matrices=False)
    return left.T[:_COMPONENTS][sizes[:_COMPONENTS] >= 1e-6 * sizes[0]]


def find_terms(
    windows: ArrayLike, target: ArrayLike, most_terms: int = 24, dates: ArrayLike | None = None
) -> Terms:
    """The terms that `find_signal` selects, padded to `most_terms`."""
    windows, target = np.asarray(windows), np.asarray(target, np.float64)
    _check(windows, target, dates)
    cells, centre, spread = _standard(windows.reshape(len(windows), -1))
    cells, count = np.asfortranarray(cells), cells.shape[1]
    orders = [ChanceCovariance(np.arange(len(target)))]
    if dates is not None:
        orders.insert(0, ChanceCovariance(np.unique(dates, return_inverse=True)[1]))
    # Number `degree * count + cell` stands for that cell's polynomial, so number 0 is all ones.
    plain, curved = np.r_[0, count : 2 * count], np.arange(2 * count, 4 * count)
    paired = np.r_[0, plain[1:][-_MOST_PAIRED:]]
    residual = target = _standard(target[:, None])[0][:, 0]
    by_chance = np.sqrt(2 * np.log(len(paired) ** 2 + len(plain) * 4 * most_terms))
    every_pair = _Search(cells, paired, paired, target)
    columns, chosen = [np.ones_like(target)], np.zeros((most_terms, 2), int)
    for term in range(most_terms):
        # A curve is tried only where one of the two cells is known, which keeps the search short.
        known = np.unique(chosen[chosen > 0] % count)
        unpaired = np.r_[plain[1:][:-_MOST_PAIRED], curved]
        sides = [(unpaired, np.r_[0, known + count])]
        if len(known):
            sides.append((plain, np.r_[known + 2 * count, known + 3 * count]))
        # The errors are the target's, so they shrink as the fit explains more of it.
        scaled = residual / max(residual.std(), 0.01)
        candidates = every_pair.above(by_chance, scaled)
        for search in _searches(cells, sides, target):
            candidates += search.above(by_chance, scaled)
        if not (pair := _best(cells, candidates, residual, orders, by_chance)):
            break
        chosen[term] = pair
        columns.append(_polynomials(cells, chosen[term]).prod(axis=1))
        design = np.column_stack(columns)
        residual = target - design @ np.linalg.lstsq(design, target)[0]
    degrees, used = np.divmod(chosen, count)
    return Terms(used, degrees, centre[used], spread[used])


class _Search:
    """The products of one polynomial from `left` and one from `right`."""

    def __init__(self, cells: NDArray, left: NDArray, right: NDArray, target: NDArray) -> None:
        self._numbers = left, right
        self._left, self._right = _polynomials(cells, left), _polynomials(cells, right)
        # Of each product's summed covariance with the target, if there is none.
        self._error = np.sqrt((self._left**2).T @ (self._right * target[:, None]) ** 2 + 1e-6)

    def above(self, least: float, residual: NDArray) -> list[tuple[float, int, int]]:
        """The products with the largest t-statistics, were the windows independent."""
        t = np.abs(self._left.T @ (self._right * residual[:, None])) / self._error
        first, second = np.nonzero(t > least)
        top = np.argsort(-t[first, second], kind="stable")[:_MOST_CANDIDATES]
        first, second = first[top], second[top]
        left, right = self._numbers
        found = t[first, second], left[first], right[second]
        return list(zip(*(part.tolist() for part in found), strict=True))


def _searches(
    cells: NDArray, sides: list[tuple[NDArray, NDArray]], target: NDArray
) -> Iterator[_Search]:
    for left, right in sides:
        for first in range(0, len(left), _COLUMNS_AT_ONCE):
            yield _Search(cells, left[first : first + _COLUMNS_AT_ONCE], right, target)


def _best(
    cells: NDArray,
    candidates: list[tuple[float, int, int]],
    residual: NDArray,
    orders: list[ChanceCovariance],
    least: float,
) -> list[int]:
    """The two polynomials with the most evidence above `least`, given that windows are alike."""
    best = []
    for t, *pair in sorted(candidates, reverse=True)[:_MOST_CANDIDATES]:
        if t <= least:
            break
        term = _polynomials(cells, np.array(pair)).prod(axis=1).astype(np.float64)
        term -= term.mean()
        # A curve that rests on a few windows needs the residual's own errors, not the target's.
        products = term * residual
        t = min(t, abs(products.sum()) / np.sqrt(dot(products, products) + 1e-30))
        left = residual - term * dot(term, residual) / max(dot(term, term), 1e-12)
        # Each order can only lower the evidence, and is dear to try.
        evidence, squared = t, min(t**2 / len(term), 1 - 1e-6)
        for order in orders:
            if evidence > least:
                independent = len(term) / max(1, order.inflation(term, left))
                # The correlation's t-test on that many windows, as a normal score.
                evidence = min(evidence, np.sqrt(-max(independent - 2.5, 0) * np.log1p(-squared)))
        if evidence > least:
            least, best = evidence, [int(number) for number in pair]
    return best


def _check(windows: NDArray, target: NDArray, dates: ArrayLike | None) -> None:
    if windows.ndim != 3 or 0 in windows.shape or target.shape != windows.shape[:1]:
        raise InputError(
            "find_signal takes [batch, time, feature] and one target a window, "
            f"got shapes {windows.shape} and {target.shape}."
        )
    if dates is not None and np.shape(dates) != target.shape:
        raise InputError(f"dates must hold one date a window, got shape {np.shape(dates)}.")
    for name, values in {"windows": windows, "target": target}.items():
        if not np.isfinite(values).all():
            raise InputError(f"find_signal got NaN or infinity in {name}; leave those windows out.")


def _polynomials(cells: NDArray, numbers: NDArray) -> NDArray:
    degrees, own = np.divmod(numbers, cells.shape[1])
    values = np.empty((len(cells), len(numbers)), np.float32, order="F")
    for degree in np.unique(degrees).tolist():
        values[:, degrees == degree] = _hermite(cells[:, own[degrees == degree]], degree)
    return values


def _hermite(x: Any, degree: int) -> Any:
    """Of degree 0 to 3. They are orthonormal if `x` is standard normal."""
    if degree < 2:
        return x**degree
    return (x**2 - 1) / 2**0.5 if degree == 2 else x * (x**2 - 3) / 6**0.5


def _standard(values: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The standardised columns, their centres and their spreads."""
    centred = np.subtract(values, values[0], dtype=np.float64)  # exactly zero if constant
    mean = centred.mean(axis=0)
    centred -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    spread = np.where(spread > 0, spread, 1)
    centred /= spread
    return centred.astype(np.float32), values[0] + mean, spread
