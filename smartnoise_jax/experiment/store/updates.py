"""A run's updates: refits on newer data, each in a folder of its own beside the judged run."""

import dataclasses
from pathlib import Path
from typing import Any, TypedDict, cast

import msgspec
import pandas as pd

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.verdict import Verdict
from smartnoise_jax.experiment.store.files import Damaged, read_json, reading
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.schema import DataEntry

UPDATES, UPDATE, RECORD = "updates", "update.json", "forecasts.parquet"
FORECAST = "forecast/"  # begins the name of an arm's column in the record


class Refit(TypedDict):
    """How one arm was fitted."""

    chosen: list[int]  # by fold: the number of a setting
    epochs: int


class UpdateEntry(TypedDict):
    """The content of update.json."""

    format_version: int
    identity: str  # the run's
    number: int  # a later update has a higher one
    after: str  # the folder of the update before it; empty for the first
    seeds: int
    arms: dict[str, Refit]
    data: DataEntry
    versions: dict[str, str]
    verdict: dict[str, Any] | None
    remarks: list[str]


@dataclasses.dataclass(frozen=True, repr=False)
class Update:
    """A finished update, as `update` gives it. `results` is the content of its update.json."""

    folder: Path
    results: UpdateEntry

    def __repr__(self) -> str:
        return f"Update({str(self.folder)!r})"

    @property
    def verdict(self) -> Verdict | None:
        """On all the forecasts since the judged run whose labels are known; None without any."""
        return msgspec.convert(self.results["verdict"], Verdict | None)

    def forecasts(self) -> pd.DataFrame:
        """Those forecasts: one row a window, and a column `forecast/ARM` for each arm."""
        try:
            with reading(self.folder / RECORD):
                return pd.read_parquet(self.folder / RECORD)
        except Damaged:
            raise _lost(self.folder / RECORD) from None


def updates_of(run: Run) -> list[Update]:
    """The finished ones, oldest first."""
    found = []
    for path in (run.folder / UPDATES).glob(f"*/{UPDATE}"):
        try:
            entry = cast(UpdateEntry, read_json(path))
        except Damaged:
            raise _lost(path) from None
        if entry["identity"] != run.results.get("identity", ""):
            raise InputError(f"{path.parent} is an update of another run; move it away.")
        found.append(Update(path.parent, entry))
    return sorted(found, key=lambda update: update.results["number"])


def _lost(path: Path) -> InputError:
    return InputError(f"{path} is damaged; delete {path.parent / UPDATE} and update again.")
