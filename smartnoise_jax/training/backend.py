"""All that training does differently on a CPU and on an accelerator. No result depends on it."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.core import devices
from smartnoise_jax.core.hosts import device_count
from smartnoise_jax.core.seeds import member_count, take

# On a CPU, a call should hold about this many windows, so that its overhead does not count.
_WINDOWS_PER_CALL = 10_000
_PIECE = 32
_MOST_CORES = 4  # for one member: each has its own copy of the gradient's program to compile
_ROUND_SECONDS = 5.0
_USABLE = 0.8  # of an accelerator's free memory


def scoring_chunk(cells: int) -> int:
    """How many windows of so many cells are scored at once."""
    most, most_cells = (128, 2**19) if devices.on_cpu() else (2048, 2**24)
    return min(most, max(most_cells // cells, 8))


def piece_size(batch: int) -> int:
    """A batch is cut into pieces that are small enough for a CPU core's cache."""
    return next(
        (rows for rows in range(_PIECE, min(batch, 2 * _PIECE) + 1) if batch % rows == 0), batch
    )


def windows_in_gradient(batch: int) -> int:
    """How many windows have their activations in memory at once."""
    return piece_size(batch) if devices.on_cpu() else batch


def summed_gradient(
    loss: Callable[[Any, Any, PRNGKeyArray], Array],
    params: Any,
    batch: Any,
    key: PRNGKeyArray,
    cores: int,
) -> Any:
    """Of `loss(params, piece, key)`, summed over the batch's pieces, each with its own key."""
    if not devices.on_cpu() and not _draws(functools.partial(loss, params, batch), key):
        return jax.grad(loss)(params, batch, key)
    count = member_count(batch) // piece_size(member_count(batch))
    pieces = jax.tree.map(lambda leaf: leaf.reshape(count, -1, *leaf.shape[1:]), batch)
    pieces = pieces, jax.random.split(key, count)
    if not devices.on_cpu():
        return jax.grad(lambda at: jax.vmap(loss, (None, 0, 0))(at, *pieces).sum())(params)
    gradient, total = jax.jit(jax.grad(loss)), optax.tree.zeros_like(params)
    first, *others = np.array_split(np.arange(count), min(cores, count))

    def add(total: Any, piece: Any) -> tuple[Any, None]:
        return optax.tree.add(total, gradient(params, *piece)), None

    # XLA runs loops that do not wait for each other on different cores. The sum keeps its order.
    total = jax.lax.scan(add, total, take(pieces, slice(len(first))))[0]
    for own in others:
        slopes = jax.lax.map(lambda piece: gradient(params, *piece), take(pieces, own))
        total = functools.reduce(optax.tree.add, (take(slopes, i) for i in range(len(own))), total)
    return total


def _draws(fn: Callable[[PRNGKeyArray], Any], key: PRNGKeyArray) -> bool:
    """Whether the function uses its key."""
    traced = jax.make_jaxpr(fn)(key).jaxpr
    return any(used is traced.invars[0] for step in traced.eqns for used in step.invars)


def rounds(needed: Array, most: int) -> Any:
    """A loop's length. An accelerator waits for the host in each round of one that is not fixed."""
    return needed if devices.on_cpu() else most


def repeated(step: Callable[[Array, Any], Any], state: Any, needed: Array, most: int) -> Any:
    """The state after `step(number, state)` for each number below `needed`."""

    def if_needed(number: Array, state: Any) -> Any:
        return optax.tree.where(number < needed, step(number, state), state)

    return jax.lax.fori_loop(
        0, rounds(needed, most), step if devices.on_cpu() else if_needed, state
    )


def cores_per_member(members: int) -> int:
    return min(max(device_count() // members, 1), _MOST_CORES) if devices.on_cpu() else 1


def seconds_of_round() -> float:
    """For how long a group goes on to further epochs before its state comes back to the host."""
    return 0.0 if devices.on_cpu() else _ROUND_SECONDS


def this_round(active: NDArray, epochs_done: NDArray) -> NDArray:
    """Members that would leave cores idle sit this round out, and go first in the next."""
    if not devices.on_cpu() or len(active) <= device_count():
        return active
    behind_first = active[np.argsort(epochs_done[active], kind="stable")]
    return behind_first[: len(active) - len(active) % device_count()]


def group_size(
    total: int, windows: int, most: int, compiled: Callable[[int], jax.stages.Compiled]
) -> int:
    """How many a device takes in one call, of `total` members that train on `windows` each.

    It stays the same as members finish, so one compilation serves. `most` is a first guess at how
    many an accelerator holds; the program compiled for a size says whether it does.
    """
    if devices.on_cpu():
        return max(min(_WINDOWS_PER_CALL // windows, total // device_count() // 16), 1)
    share, room = math.ceil(total / device_count()), accelerator_room()
    while True:
        size = math.ceil(share / math.ceil(share / most))  # equal groups waste the fewest places
        if size == 1 or room is None or (needed := working_bytes(compiled(size))) <= room:
            return size
        most = max(int(size * room / needed), 1)


def accelerator_room() -> float | None:
    """The bytes that a program may take of a device's own memory; None if it has none."""
    stats = jax.local_devices()[0].memory_stats()
    return _USABLE * (stats["bytes_limit"] - stats["bytes_in_use"]) if stats else None


def working_bytes(program: jax.stages.Compiled) -> int:
    """Beside the shared data. The members that go in are no larger than those that come out."""
    figures: Any = program.memory_analysis()
    return figures.temp_size_in_bytes + 3 * figures.output_size_in_bytes  # two groups are under way
