"""All that training does differently on a CPU and on an accelerator. No result depends on it."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.core import devices
from smartnoise_jax.core.hosts import device_count
from smartnoise_jax.core.seeds import member_count, take

# On a CPU, a call should hold about this many windows, so that its overhead does not count.
_WINDOWS_PER_CALL = 30_000
_WINDOWS_PER_ROUND = 1000  # of one member, whose state is copied once a round
_SCORED_FOR_ONE_TRAINED = 4  # windows that take as long
_PIECE = 32
_LEAST_PRODUCTS = 10**7  # for one core in a step; for fewer, meeting costs more than it saves
_ROUND_SECONDS = 5.0
COPIES_OF_STATE = 3  # on a device: going in, coming out, and the previous group's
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
) -> Any:
    """Of `loss(params, piece, key)`, summed over the batch's pieces, each with its own key."""
    if not devices.on_cpu() and not _uses_key(functools.partial(loss, params, batch), key):
        return jax.grad(loss)(params, batch, key)
    count = member_count(batch) // piece_size(member_count(batch))
    pieces = jax.tree.map(lambda leaf: leaf.reshape(count, -1, *leaf.shape[1:]), batch)
    pieces = pieces, jax.random.split(key, count)
    if not devices.on_cpu():
        return jax.grad(lambda at: jax.vmap(loss, (None, 0, 0))(at, *pieces).sum())(params)

    def gradient(piece: Any) -> Any:
        return jax.grad(loss)(params, *piece)

    def add(total: Any, piece: Any) -> tuple[Any, None]:
        return optax.tree.add(total, gradient(piece)), None

    zeros = optax.tree.zeros_like(params)
    if (team := jax.sharding.get_abstract_mesh().shape.get(devices.TEAM_AXIS, 1)) > 1:
        return _sum_over_team(gradient, pieces, zeros, count // team)
    return jax.lax.scan(add, zeros, pieces)[0]


def _sum_over_team(fn: Callable[[Any], Any], pieces: Any, zeros: Any, each: int) -> Any:
    """Each core takes so many pieces. The sum has one core's order, and so the same last bit."""
    own = take(pieces, jax.lax.axis_index(devices.TEAM_AXIS) * each + np.arange(each))
    unflatten = ravel_pytree(zeros)[1]  # so that the team meets once
    values = jax.lax.map(lambda piece: ravel_pytree(fn(piece))[0], own)
    values = jax.vmap(unflatten)(jax.lax.all_gather(values, devices.TEAM_AXIS, tiled=True))
    return jax.lax.scan(lambda total, own: (optax.tree.add(total, own), None), zeros, values)[0]


def _uses_key(fn: Callable[[PRNGKeyArray], Any], key: PRNGKeyArray) -> bool:
    traced = jax.make_jaxpr(fn)(key).jaxpr
    return any(used is traced.invars[0] for step in traced.eqns for used in step.invars)


def rounds(needed: Array, most: int) -> Any:
    """A loop's length. An accelerator waits for the host in each round of one that is not fixed."""
    return needed if devices.on_cpu() else most


def if_needed(is_needed: Array, new: Any, old: Any) -> Any:
    """Undoes a step or an epoch that an accelerator took only to keep up with other members."""
    return new if devices.on_cpu() else optax.tree.where(is_needed, new, old)


def team_size(members: int, batch: int, products: int) -> int:
    """How many CPU cores share each member's pieces, if a window takes so many multiplications."""
    if not devices.on_cpu():
        return 1
    common = math.gcd(jax.local_device_count(), batch // piece_size(batch))
    most = min(device_count() // members, batch * products // _LEAST_PRODUCTS, common)
    return max((size for size in range(2, most + 1) if common % size == 0), default=1)


def epochs_of_call(trained: int, scored: int) -> int:
    """How many epochs of so many windows a member takes in one call, unless it finishes."""
    windows = trained + scored // _SCORED_FOR_ONE_TRAINED
    return max(_WINDOWS_PER_ROUND // windows, 1) if devices.on_cpu() else 1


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
    share = math.ceil(total / device_count())
    if devices.on_cpu():  # a group's states are copied, so it holds only a part of all
        return max(min(_WINDOWS_PER_CALL // windows, share // 4), 1)
    room = accelerator_room()
    while True:
        size = math.ceil(share / math.ceil(share / most))  # equal groups waste the fewest places
        if size == 1 or room is None or (needed := working_bytes(compiled(size))) <= room:
            return size
        most = max(int(size * room / needed), 1)


def accelerator_room() -> float | None:
    """The bytes that a program may take of a device's own memory; None if it has none."""
    if not (stats := jax.local_devices()[0].memory_stats()):
        return None
    # Not "bytes_in_use", which also counts the working memory of a program that is under way.
    return _USABLE * max(stats["bytes_limit"] - sum(own.nbytes for own in jax.live_arrays()), 1)


def working_bytes(program: jax.stages.Compiled) -> int:
    """Beside the shared data. The members that go in are no larger than those that come out."""
    figures: Any = program.memory_analysis()
    return figures.temp_size_in_bytes + COPIES_OF_STATE * figures.output_size_in_bytes
