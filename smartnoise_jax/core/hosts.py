"""Several hosts: each works on its share of the members, and all learn every result.

All hosts make the same calls in the same order. Until `join`, a process is the only host.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn, cast

import jax
import numpy as np

from smartnoise_jax.core import links
from smartnoise_jax.core.devices import try_all_cores
from smartnoise_jax.core.seeds import Again, MemberMapper, concatenate, member_count, take
from smartnoise_jax.errors import InputError

_LOST = "another host of this run has stopped. Run the same command again to resume."


class HostLost(ConnectionError):
    """Another process of the run has stopped."""


@dataclasses.dataclass
class _Group:
    host: int = 0
    links: dict[int, Connection] = dataclasses.field(default_factory=dict)  # by the other's number
    devices: tuple[int, ...] = ()  # how many each host has
    told: BaseException | None = None  # the latest error that every host has raised too


_group = _Group()


def join(coordinator: str, hosts: int, host: int, seconds: float = 300) -> None:
    """Makes this process one of several that share each later run. It starts JAX.

    Args:
        coordinator: `HOST:PORT` of host 0, which listens there until the others have come.
        hosts: How many there are.
        host: This one's number, from 0.
        seconds: How long to wait for the others.
    """
    if not 0 <= host < hosts:
        raise InputError(f"host must be from 0 to {hosts - 1}, not {host}.")
    try_all_cores()
    global _group
    _group = _Group(host)
    try:
        with together():
            if host:
                _group.links[0] = links.call(coordinator, host, hosts, seconds)
            elif hosts > 1:
                _admit(coordinator, hosts, seconds)
            _group.devices = tuple(from_every_host(jax.local_device_count()))
    except BaseException:
        _group = _Group()
        raise


def is_primary() -> bool:
    """True on the one host that reads and writes the run folder."""
    return _group.host == 0


def host_count() -> int:
    return len(_group.devices) or 1


def device_count() -> int:
    """The devices of all hosts."""
    return sum(_group.devices) or jax.local_device_count()


@contextlib.contextmanager
def together() -> Iterator[None]:
    """If the block fails on this host, the others stop too, and are told of any bad input."""
    try:
        yield
    except BaseException as error:
        is_told = isinstance(error, InputError | OSError) and not isinstance(error, HostLost)
        if error is not _group.told:
            _hang_up(f"host {_group.host}: {error}" if is_told else None)
        raise


def agree(facts: Mapping[str, str]) -> None:
    """Stops every host, naming the first difference, unless all state the same facts."""
    first, *others = from_every_host(dict(facts))
    for host, own in enumerate(others, 1):
        for name in first | own:
            if first.get(name) != own.get(name):
                _raise_on_all(
                    InputError(
                        f"the hosts differ in {name}: {first.get(name, 'none')} on host 0, "
                        f"{own.get(name, 'none')} on host {host}."
                    )
                )


def across_hosts(
    mapper: MemberMapper, members: Any, shared: Any, per_device: int, again: Again | None = None
) -> Any:
    """The mapper's results, with the members divided among the hosts by their devices."""
    if host_count() == 1:
        return mapper(members, shared, per_device, again)
    ends = -(-np.cumsum([0, *_group.devices]) * member_count(members) // device_count())
    mine = np.arange(ends[_group.host], ends[_group.host + 1])
    results = mapper(take(members, mine), shared, per_device, again) if len(mine) else None
    # Only the leaves travel; each host knows the tree.
    shares = from_every_host(jax.tree.leaves(results))
    tree = jax.tree.structure(results if len(mine) else mapper.result_shapes(members, shared))
    return jax.tree.unflatten(tree, concatenate([share for share in shares if share]))


def from_primary[T](fn: Callable[[], T]) -> T:
    """Calls `fn` on the primary host alone, and gives its error or its result to all.

    The result must be arrays and plain data. The others wait for as long as it takes.
    """
    try:
        result = fn() if is_primary() else None
    except (InputError, OSError) as error:
        from_every_host([None, str(error), isinstance(error, InputError)])
        _raise_on_all(error)
    result, problem, is_bad_input = from_every_host([result, None, False])[0]
    if problem is not None:
        _raise_on_all((InputError if is_bad_input else OSError)(problem))
    return cast(T, result)


def _raise_on_all(error: Exception) -> NoReturn:
    """The hosts are still in step, so they can go on to another run."""
    _group.told = error
    raise error


def _admit(address: str, hosts: int, seconds: float) -> None:
    with contextlib.closing(links.arrivals(address, seconds)) as arrivals:
        for host, count, link in arrivals:
            if count != hosts or host in _group.links or not 0 < host < hosts:
                _group.links[hosts] = link  # to be told why
                if count != hosts:
                    _fail(f"host 0 expects {hosts} hosts, and host {host} expects {count}.")
                _fail(f"two hosts have the number {host}.")
            _group.links[host] = link
            if len(_group.links) == hosts - 1:
                return
    absent = min(set(range(1, hosts)) - set(_group.links))
    where = f"{address}, a loopback address," if links.is_loopback(address) else address
    _fail(f"host {absent} did not join at {where} within {seconds:g} s.")


def from_every_host(value: Any) -> list[Any]:
    """Each host's value, by number. A message holds values by host, or else a problem's text."""
    if any(link.closed for link in _group.links.values()):
        raise HostLost("an earlier error has parted the hosts; call join again on each.")
    values = {_group.host: value}
    if is_primary():
        waiting = list(_group.links.values())
        while waiting:
            link = cast(Connection, wait(waiting)[0])
            values |= _receive(link)
            waiting.remove(link)
        for host, link in _group.links.items():
            _send(link, {other: values[other] for other in values if other != host})
    else:
        _send(_group.links[0], values)
        values |= _receive(_group.links[0])
    return [values[host] for host in sorted(values)]


def _send(link: Connection, message: dict[int, Any] | str) -> None:
    # If the host has gone, the next read will say so, or find the reason that it left.
    with contextlib.suppress(OSError):
        link.send_bytes(links.encode(message))


def _receive(link: Connection) -> dict[int, Any]:
    try:
        message = links.decode(link.recv_bytes())
    except (EOFError, OSError) as error:
        raise HostLost(_LOST) from error
    except ValueError:
        _fail("another host sent what this release of smartnoise_jax cannot read.")
    if isinstance(message, str):
        _fail(message)
    return message


def _fail(problem: str) -> NoReturn:
    _hang_up(problem)
    raise InputError(problem)


def _hang_up(problem: str | None) -> None:
    for link in _group.links.values():
        if problem:
            _send(link, problem.encode(errors="backslashreplace").decode())  # any file's name
        link.close()
