"""Trains the suite's tasks in float32 and in bfloat16, and compares their development losses.

    python scripts/compare_precisions.py --equities=STOCKS --crypto=MINUTES --ett=... --weather=...

The files are those of `smartnoise suite`. No test period is read.
"""

import functools
import tempfile

import numpy as np
from absl import app, flags, logging

import smartnoise_jax as sn
from smartnoise_jax.experiment.store.predictions import truth_of
from smartnoise_jax.studies.suite import DEFAULT_ARM
from smartnoise_jax.studies.table_tasks import TABLES
from smartnoise_jax.studies.trial import SuiteTask, Trial
from smartnoise_jax.training.hardware import precision_of

ARMS = ("lstm", DEFAULT_ARM)
SEEDS = flags.DEFINE_integer("seeds", 8, "for each arm and precision")
PATHS = {
    flag: flags.DEFINE_string(flag, None, "as for smartnoise suite")
    for flag in sorted({task.flag for task in TABLES.values()} - {""})
}


def losses(run: sn.Run, arm: str) -> list[float]:
    truth, task = truth_of(run.windows()), run.task
    by_window = [task.scores(seed, truth)[task.deciding.name] for seed in run.forecasts(arm)]
    return [float(np.nanmean(own, dtype=float)) for own in by_window]


def losses_in(precision: str, task: SuiteTask) -> list[list[float]]:
    """By arm and seed."""
    paths = {flag: path.value for flag, path in PATHS.items()}
    changes = {"arms": ARMS, "seeds": SEEDS.value, "train.precision": precision}
    with tempfile.TemporaryDirectory() as out:
        run = functools.partial(sn.run, out=out, report=False)
        list(task.perform(Trial(paths, changes, False, run)))
        return [losses(sn.load_run(out), arm) for arm in ARMS]


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    sn.use_all_cores()
    if precision_of("bfloat16") != "bfloat16":
        raise app.UsageError("this device has no bfloat16.")
    print("| Task | Arm | float32 | bfloat16 | Spread of seeds | Difference, in spreads |")
    print("|---|---|---|---|---|---|")
    for name, task in TABLES.items():
        if task.flag and not PATHS[task.flag].value:
            continue
        found = [losses_in(precision, task) for precision in ("float32", "bfloat16")]
        for arm, single, half in zip(ARMS, *found, strict=True):
            spread, change = np.std(single, ddof=1), np.mean(half) - np.mean(single)
            print(
                f"| `{name}` | `{arm}` | {np.mean(single):.4g} | {np.mean(half):.4g} "
                f"| {spread:.2g} | {change / spread:+.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    app.run(main)
