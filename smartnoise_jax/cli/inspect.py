"""`smartnoise inspect`: what a data source is read as."""

import sys

from absl import flags

from smartnoise_jax.cli.shared import define_set_flag, require
lazy from smartnoise_jax.data.export import write_csv
lazy from smartnoise_jax.data.read import read_table
lazy from smartnoise_jax.data.summary import describe, remarks
lazy from smartnoise_jax.experiment.config import load_config
lazy from smartnoise_jax.experiment.dataset import read_options
lazy from smartnoise_jax.experiment.jobs import task_of

_BAR_COLUMNS = ["timestamp", "symbol", "open", "high", "low", "close", "volume"]


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("data", None, "a data file, a folder or a ZIP", flag_values=values)
    flags.DEFINE_bool("csv", False, "print the clean table, not a summary", flag_values=values)
    flags.DEFINE_string("config", "demo", "a preset's name or a TOML file", flag_values=values)
    define_set_flag(values, "data.date_order=dmy")


def main(values: flags.FlagValues) -> None:
    require(values, "data")
    config = load_config(values.config, values.set)
    options = config.data
    if options.kind == "series":  # which of its columns are read depends on the task
        options = read_options(options, task_of(config))
    table = read_table(values.data, options)
    if not values.csv:
        print(describe(table))
        return
    frame = table.frame.assign(timestamp=table.as_written(table.frame["timestamp"]))
    if table.is_bars:
        frame = frame.reindex(columns=[*_BAR_COLUMNS, *table.extras])
    write_csv(frame, sys.stdout)
    for remark in remarks(table):
        print(remark, file=sys.stderr)
