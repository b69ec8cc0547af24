"""From a table to the features that models see."""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.data.indicators import WARM_UP, indicators
from smartnoise_jax.data.table import Table
from smartnoise_jax.data.variances import variance_features
from smartnoise_jax.data.wavelet import leaky_wavelet_denoise, wavelet_denoise
from smartnoise_jax.experiment.config import Features, Wavelet

Denoising = Literal["none", "causal", "leaky"]

_PRICES = ("open", "high", "low", "close")
_BARS = (*_PRICES, "volume")


class View(NamedTuple):
    """How an arm sees the table."""

    window: int
    features: Features
    wavelet: Wavelet
    denoising: Denoising = "none"
    is_relative: bool = True  # prices are given relative to the close
    keeps_columns: bool = False  # the features are the table's own columns, the targets first


def warm_up(features: Features, keeps_columns: bool) -> int:
    """How many earlier rows a row's features need."""
    if keeps_columns:
        return 0
    return 1 if features.kind == "columns" else WARM_UP


def bar_columns(table: Table) -> dict[str, NDArray]:
    return {name: table.frame[name].to_numpy() for name in _BARS if name in table.frame}


def input_columns(table: Table) -> list[str]:
    return [*(bar_columns(table) if table.is_bars else table.targets), *table.extras]


def symbol_slices(frame: pd.DataFrame) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(frame["symbol"].cat.codes, prepend=-1, append=-1))
    return itertools.starmap(slice, itertools.pairwise(edges))


def build_features(
    table: Table, view: View, ends: NDArray | None = None
) -> tuple[list[str], NDArray]:
    """The names, and the `[row, feature]` values. Given `ends`, only their windows' are right."""
    columns = {name: table.frame[name].to_numpy() for name in input_columns(table)}
    # Indicators are near 1 in size; a user's own columns may need all 64 bits to keep their ranks.
    has_own = view.features.kind == "columns" or table.extras or view.keeps_columns
    dtype = np.float64 if has_own else np.float32
    values = None
    for rows in symbol_slices(table.frame):
        own = {name: column[rows] for name, column in columns.items()}
        features = _symbol_features(own, table, view)
        if values is None:
            values = np.empty((len(table.frame), len(features)), dtype)
        values[rows] = np.array(list(features.values()), dtype).T
    assert values is not None
    if view.features.within_date != "none":
        _normalise_within_dates(values, table.frame, view, ends)
    return list(features), values


def _normalise_within_dates(
    values: NDArray, frame: pd.DataFrame, view: View, ends: NDArray | None
) -> None:
    time = frame["timestamp"].to_numpy()
    for own in symbol_slices(frame):
        values[own][: warm_up(view.features, view.keeps_columns)] = np.nan
    rows = np.flatnonzero(time >= (time if ends is None else time[ends - view.window + 1]).min())
    sections = CrossSections(time[rows])
    by_rank = view.features.within_date == "rank"
    normalised = sections.standardised_ranks if by_rank else sections.standardised
    for column in values.T:
        column[rows] = normalised(column[rows])


def denoised_target(table: Table, view: View) -> NDArray:
    level = table.frame[table.target].to_numpy()
    return np.concatenate([_denoise(level[rows], view) for rows in symbol_slices(table.frame)])


def _symbol_features(raw: dict[str, NDArray], table: Table, view: View) -> dict[str, NDArray]:
    carried = table.extras if table.is_bars else raw
    gappy = [name for name in carried if np.isnan(raw[name]).any()]
    columns = raw | {name: pd.Series(raw[name]).ffill().to_numpy() for name in gappy}
    if view.denoising != "none":
        chosen = columns if view.wavelet.columns == "all" else table.targets
        columns |= {name: _denoise(columns[name], view) for name in chosen}
    if view.keeps_columns:
        return {name: columns[name] for name in table.targets} | columns
    extras = {f"column {name}": columns.pop(name) for name in table.extras}
    if view.features.kind == "indicators":
        return indicators(columns) | extras
    if view.features.kind == "variances":
        return variance_features(columns) | extras
    level = columns[table.target]
    if not table.is_bars:
        return {"level": level, "change": np.diff(level, prepend=np.nan)} | extras
    if not view.is_relative:
        return columns | extras
    # Prices leave their training range; their distance from the last traded close does not.
    columns |= {name: columns[name] / raw["close"] - 1 for name in _PRICES if name in columns}
    return columns | {"return": np.diff(level, prepend=np.nan) / raw["close"]} | extras


def _denoise(column: NDArray, view: View) -> NDArray:
    denoise = wavelet_denoise if view.denoising == "causal" else leaky_wavelet_denoise
    options, known = view.wavelet, ~np.isnan(column)
    smooth = column.copy()
    if known.any():
        smooth[known] = denoise(
            column[known], wavelet=options.name, level=options.level, passes=options.passes
        )
    return smooth
