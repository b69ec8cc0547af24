"""Finds columns of the data that hold the target's future, which no audit of code can see."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.data.walk import Walk

_MOST_ROWS, _FEWEST_ROWS = 4000, 30
_NEAR_STEPS, _MOST_STEPS = 20, 400
# A leak leaves this share of what the target's past leaves unexplained in a column. Nothing honest
# comes near a price's next move, but another series may well be driven by a column.
_LEFT_OF_PRICES, _LEFT_OF_SERIES = 0.5, 0.05
# A column that the past explains up to this share is as smooth as the target: any fit is close.
_SMOOTH = 0.05
_VIEWS = 3


class Screening(NamedTuple):
    leaked: dict[str, str]  # column -> what it follows
    rows: int
    steps: int


def screen_columns(
    columns: Mapping[str, NDArray], walk: Walk, label: NDArray, window: int
) -> Screening:
    """Which columns, or their changes, follow the target's future far better than its past.

    Three tests. By rank against the label and each future value, move and direction, which finds a
    copy in any units; row by row, which finds a copy with flaws; and by least squares on all the
    moves around a row, which finds a centred filter.
    """
    rows = np.flatnonzero(np.diff(walk.first_row) == 0) + 1
    # A window's oldest row may hold the label too.
    reach = min(max(window + walk.horizon, _NEAR_STEPS), _MOST_STEPS, max(len(rows) // 20, 1))
    steps = sorted({*range(1, reach + 1), max(walk.horizon, 1)})
    rows = sample_at_most(rows, _MOST_ROWS)
    if not columns or len(rows) < _FEWEST_ROWS:
        return Screening({}, 0, reach)
    views = np.column_stack([view for own in columns.values() for view in _views(own, rows)])
    future, past = (_references(walk, rows, steps, sign) for sign in (1, -1))
    if walk.horizon:
        future["label"], past["label"] = label[rows], _shifted(label, walk, rows, -walk.horizon)
    most_left = _LEFT_OF_PRICES if walk.is_price else _LEFT_OF_SERIES

    ahead, behind = (1 - _rank_correlations(views, own) ** 2 for own in (future, past))
    is_copy = ahead.min(axis=1) < most_left * behind.min(axis=1) - 1e-9
    for view in np.flatnonzero(ahead.min(axis=1) < behind.min(axis=1)):
        later, earlier = (
            _share_copied(views[:, view], own.iloc[:, left[view].argmin()].to_numpy())
            for own, left in ((future, ahead), (past, behind))
        )
        is_copy[view] |= later > max(0.5, 2 * earlier)
    near = [f"move {_when(step)}" for step in steps[:_NEAR_STEPS]]
    known = past[[f"value {_when(1)}", *near]].to_numpy()
    without, with_future = (_unexplained(views, x) for x in (known, np.c_[known, future[near]]))
    is_filter = (without > _SMOOTH) & (with_future < most_left * without)

    names, leaked = list(columns), {}
    for view in np.flatnonzero(is_filter):
        leaked[names[view // _VIEWS]] = "coming moves"
    for view in sorted(np.flatnonzero(is_copy), key=lambda view: -ahead[view].min()):
        leaked[names[view // _VIEWS]] = future.columns[ahead[view].argmin()]
    return Screening(leaked, len(rows), reach)


def _views(column: NDArray, rows: NDArray) -> list[NDArray]:
    """The column itself, its change, and its relative change."""
    now, before = column[rows], column[rows - 1]
    return [now, now - before, _relative(now, before)]


def _relative(new: NDArray, old: NDArray) -> NDArray:
    with np.errstate(all="ignore"):
        ratio = new / old - 1
    return np.where(np.isfinite(ratio), ratio, np.nan)


def _shifted(values: NDArray, walk: Walk, rows: NDArray, offset: int) -> NDArray:
    """The values so many rows later; NaN beyond the symbol."""
    other = (rows + offset).clip(0, len(values) - 1)
    is_own = (other == rows + offset) & (walk.first_row[other] == walk.first_row[rows])
    return np.where(is_own, values[other], np.nan)


def _when(step: int) -> str:
    return "one row ahead" if step == 1 else f"{step} rows ahead"


def _references(walk: Walk, rows: NDArray, steps: list[int], sign: int) -> pd.DataFrame:
    """What the target does so many rows ahead (`sign` 1), or did that far back (-1)."""
    level = functools.cache(functools.partial(_shifted, walk.level, walk, rows))
    found = {}

    def add(name: str, old: NDArray, new: NDArray, in_every_form: bool = True) -> None:
        change, share = new - old, _relative(new, old)
        found[name], other = (share, change) if walk.is_price else (change, share)
        if in_every_form:
            found[f"{'absolute' if walk.is_price else 'relative'} {name}"] = other
            found[f"direction of the {name}"] = np.sign(change)

    for step in steps:
        last, is_near = step if sign > 0 else 1 - step, step <= _NEAR_STEPS or step == walk.horizon
        found[f"value {_when(step)}"] = level(last)
        add(f"move {_when(step)}", level(last - 1), level(last), is_near)
        if is_near:
            add(f"total move {_when(step)}", level(min(sign * step, 0)), level(max(last, 0)))
    if walk.average > 1:
        # Much of it is known, and the past gets that part: the change at a flat level.
        offsets = np.arange(1 - walk.average, 1)
        ends = np.minimum(offsets + walk.horizon, max(sign * walk.horizon, 0))
        old, new = (np.mean([level(int(at)) for at in own], axis=0) for own in (offsets, ends))
        add("coming change in the average", old, new)
    return pd.DataFrame(found)


def _share_copied(view: NDArray, reference: NDArray) -> float:
    """The share of rows in which one is the same multiple of the other, if it has many values."""
    ratios = _relative(view, reference) + 1
    is_known = np.isfinite(ratios) & (view != 0)
    if is_known.sum() < _FEWEST_ROWS:
        return 0.0
    is_same = np.isclose(ratios, np.median(ratios[is_known]), rtol=1e-5, atol=0)
    return is_same.sum() / is_known.sum() if len(np.unique(view[is_same])) > _NEAR_STEPS else 0.0


def _rank_correlations(views: NDArray, references: pd.DataFrame) -> NDArray:
    """`[view, reference]`, over the rows that have both; 0 where those are too few."""
    ranks = [frame.rank(pct=True).to_numpy() - 0.5 for frame in (pd.DataFrame(views), references)]
    has_x, has_y = (np.isfinite(own).astype(float) for own in ranks)
    x, y = map(np.nan_to_num, ranks)
    count, sum_x, sum_y = has_x.T @ has_y, x.T @ has_y, has_x.T @ y
    spreads = (count * ((x**2).T @ has_y) - sum_x**2) * (count * (has_x.T @ y**2) - sum_y**2)
    is_known = (count >= _FEWEST_ROWS) & (spreads > 1e-6)
    products = count * (x.T @ y) - sum_x * sum_y
    return np.where(is_known, products / np.sqrt(np.where(is_known, spreads, 1)), 0)


def _unexplained(views: NDArray, moves: NDArray) -> NDArray:
    """The share of each view's variance that least squares on `moves` leaves, outliers aside."""
    complete = np.isfinite(moves).all(axis=1)
    if complete.sum() < 5 * moves.shape[1]:
        return np.ones(views.shape[1])
    frames = (pd.DataFrame(own[complete]) for own in (views, moves))
    y, x = (_centred(frame) for frame in frames)
    left = np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2, axis=0)
    total = np.sum(y**2, axis=0)
    return np.divide(left, total, out=np.ones_like(left), where=total > 0)


def _centred(frame: pd.DataFrame) -> NDArray:
    # One crash, in a column and in the move after it, must not pass for a rule.
    frame = frame.clip(frame.quantile(0.01), frame.quantile(0.99), axis=1)
    frame = frame - frame.mean()
    return (frame / frame.abs().max()).fillna(0).to_numpy()
