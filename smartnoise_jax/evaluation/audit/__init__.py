"""Finds look-ahead in any function from rows to rows, by changing the future and looking back."""

import bisect
import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.audit.probe import Probe
from smartnoise_jax.evaluation.audit.worth import LeakWorth, measure_leak_worth
from smartnoise_jax.wording import counted, listing

_SPREAD_CUTS = 8
_GAP_CUTS = 4
_MOST_REFINING_CUTS = 48
_MOST_FAILED_SHARE = 0.75
_MOST_NAMES = 8


@dataclasses.dataclass(frozen=True)
class Audit:
    """What an audit found. `str(audit)` says it in words."""

    reach_by_column: dict[Hashable, int]  # leaking columns only; an array's are positions
    random_columns: tuple[Hashable, ...]  # they differ between equal calls, so were not judged
    worth: LeakWorth | None  # given a leak and enough prices
    calls: int
    failed_calls: int  # calls that the function refused, such as on a very short history

    @property
    def leaks(self) -> bool:
        return bool(self.reach_by_column)

    @property
    def reach(self) -> int:
        """The most rows ahead that any output was seen to depend on; 0 without a leak."""
        return max(self.reach_by_column.values(), default=0)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(self.reach_by_column)

    @property
    def deterministic(self) -> bool:
        return not self.random_columns

    def __str__(self) -> str:
        sentences = []
        if self.leaks:
            reaches = [
                f"column {name!r} sees {counted(reach, 'row')} ahead"
                for name, reach in self.reach_by_column.items()
            ]
            sentences.append(f"Look-ahead: {listing(reaches, _MOST_NAMES)}.")
        elif self.deterministic:
            sentences.append("No look-ahead found: changing the future never changed the past.")
        if self.worth:
            sentences.append(
                f"With the leak a linear rule calls {self.worth.with_leak:.1%} of "
                f"{self.worth.moves:,} next moves, and without it {self.worth.without_leak:.1%}."
            )
        if not self.deterministic:
            names = listing([f"column {name!r}" for name in self.random_columns], _MOST_NAMES)
            sentences.append(
                f"The function is not deterministic, so {names} could not be judged; fix its seed."
            )
        if self.failed_calls:
            sentences.append(f"The function refused {self.failed_calls} of {self.calls} trials.")
        return " ".join(sentences)


