"""`smartnoise run`: one experiment, from data to verdict."""

import os
import sys

from absl import flags

from smartnoise_jax.cli.shared import define_set_flag, progress_bar, set_up_jax
from smartnoise_jax.errors import InputError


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
    flags.DEFINE_bool(
        "distributed", False, "join the hosts of a Slurm, MPI or TPU job", flag_values=values
    )
    flags.DEFINE_string(
        "coordinator", None, "or join by hand: HOST:PORT of host 0", flag_values=values
    )
    flags.DEFINE_integer("hosts", None, "with --coordinator: how many", 1, flag_values=values)
    flags.DEFINE_integer(
        "host", None, "with --coordinator: this one, from 0", 0, flag_values=values
    )


def main(values: flags.FlagValues) -> None:
    from smartnoise_jax.experiment.config import load_config

    config = load_config(values.config, [*values.set, *["evaluate.null=true"] * values.null])
    set_up_jax()
    _join_hosts(values)

    from smartnoise_jax import api
    from smartnoise_jax.core.hosts import HostLost, is_primary
    from smartnoise_jax.report.terminal import print_run

    try:
        with progress_bar(is_primary()) as progress:
            run = api.run(
                config,
                values.data,
                values.out,
                progress=progress,
                checkpoint_seconds=values.checkpoint_seconds,
            )
    except HostLost as error:
        print(f"smartnoise: {error}", file=sys.stderr, flush=True)
        os._exit(3)  # an orderly exit would wait for the lost host
    if is_primary():
        print_run(run)


def _join_hosts(values: flags.FlagValues) -> None:
    import jax

    by_hand = (values.coordinator, values.hosts, values.host)
    if any(value is not None for value in by_hand):
        if None in by_hand or values.host >= values.hosts:
            raise InputError("--coordinator, --hosts and --host (below --hosts) go together.")
        jax.distributed.initialize(
            *by_hand,
            cluster_detection_method="deactivate",
            coordinator_bind_address=values.coordinator,  # by default, every interface
        )
    elif values.distributed:
        try:
            jax.distributed.initialize()
        except ValueError:
            raise InputError("found no cluster; give --coordinator, --hosts and --host.") from None
