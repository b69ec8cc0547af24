"""From a config and a data source to finished run folders."""

import contextlib
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from smartnoise_jax.core.hosts import from_primary
from smartnoise_jax.data.demo import demo_bars
from smartnoise_jax.data.futures import set_futures_aside
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.data.surrogate import surrogate
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.arms import Arm, choose_arms
from smartnoise_jax.experiment.config import Config, updated
from smartnoise_jax.experiment.dataset import read_options
from smartnoise_jax.experiment.description import Origin, name_of
from smartnoise_jax.experiment.grid import variants_of
from smartnoise_jax.experiment.jobs import jobs_by_arm, task_of
from smartnoise_jax.experiment.own_arms import own_arm_digests
from smartnoise_jax.experiment.results import gather_results
from smartnoise_jax.experiment.runner import Runner
from smartnoise_jax.experiment.store import folder as run_folder
from smartnoise_jax.experiment.store.schema import Results
from smartnoise_jax.progress import Progress

type Source = str | Path | pd.DataFrame | None


def run_experiment(
    config: Config,
    source: Source,
    out: Path | None,
    own_arms: Mapping[str, Arm],
    progress: Progress,
    checkpoint_seconds: float,
    held: contextlib.ExitStack,
) -> list[Path]:
    """Runs or resumes the config, and returns its folder and then those of its variants.

    The folders stay locked until `held` closes.
    """
    variants = [(setting, variant, False) for setting, variant in variants_of(config)]
    if config.evaluate.null:
        if not (task := task_of(variants[0][1])).is_ordered:
            raise InputError(f"a null run mirrors the target's moves, and a {task.name} has none.")
        if task.is_variance:
            raise InputError("a null run keeps the size of each move, and so every variance.")
        variants.append((variants[0][0], updated(variants[0][1], {"evaluate.null": False}), True))
    arms = [choose_arms(own.arms, own_arms, own.models, task_of(own)) for _, own, _ in variants]
    read = functools.lru_cache(1)(functools.partial(_read, source))
    progress("reading the data", 0)
    names = [""] + [
        "null" if is_null else f"variant-{number}"
        for number, (_, _, is_null) in enumerate(variants[1:], 1)
    ]
    summaries = []

    def run_one(number: int, root: Path | None) -> Path:
        """Returns the first variant's folder, which holds the others."""
        setting, variant, is_null = variants[number]
        table, futures = read(read_options(variant.data, task_of(variant))), None
        table_hash = run_folder.data_hash(table)
        if variant.backtest.futures:
            table, futures = set_futures_aside(table)
        if is_null:
            table, futures = surrogate(table, 0, variant.data.kind), None
        runner = Runner(variant, table, jobs_by_arm(arms[number], variant, own_arms))
        digests = own_arm_digests(runner)
        recorded = variant if number else config
        record = run_folder.new_record(recorded, table_hash, is_null, digests, runner.hardware())
        root = root or Path(from_primary(lambda: str(run_folder.default_folder(record))))
        folder = root / names[number]

        def begin() -> None:
            run_folder.claim(folder, record, held)
            for relative in [] if out else run_folder.relatives(root):
                run_folder.copy_arms(
                    relative / names[number], folder, arms[number].keys() - digests
                )
            runner.repair(folder)

        def report(text: str, share: float) -> None:
            progress(text, (number + share) / len(variants))

        def finish() -> None:
            origin = Origin(name_of(source), table_hash, is_null, setting, futures)
            results = gather_results(runner, folder, origin, variant)
            run_folder.finish(folder, results)
            summaries.append(_summary(folder, results))

        from_primary(begin)
        runner.run(folder, report, checkpoint_seconds)
        report("judging", 1)
        from_primary(finish)
        return root

    root = run_one(0, out)
    for number in range(1, len(variants)):
        run_one(number, root)
    from_primary(lambda: run_folder.list_variants(root, summaries[1:]))
    return [root / name for name in names]


def _read(source: Source, options: ReadOptions) -> Table:
    if source is None and options.kind == "series":
        raise InputError("a series has no demo data; name a file with --data=PATH.")
    return read_table(demo_bars() if source is None else source, options)


def _summary(folder: Path, results: Results) -> dict[str, Any]:
    return {
        "folder": folder.name,
        "setting": results["setting"],
        "is_null": results["data"]["is_null"],
        "headline": results["verdict"]["headline"] if results["verdict"] else "",
        "test": {name: arm["test"] for name, arm in results["arms"].items()},
    }
