"""A run's test scores for every arm or setting, with intervals against one, as Markdown.

The tables of docs/results/paper.md come from here.
"""

from typing import Any, NamedTuple

import numpy as np
from absl import app, flags

import smartnoise_jax as sn
from smartnoise_jax.experiment.judging import judge
from smartnoise_jax.experiment.store.predictions import WEIGHTS
from smartnoise_jax.report.labels import setting_label
from smartnoise_jax.tasks import metric_named

RUN = flags.DEFINE_string("run", None, "a finished run of one fold", required=True)
AGAINST = flags.DEFINE_string("against", "no_skill", "an arm, or ARM/SETTING with --settings")
SETTINGS = flags.DEFINE_bool("settings", False, "one row for each setting, not the chosen one")
TRAINING = flags.DEFINE_bool("training", False, "show how training went, and no test scores")


class Row(NamedTuple):
    arm: str
    setting: int
    label: str


def rows_of(run: sn.Run) -> dict[str, Row]:
    rows = {}
    for arm, entry in run.results["arms"].items():
        if SETTINGS.value and len(entry["settings"]) > 1:
            for number, setting in enumerate(entry["settings"]):
                label = setting_label(setting).replace("noise.", "")
                rows[f"{arm}/{number}"] = Row(arm, number, label)
        else:
            rows[arm] = Row(arm, entry["chosen"][0], f"`{arm}`")
    return rows


def score(run: sn.Run, row: Row, weights: Any, split: str, metric: str) -> str:
    """The mean over seeds. A baseline has no last epoch."""
    if not (scores := run.arm(row.arm)["scores"].get(weights)):
        return ""
    return f"{np.nanmean(np.array(scores[split][metric][row.setting], float)):.4f}"


def training_columns(run: sn.Run, rows: dict[str, Row]) -> dict[str, list[str]]:
    loss = run.results["loss"]
    epochs = [run.arm(row.arm).get("best_epoch") for row in rows.values()]
    best = [
        f"{np.mean(own[row.setting]):.1f}" if own else ""
        for own, row in zip(epochs, rows.values(), strict=True)
    ]
    parts = {
        "Validation loss": ("stopped", "validation"),
        "At the last epoch": ("last", "validation"),
        "Its training loss": ("last", "train"),
    }
    return {"Mean best epoch": best} | {
        name: [score(run, row, *part, loss) for row in rows.values()]
        for name, part in parts.items()
    }


def verdict_columns(run: sn.Run, rows: dict[str, Row]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    pairs = [(name, AGAINST.value) for name in rows if name != AGAINST.value]
    for weights, when in zip(WEIGHTS, ("early-stopped", "last epoch"), strict=True):
        forecasts = {
            name: run.forecasts(row.arm, "test", weights, row.setting) for name, row in rows.items()
        }
        verdict = judge(run.task, run.windows(), forecasts, run.config.window, pairs=pairs)
        gaps = {
            (d.arm, d.metric): f" ({d.estimate:+.4f} ± {d.high - d.estimate:.4f})"
            for d in verdict.differences
            if d.model == "single" and d.high is not None
        }
        for metric in verdict.scores[AGAINST.value]:
            columns[f"{metric_named(metric).label.capitalize()}, {when}"] = [
                (own := score(run, row, weights, "test", metric))
                and own + gaps.get((name, metric), "")
                for name, row in rows.items()
            ]
    return columns


def main(_: list[str]) -> None:
    run = sn.load_run(RUN.value)
    if len(run.results["data"]["folds"]) > 1:
        raise app.UsageError("The run has several folds, and each chooses its own setting.")
    rows = rows_of(run)
    columns = {"": [row.label for row in rows.values()]}
    columns |= (training_columns if TRAINING.value else verdict_columns)(run, rows)
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for cells in zip(*columns.values(), strict=True):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    app.run(main)
