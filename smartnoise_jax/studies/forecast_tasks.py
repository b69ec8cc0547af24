"""The suite's forecasts of many steps, on the usual benchmarks and their published splits."""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.config import load_config, updated
from smartnoise_jax.studies.trial import (
    DEVELOPMENT,
    PATH_RIVALS,
    RIVALS,
    TEST,
    Scored,
    SuiteTask,
    Trial,
    arms_of,
    scored_run,
)

FLAG = "benchmarks"
_BATCH, _STEPS, _MOST_EPOCHS = 32, 1000, 1000


class Benchmark(NamedTuple):
    file: str
    ends: tuple[int, int, int] | None = None  # of training, validation and test; or 70, 10 and 20%
    window: int = 336
    horizon: int = 96


_HOURS = (8640, 11_520, 14_400)
_BENCHMARKS = {
    "ETTh1": Benchmark("ETTh1", _HOURS),
    "ETTh2": Benchmark("ETTh2", _HOURS),
    "ETTm1": Benchmark("ETTm1", (34_560, 46_080, 57_600)),
    "illness": Benchmark("national_illness", window=104, horizon=24),
    "exchange": Benchmark("exchange_rate"),
}


def _perform(
    benchmark: Benchmark, share: float, own: Mapping[str, Any], trial: Trial
) -> Iterator[Scored]:
    """Trains on the last `share` of the training windows, with the group's `own` settings."""
    rows = _rows(benchmark, str(trial.paths[FLAG]))
    ends = benchmark.ends or (int(0.7 * len(rows)), len(rows) - int(0.2 * len(rows)), len(rows))
    # Development is the same split, shrunk so that it ends where the test period begins.
    validation, test, end = ends if trial.with_test else (end * ends[1] // ends[2] for end in ends)
    span = benchmark.window + benchmark.horizon
    windows = max(round(share * (validation - span + 1)), _BATCH)
    # Every task gets about the same number of steps, and at least three epochs.
    epochs = min(max(_STEPS * _BATCH // windows, 3), _MOST_EPOCHS)
    changes = {
        "seeds": 2,
        "window": benchmark.window,
        "label.horizon": benchmark.horizon,
        "split": {"validation": str(validation), "test": str(test)},
        "train": {"batch_size": _BATCH, "epochs": epochs, "patience": max(epochs // 4, 2)},
        "evaluate.max_validation_windows": 256,
    }
    config = updated(load_config("forecast"), {**changes, **own, **trial.changes})
    run = trial.run(config, rows[validation - span + 1 - windows : end])
    yield scored_run(run, TEST if trial.with_test else DEVELOPMENT)


def _rows(benchmark: Benchmark, folder: str) -> pd.DataFrame:
    """Counted in steps, as the published loaders count rows whatever their dates."""
    if not (files := sorted(Path(folder).glob(f"{benchmark.file}.csv*"))):
        raise InputError(f"{folder} has no {benchmark.file}.csv.")
    table = read_table(files[0], ReadOptions(kind="series", target=("*",)))
    return table.frame[list(table.targets)].reset_index(names="step")


def _task(benchmark: Benchmark, share: float, own: Mapping[str, Any]) -> SuiteTask:
    return SuiteTask(FLAG, functools.partial(_perform, benchmark, share, own))


_NETWORKS = {
    "arms": ["no_skill", "ridge", *arms_of(("mlp", "patch"), ("carried", *RIVALS))],
    "model.options.patch.length": 24,
    "model.options.patch.stride": 24,  # a third of the default's tokens, and of its time
}
# As DLinear and the augmentations of paths were published: ten epochs, on windows as they are.
_DLINEAR = {
    "seeds": 1,  # seeds of a linear model differ little
    "arms": ["no_skill", "ridge", *arms_of(("linear",), ("carried", *PATH_RIVALS))],
    "model.normalise": False,
    "train.epochs": 10,
    "train.patience": 3,
}
FORECASTING = {
    name + suffix: _task(benchmark, share, _NETWORKS)
    for suffix, share in (("", 1.0), ("_few", 0.05))
    for name, benchmark in _BENCHMARKS.items()
}
HORIZONS = {
    f"{name}_{horizon}": _task(_BENCHMARKS[name]._replace(horizon=horizon), 1.0, _DLINEAR)
    for name in ("ETTh1", "ETTh2")
    for horizon in (96, 192, 336, 720)
}
