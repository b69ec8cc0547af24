"""The path that needs no skill: a blend of the last value, last season and the usual season."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.dependence import is_clear_gain

_CLEAR_SEASON = 4.0  # standard errors of an autocorrelation
_CLEAR_FOR_A_COLUMN = 3.0  # of many columns, some would leave the common choice by luck
_CLEAR_DRIFT = 3.0
# The means of so many stretches hold most of a random walk's variance, and little of a series'
# that returns to its mean.
_STRETCHES = 16


class Known(NamedTuple):
    """What is known of each window, in standardised units."""

    past: NDArray  # [window, time, column]
    usual: NDArray  # [window, step, column]: the training rows' mean at that time of the season


class Seasonal(NamedTuple):
    """Each step is the last value plus `shares` of four pulls.

    They are toward last season, the window's usual season and the training rows'; and a drift.
    """

    season: int = 1
    shares: NDArray = np.zeros((1, 1, 4))  # [step, column, pull]

    @property
    def needs_usual(self) -> bool:
        return bool(self.shares[..., 2].any())

    def __call__(self, known: Known) -> NDArray:
        """`[window, step, column]`."""
        pulls = _pulls(known, self.season)
        return known.past[:, -1:] + sum(pull * self.shares[..., i] for i, pull in enumerate(pulls))


def find_season(rows: NDArray, longest: int) -> int:
    """The lag at which the changes of `rows[row, column]` are most alike; 1 if none stands out."""
    changes = np.nan_to_num(np.diff(rows, axis=0))
    changes = changes - changes.mean(axis=0)
    changes /= np.maximum(np.linalg.norm(changes, axis=0), 1e-12)
    power = np.mean(np.abs(np.fft.rfft(changes, 2 * len(changes), axis=0)) ** 2, axis=1)
    alike = np.fft.irfft(power)[: min(longest, len(changes) // 2) + 1]
    # A smooth series is most alike at the nearest lags, until its changes first turn round.
    alike[: np.argmax(np.r_[alike, 0] <= 0)] = 0
    return int(alike.argmax()) if alike.max() > _CLEAR_SEASON / np.sqrt(len(changes)) else 1


def clear_pulls(unusual: NDArray, symbol: NDArray) -> NDArray:
    """`[column, pull]`: those that the training rows, less their usual values, clearly show.

    In any one sample, a random walk seems to drift or to return to its mean.
    """
    frame = pd.DataFrame(unusual, dtype=float)
    by_symbol = frame.groupby(symbol)
    place, size = by_symbol.cumcount().to_numpy(), np.bincount(symbol)[symbol]
    slow = frame.groupby([symbol, place * _STRETCHES // size]).transform("mean")
    reverts = (slow**2).mean() < (frame**2).mean() / 2
    moves = by_symbol.diff()
    drifts = moves.mean().abs() > _CLEAR_DRIFT * moves.sem()
    return np.column_stack([np.ones((len(reverts), 2), bool), reverts, drifts])


def fit_seasonal(
    train: tuple[Known, NDArray],
    validation: tuple[Known, NDArray],
    dates: NDArray,
    season: int,
    used: NDArray,
) -> Seasonal:
    """Least squares for each step on the `used` pulls, from what is known and the path after it.

    On validation, whose windows have these `dates`, fitted shares have to clearly beat persistence
    and the usual value alone: those of all columns that are alike, or each column's own.
    """
    known, path = train
    is_known = ~np.isnan(path)
    pulls = [is_known * pull for pull in _pulls(known, season)]
    change = np.nan_to_num(path - known.past[:, -1:])
    products = np.array([[np.einsum("nsc,nsc->sc", a, b) for b in pulls] for a in pulls], float)
    fits = np.stack([np.einsum("nsc,nsc->sc", pull, change) for pull in pulls], axis=-1)
    products = products.transpose(2, 3, 0, 1) * used[:, None] * used[:, :, None]
    fits = fits * used

    def solve(products: NDArray, fits: NDArray) -> NDArray:
        steadied = (1e-4 * products + 1e-6) * np.eye(4)  # pulls may be all but equal
        return np.linalg.solve(products + steadied, fits[..., None])[..., 0]

    alike = (used[:, None] == used).all(axis=2).astype(float)
    alone = solve(products, fits)
    pooled = solve(
        *(np.einsum("cd,sd...->sc...", alike, own, optimize=True) for own in (products, fits))
    )
    only_usual = np.where(used[:, 2:3], np.eye(4)[2], pooled)
    shares = np.array([np.zeros_like(alone), only_usual, pooled, alone], np.float32)
    known, path = validation
    misses = (np.nan_to_num(Seasonal(season, own)(known) - path) for own in shares)
    errors = np.array([np.mean(miss**2, axis=1) for miss in misses])  # [candidate, window, column]

    def choose(own: NDArray, default: int, clearly: float) -> int:
        best = int(own.mean(axis=1).argmin())
        return best if is_clear_gain(own[default] - own[best], dates, clearly) else default

    overall = errors.mean(axis=2)
    common = choose(overall, int(overall[:2].mean(axis=1).argmin()), 1)
    chosen = [choose(own, common, _CLEAR_FOR_A_COLUMN) for own in np.moveaxis(errors, 2, 0)]
    return Seasonal(season, shares[chosen, :, np.arange(len(chosen))].swapaxes(0, 1))


def _pulls(known: Known, season: int) -> list[NDArray]:
    """What each pull would add to the last value; they broadcast to `[window, step, column]`."""
    past = known.past
    whole = past[:, past.shape[1] % season :].reshape(len(past), -1, season, past.shape[2])
    last, phase = past[:, -1:], np.arange(known.usual.shape[1]) % season
    seasons = ((own - last)[:, phase] for own in (whole[:, -1], whole.mean(axis=1)))
    return [*seasons, known.usual - last, np.ones_like(last)]
