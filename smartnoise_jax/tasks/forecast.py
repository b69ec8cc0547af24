"""Paths: every step to the horizon, of every target column, standardised on training rows."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from flax import struct
from numpy.typing import NDArray

from smartnoise_jax.baselines.seasonal import (
    Known,
    Seasonal,
    clear_pulls,
    find_season,
    fit_seasonal,
)
from smartnoise_jax.core.scaling import Affine, fit_affine
from smartnoise_jax.core.splits import evenly_spaced
from smartnoise_jax.core.windows import WindowView, gathered, rows_in_windows
from smartnoise_jax.data.walk import Grid, Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks.metrics import mae, mse
from smartnoise_jax.tasks.task import Task, mean_error, squared_error
from smartnoise_jax.tasks.yardstick import Fitting, Yardstick

_MOST_CELLS = 20_000_000  # in the windows and paths that no_skill is fitted on
_MOST_SEASON_CELLS = 2_000_000


class Paths(Yardstick):
    """A column that does not vary in training has no unit: its width is infinite, and no score."""

    units: Affine = struct.field(default=Affine(0.0, 1.0))
    # Networks do not need these, so only `rule_arrays` saves them.
    rule: Seasonal = struct.field(pytree_node=False, default=Seasonal())
    usual: Any = struct.field(pytree_node=False, default=None)  # [symbol, phase, column]
    look_back: int = struct.field(pytree_node=False, default=1)

    @classmethod
    def fit(cls, fitting: Fitting) -> Paths:
        walk, grid = fitting.walk, _grid(fitting.walk)
        span = fitting.window + walk.horizon
        places = rows_in_windows(grid.place[fitting.train] + walk.horizon, span)
        units = fit_affine(grid.values[places], if_constant=np.inf)
        if np.isinf(units.width).all():
            raise InputError("no target varies in the training rows: there is nothing to learn.")
        own = cls(units=units, look_back=max(fitting.window, fitting.season))
        values = own._scaled(grid.values[places])
        latest = values[-max(_MOST_SEASON_CELLS // values.shape[1], 4 * span) :]
        season = fitting.season or find_season(latest, fitting.window)
        rows = grid.row_at()[places]
        usual = _usual(walk, rows, values, season)
        own, symbol = own.replace(usual=usual), walk.symbol[rows]
        used = clear_pulls(values - usual[symbol, walk.age(rows) % season], symbol)

        def pairs(ends: NDArray) -> tuple[Known, NDArray]:
            return own._known(walk, ends), gathered(own.targets(walk, ends, ends))

        most = max(_MOST_CELLS // (span * values.shape[1]), 100)
        train = evenly_spaced(fitting.train, most)
        validation = evenly_spaced(fitting.validation, most)
        rule = fit_seasonal(
            pairs(train), pairs(validation), fitting.dates[validation], season, used
        )
        return own.replace(rule=rule, typical=np.zeros(rule.shares.shape[:2], np.float32))

    def rule_arrays(self) -> dict[str, Any]:
        return {"rule": self.rule._asdict(), "usual": self.usual, "look_back": self.look_back}

    def with_rule(self, arrays: dict[str, Any]) -> Paths:
        rule = Seasonal(int(arrays["rule"]["season"]), arrays["rule"]["shares"])
        return self.replace(rule=rule, usual=arrays["usual"], look_back=int(arrays["look_back"]))

    def lacks_history(self, walk: Walk, rows: NDArray) -> NDArray:
        is_lost = (walk.symbol[rows] < 0) | walk.lacks_phase(rows) & (self.usual.shape[1] > 1)
        return is_lost & self.rule.needs_usual

    def targets(self, walk: Walk, rows: NDArray, labels: NDArray) -> WindowView:
        grid = _grid(walk)
        ends = grid.place[rows] + walk.horizon
        held = rows_in_windows(ends, walk.horizon)
        values = self._scaled(grid.values[held])
        return WindowView(values, np.searchsorted(held, ends), walk.horizon)

    def no_skill(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.rule(self._known(walk, rows))

    def to_forecast(self, walk: Walk, rows: NDArray, expected: NDArray) -> NDArray:
        return self._finite_units().inverse(expected)

    def _known(self, walk: Walk, rows: NDArray) -> Known:
        grid = _grid(walk)
        places = grid.place[rows, None] + np.arange(1 - self.look_back, 1)
        held, at = np.unique(places, return_inverse=True)
        season = self.usual.shape[1]
        phase = (walk.phase(rows, season)[:, None] + np.arange(1, walk.horizon + 1)) % season
        usual = self.usual[walk.symbol[rows, None], phase]
        return Known(np.nan_to_num(self._scaled(grid.held[held]))[at], usual)

    def _scaled(self, values: NDArray) -> NDArray:
        return self._finite_units().transform(values).astype(np.float32)

    def _finite_units(self) -> Affine:
        centre, width = self.units
        return Affine(centre, np.where(np.isinf(width), np.nan, width))


def _usual(walk: Walk, rows: NDArray, values: NDArray, season: int) -> NDArray:
    """`[symbol, phase, column]`: the mean of the `values` in these rows; 0 where there is none."""
    usual = np.zeros((int(walk.symbol.max()) + 1, season, values.shape[1]), np.float32)
    cell = walk.symbol[rows].astype(int) * season + walk.age(rows) % season
    means = pd.DataFrame(values).groupby(cell).mean().fillna(0)
    usual.reshape(-1, values.shape[1])[means.index] = means
    return usual


def _grid(walk: Walk) -> Grid:
    assert walk.grid
    return walk.grid


FORECAST = Task(
    "forecast",
    loss=squared_error,
    metrics=(
        mse(lambda paths, truth: squared_error(paths, truth.target)),
        mae(lambda paths, truth: mean_error(jnp.abs, paths, truth.target)),
    ),
    yardstick=Paths,
    has_units=True,
    has_paths=True,
    axes=("step", "column"),
    subject="Forecasting the next {ahead} of {target}",
    untrained=lambda _: "a flat line",
)
