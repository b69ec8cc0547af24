"""The clean table that every reader returns."""

import dataclasses
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.steps import as_steps


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows sorted by symbol and time, with an account of how they were read.

    `frame` has a RangeIndex, `timestamp` (naive datetime64[us]: UTC, or the date of a daily bar),
    `symbol` (categorical, sorted, every category used), then float64 columns. Bars have `close`
    and whichever of `open`, `high`, `low` and `volume` the source has; a series has its targets.
    The extras come last. If `counts_steps`, `timestamp` holds steps, as `data.steps` spells them.
    """

    frame: pd.DataFrame
    target: str  # "close", or the series' first target column
    extras: tuple[str, ...]  # further feature columns of `frame`; they may hold NaN
    left_out: dict[str, int]  # reason -> rows
    columns: dict[str, str] = dataclasses.field(default_factory=dict)  # heading -> how it was taken
    notes: tuple[str, ...] = ()  # what else the user should know, such as skipped files
    sources: int = 1  # files and sheets read
    turnover: NDArray | None = None  # close times volume as written, if prices were adjusted
    targets: tuple[str, ...] = ()  # all columns to forecast; `target` alone unless given
    is_bars: bool = False
    counts_steps: bool = False  # the source has a counter or only its row order, and no dates

    def __post_init__(self) -> None:
        if not self.targets:
            object.__setattr__(self, "targets", (self.target,))

    def where(self, is_kept: NDArray) -> Table:
        """With only the rows that are marked."""
        frame = self.frame[is_kept].reset_index(drop=True)
        frame["symbol"] = frame["symbol"].cat.remove_unused_categories()
        turnover = None if self.turnover is None else self.turnover[is_kept]
        return dataclasses.replace(self, frame=frame, turnover=turnover)

    def as_written(self, times: Any) -> Any:
        """`times` as the user knows them: int64 steps if the table counts steps, else unchanged."""
        return as_steps(times) if self.counts_steps else times
