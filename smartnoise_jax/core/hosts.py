"""Several hosts: each works on its share of the members, and all learn every result."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax.experimental import multihost_utils

from smartnoise_jax.core.seeds import concatenate, member_count, take
from smartnoise_jax.errors import InputError

T = TypeVar("T")


class HostLost(ConnectionError):
    """Another process of the run has stopped."""


def is_primary() -> bool:
    """True on the one host that reads and writes the run folder."""
    return jax.process_index() == 0


def across_hosts(fn: Callable[[Any], Any], members: Any) -> Any:
    """`fn(members)`, with the members divided among the hosts."""
    if jax.process_count() == 1:
        return fn(members)
    numbers = np.array_split(np.arange(member_count(members)), jax.process_count())
    mine = numbers[jax.process_index()]
    shares = from_every_host(fn(take(members, mine)) if len(mine) else None)
    return concatenate([share for share in shares if share is not None])


def from_primary(fn: Callable[[], T]) -> T:
    """Calls `fn` on the primary host alone, and gives its result or its error to all."""
    result, problem = None, None
    try:
        result = fn() if is_primary() else None
    except (InputError, OSError) as error:
        problem = error
    result, problem = from_every_host((result, problem))[0]
    if problem:
        raise problem
    return cast(T, result)


def from_every_host(value: Any) -> list[Any]:
    if jax.process_count() == 1:
        return [value]
    payload = np.frombuffer(pickle.dumps(value), np.uint8)
    try:
        sizes = multihost_utils.process_allgather(np.uint32(len(payload)))
        # Few distinct lengths mean few compilations.
        padded = np.pad(payload, (0, 2 ** int(sizes.max()).bit_length() - len(payload)))
        payloads = multihost_utils.process_allgather(padded)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise HostLost(
            "another host of this run has stopped. Run the same command again to resume."
        ) from error
    return [pickle.loads(data[:size]) for data, size in zip(payloads, sizes, strict=True)]