def audit_lookahead(
    fn: Callable[[Any], Any],
    data: Any,
    *,
    prices: Any = None,
    start: int = 0,
    block: int = 16,
    tolerance: float | None = None,
    seed: int = 0,
) -> Audit:
    """Says whether any row of `fn(data)` depends on later rows of `data`.

    At each of about 35 cuts the future is removed, and then replaced, and the output before the
    cut must stay as it was. A leak that is found is real; one that touches few rows can be missed.
    A JAX array's future is removed at two cuts only, as each new length is compiled anew.

    Args:
        fn: Takes rows of the type of `data`, and returns one row for each.
        data: A NumPy or JAX array with time on axis 0, a Series or a DataFrame. Where rows have
            timestamps, the future is every later timestamp of any symbol, and reach counts them.
        prices: A column's name, or one price a row. A leak is then valued in direction accuracy.
        start: The first rows (timestamps, in a panel) that are never cut, because `fn` is meant
            to fit something on them.
        block: How many neighbouring positions are all cut. A cut on the edge of a wavelet's or
            a resampler's block hides its leak.
        tolerance: The change, as a share of a column's size, that still counts as rounding.
            By default it follows the output's precision.
        seed: Chooses the cuts and the replaced futures.

    Returns:
        An `Audit`, which prints in words. `leaks` says whether one was found, `columns` where, and
        `reach` how many rows ahead.

    >>> series = pd.Series(np.arange(100.0))
    >>> audit_lookahead(lambda x: x.shift(-3), series).reach
    3
    >>> print(audit_lookahead(lambda x: x.rolling(5).mean(), series))
    No look-ahead found: changing the future never changed the past.
    """
    if block < 1 or start < 0 or not (tolerance is None or tolerance >= 0):
        raise InputError("block must be at least 1, and start and tolerance at least 0.")
    probe = Probe(fn, data, tolerance, seed)
    if start >= probe.step_count:
        raise InputError(f"start={start} leaves none of the {probe.step_count} rows to cut.")
    price_values = None if prices is None else _price_values(prices, data)

    cuts = _choose_cuts(probe, max(start, 1), block, seed)
    # JAX compiles anew for each length, so its arrays are shortened at two neighbouring cuts only.
    shortened = cuts[len(cuts) // 2 :][:2] if probe.is_jax else cuts
    first_moved = {cut: probe.first_moved_steps(cut, truncate=cut in shortened) for cut in cuts}
    _follow_leaks_ahead(probe, first_moved)
    reaches = _reaches(first_moved)
    if not reaches.any() and probe.failed_calls > _MOST_FAILED_SHARE * probe.calls:
        raise InputError(
            "the function refuses shortened and altered data, so it cannot be audited."
        )

    worth = None
    if price_values is not None and reaches.any():
        leaking = probe.output[:, reaches > 0]
        worth = measure_leak_worth(leaking, price_values, probe.steps, _symbol_codes(data))
    return Audit(
        reach_by_column={probe.columns[i]: int(reaches[i]) for i in np.flatnonzero(reaches)},
        random_columns=tuple(probe.columns[i] for i in np.flatnonzero(probe.is_random)),
        worth=worth,
        calls=probe.calls,
        failed_calls=probe.failed_calls,
    )


def _choose_cuts(probe: Probe, first: int, block: int, seed: int) -> list[int]:
    """A cut is the first step of the future."""
    end = probe.step_count
    block_start = max(first, (first + end - block) // 2)
    cuts = [
        *range(block_start, block_start + block),
        *(first - 1 + 4**power for power in range(6)),  # a back-filled warm-up shows only here
        *np.random.default_rng(seed).integers(first, end, _SPREAD_CUTS),
        *[step for step in probe.gap_ends() if step >= first][:_GAP_CUTS],
        end - 1,
    ]
    return sorted({int(cut) for cut in cuts if cut < end})


def _reaches(first_moved: dict[int, np.ndarray]) -> np.ndarray:
    return np.max([cut - steps for cut, steps in first_moved.items()], axis=0)


def _follow_leaks_ahead(probe: Probe, first_moved: dict[int, np.ndarray]) -> None:
    """Adds to `first_moved` the latest cuts that still move the rows which were seen to move.

    A cut inside a month shows only part of a monthly mean's reach; its last day shows all of it.
    """
    most_cuts = len(first_moved) + _MOST_REFINING_CUTS

    def stays(cut: int, step: int, column: int) -> bool:
        if cut not in first_moved and cut < probe.step_count and len(first_moved) < most_cuts:
            first_moved[cut] = probe.first_moved_steps(cut, truncate=not probe.is_jax)
        return cut not in first_moved or first_moved[cut][column] > step

    moved = [
        (cut - int(steps[column]), int(steps[column]), int(column))
        for cut, steps in first_moved.items()
        for column in np.flatnonzero(steps < cut)
    ]
    for _, step, column in sorted(moved, reverse=True):
        if len(first_moved) >= most_cuts:
            return
        # Double the stride until the row stays, then bisect: most leaks are short.
        cut, stride = step + int(_reaches(first_moved)[column]), 1
        while not stays(cut + stride, step, column):
            cut, stride = cut + stride, 2 * stride
        between = range(cut + 1, cut + stride)
        bisect.bisect(between, False, key=lambda later: stays(later, step, column))


def _price_values(prices: Any, data: Any) -> np.ndarray:
    if isinstance(prices, str):
        if not isinstance(data, pd.DataFrame) or prices not in data:
            raise InputError(f"the data has no price column {prices!r}.")
        prices = data[prices]
    values = np.asarray(prices)
    if values.shape != (len(data),) or values.dtype.kind not in "fiu":
        raise InputError(f"prices must be one number for each of the {len(data)} rows.")
    return values.astype(np.float64)


def _symbol_codes(data: Any) -> np.ndarray:
    if isinstance(data, pd.DataFrame) and "symbol" in data:
        return pd.factorize(data["symbol"])[0]
    if isinstance(data, pd.DataFrame | pd.Series) and "symbol" in data.index.names:
        return pd.factorize(data.index.get_level_values("symbol"))[0]
    return np.zeros(len(data), int)
