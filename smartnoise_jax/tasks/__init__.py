"""Tasks, one file each, and their table of names. No other code knows one task from another."""

from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks.classes import CLASS
from smartnoise_jax.tasks.direction import DIRECTION, TREND
from smartnoise_jax.tasks.forecast import FORECAST
from smartnoise_jax.tasks.metrics import Metric
from smartnoise_jax.tasks.ranking import EXCESS, RANKING
from smartnoise_jax.tasks.reconstruction import RECONSTRUCTION
from smartnoise_jax.tasks.task import Task
from smartnoise_jax.tasks.value import VALUE
from smartnoise_jax.tasks.volatility import VOLATILITY

TASKS: dict[str, Task] = {
    "trend": TREND,
    "direction": DIRECTION,
    "value": VALUE,
    "class": CLASS,
    "forecast": FORECAST,
    "reconstruction": RECONSTRUCTION,
    "ranking": RANKING,
    "excess": EXCESS,
    "volatility": VOLATILITY,
}
BUILT_IN = tuple(TASKS.values())  # before a user has added any


def task_named(task: str | Task, argument: str = "task") -> Task:
    if isinstance(task, Task):
        return task
    if task not in TASKS:
        raise InputError(f"{argument} must be one of {', '.join(TASKS)}, not {task!r}.")
    return TASKS[task]


def metric_named(name: str) -> Metric:
    """Of any task. One that is not in the table any more, as in another's run, is a plain loss."""
    known = {metric.name: metric for task in TASKS.values() for metric in task.metrics}
    return known.get(name) or Metric(name, name, lambda *_: None)
