"""What every ridge regression of a series' path on its window has in common.

A row of `windows` and of `paths` is one column of one example, less its window's mean.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PILOT_SERIES = 10_000  # enough for `fit_trust`
_PILOT_PENALTY = 3.0
_FLOOR = 0.3  # of the mean miss, so that no calm stretch has all the say


class Trust(NamedTuple):
    """Weights that keep a few wild stretches, which least squares would chase, from the fit."""

    pilot: NDArray  # [time, step]
    floor: float

    def __call__(self, windows: NDArray, paths: NDArray) -> NDArray:
        """One for each series, from 0 to 1: less, the further a first fit misses its path."""
        known = np.isfinite(paths).mean(axis=1)
        return known * self.floor / (self.floor + _misses(self.pilot, windows, paths))


def fit_trust(windows: NDArray, paths: NDArray) -> Trust:
    """A missing step of a path is NaN."""
    has_path = np.isfinite(paths).any(axis=1)
    windows, paths = windows[has_path].astype(float), paths[has_path]
    prior = np.zeros((windows.shape[1], paths.shape[1]))
    prior[-1] = 0.5
    products = windows.T @ windows
    ridge = np.diag(_PILOT_PENALTY * (products.diagonal().mean() or 1) * lag_costs(len(prior)))
    left = np.nan_to_num(paths - windows @ prior)
    pilot = (prior + np.linalg.solve(products + ridge, windows.T @ left)).astype(np.float32)
    usual = float(_misses(pilot, windows, paths).sum()) / max(len(paths), 1)
    return Trust(pilot, max(_FLOOR * usual, 1e-20))


def lag_costs(steps: int) -> NDArray:
    """Each step's share of a penalty, 1 on average. It grows with the lag (Litterman, 1986)."""
    return np.arange(steps, 0, -1) * 2 / (steps + 1)


def _misses(weights: NDArray, windows: NDArray, paths: NDArray) -> NDArray:
    errors = paths - windows @ weights
    return np.nansum(errors**2, axis=1) / np.maximum(np.isfinite(errors).sum(axis=1), 1)
