"""Each setting's scores, from the arrays of results.json."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.experiment.periods import SPLITS
from smartnoise_jax.experiment.scores import fold_sizes
from smartnoise_jax.experiment.store.saved_run import Run


def scores_by_setting(run: Run) -> pd.DataFrame:
    """One row for each setting of each arm that tried several, as if every fold had chosen it."""
    arms = {name: arm for name, arm in run.results["arms"].items() if len(arm["settings"]) > 1}
    if not arms:
        return pd.DataFrame()
    loss = run.results["loss"]
    sizes = {split: fold_sizes(run.task, run.windows(split)).to_numpy() for split in SPLITS}
    frames = []
    for name, arm in arms.items():
        stopped, count = arm["scores"]["stopped"], len(arm["settings"])
        own: dict[str, Any] = {"arm": name, "number": range(count), "setting": arm["settings"]}
        own |= {f"{split} loss": _mean(stopped[split][loss], sizes[split]) for split in sizes}
        for metric in (metric for metric in stopped["test"] if metric != loss):
            own[f"test {metric}"] = _mean(stopped["test"][metric], sizes["test"])
        if arm["is_network"]:
            own["best epoch"] = np.median(arm["best_epoch"], axis=(1, 2))
        own["folds"] = np.bincount(arm["chosen"], minlength=count)
        frames.append(pd.DataFrame(own))
    return pd.concat(frames, ignore_index=True)


def _mean(scores: list, sizes: NDArray) -> NDArray:
    """[setting, fold, seed] -> [setting], over windows and then over the seeds that held."""
    finite = np.ma.masked_invalid(np.array(scores, float))
    return np.ma.average(finite, axis=1, weights=sizes).mean(axis=1).filled(np.nan)
