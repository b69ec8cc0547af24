"""`smartnoise predict`: a finished run's forecasts for new data, as CSV."""

import sys

from absl import flags

from smartnoise_jax.cli.shared import define_set_flag, require, set_up_jax
lazy from smartnoise_jax import api
lazy from smartnoise_jax.data.export import write_csv
lazy from smartnoise_jax.experiment.config import parse_overrides
lazy from smartnoise_jax.experiment.predict import default_arm


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("run", None, "a finished run's folder", flag_values=values)
    flags.DEFINE_string("data", None, "a data file, a folder or a ZIP", flag_values=values)
    flags.DEFINE_string(
        "arm",
        None,
        "any arm; by default the network that did best on validation",
        flag_values=values,
    )
    flags.DEFINE_integer(
        "origins",
        None,
        "from how many of each symbol's latest rows to forecast; 0: all. By default 1 for paths",
        lower_bound=0,
        flag_values=values,
    )
    flags.DEFINE_bool("latest", False, "only from the data's last date", flag_values=values)
    define_set_flag(values, "data.date_order=dmy")


def main(values: flags.FlagValues) -> None:
    require(values, "run", "data")
    set_up_jax()
    run = api.load_run(values.run)
    arm = values.arm or default_arm(run)
    settings = dict(parse_overrides(values.set))
    forecasts = api.predict(
        run, values.data, arm=arm, origins=values.origins, latest=values.latest, settings=settings
    )
    seeds = ": the mean and spread over its seeds" if run.arm(arm)["is_network"] else ""
    heading = f"Forecasts of {arm}{seeds}."
    print(heading, *forecasts.attrs["remarks"], sep="\n", file=sys.stderr)
    write_csv(forecasts, sys.stdout)
