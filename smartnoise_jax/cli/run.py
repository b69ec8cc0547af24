"""`smartnoise run`: one experiment, from data to verdict."""

import sys

from absl import flags

from smartnoise_jax.cli.cluster import define_host_flags, join_hosts
from smartnoise_jax.cli.shared import define_set_flag, set_up_jax
from smartnoise_jax.progress import progress_bar
lazy from smartnoise_jax import api
lazy from smartnoise_jax.core.hosts import HostLost, is_primary, together
lazy from smartnoise_jax.experiment.config import load_config
lazy from smartnoise_jax.report.terminal import print_run

_EXIT_HOST_LOST = 3


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("config", "demo", "a preset's name or a TOML file", flag_values=values)
    flags.DEFINE_string("data", None, "a data file, a folder or a ZIP", flag_values=values)
    flags.DEFINE_string(
        "out", None, "the run folder; by default a new one under runs/", flag_values=values
    )
    define_set_flag(values, "seeds=25")
    flags.DEFINE_bool(
        "null", False, "also run on a surrogate with no predictable direction", flag_values=values
    )
    flags.DEFINE_float(
        "checkpoint_seconds", 30, "the least time between checkpoints", 0, flag_values=values
    )
    define_host_flags(values)


def main(values: flags.FlagValues) -> None:
    set_up_jax()
    try:
        join_hosts(values)  # first, so that all hear of a mistake on any one
        with together():
            _run(values)
    except HostLost as error:
        print(f"smartnoise: {error}", file=sys.stderr)
        sys.exit(_EXIT_HOST_LOST)


def _run(values: flags.FlagValues) -> None:
    changes = [*values.set, "evaluate.null=true"] if values.null else values.set
    config = load_config(values.config, changes)

    with progress_bar(is_primary()) as progress:
        run = api.run(
            config,
            values.data,
            values.out,
            progress=progress,
            checkpoint_seconds=values.checkpoint_seconds,
        )
    if is_primary():
        print_run(run)
