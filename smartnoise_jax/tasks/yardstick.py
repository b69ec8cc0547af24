"""What a task fits on a fold's training rows: the forecast without skill, and the units."""

from typing import Any, NamedTuple

import numpy as np
from flax import struct
from numpy.typing import NDArray

from smartnoise_jax.core.scaling import Affine
from smartnoise_jax.data.walk import Walk


class Fitting(NamedTuple):
    """A window is named by its last row in the table."""

    walk: Walk
    labels: NDArray  # by row
    dates: NDArray  # by row
    train: NDArray
    validation: NDArray
    window: int
    season: int  # 0: none was given
    is_relative: bool


class Yardstick(struct.PyTreeNode):
    """The plainest one: networks learn the labels as they are, and no skill is their mean.

    All but `to_forecast` give a network's units. Fields are saved, so each needs a default.
    """

    typical: Any = 0.0  # the mean training target
    units: Affine | None = None  # of the columns, where the targets are their paths

    @classmethod
    def fit(cls, fitting: Fitting) -> Yardstick:
        return cls(fitting.labels[fitting.train].mean())

    def rule_arrays(self) -> dict[str, Any]:
        """What only `no_skill` needs, and so is in no saved field."""
        return {}

    def with_rule(self, arrays: dict[str, Any]) -> Yardstick:
        return self

    def targets(self, walk: Walk, rows: NDArray, labels: NDArray) -> Any:
        """`[row, ...]`: what networks are trained on. None stands for the window itself."""
        return labels

    def majority(self, walk: Walk, rows: NDArray) -> NDArray:
        return np.broadcast_to(self.typical, (len(rows), *np.shape(self.typical)))

    def no_skill(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.majority(walk, rows)

    def random_walk(self, walk: Walk, rows: NDArray) -> NDArray:
        """The part of `no_skill` that needs no cell of the window. Noise spares the others."""
        return self.no_skill(walk, rows)

    def lacks_history(self, walk: Walk, rows: NDArray) -> NDArray:
        """Marks the rows of new data for which `no_skill` would need earlier ones."""
        return np.zeros(len(rows), bool)

    def error_scale(self, walk: Walk, rows: NDArray) -> NDArray | None:
        """`Truth.scale`, if the task has one."""
        return None

    def to_forecast(self, walk: Walk, rows: NDArray, expected: NDArray) -> NDArray:
        """Expected targets `[..., row, ...]` in the data's units."""
        return expected.astype(np.float32)
