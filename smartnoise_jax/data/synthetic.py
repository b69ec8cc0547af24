"""Simulated data whose right answer is known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.signal import lfilter
lazy from scipy.special import entr, expit

_DRIVERS = 10


class Planted(NamedTuple):
    frame: pd.DataFrame  # timestamp, symbol, y and the drivers x0, x1, ...
    best_loss: NDArray  # each row's expected loss under the true model


def random_walk(rows: int, symbols: int = 1, seed: int = 0) -> pd.DataFrame:
    """Daily bars with no drift and no predictable direction."""
    rng = np.random.default_rng(seed)
    path = 100 * np.exp(np.cumsum(rng.normal(0, 0.005, (symbols, 4 * rows)), axis=1))
    days = path.reshape(symbols, rows, 4)
    return _panel(
        open=days[..., 0],
        high=days.max(axis=2),
        low=days.min(axis=2),
        close=days[..., -1],
        volume=rng.lognormal(13, 0.5, (symbols, rows)).round(),
    )


def null_series(
    rows: int, memory: float, symbols: int = 1, together: float = 0.0, seed: int = 0
) -> pd.DataFrame:
    """`y = memory * y before + shock`: white noise at 0, a random walk at 1.

    `together` is the correlation between the symbols' shocks.
    """
    shocks = np.random.default_rng(seed).normal(size=(symbols + 1, rows))
    shocks = np.sqrt(1 - together) * shocks[1:] + np.sqrt(together) * shocks[:1]
    return _panel(y=lfilter([1], [1, -memory], shocks))


def planted_direction(rows: int, symbols: int, seed: int = 0) -> Planted:
    """`y` steps up or down, with odds set by a product of two drivers and the size of a third.

    No linear model can see either term. The best loss is the entropy of the true probability.
    """
    rng = np.random.default_rng(seed)
    x = _drivers(rng, rows, symbols)
    chance = expit(0.8 * x[0] * _lagged(x[1], 2) + 0.8 * (np.abs(_lagged(x[2], 1)) - 0.8))
    steps = np.where(rng.random(chance.shape) < chance, 1.0, -1.0)
    return _planted(x, steps, entr(chance) + entr(1 - chance))


def planted_value(rows: int, symbols: int, seed: int = 0) -> Planted:
    """`y` moves by a gated momentum and a wave in the drivers, plus noise of variance 1."""
    rng = np.random.default_rng(seed)
    x = _drivers(rng, rows, symbols)
    signal = 0.5 * np.tanh(2 * x[3]) * (x[4] - _lagged(x[4], 4)) + 0.4 * np.sin(2 * x[5] + x[6])
    return _planted(x, signal + rng.normal(size=signal.shape), np.ones_like(signal))


def planted_factor(rows: int, symbols: int, rank_ic: float, seed: int = 0) -> pd.DataFrame:
    """Closes, and a column `factor` that has about this rank IC with the next return.

    The market moves as much as a stock does by itself, and the factor's level wanders.
    """
    rng = np.random.default_rng(seed)
    factor, own = rng.normal(size=(2, symbols, rows))
    share = 2 * np.sin(np.pi * rank_ic / 6)  # the correlation of normals with that of ranks
    moves = share * _lagged(factor, 1) + np.sqrt(1 - share**2) * own + rng.normal(0.03, 1, rows)
    level = rng.normal(size=rows).cumsum()
    return _panel(close=100 * np.exp(0.02 * moves.cumsum(axis=1)), factor=factor + level)


def garch_walk(rows: int, symbols: int, alpha: float, beta: float, seed: int = 0) -> pd.DataFrame:
    """Closes whose log returns follow GARCH(1, 1). `variance` is that of the next return."""
    shocks = np.random.default_rng(seed).normal(size=(rows, symbols))
    variance = np.full((rows + 1, symbols), 1e-4)
    for row in range(rows):
        memory = alpha * shocks[row] ** 2 + beta
        variance[row + 1] = 1e-4 * (1 - alpha - beta) + memory * variance[row]
    close = 100 * np.exp(np.cumsum(shocks * np.sqrt(variance[:-1]), axis=0))
    return _panel(close=close.T, variance=variance[1:].T)


def lorenz(rows: int) -> pd.DataFrame:
    """The x of the Lorenz system (10, 28, 8/3), every 0.05 time units: chaotic, with no noise."""

    def slope(point: NDArray) -> NDArray:
        x, y, z = point
        return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    point, step, path = np.ones(3), 0.025, []
    for _ in range(2 * (rows + 200)):  # Runge-Kutta; the first 200 rows only reach the attractor
        a = slope(point)
        b = slope(point + step / 2 * a)
        c = slope(point + step / 2 * b)
        point = point + step / 6 * (a + 2 * b + 2 * c + slope(point + step * c))
        path.append(point[0])
    return _panel(y=np.array(path[400::2])[None])


def _drivers(rng: np.random.Generator, rows: int, symbols: int) -> NDArray:
    """Unit-variance series `[driver, symbol, row]`, correlated over time and with each other."""
    shocks = rng.normal(size=(_DRIVERS + 1, symbols, rows + 50))
    shocks = np.sqrt(0.8) * shocks[1:] + np.sqrt(0.2) * shocks[:1]
    return lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], shocks)[..., 50:]


def _lagged(values: NDArray, rows: int) -> NDArray:
    return np.pad(values, ((0, 0), (rows, 0)))[:, :-rows]


def _planted(drivers: NDArray, next_steps: NDArray, best_loss: NDArray) -> Planted:
    y = np.cumsum(_lagged(next_steps, 1), axis=1)
    return Planted(_panel(y=y, **{f"x{i}": x for i, x in enumerate(drivers)}), best_loss.ravel())


def _panel(**columns: NDArray) -> pd.DataFrame:
    symbols, rows = next(iter(columns.values())).shape
    return pd.DataFrame(
        {
            "timestamp": np.tile(pd.date_range("2000-01-01", periods=rows), symbols),
            "symbol": np.repeat([f"S{number:04}" for number in range(symbols)], rows),
            **{name: values.ravel() for name, values in columns.items()},
        }
    )
