"""Carried noise for one number or a few. The teacher is linear in cells and in some terms."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import allow_replace, like
from smartnoise_jax.augment.carried.pool import blended, checked, drawn, kept_share, pool_size
from smartnoise_jax.augment.signal import Terms, find_terms
from smartnoise_jax.core.linalg import HIGHEST
from smartnoise_jax.core.splits import evenly_spaced
from smartnoise_jax.errors import InputError

_MOST_SEEN_CELLS = 1024  # of a window: its last steps
_MOST_FITTED_CELLS = 10_000_000
_BLOCKS = 5
_PENALTIES = (1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 1e4)
_TERM_PENALTY = 1e-3  # the terms are few, so this only steadies those that are alike
_REACH = 6.0  # standard deviations, beyond which a cell says no more


class Teacher(NamedTuple):
    centre: Any  # [step, feature], of the last steps of a window
    spread: Any
    terms: Terms
    weights: Any  # [cell, term or 1; output]

    def inputs(self, windows: Any) -> tuple[Any, Any]:
        """The cells and the terms, in NumPy or JAX."""
        seen = (windows[:, -len(self.centre) :] - self.centre[None]) / self.spread[None]
        return seen.reshape(len(seen), -1).clip(-_REACH, _REACH), self.terms(seen)

    def __call__(self, windows: Array) -> Array:
        cells, terms = self.inputs(windows)
        of_cells, of_terms, level = jnp.split(self.weights, [cells.shape[1], len(self.weights) - 1])
        if level.size > 1:
            return (
                jnp.matmul(cells, of_cells, precision=HIGHEST)
                + jnp.matmul(terms, of_terms, precision=HIGHEST)
                + level
            )
        # As sums, one output fuses with the scaling, and no cell is written out.
        return (cells * of_cells.T).sum(axis=1) + (terms * of_terms.T).sum(axis=1) + level[0, 0]


class CarriedValues(NamedTuple):
    sd: Any
    mean: Any  # [time, feature]
    windows: Any  # [pool, time, feature], less that mean
    count: Any
    teacher: Teacher | None  # without one, the target is the window itself

    def __call__(self, key: PRNGKeyArray, x: Any, y: Any, epoch: Any = 0) -> tuple[Array, Array]:
        x, y = checked(x, self.windows), jnp.asarray(y)
        noisy = self.noisy(key, x)
        before, after = (self.expected(own) for own in (x, noisy))
        if before.size != y.size:
            raise InputError(
                f"The noise was fitted on other targets than {list(y.shape)}. For two classes, "
                'give fit_carried task="class".'
            )
        before, after = before.reshape(y.shape), after.reshape(y.shape)
        return like(x, noisy), like(y, self.moved(y, before, after))

    def noisy(self, key: PRNGKeyArray, x: Array) -> Array:
        mean = self.mean[None]
        return mean + blended(x - mean, drawn(key, self.windows, len(x), self.count), self.sd)

    def expected(self, windows: Array) -> Array:
        return self.teacher(windows) if self.teacher else windows

    def moved(self, y: Array, before: Array, after: Array) -> Array:
        return after + kept_share(self.sd) * (y - before)


class CarriedDirections(CarriedValues):
    def expected(self, windows: Array) -> Array:
        return jax.nn.sigmoid(super().expected(windows))

    def moved(self, y: Array, before: Array, after: Array) -> Array:
        return super().moved(y, before, after).clip(0, 1)


allow_replace(CarriedValues)


def fit_numbers(x: NDArray, y: NDArray, sd: Any, kind: str, dates: NDArray | None) -> CarriedValues:
    pool = evenly_spaced(x, pool_size(x[0].size)).astype(np.float32)
    mean = pool.mean(axis=0, dtype=float).astype(np.float32)
    teacher = None if kind == "reconstruction" else _teacher(x, y, kind, dates)
    carried = CarriedDirections if kind == "direction" else CarriedValues
    return carried(sd, mean, pool - mean, len(pool), teacher)


def _teacher(x: NDArray, y: NDArray, kind: str, dates: NDArray | None) -> Teacher:
    x = x[:, -max(_MOST_SEEN_CELLS // x.shape[2], 1) :]
    used = evenly_spaced(np.arange(len(x)), _MOST_FITTED_CELLS // x[0].size)
    x, dates = x[used].astype(np.float64), None if dates is None else dates[used]
    y = np.ma.masked_invalid(y[used].astype(np.float64).reshape(len(x), -1))
    y = np.where(y.mask, y.mean(axis=0).filled(0), y.data)
    y = np.log(y) if kind == "variance" else y
    centre, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    terms = find_terms((x - centre) / spread, y.mean(axis=1), dates=dates)
    teacher = Teacher(centre, spread, terms, None)
    design = np.hstack([*teacher.inputs(x), np.ones((len(x), 1))])
    order = np.arange(len(x)) if dates is None else np.argsort(dates, kind="stable")
    weights = _ridge(design, y, np.array_split(order, _BLOCKS), *x.shape[1:])
    if calibrated := {"direction": _logistic, "variance": _log_of_mean}.get(kind):
        slope, level = calibrated(design @ weights[:, 0], y[:, 0])
        weights *= slope
        weights[-1] += level
    teacher = teacher._replace(weights=weights)
    return jax.tree.map(
        lambda own: own.astype(np.float32) if own.dtype.kind == "f" else own, teacher
    )


def _ridge(
    design: NDArray, y: NDArray, blocks: list[NDArray], steps: int, features: int
) -> NDArray:
    """The last step and the earlier ones get the penalties that do best on blocks left out."""
    products = np.array([design[at].T @ design[at] for at in blocks]) / len(y)
    fits = np.array([design[at].T @ y[at] for at in blocks]) / len(y)
    sizes = [(steps - 1) * features, features, design.shape[1] - steps * features - 1, 1]

    def solve(products: NDArray, fits: NDArray, earlier: float, last: float) -> NDArray:
        penalties = np.repeat([earlier, last, _TERM_PENALTY, 1e-9], sizes)
        return np.linalg.solve(products + np.diag(penalties), fits)

    def loss(penalties: tuple[float, float]) -> float:
        weights = solve(products.sum(axis=0) - products, fits.sum(axis=0) - fits, *penalties)
        return np.sum(weights * (products @ weights - 2 * fits))

    last = min(_PENALTIES, key=lambda last: loss((_PENALTIES[-1], last)))
    pairs = [(earlier, min(last, earlier)) for earlier in _PENALTIES]
    return solve(products.sum(axis=0), fits.sum(axis=0), *min(pairs, key=loss))


def _logistic(score: NDArray, rose: NDArray) -> NDArray:
    """The slope and level that make a least-squares score a logit, by Newton's method."""
    inputs, fit = np.column_stack([score, np.ones_like(score)]), np.array([4.0, -2.0])
    for _ in range(8):
        chance = 0.5 + 0.5 * np.tanh(inputs @ fit / 2)
        # Drawn a little to where it starts, so that a score without spread keeps its meaning.
        curvature = (inputs.T * chance * (1 - chance)) @ inputs + 0.1 * np.eye(2)
        fit += np.linalg.solve(curvature, inputs.T @ (rose - chance) - 0.1 * (fit - (4, -2)))
    return fit


def _log_of_mean(score: NDArray, logs: NDArray) -> NDArray:
    """The slope and level with the least QLIKE. Least squares on logs gives too low a mean."""
    slopes = np.linspace(0, 1.5, 31)
    levels = np.log([np.exp(logs - slope * score).mean() for slope in slopes])
    best = np.argmin(levels + slopes * score.mean())
    return np.array([slopes[best], levels[best]])
