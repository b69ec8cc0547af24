"""Which of an arm's settings each fold's validation period chooses."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.dependence import label_overlap
from smartnoise_jax.experiment.store.predictions import truth_of
from smartnoise_jax.tasks import Task
from smartnoise_jax.training.choice import Caution


def choose_cautiously(
    task: Task, windows: pd.DataFrame, forecasts: list[NDArray], losses: NDArray, caution: Caution
) -> NDArray:
    """For each fold. `forecasts` are by setting, and `losses` come from `mean_losses`."""
    chosen = losses.argmin(axis=0)
    rows = np.flatnonzero(windows["split"] == "validation")
    for fold, places in windows.iloc[rows].groupby("fold").indices.items():
        own = windows.iloc[rows[places]]
        by_window = {
            int(i): _window_losses(task, own, forecasts[i][:, 0, rows[places]])
            for i in np.flatnonzero(np.isfinite(losses[:, fold]))
        }
        dates = own["timestamp"].to_numpy()
        overlap = label_overlap(dates, own["label_timestamp"].to_numpy())
        dates = dates[task.deciding.places(dates)]
        chosen[fold] = caution.choose(by_window, dates, overlap) if by_window else 0
    return chosen


def _window_losses(task: Task, windows: pd.DataFrame, seeds: NDArray) -> NDArray:
    """The mean over the seeds that held."""
    truth, held = truth_of(windows), [seed for seed in seeds if np.isfinite(seed).all()]
    scores = [task.scores(seed, truth)[task.deciding.name] for seed in held]
    return task.deciding.sign * np.mean(scores, 0, float)
