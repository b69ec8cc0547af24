"""The columns of a table of forecasts that have no role yet, and the headings of each role."""

from collections.abc import Iterable

import numpy as np

from smartnoise_jax.data.reading.columns import Column, Columns
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import quoted

# As `plain` spells them. Of two columns, the earlier name wins.
_NAMES = {
    "cutoff": "cutoff cutoffdate cutofftime origin origindate origintime forecastorigin "
    "forecastdate forecasttime issuedate issuetime asof asofdate referencedate",
    "time": "ds labeltimestamp targetdate targetenddate targettime validtime validdate",
    "model": "model modelname modelid arm method forecaster algorithm estimator variable",
    "seed": "seed run runid rep repeat replicate trial",
    "horizon": "h horizon lead stepsahead step",
    "class": "class",
    "forecast": "forecast prediction pred predicted yhat ypred probability mean value",
    "counter": "step timestep timeidx timeindex week hour minute",
    "series": "uniqueid series seriesid itemid symbol ticker item store sku station site permno "
    "fold window",
}


class Pool:
    def __init__(self, columns: Columns) -> None:
        self.columns, self.free = columns, list(columns)

    def take(self, columns: Iterable[Column]) -> list[Column]:
        taken = list(columns)
        self.free = [own for own in self.free if own not in taken]
        return taken

    def named(self, name: str, flag: str) -> Column:
        """Takes the column that the user named with `--FLAG`."""
        if (column := self.columns.find(name)) is None:
            found = self.columns.found
            raise InputError(f"there is no column {quoted(name)} for --{flag}; {found}.")
        if column not in self.free:
            raise InputError(f"the column {quoted(name)} cannot also serve as --{flag}.")
        return self.take([column])[0]

    def known(self, role: str) -> list[Column]:
        """Those headed for a role, the surest first."""
        return [own for name in _NAMES[role].split() for own in self.free if own.key == name]


def is_headed(column: Column, role: str) -> bool:
    return column.key in _NAMES[role].split()


def starts_whole(column: Column) -> bool:
    """Whether its first rows hold whole numbers."""
    if not column.is_numeric:
        return False
    numbers = column.head(1000)
    return bool((numbers[np.isfinite(numbers)] % 1 == 0).all())
