"""`smartnoise update`: refits a finished run on newer data."""

from absl import flags

from smartnoise_jax.cli.shared import define_set_flag, require, set_up_jax
from smartnoise_jax.progress import progress_bar
lazy from smartnoise_jax import api
lazy from smartnoise_jax.experiment.config import parse_overrides
lazy from smartnoise_jax.report.terminal import print_update


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("run", None, "a finished run's folder", flag_values=values)
    flags.DEFINE_string("data", None, "the whole history, with the new rows", flag_values=values)
    define_set_flag(values, "data.date_order=dmy")


def main(values: flags.FlagValues) -> None:
    require(values, "run", "data")
    set_up_jax()
    run, settings = api.load_run(values.run), dict(parse_overrides(values.set))
    with progress_bar() as progress:
        update = api.update(run, values.data, settings=settings, progress=progress)
    print_update(update)
