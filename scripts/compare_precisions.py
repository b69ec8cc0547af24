"""Trains the suite's tasks in float32 and in bfloat16, and compares their development losses.

    python scripts/compare_precisions.py --equities=STOCKS --crypto=MINUTES --ett=... --weather=...

The files are those of `smartnoise suite`. No test period is read.
"""

import tempfile

import numpy as np
from absl import app, flags, logging

import smartnoise_jax as sn
from smartnoise_jax.experiment.store.predictions import truth_of
from smartnoise_jax.studies import suite
from smartnoise_jax.training.hardware import precision_of

ARMS = ("lstm", suite.DEFAULT_ARM)
SEEDS = flags.DEFINE_integer("seeds", 8, "for each arm and precision")
PATHS = {
    task.source: flags.DEFINE_string(task.source, None, "as for smartnoise suite")
    for task in {own.source: own for own in suite.TASKS.values()}.values()
    if isinstance(task.source, str)
}


def losses(run: sn.Run, arm: str) -> list[float]:
    truth, task = truth_of(run.windows()), run.task
    by_window = [task.scores(seed, truth)[task.deciding.name] for seed in run.forecasts(arm)]
    return [float(np.nanmean(own, dtype=float)) for own in by_window]


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    sn.use_all_cores()
    if precision_of("bfloat16") != "bfloat16":
        raise app.UsageError("this device has no bfloat16.")
    print("| Task | Arm | float32 | bfloat16 | Spread of seeds | Difference, in spreads |")
    print("|---|---|---|---|---|---|")
    for name, task in suite.TASKS.items():
        source = suite.task_source(task, {flag: path.value for flag, path in PATHS.items()})
        if source is None:
            continue
        found = []
        for precision in ("float32", "bfloat16"):
            changes = [
                f"arms={','.join(ARMS)}",
                f"seeds={SEEDS.value}",
                f"train.precision={precision}",
            ]
            with tempfile.TemporaryDirectory() as out:
                run = sn.run(suite.task_config(task, changes, False), source, out, report=False)
                found.append([losses(run, arm) for arm in ARMS])
        for arm, single, half in zip(ARMS, *found, strict=True):
            spread, change = np.std(single, ddof=1), np.mean(half) - np.mean(single)
            print(
                f"| `{name}` | `{arm}` | {np.mean(single):.4g} | {np.mean(half):.4g} "
                f"| {spread:.2g} | {change / spread:+.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    app.run(main)
