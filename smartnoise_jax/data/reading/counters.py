"""Columns that only count. One is forecast perfectly, and as a feature it tells the date."""

import re

import numpy as np

from smartnoise_jax.data.reading.columns import Column
from smartnoise_jax.data.reading.numbers import parse_numbers

COUNTER_NAME = re.compile(r"no|nr|id|idx|row(no|num|number|id)?|(time)?step|counter")
FEWEST_STEPS = 9  # a shorter run of equal steps may be chance, unless the heading is one of those


def is_counter(column: Column, times: np.ndarray, codes: np.ndarray) -> bool:
    """Whether it counts down the file's rows, or along each symbol's times."""
    head = column.head()
    head = np.unique(head[np.isfinite(head)])
    if ((head % 1).any() and not counts(np.diff(head))) or "rank" in column.key:
        return False
    values, is_so_named = parse_numbers(column.cells, "."), COUNTER_NAME.fullmatch(column.key)
    is_data = np.isfinite(values) & ~np.isnat(times)
    values, times, codes = values[is_data], times[is_data].view(np.int64), codes[is_data]
    if np.array_equal(values, times // (3600 * 10**6) % 24) and not is_so_named:
        return False  # in one day's file, the hours never start again
    rows = np.lexsort((times, codes))
    is_repeat = (np.diff(times[rows]) == 0) & (np.diff(codes[rows]) == 0)
    rows = np.delete(rows, 1 + np.flatnonzero(is_repeat))
    in_time = np.diff(values[rows])[np.diff(codes[rows]) == 0]
    fewest = 1 if is_so_named else FEWEST_STEPS
    return any(len(steps) >= fewest and counts(steps) for steps in (np.diff(values), in_time))


def counts(steps: np.ndarray) -> bool:
    """All go one way, and most are equal. Hours and ranks turn back, and a meter's steps vary."""
    steps = steps * np.sign(steps.sum())
    forward = steps[steps > 0]
    if not len(forward) or steps.min() < 0 or len(forward) < 0.99 * len(steps):
        return False
    return bool(np.mean(np.isclose(forward, forward.min(), rtol=1e-6, atol=0)) > 2 / 3)
