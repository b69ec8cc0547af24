"""The verdict of a run, from its prediction table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.dependence import label_overlap
from smartnoise_jax.evaluation.verdict import Verdict, compare
from smartnoise_jax.experiment.store.predictions import truth_of
from smartnoise_jax.tasks import Task


def judge(
    task: Task,
    windows: pd.DataFrame,
    forecasts: Mapping[str, NDArray],
    window: int,
    **options: Any,
) -> Verdict:
    """`compare` on rows of the prediction table."""
    truth, time = truth_of(windows), windows["timestamp"].to_numpy()
    dates = np.unique(time)
    if task.rebuilds:
        step = np.diff(dates).min() if len(dates) > 1 else 0  # no longer than a bar, if unsampled
        until = time + window * step
    else:
        until = windows["label_timestamp"].to_numpy()
    return compare(
        forecasts,
        truth.target,
        time,
        task=task,
        now=truth.now,
        scale=truth.scale,
        overlap=label_overlap(time, until),
        **options,
    )
