"""A table's target as the symbols walk through time."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Grid(NamedTuple):
    """Every target at every tick, whether or not that has a row. A gap takes no place."""

    values: NDArray  # [place, column]; NaN where a row or a value is absent
    held: NDArray  # the same, with the last value before it there
    place: NDArray  # of each row

    def row_at(self) -> NDArray:
        """The latest row at each place."""
        return np.repeat(np.arange(len(self.place)), np.diff(self.place, append=len(self.values)))


class Walk(NamedTuple):
    """Each row's level and place in time, and the label that is asked of it."""

    level: NDArray
    held: NDArray  # the level, or where that is missing the last one before it
    first_row: NDArray  # of each row's symbol
    symbol: NDArray  # its number among those of the run; -1 for one that the run did not have
    tick: NDArray  # see `clock.read_clock`; it goes on rising from one symbol to the next
    gaps: NDArray  # how many there have been, up to each row
    is_price: bool
    horizon: int
    average: int
    grid: Grid | None = None  # where the label is a path
    # In new data, by row: the age that its symbol's first row had in the run. NaN if unknown.
    first_age: NDArray | None = None

    def unit(self, rows: NDArray) -> NDArray:
        """What a move is measured in: a price's as a share of that price, a series' as it is."""
        return self.level[rows] if self.is_price else np.ones(len(rows))

    def age(self, rows: NDArray) -> NDArray:
        """The ticks since the symbol's first row."""
        return self.tick[rows] - self.tick[self.first_row[rows]]

    def phase(self, rows: NDArray, season: int) -> NDArray:
        """The time of the season, which begins at the symbol's first row in the run."""
        before = 0 if self.first_age is None else np.nan_to_num(self.first_age[rows]).astype(int)
        return (self.age(rows) + before) % season

    def lacks_phase(self, rows: NDArray) -> NDArray:
        return np.isnan(np.zeros(len(rows)) if self.first_age is None else self.first_age[rows])

    def is_cut(self, rows: NDArray, ticks: int) -> NDArray:
        """Marks the rows with less history than that, if their symbol had more in the run."""
        return (self.age(rows) < ticks) & (self.first_age is not None and self.first_age[rows] != 0)

    def as_of(self, rows: NDArray, ticks: NDArray | int) -> NDArray:
        """The symbol's latest row `ticks` after each of `rows`, or else its first."""
        found = np.searchsorted(self.tick, self.tick[rows] + ticks, side="right") - 1
        return np.maximum(found, self.first_row[rows])

    def moves_into_label(self, rows: NDArray, level_at: Callable[[int], NDArray]) -> NDArray:
        """What the label's level or average gains over a flat level, by the level at each step."""
        steps = range(max(self.horizon - self.average, 0) + 1, self.horizon + 1)
        moves = (level_at(step) - self.level[rows] for step in steps)
        return sum(moves, np.zeros(len(rows))) / self.average

    def spans_gap(self, rows: NDArray, window: int) -> NDArray:
        """Marks the windows that hold a gap, or whose first change is over one."""
        return self.gaps[rows] > self.gaps[np.maximum(rows - window, self.first_row[rows])]

    def by_symbol(self, rows: NDArray) -> Iterator[tuple[slice, NDArray]]:
        """For sorted `rows`: each symbol's places in them, and its levels up to its last."""
        edges = np.flatnonzero(np.diff(self.first_row[rows], prepend=-1, append=-1))
        for start, stop in itertools.pairwise(edges):
            yield slice(start, stop), self.level[self.first_row[rows[start]] : rows[stop - 1] + 1]

    def along(self, rows: NDArray, values_of: Callable[[slice], NDArray]) -> NDArray:
        """At `rows`, what `values_of` gives for each row of a slice from a symbol's first."""
        order = np.argsort(rows, kind="stable")
        parts = []
        for places, levels in self.by_symbol(ordered := rows[order]):
            first = self.first_row[ordered[places.start]]
            parts.append(values_of(slice(first, first + len(levels)))[ordered[places] - first])
        values = np.empty((len(rows), *parts[0].shape[1:]))
        values[order] = np.concatenate(parts)
        return values
