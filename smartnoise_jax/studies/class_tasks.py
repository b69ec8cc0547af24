"""The suite's classes: six sets of the UCR and UEA archives, with their official splits."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.verdict import compare
from smartnoise_jax.experiment.arms import Network, choose_arms
from smartnoise_jax.experiment.config import Config, updated
from smartnoise_jax.studies.trial import (
    DEVELOPMENT,
    RIVALS,
    TEST,
    Scored,
    SuiteTask,
    Trial,
    arms_of,
)
from smartnoise_jax.tasks.classes import CLASS
from smartnoise_jax.training.fit import fit

FLAG = "ucr"
_SETS = "ArrowHead BasicMotions GunPoint ItalyPowerDemand JapaneseVowels PickupGestureWiimoteZ"
_DEVELOPMENT_SHARE = 1 / 3
_SETTINGS = {"seeds": 3, "arms": arms_of(("mlp", "cnn"), ("carried", "white", "mixup", *RIVALS))}


def _perform(name: str, trial: Trial) -> Iterator[Scored]:
    """For development, a third of each class of the training set stands in for the test set."""
    config = updated(Config(), {**_SETTINGS, **trial.changes})
    x, labels = _read(Path(str(trial.paths[FLAG]), f"{name}_TRAIN.ts"))
    classes, y = np.unique(labels, return_inverse=True)
    if trial.with_test:
        new_x, labels = _read(Path(str(trial.paths[FLAG]), f"{name}_TEST.ts"))
        new_y = np.searchsorted(classes, labels)
    else:
        kept, held = CLASS.hold_out(CLASS.targets(y), _DEVELOPMENT_SHARE)
        (x, y), (new_x, new_y) = (([x[n] for n in at], y[at]) for at in (kept, held))
    epochs = config.train.epochs if "train.epochs" in trial.changes else None
    forecasts, tried, validation = {}, {}, {}
    for arm, network in choose_arms(config.arms, {}, config.models, CLASS).items():
        if isinstance(network, Network):
            model, augment = str(network.model or config.model.kind), network.use.regulariser
            fitted = fit(
                model, (x, y), task=CLASS, augment=augment, seeds=config.seeds, epochs=epochs
            )
            forecasts[arm], tried[arm] = fitted.predict(new_x), len(network.regulariser().strengths)
            validation[arm] = float(np.nanmean(fitted.validation_loss))
    forecasts["no_skill"] = np.tile(np.bincount(y) / len(y), (len(new_y), 1))
    verdict = functools.partial(compare, forecasts, new_y, task=CLASS, settings_tried=tried)
    yield Scored(TEST if trial.with_test else DEVELOPMENT, list(forecasts), validation, verdict)


def _read(path: Path) -> tuple[list[NDArray], list[str]]:
    """After `@data`, a line has each feature's values and then the label, between colons."""
    rows = [line.split(":") for line in path.read_text("utf-8").partition("@data")[2].split()]
    try:
        windows = [np.loadtxt(row[:-1], delimiter=",", ndmin=2).T for row in rows]
    except ValueError:
        windows = []
    if not windows:
        raise InputError(f"{path} is not a .ts file of the UCR or UEA archive.")
    return windows, [row[-1] for row in rows]


CLASSES = {name: SuiteTask(FLAG, functools.partial(_perform, name)) for name in _SETS.split()}
