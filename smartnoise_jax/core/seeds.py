"""Runs a function of one member, such as a seed, over any number of members and devices."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
lazy from jaxtyping import PRNGKeyArray

from smartnoise_jax.core import devices

# From a group's results and the seconds that it has had, whether to call the function on them.
Again = Callable[[Any, float], bool]
# Or XLA ends a process that was suspended while one device of a team waited for another.
_PATIENT = {
    f"xla_cpu_collective_call_{limit}_seconds": 10**8
    for limit in ("warn_stuck", "terminate_timeout")
}


class MemberMapper:
    """Maps `fn(member, shared)` over the leading axis of `members`, on this host's devices.

    Call it as `mapper(members, shared, per_device)`. Members go through in groups of `per_device`
    a device, so one compilation serves any count. The results are stacked as NumPy arrays.
    Pass large data as `shared`, placed once with `share`: closed over, it is compiled in.

    Args:
        fn: A JAX function of one member and of what all members share. Both may be pytrees.
        vectorise: True runs a device's members at once, with `vmap`, and False one after another.
            By default it is False on a CPU only.
        team: So many devices get each member, and may divide its work over `devices.TEAM_AXIS`.

    >>> mapper = MemberMapper(lambda factor, rows: factor * rows.sum())
    >>> mapper(np.array([1.0, 2.0, 3.0]), devices.share(np.ones(10))).tolist()
    [10.0, 20.0, 30.0]
    """

    def __init__(
        self, fn: Callable[[Any, Any], Any], vectorise: bool | None = None, team: int = 1
    ) -> None:
        # A function of its own, or JAX would reuse another mapper's trace of `fn`.
        self._fn = jax.jit(lambda member, shared: fn(member, shared), inline=True)
        self._vectorise, mesh = vectorise, devices.mesh(team)
        apart, alike = PartitionSpec(devices.DEVICE_AXIS), PartitionSpec()
        self._devices, specs = mesh.size // team, (apart, apart, alike)
        self._places = tuple(NamedSharding(mesh, spec) for spec in specs)
        mapped = jax.shard_map(
            self.on_device, mesh=mesh, in_specs=specs, out_specs=apart, check_vma=False
        )
        self._mapped = jax.jit(mapped, compiler_options=_PATIENT if team > 1 else None)

    def __call__(
        self, members: Any, shared: Any = None, per_device: int = 1, again: Again | None = None
    ) -> Any:
        """The results for all members, stacked on the host.

        If `fn` gives a member, `again` may keep a group on the devices for further calls.
        """
        return concatenate(list(self.groups(members, shared, per_device, again)))

    def on_device(self, members: Any, is_real: Any, shared: Any) -> Any:
        """What one device does with its share of a group."""
        if self._vectorise or (self._vectorise is None and not devices.on_cpu()):
            return jax.vmap(self._fn, (0, None))(members, shared)

        # A CPU core is fastest on one member at a time, whose weights stay in its cache.
        def unless_padding(place: tuple[Any, Any]) -> Any:
            shapes = self._fn.eval_shape(place[0], shared)
            blank = jax.tree.map(jax.numpy.zeros_like, shapes)
            return jax.lax.cond(place[1], self._fn, lambda *_: blank, place[0], shared)

        return jax.lax.map(unless_padding, (members, is_real))

    def result_shapes(self, members: Any, shared: Any) -> Any:
        """One member's result, as shapes only."""
        return self._fn.eval_shape(take(members, 0), shared)

    def compiled(self, members: Any, shared: Any, per_device: int) -> jax.stages.Compiled:
        """The program that a call will run, and will not have to compile again."""
        return self._mapped.lower(*self._placed(members, shared, per_device, 0)).compile()

    def groups(
        self, members: Any, shared: Any, per_device: int, again: Again | None = None
    ) -> Iterator[Any]:
        """The results, a group at a time."""
        count, size = member_count(members), self._devices * per_device
        running = None
        for first in range(0, count, size):
            group, *rest = self._placed(members, shared, per_device, first)
            began, group = time.monotonic(), self._mapped(group, *rest)
            while again and again(group, time.monotonic() - began):
                group = self._mapped(group, *rest)
            # Starting a group before collecting the previous one keeps the devices busy.
            if running:
                yield _collect(*running)
            running = group, np.argsort(self._dealt(per_device))[: count - first]
        if running:
            yield _collect(*running)

    def _dealt(self, per_device: int) -> np.ndarray:
        """A group's members, dealt to the devices like cards, so that a short group uses all."""
        return np.arange(self._devices * per_device).reshape(per_device, -1).T.ravel()

    def _placed(self, members: Any, shared: Any, per_device: int, first: int) -> Any:
        # The last member fills the places that are left over.
        places, last = first + self._dealt(per_device), member_count(members) - 1
        group = take(members, np.minimum(places, last))
        return jax.device_put((group, places <= last, shared), self._places)


def map_seeds(fn: Callable[[PRNGKeyArray], Any], count: int) -> Any:
    """Runs `fn(jax.random.key(seed))` for seeds `0..count-1`, spread over all local devices.

    Beyond rounding, a seed's result does not depend on the count or the devices. On a CPU, call
    `use_all_cores()` first.

    Args:
        fn: A JAX function from a key to a pytree of arrays. It is compiled.
        count: How many seeds; at least 1.

    Returns:
        What `fn` returns, with a leading axis of `count` on every leaf.

    >>> map_seeds(lambda key: jax.random.normal(key, (3,)), 25).shape
    (25, 3)
    """
    if count < 1:
        raise ValueError(f"map_seeds needs at least one seed, got {count}.")
    mapper = MemberMapper(lambda seed, _: fn(jax.random.key(seed)))
    per_device = math.ceil(count / jax.local_device_count())
    (results,) = mapper.groups(np.arange(count, dtype=np.int32), None, per_device)
    return jax.tree.map(jax.numpy.asarray, results)


def member_count(members: Any) -> int:
    return len(jax.tree.leaves(members)[0])


def take(members: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], members)


def concatenate(groups: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *groups)


def _collect(results: Any, order: np.ndarray) -> Any:
    return take(jax.device_get(results), order)
