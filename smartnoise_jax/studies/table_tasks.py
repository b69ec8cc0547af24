"""The suite's forecasts of one number from a table: markets, real series and simulations."""

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.data import synthetic
from smartnoise_jax.data.read import read_table
from smartnoise_jax.experiment.config import load_config, updated
from smartnoise_jax.studies.trial import (
    DEVELOPMENT,
    RIVALS,
    TEST,
    Scored,
    SuiteTask,
    Trial,
    scored_run,
)

_COMMON = {
    "seeds": 4,
    "window": 12,
    "arms": [
        *("no_skill", "glm", "random_forest", "boosted_trees", "lstm", "lstm_residual"),
        *("lstm_dropout", "lstm_weight_decay", "lstm_mixup", "lstm_sam", "lstm_adversarial"),
        *("lstm_white", "lstm_time", "lstm_feature", "lstm_paper", "lstm_redraw", "lstm_protected"),
        *(f"lstm_{method}" for method in ("carried", *RIVALS)),
    ],
    "train.max_windows": 5120,
    "train.epochs": 25,
    "train.patience": 6,
    "tune.noise": [0.15, 0.4, 1.0],  # three strengths, as every other regulariser has
    "evaluate.max_windows": 20_000,
    "evaluate.max_validation_windows": 2048,
}


class _Task(NamedTuple):
    """Four periods: training, validation, development and test, with the starts of the last three.

    To the run, development and test together are one test period.
    """

    preset: str
    source: str | Callable[[], pd.DataFrame]  # the name of a flag, or a simulation
    starts: tuple[str, str, str]
    changes: Mapping[str, Any] = {}


# Daily symbols of 600 rows. The seed is not one that the default was developed on.
def planted(kind: str) -> synthetic.Planted:
    return getattr(synthetic, f"planted_{kind}")(rows=600, symbols=120, seed=7)


_STOCK_STARTS = ("2016-01-01", "2018-01-01", "2020-01-01")
_PLANTED_STARTS = ("2001-01-01", "2001-03-01", "2001-06-01")
# Under a cap on windows, fewer symbols mean more dates, and dates are what an interval needs.
_MOST_SYMBOLS = 100
_TASKS = {
    "equities_trend": _Task("equities_trend", "equities", _STOCK_STARTS),
    "equities_next_day": _Task("equities_next_day", "equities", _STOCK_STARTS, {"grid": {}}),
    "crypto_trend": _Task("crypto_trend", "crypto", ("2020-09-01", "2020-11-01", "2021-01-01")),
    "ett": _Task(
        "series",
        "ett",
        ("2017-07-01", "2017-10-01", "2018-02-01"),
        {"data.target": "OT", "label.season": 24},
    ),
    "weather": _Task(
        "series",
        "weather",
        ("2014-04-01", "2014-10-01", "2015-05-01"),
        {"data.target": "temp_max", "train.batch_size": 64},
    ),
    "planted_direction": _Task(
        "series",
        lambda: planted("direction").frame,
        _PLANTED_STARTS,
        {"data.target": "y", "label.kind": "direction"},
    ),
    "planted_value": _Task(
        "series", lambda: planted("value").frame, _PLANTED_STARTS, {"data.target": "y"}
    ),
    "lorenz": _Task(
        "series", lambda: synthetic.lorenz(9000), ("2014-01-01", "2017-01-01", "2021-01-01")
    ),
}


def _perform(task: _Task, trial: Trial) -> Iterator[Scored]:
    validation, development, test = task.starts
    periods = {"split.validation": validation, "split.test": development}
    periods |= {} if trial.with_test else {"split.end": test}
    changes = {**_COMMON, **periods, **task.changes, **trial.changes}
    run = trial.run(updated(load_config(task.preset), changes), _source(task, trial.paths))
    windows = run.windows()
    yield scored_run(run, DEVELOPMENT, windows["label_timestamp"] < pd.Timestamp(test))
    if trial.with_test:
        yield scored_run(run, TEST, windows["timestamp"] >= pd.Timestamp(test))


def _source(task: _Task, paths: Mapping[str, str | None]) -> Path | pd.DataFrame:
    if callable(task.source):
        return task.source()
    path = Path(str(paths[task.source]))
    if task.source != "equities":
        return path
    frame = read_table(path).frame
    return frame[frame["symbol"].isin(sample_at_most(frame["symbol"].unique(), _MOST_SYMBOLS))]


TABLES = {
    name: SuiteTask("" if callable(own.source) else own.source, functools.partial(_perform, own))
    for name, own in _TASKS.items()
}
