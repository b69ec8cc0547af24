"""A long or wide table of forecasts, as one row an example and an array a model."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.verdict.comparison import MOST_ARMS
from smartnoise_jax.limits import total_memory
from smartnoise_jax.outside.cells import Cells
from smartnoise_jax.wording import counted, listed, quoted

_WITH_SEED = re.compile(r"(?i)(.+?)[ _/.-]+seed[ _=-]?(\d+)")
_KEYS = ("time", "cutoff", "horizon")


class Forecasts(NamedTuple):
    rows: pd.DataFrame  # the target, and whichever of time, cutoff and horizon there are
    series: pd.DataFrame
    by_model: dict[str, NDArray]  # [seed, row], or [seed, row, class]
    notes: list[str]

    def only(self, rows: NDArray) -> Forecasts:
        by_model = {name: own[:, rows] for name, own in self.by_model.items()}
        return Forecasts(self.rows[rows], self.series[rows], by_model, self.notes)


class _Piece(NamedTuple):
    """What one seed of one model forecast."""

    model: str
    seed: str
    at: NDArray  # rows of the cells
    values: NDArray


def arranged(cells: Cells, models: Sequence[str] = ()) -> Forecasts:
    """Rows that any model lacks are left out for all, so that all are scored on the same ones."""
    facts = cells.facts
    if "model" in facts:  # a column that describes the model tells no series apart
        counts = cells.series.groupby(facts["model"], observed=True).nunique().max()
        is_of_model = (counts == 1) & (cells.series.nunique() > 1)
        cells = cells._replace(series=cells.series.loc[:, ~is_of_model.astype(bool)])
    example = _examples(cells)
    firsts = np.unique(example, return_index=True)[1]
    target = facts["target"].to_numpy()
    part = facts["class"].to_numpy(int) if "class" in facts else np.zeros(len(facts), int)
    if part.min() < 0 or part.max() >= len(np.unique(part)):
        raise InputError("the column 'class' must number the classes 0, 1, 2 and so on.")
    pieces = _pieces(cells, models)
    shape = (len(firsts), part.max() + 1)
    if len(names := dict.fromkeys(piece.model for piece in pieces)) > MOST_ARMS:
        raise InputError(f"{len(names):,} models are over {MOST_ARMS}; choose some with --models.")
    if 32 * len(pieces) * np.prod(shape) > total_memory():
        raise InputError(f"{len(pieces):,} seeds of {shape[0]:,} rows would not fit in memory.")
    seeds: dict[str, list[NDArray]] = {name: [] for name in names}
    for model, _, at, values in pieces:
        filled = np.full(shape, np.nan)
        filled[example[at], part[at]] = values
        kept = filled[example[at], part[at]]
        if (differs := ~np.isclose(kept, values, 1e-9, 0, equal_nan=True)).any():
            raise _repeated(cells, example, at[differs.argmax()], at, "forecasts")
        seeds[model].append(filled if "class" in facts else filled[:, 0])
    if (differs := ~np.isclose(target, target[firsts][example], 1e-6, 0)).any():
        raise _repeated(cells, example, int(differs.argmax()), np.arange(len(facts)), "targets")

    notes, by_model, lacks = list(cells.notes), {}, {}
    for name, own in seeds.items():
        is_missing = np.array([np.isnan(seed).reshape(len(seed), -1).any(axis=1) for seed in own])
        if (held := ~is_missing.all(axis=1)).any():
            by_model[name], lacks[name] = np.array(own), is_missing[held].any(axis=0)
        else:
            notes.append(f"{quoted(name)} has no forecasts, and was left out.")
    is_whole = ~np.any([np.zeros(len(firsts), bool), *lacks.values()], axis=0)
    gaps = listed([f"{name} ({own.sum():,})" for name, own in lacks.items() if own.any()])
    if not is_whole.any():
        raise InputError(f"no row has a forecast of every model; rows without one: {gaps}.")
    if gaps:
        lost = counted(int((~is_whole).sum()), "row")
        notes.append(f"Left out for all models: {lost} with no forecast of {gaps}.")
    rows = facts.iloc[firsts].filter([*_KEYS, "target"]).reset_index(drop=True)
    series = cells.series.iloc[firsts].reset_index(drop=True)
    return Forecasts(rows, series, by_model, notes).only(is_whole)


def numbered(columns: Sequence[pd.Series]) -> NDArray:
    """One number for each distinct row of these columns."""
    number = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column)
        number = pd.factorize(number * len(distinct) + codes)[0]
    return number


def _examples(cells: Cells) -> NDArray:
    """Each row's example. With no times, rows of one name are examples in turn."""
    facts = cells.facts
    keys = [own for _, own in (*facts.filter(_KEYS).items(), *cells.series.items())]
    if not ("time" in facts or "cutoff" in facts):
        copies = [own for _, own in facts.filter(["model", "seed", "class"]).items()]
        group = numbered([pd.Series(0, facts.index), *keys, *copies])
        keys.append(pd.Series(group).groupby(group).cumcount())
    return numbered(keys)


def _pieces(cells: Cells, models: Sequence[str]) -> list[_Piece]:
    facts = cells.facts.reset_index(drop=True)
    groups: dict[tuple[str, ...], NDArray] = {(): np.arange(len(facts))}
    if by := [name for name in ("model", "seed") if name in facts]:
        found = facts.groupby(by, observed=True, sort=False).indices
        groups = {key if len(by) > 1 else (key,): at for key, at in found.items()}
    if "model" in facts:
        present = list(facts["model"].unique())
        if absent := [name for name in models if name not in present]:
            raise InputError(f"there is no model {quoted(absent[0])}; there are {listed(present)}.")
        groups = {key: at for key, at in groups.items() if key[0] in (models or present)}
    pieces = []
    for column, values in cells.forecasts.items():
        for key, at in groups.items():
            name, seed = key[0] if "model" in facts else column, key[-1] if "seed" in facts else ""
            if match := _WITH_SEED.fullmatch(name):
                name, seed = match[1], match[2] + seed
            pieces.append(_Piece(name, seed, at, values.to_numpy()[at]))
    # Models stay in the order of the file, and seeds line up whatever that order is.
    order = {name: place for place, name in enumerate(dict.fromkeys(own.model for own in pieces))}
    return sorted(pieces, key=lambda own: (order[own.model], own.seed.zfill(20)))


def _repeated(cells: Cells, example: NDArray, row: int, among: NDArray, what: str) -> InputError:
    twins = [own for own in among[example[among] == example[row]] if own != row]
    first, second = sorted([row, twins[0] if what == "targets" else twins[-1]])
    return InputError(
        f"{cells.where(first)} and {cells.where(second)} are the same example, but their {what} "
        "differ. Name what tells them apart with --series, --cutoff or --time=DATE,TIME, or head "
        "it 'seed'."
    )
