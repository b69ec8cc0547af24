"""One arm's scores on every axis, and the setting that validation chooses."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.dependence import label_overlap
from smartnoise_jax.experiment.periods import SPLITS
from smartnoise_jax.experiment.store.predictions import WEIGHTS, ArmForecasts, truth_of
from smartnoise_jax.experiment.store.schema import ArmScores, Summary
from smartnoise_jax.tasks import Task
from smartnoise_jax.training.choice import Caution, mean_losses

AXES = ("weights", "split", "metric", "setting", "fold", "seed")


def score_arm(
    task: Task, windows: pd.DataFrame, forecasts: ArmForecasts, caution: Caution | None = None
) -> ArmScores:
    """The arm's scores in results.json. A seed that diverged is NaN, and in no mean."""
    scores, sizes = _all_scores(task, windows, forecasts)
    # Each fold chooses for itself: a later fold's validation period is an earlier one's test.
    losses = mean_losses(task.deciding.sign * scores["stopped"]["validation"][task.deciding.name])
    if caution is None:
        chosen = losses.argmin(axis=0)
    else:
        chosen = _choose_cautiously(task, windows, forecasts.by_setting, losses, caution)

    def summary(weights: str) -> Summary:
        entry: Any = {split: {} for split in (*SPLITS, "test_spread")}
        for split, metrics in scores[weights].items():
            for metric, values in metrics.items():
                own = np.ma.masked_invalid(values[chosen, np.arange(len(chosen))])
                by_seed = np.ma.compressed(np.ma.average(own, axis=0, weights=sizes[split]))
                entry[split][metric] = by_seed.mean() if len(by_seed) else None
                if split == "test":
                    entry["test_spread"][metric] = by_seed.std(ddof=1) if len(by_seed) > 1 else None
        return entry

    entry: ArmScores = {**summary("stopped"), "chosen": chosen, "scores": scores, "diverged": []}
    if "best_epoch" in forecasts.facts:
        entry["last"] = summary("last")
        entry["best_epoch"] = np.moveaxis(np.stack(forecasts.facts["best_epoch"]), 1, 2)
        entry["diverged"] = [
            dict(zip(("setting", "seed", "fold"), place.tolist(), strict=True))
            for place in np.argwhere(np.stack(forecasts.facts["diverged"]))
        ]
    return entry


def chosen_forecasts(by_setting: list[NDArray] | dict[int, NDArray], setting: NDArray) -> NDArray:
    """`[seed, window, ...]`, where each window takes its `setting`'s forecasts."""
    first, *others = np.unique(setting)
    forecasts = by_setting[first]
    for other in others:
        is_its = (setting == other).reshape(-1, *[1] * (forecasts.ndim - 2))
        forecasts = np.where(is_its, by_setting[other], forecasts)
    return forecasts


def fold_sizes(task: Task, windows: pd.DataFrame) -> pd.Series:
    """How many scores each fold has among these windows of one split."""
    dates = windows.groupby("fold")["timestamp"]
    return dates.nunique() if task.deciding.by_date else dates.size()


def _all_scores(
    task: Task, windows: pd.DataFrame, forecasts: ArmForecasts
) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """scores[weights][split][metric][setting, fold, seed], and each split's `fold_sizes`."""
    seeds, kinds = forecasts.by_setting[0].shape[:2]
    shape = len(forecasts.by_setting), windows["fold"].max() + 1, seeds
    scores: dict[str, Any] = {
        weights: {split: {} for split in SPLITS} for weights in WEIGHTS[:kinds]
    }
    sizes = {split: np.zeros(shape[1]) for split in SPLITS}
    for (fold, split), at in windows.groupby(["fold", "split"]).indices.items():
        if split not in SPLITS:
            continue
        rows = slice(at[0], at[-1] + 1)  # they are together
        truth = truth_of(windows.iloc[rows])
        truth = truth._replace(target=truth.target.astype(forecasts.by_setting[0].dtype))
        for setting, seed, weights in np.ndindex(shape[0], seeds, kinds):
            found = task.scores(forecasts.by_setting[setting][seed, weights, rows], truth)
            for metric, values in found.items():
                table = scores[WEIGHTS[weights]][split].setdefault(metric, np.full(shape, np.nan))
                table[setting, fold, seed] = values.mean(dtype=np.float64)
                sizes[split][fold] = len(values)
    return scores, sizes


def _choose_cautiously(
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
