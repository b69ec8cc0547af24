"""What a run keeps of whole paths: the error by step, and a few of them to draw."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.table import Table
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.inputs import FoldInputs
from smartnoise_jax.tasks.yardstick import Yardstick
from smartnoise_jax.wording import listed

STEP_ERRORS, PATHS = "step_errors", "paths"
_DRAWN = 3  # windows, and columns


def glance(expected: Any, target: Any) -> Any:
    """`[window, step, 1 + column]`: the squared error, then the forecasts of a few columns."""
    errors = jnp.nanmean((expected - target) ** 2, axis=2, keepdims=True)
    return jnp.concatenate([errors, expected[:, :, _drawn(expected.shape[2])]], axis=2)


def path_facts(glances: NDArray) -> dict[str, NDArray]:
    """From `[..., window, step, 1 + column]` of a fold's shown windows."""
    errors = np.ma.masked_invalid(glances[..., 0]).mean(axis=-2).filled(np.nan)
    windows = np.resize(_drawn(glances.shape[-3]), _DRAWN)
    return {STEP_ERRORS: errors, PATHS: glances[..., windows, :, 1:]}


def paths_table(fold: FoldInputs, by_arm: Mapping[str, NDArray]) -> pd.DataFrame:
    """One row a value, in the data's units. The arm "" is what happened, the window included."""
    table, grid, units = fold.dataset.table, fold.dataset.walk.grid, fold.yardstick.units
    assert grid and units
    width = np.where(np.isinf(units.width), np.nan, units.width)
    shown, horizon = fold.places["shown"], fold.dataset.walk.horizon
    rows, columns = fold.ends[shown[_drawn(len(shown))]], _drawn(len(table.targets))
    steps = np.arange(1 - min(fold.view.window, max(2 * horizon, 24)), horizon + 1)
    values = {"": grid.values[grid.place[rows, None] + steps][..., columns]}
    for arm, paths in by_arm.items():
        values[arm] = units.centre[columns] + width[columns] * paths[: len(rows)]
    frames = []
    for arm, own in values.items():
        window, step, column = np.indices(own.shape).reshape(3, -1)
        origins = table.frame.iloc[rows[window]]
        frame = {
            "arm": arm,
            "timestamp": table.as_written(origins["timestamp"].to_numpy()),
            "symbol": origins["symbol"].astype(str).to_numpy(),
            "step": steps[-own.shape[1] :][step],
            "column": np.array(table.targets)[columns[column]],
            "value": own.ravel(),
        }
        frames.append(pd.DataFrame(frame))
    return pd.concat(frames, ignore_index=True)


def tested_rows(dataset: Dataset) -> pd.DataFrame:
    """The target columns over the test period, to check those of outside forecasts against."""
    table, rows = dataset.table, np.concatenate([fold.scored["test"] for fold in dataset.folds])
    last = dataset.label_dates(rows).max()
    is_tested = (dataset.dates > dataset.dates[rows].min()) & (dataset.dates <= last)
    frame = table.frame.loc[is_tested, ["timestamp", "symbol", *table.targets]]
    return frame.assign(timestamp=table.as_written(frame["timestamp"].to_numpy()))


def unscored_columns(table: Table, yardsticks: list[Yardstick]) -> list[str]:
    """A note on the columns that had no unit in some fold, if there are any."""
    is_out = np.any([np.isinf(own.units.width) for own in yardsticks if own.units], axis=0)
    if not is_out.any():
        return []
    names = listed([name for name, out in zip(table.targets, is_out, strict=True) if out])
    return [f"Not forecast or scored where constant or empty in training: {names}."]


def _drawn(count: int) -> NDArray:
    return np.linspace(0, count - 1, min(count, _DRAWN)).astype(int)
