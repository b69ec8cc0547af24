"""Carried noise for a path that continues the window. The teacher is a ridge regression."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import allow_replace, like
from smartnoise_jax.augment.carried.pool import blended, checked, drawn, noise_share, pool_size
from smartnoise_jax.core.autoregression import PILOT_SERIES, fit_trust, lag_costs
from smartnoise_jax.core.splits import evenly_spaced

_MOST_SERIES_CELLS = 20_000_000
_BLOCKS = 4
_PENALTIES = np.array([0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000])  # times the variance
_ALIKE = 0.04  # a loss higher by this share has 1/e of the say


class CarriedPaths(NamedTuple):
    sd: Any
    windows: Any  # [pool, time, feature], each less its own level
    paths: Any  # [pool, step, column]: what the teacher makes of them
    count: Any
    spread: Any  # [feature]

    def __call__(self, key: PRNGKeyArray, x: Any, y: Any, epoch: Any = 0) -> tuple[Array, Array]:
        x, y = checked(x, self.windows), jnp.asarray(y)
        of_pool, of_level = jax.random.split(key)
        noise, carried = drawn(of_pool, (self.windows, self.paths), len(x), self.count)
        level = x.mean(axis=1, keepdims=True, dtype=jnp.float32)
        shift = jax.random.normal(of_level, level.shape) * jnp.reshape(self.spread, (1, 1, -1))
        new_level, columns = level + noise_share(self.sd) * shift, slice(carried.shape[2])
        path = y.reshape(carried.shape) - level[..., columns]
        new_y = new_level[..., columns] + blended(path, carried, self.sd)
        new_x = new_level + blended(x - level, noise, self.sd)
        return like(x, new_x), like(y, new_y.reshape(y.shape))


allow_replace(CarriedPaths)


def fit_paths(x: NDArray, y: NDArray, sd: Any, dates: NDArray | None) -> CarriedPaths:
    """`y` is `[example, step, column]`, of the first features of `x`."""
    pool = evenly_spaced(x, pool_size(x[0].size + y[0].size)).astype(np.float32)
    spread, columns = pool.std(axis=(0, 1), dtype=float), y.shape[2]
    pool -= pool.mean(axis=1, keepdims=True)
    units = np.where(spread > 0, spread, 1)[:columns]
    dates = np.arange(len(x)) if dates is None else dates
    weights = _ridge(x[..., :columns], y, units, dates).astype(np.float32)
    paths = np.einsum("ptc,ts->psc", pool[..., :columns], weights, optimize=True)
    return CarriedPaths(sd, pool, paths, len(pool), spread.astype(np.float32))


def _ridge(x: NDArray, y: NDArray, units: NDArray, dates: NDArray) -> NDArray:
    """`[time, step]`, for every column less its window's level.

    It is an average over penalties and priors, each as far as it forecasts blocks of windows that
    it was not fitted on.
    """
    (count, steps, columns), horizon = x.shape, y.shape[1]
    order, per_date = np.argsort(dates, kind="stable"), count // len(np.unique(dates))
    most = max(_MOST_SERIES_CELLS // (columns * (steps + horizon)), 8)
    used = evenly_spaced(np.arange(count), most)

    def series_at(at: NDArray) -> list[NDArray]:
        series = np.concatenate([x[order[at]], y[order[at]]], axis=1) / units
        series = (series - series[:, :steps].mean(axis=1, keepdims=True)).swapaxes(1, 2)
        return np.hsplit(series.reshape(-1, steps + horizon).astype(np.float32), [steps])

    trust = fit_trust(*series_at(evenly_spaced(used, max(PILOT_SERIES // columns, 8))))

    def moments(at: NDArray) -> tuple[NDArray, float]:
        windows, paths = series_at(at)
        series = np.hstack([windows, np.where(np.isnan(paths), windows @ trust.pilot, paths)])
        series *= np.sqrt(trust(windows, paths), dtype=np.float32)[:, None]
        products = (series[:, :steps].T @ series).astype(np.float64)
        return products, np.sum(series[:, steps:] ** 2, dtype=float)

    # Windows next to a block have nearly its paths, so they are not fitted on either.
    edges, near = np.linspace(0, count, _BLOCKS + 1).astype(int), per_date * horizon // 4
    cuts = np.unique(np.r_[edges, edges - near, edges + near].clip(0, count))
    stretches = np.split(used, np.searchsorted(used, cuts[1:-1]))
    parts, squares = map(np.array, zip(*map(moments, stretches), strict=True))
    logs = []
    for first, end in itertools.pairwise(edges):
        is_far = (cuts[1:] <= first - near) | (cuts[:-1] >= end + near)
        is_held = (cuts[:-1] >= first) & (cuts[1:] <= end)
        if np.diff(cuts)[is_far].sum() >= count / _BLOCKS:
            held, fits = parts[is_held].sum(axis=0), _solutions(parts[is_far].sum(axis=0))
            gains = np.sum(fits * (2 * held[:, steps:] - held[:, :steps] @ fits), axis=(2, 3))
            logs.append(np.log(np.maximum(squares[is_held].sum() - gains, 1e-12)))
    fits = _solutions(parts.sum(axis=0))
    # Too few windows for blocks leave the strong penalties alike.
    losses = np.mean(logs, axis=0) if logs else np.tile(_PENALTIES < 1, (len(fits), 1)) * 1.0
    shares = np.exp((losses.min() - losses) / _ALIKE)
    return np.tensordot(shares / shares.sum(), fits, 2)


def _solutions(moments: NDArray) -> NDArray:
    """`[prior, penalty, time, step]`: drawn to the level, to the last value, or between them."""
    products, fits = np.hsplit(moments, [len(moments)])
    ease = lag_costs(len(products))[:, None] ** -0.5
    values, vectors = np.linalg.eigh(ease * products * ease.T)
    vectors *= ease
    priors = np.zeros((3, 1, *fits.shape))
    priors[1, 0, -1], priors[2, 0, -1] = 1, np.clip(fits[-1] / (products[-1, -1] or 1), 0, 1)
    shrunk = values + (products.diagonal().mean() or 1) * _PENALTIES[:, None]
    return priors + vectors @ (vectors.T @ (fits - products @ priors) / shrunk[..., None])
