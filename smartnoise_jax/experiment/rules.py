"""The part of a config that makes a data set."""

from typing import NamedTuple

import pandas as pd

from smartnoise_jax.experiment.config import Evaluate, Features, Label, Split
from smartnoise_jax.experiment.features import warm_up
from smartnoise_jax.tasks import Task


class Rules(NamedTuple):
    """All that decides which windows there are, and what follows each."""

    task: Task
    window: int
    label: Label
    features: Features
    split: Split
    evaluate: Evaluate
    most_training: int  # windows a fold; 0: all
    # An update trains on all periods, and tunes on a last stretch: its length, by a fold's symbol.
    last_stretch: dict[str, pd.Timedelta] | None = None

    @property
    def average(self) -> int:
        return self.label.average if self.task.averages else 1

    @property
    def history(self) -> int:
        """The rows that one forecast needs, its own included."""
        before = warm_up(self.features, self.task.has_paths)
        return max(before + self.window, self.average, self.label.season)

    @property
    def compares_symbols(self) -> bool:
        return bool(self.task.within_date) or self.features.within_date != "none"
