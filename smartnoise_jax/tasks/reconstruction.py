"""The window itself, rebuilt from a short code."""

from numpy.typing import NDArray

from smartnoise_jax.data.walk import Walk
from smartnoise_jax.tasks.metrics import mse
from smartnoise_jax.tasks.task import Task, squared_error
from smartnoise_jax.tasks.yardstick import Yardstick


class Itself(Yardstick):
    def targets(self, walk: Walk, rows: NDArray, labels: NDArray) -> None:
        return None


RECONSTRUCTION = Task(
    "reconstruction",
    loss=squared_error,
    metrics=(mse(lambda rebuilt, truth: squared_error(rebuilt, truth.target)),),
    yardstick=Itself,
    has_units=True,
    rebuilds=True,
    subject="Rebuilding windows from a short code",
)
