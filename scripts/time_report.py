"""Times the scores, verdicts and report of 8 arms and 25 seeds on a million test windows.

Nothing is trained: the forecasts are random numbers, saved where finished jobs would be.
"""

import contextlib
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from absl import app, logging

import smartnoise_jax as sn
from peak_memory import peak_gigabytes
from smartnoise_jax.data.synthetic import random_walk
from smartnoise_jax.experiment.arms import Network, choose_arms
from smartnoise_jax.experiment.description import Origin
from smartnoise_jax.experiment.jobs import jobs_by_arm
from smartnoise_jax.experiment.results import gather_results
from smartnoise_jax.experiment.runner import Runner
from smartnoise_jax.experiment.store.checkpoint import Arrays, Checkpoint
from smartnoise_jax.experiment.store.folder import claim, finish, new_record
from smartnoise_jax.report.page import write_report

SETTINGS = ("seeds=25", "evaluate.max_windows=1000000", "split.validation_share=0.03")


def save_random_forecasts(runner: Runner, folder: Path) -> None:
    rng, rows = np.random.default_rng(0), len(runner.dataset.folds[0].scored_rows)
    for job in runner.jobs:
        is_network = isinstance(job.arm, Network)
        members = (job.seeds if is_network else 1, len(job.settings))
        results: Arrays = {"forecasts": rng.random((*members, 1 + is_network, rows), np.float32)}
        if is_network:
            curve = rng.random((*members, 1, job.plan.epochs + 1))
            results |= {"curve_train": curve, "curve_validation": curve}
            results |= {"best_epoch": curve.argmin(-1), "diverged": curve[..., 0] < 0}
        Checkpoint(folder, job.name, job.number).save_results(results)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    config = sn.load_config("demo", SETTINGS)
    arms = choose_arms(config.arms, {}, {}, sn.TASKS[config.label.kind])
    runner = Runner(config, sn.read_table(random_walk(4100, 1000)), jobs_by_arm(arms, config))
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as held:
        folder = Path(scratch)
        claim(folder, new_record(config, "", False, {}, []), held)
        save_random_forecasts(runner, folder)
        began = time.perf_counter()
        origin = Origin("a random walk", "", False, {}, None)
        results = gather_results(runner, folder, origin, config)
        finish(folder, results)
        judged = time.perf_counter()
        write_report(sn.load_run(folder))
    peak = peak_gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    print(
        f"{results['data']['windows']['test']['scored']:,} test windows: "
        f"{judged - began:.0f} s to score and judge, {time.perf_counter() - judged:.0f} s to "
        f"report, {peak:.1f} GB at the peak"
    )


if __name__ == "__main__":
    app.run(main)
