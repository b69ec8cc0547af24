"""The flags that make a command one host of several."""

import math
import os

from absl import flags
lazy import jax
lazy from jax._src.clusters import ClusterEnv

from smartnoise_jax.errors import InputError
lazy from smartnoise_jax.core import hosts
lazy from smartnoise_jax.core.links import is_loopback


def define_host_flags(values: flags.FlagValues) -> None:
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


def join_hosts(values: flags.FlagValues) -> None:
    coordinator, count, host = given = values.coordinator, values.hosts, values.host
    if values.distributed and None in given:
        coordinator, count, host = _detected(*given)
    elif given == (None, None, None):
        return
    if None in (coordinator, count, host) or host >= count:
        raise InputError("--coordinator, --hosts and --host (below --hosts) go together.")
    if host:  # hosts may share a home, and must not write the same cache entry at once
        jax.config.update("jax_persistent_cache_min_compile_time_secs", math.inf)
    hosts.join(coordinator, count, host)


def _detected(coordinator: str | None, count: int | None, host: int | None) -> tuple[str, int, int]:
    """Fills in what the flags leave open, and keeps this task to its own GPU, as JAX would."""
    coordinator, count, host, gpus = ClusterEnv.auto_detect_unset_distributed_params(
        coordinator, count, host, None, None, initialization_timeout=300
    )
    if coordinator is None or count is None or host is None:
        raise InputError("found no cluster; give --coordinator, --hosts and --host.")
    # Debian and Ubuntu map a machine's own name to 127.0.1.1.
    if os.environ.get("SLURM_STEP_NUM_NODES", "1") != "1" and is_loopback(coordinator):
        raise InputError(
            f"{coordinator} is a loopback address here, which other nodes cannot reach; "
            "add --coordinator=IP:PORT with the first node's address."
        )
    if gpus:
        for platform in ("cuda", "rocm"):
            jax.config.update(f"jax_{platform}_visible_devices", ",".join(map(str, gpus)))
    return coordinator, count, host
