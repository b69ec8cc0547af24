"""A ridge regression of each column's path on its own window, with weights that all share."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.baselines.sample import Sample
from smartnoise_jax.core.autoregression import PILOT_SERIES, Trust, fit_trust, lag_costs
from smartnoise_jax.core.dependence import is_clear_gain
from smartnoise_jax.core.windows import gather_windows, gathered

_MOST_SERIES, _SERIES_AT_ONCE = 500_000, 20_000


def fit_path_ridge(
    tuning: Sample,
    validation: Sample,
    train: Sample | None,
    dates: NDArray,
    window: int,
    penalties: Sequence[float],
) -> NDArray:
    """Fits windows less their mean. A penalty is in units of their variance, at the middle lag.

    Validation, whose windows have these `dates`, picks the penalty and whether series are weighted
    by trust, for each of three kinds. The first is drawn to the last value. The others, drawn to
    the window's mean or to a line in that mean, can go far wrong on a random walk, so they have
    to be clearly better. The choice is fitted again on `train`, if that is given.
    """
    held_out, columns = _moments(validation, window), validation.target.shape[2]
    kinds = _solutions(tuning, window, penalties)

    def best_of(candidates: list[tuple[int, int]]) -> tuple[int, int]:
        losses = [
            np.sum(kinds[at] * (held_out[0] @ kinds[at] - 2 * held_out[1])) for at in candidates
        ]
        return candidates[np.argmin(losses)]

    def errors(at: tuple[int, int]) -> NDArray:
        parts = validation.chunks(_SERIES_AT_ONCE // columns)
        misses = (path_ridge(kinds[at], own, columns) - gathered(own.target) for own in parts)
        return np.concatenate([np.mean(np.nan_to_num(own) ** 2, axis=(1, 2)) for own in misses])

    first = best_of([at for at in kinds if at[0] == 0])
    other = best_of([at for at in kinds if at[0] > 0])
    best = other if is_clear_gain(errors(first) - errors(other), dates) else first
    return (_solutions(train, window, penalties) if train else kinds)[best]


def path_ridge(weights: NDArray, sample: Sample, columns: int) -> NDArray:
    inputs = _inputs(sample, len(weights) - 2, columns)
    paths = inputs @ weights.astype(np.float32) + inputs[:, -2, None]
    return paths.reshape(len(sample.ends), -1, paths.shape[1]).swapaxes(1, 2)


def _solutions(
    sample: Sample, window: int, penalties: Sequence[float]
) -> dict[tuple[int, int], NDArray]:
    """The weights of each kind, and within it of each weighting and penalty."""
    inputs, paths = _series(sample.at_most(PILOT_SERIES // sample.target.shape[2]), window)
    fitted = [_moments(sample, window, own) for own in (None, fit_trust(inputs[:, :window], paths))]
    costs, found = np.pad(lag_costs(window), (0, 2)), {}
    for kind, (size, last) in enumerate(((window, 1.0), (window, 0.0), (window + 2, 0.0))):
        drawn_to = last * (np.arange(size) == window - 1)
        for place, ((products, fits), penalty) in enumerate(itertools.product(fitted, penalties)):
            ridge = penalty * (products.diagonal()[:window].mean() or 1) * costs[:size] + 1e-8
            weights = np.linalg.solve(
                products[:size, :size] + np.diag(ridge), fits[:size] + (ridge * drawn_to)[:, None]
            )
            found[kind, place] = np.pad(weights, ((0, window + 2 - size), (0, 0)))
    return found


def _inputs(sample: Sample, window: int, columns: int) -> NDArray:
    """`[window and column, input]`: the centred steps, their mean, and 1."""
    windows = gather_windows(sample.rows[:, :columns], sample.ends, window)
    series = windows.swapaxes(1, 2).reshape(-1, window)
    mean = series.mean(axis=1, keepdims=True)
    return np.hstack([series - mean, mean, np.ones_like(mean)])


def _series(sample: Sample, window: int) -> tuple[NDArray, NDArray]:
    """The inputs, and the paths less their window's mean, wherever a step of one is known."""
    paths = gathered(sample.target).swapaxes(1, 2).reshape(-1, sample.target.shape[1])
    has_path = np.isfinite(paths).any(axis=1)
    inputs = _inputs(sample, window, sample.target.shape[2])[has_path].astype(np.float64)
    return inputs, paths[has_path] - inputs[:, window, None]


def _moments(sample: Sample, window: int, trust: Trust | None = None) -> tuple[NDArray, NDArray]:
    """The mean products of the inputs with themselves, and with the known steps of the paths."""
    _, steps, columns = sample.target.shape
    products, fits = np.zeros((window + 2, window + 2)), np.zeros((window + 2, steps))
    known, count = np.full(steps, 1e-30), 1e-30
    for part in sample.at_most(_MOST_SERIES // columns).chunks(_SERIES_AT_ONCE // columns):
        inputs, paths = _series(part, window)
        weights = trust(inputs[:, :window], paths) if trust else np.ones(len(paths))
        products += (weighted := inputs.T * weights) @ inputs
        fits += weighted @ np.nan_to_num(paths)
        known, count = known + weights @ np.isfinite(paths), count + weights.sum()
    return products / count, fits / known
