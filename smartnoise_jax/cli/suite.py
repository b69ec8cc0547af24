"""`smartnoise suite`: every arm on every task."""

import functools
import sys
from pathlib import Path

from absl import flags
lazy import pandas as pd

from smartnoise_jax.cli.shared import define_set_flag, set_up_jax
from smartnoise_jax.errors import InputError
from smartnoise_jax.progress import progress_bar
lazy from smartnoise_jax import api
lazy from smartnoise_jax.data.export import write_csv
lazy from smartnoise_jax.experiment.config import parse_overrides
lazy from smartnoise_jax.studies.suite import GROUPS, score_rows
lazy from smartnoise_jax.studies.suite_tables import suite_tables
lazy from smartnoise_jax.studies.trial import STAGES, Trial

_SOURCES = {
    "equities": "daily stock bars from 2007 on",
    "crypto": "minute bars from 2020 to mid-2021",
    "ett": "ETTh1.csv of the ETT data set",
    "weather": "weather.csv of vega-datasets",
    "benchmarks": "a folder with ETTh1, ETTh2, ETTm1, national_illness and exchange_rate as CSV",
    "ucr": "a folder with .ts files of the UCR and UEA archives",
}


def define_flags(values: flags.FlagValues) -> None:
    for name, what in _SOURCES.items():
        flags.DEFINE_string(name, None, f"the path of {what}", flag_values=values)
    flags.DEFINE_list("tasks", [], "only these tasks or groups, between commas", flag_values=values)
    flags.DEFINE_string("out", "runs/suite", "the folder for the tasks' runs", flag_values=values)
    flags.DEFINE_bool("test", False, "also score the test periods", flag_values=values)
    define_set_flag(values, "seeds=10")


def main(values: flags.FlagValues) -> None:
    set_up_jax()
    tasks = [(group, name, task) for group, own in GROUPS.items() for name, task in own.items()]
    names = [*GROUPS, *(name for _, name, _ in tasks)]
    if unknown := set(values.tasks) - set(names):
        raise InputError(f"unknown task {min(unknown)!r}; the choices are {', '.join(names)}.")
    out, scores = Path(values.out, STAGES[values.test]), []
    paths = {flag: values[flag].value for flag in _SOURCES}
    changes = dict(parse_overrides(values.set))

    def run(name: str, config: api.Config, source: api.Source) -> api.Run:
        with progress_bar() as progress:
            return api.run(config, source, out / name, progress=progress)

    for group, name, task in tasks:
        if values.tasks and {group, name}.isdisjoint(values.tasks):
            continue
        if task.flag and not paths[task.flag]:
            print(f"{name} is skipped: give its data with --{task.flag}.", file=sys.stderr)
            continue
        print(f"{name} is running.", file=sys.stderr)
        trial = Trial(paths, changes, values.test, functools.partial(run, name))
        scores += [score_rows(group, name, scored) for scored in task.perform(trial)]
        table = pd.concat(scores, ignore_index=True)
        out.mkdir(parents=True, exist_ok=True)
        write_csv(table, out / "scores.csv")
    if not scores:
        raise InputError("no task had its data.")
    for (stage, group), own in table.groupby(["stage", "group"], sort=False):
        print(f"\n## {stage}: {group}\n\n{suite_tables(own)}")
