"""`smartnoise report`: a finished run's report again, from its saved results."""

from absl import flags

from smartnoise_jax.cli.shared import define_set_flag, require
lazy from smartnoise_jax.experiment.config import parse_overrides
lazy from smartnoise_jax.experiment.store.saved_run import load_run
lazy from smartnoise_jax.experiment.trading import repriced
lazy from smartnoise_jax.report.page import write_report
lazy from smartnoise_jax.report.terminal import print_run


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("run", None, "a finished run's folder", flag_values=values)
    define_set_flag(values, "backtest.cost=0.001")


def main(values: flags.FlagValues) -> None:
    require(values, "run")
    run = load_run(values.run)
    run = repriced(run, dict(parse_overrides(values.set))) if values.set else run
    write_report(run)
    for variant in () if values.set else run.results["variants"]:
        if (folder := run.folder / variant["folder"]).is_dir():
            write_report(load_run(folder))
    print_run(run)
