"""One TCP connection from each host to host 0, and the plain data that crosses it.

Members share no gradients, so hosts need no collectives. Those of `jax.distributed` would open more
ports, time out on a slow host, and abort the process when one is lost.
"""

import contextlib
import ipaddress
import socket
import struct
import time
from collections.abc import Generator
from multiprocessing.connection import Connection
from typing import Any

import jax
import msgspec
import numpy as np

from smartnoise_jax.errors import InputError

_GREETING = struct.Struct("!10sII")  # the program's name, the host's number, how many hosts
_NAME = b"smartnoise"
_GREETING_SECONDS = 5
_RETRY_SECONDS = 0.2
# The kernel answers these probes, so a busy host passes and a vanished one fails in two minutes.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}


def encode(value: Any) -> bytes:
    """MessagePack, with arrays as their type, shape and bytes."""
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def decode(message: bytes) -> Any:
    """Builds nothing but numbers, text, lists, dicts and arrays."""
    return msgspec.msgpack.decode(message, ext_hook=_unpack_array)


def arrivals(address: str, seconds: float) -> Generator[tuple[int, int, Connection]]:
    """Listens at `address` alone, and yields each caller's number, count of hosts and link."""
    family, place = _resolve(address)
    deadline = time.monotonic() + seconds
    try:
        server = socket.create_server(place, family=family)
    except OSError as error:
        raise InputError(f"host 0 cannot listen at {address}: {error.strerror}.") from None
    with server:
        while (left := deadline - time.monotonic()) > 0:
            server.settimeout(left)
            # Whatever does not greet as a host, such as a health check, is hung up on.
            with contextlib.suppress(OSError, struct.error), server.accept()[0] as caller:
                caller.settimeout(_GREETING_SECONDS)
                name, host, count = _GREETING.unpack(caller.recv(_GREETING.size))
                if name == _NAME:
                    yield host, count, _link(caller)


def call(address: str, host: int, count: int, seconds: float) -> Connection:
    """The link to host 0, which may start later."""
    _, place = _resolve(address)
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        with contextlib.suppress(OSError), socket.create_connection(place[:2], left) as line:
            line.sendall(_GREETING.pack(_NAME, host, count))
            return _link(line)
        time.sleep(_RETRY_SECONDS)
    raise InputError(f"host 0 did not answer at {address} within {seconds:g} s.")


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(_resolve(address)[1][0]).is_loopback


def _resolve(address: str) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    name, _, port = address.rpartition(":")
    if not (name and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"the coordinator must be HOST:PORT, not {address!r}.")
    try:
        found = socket.getaddrinfo(name.strip("[]"), int(port), type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise InputError(f"the coordinator's name {name!r} is not known here.") from None
    family, *_, place = min(found)  # IPv4 first, so that every host picks the same
    return family, place


def _link(line: socket.socket) -> Connection:
    line.setblocking(True)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEPALIVE.items():
        if hasattr(socket, option):
            line.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return Connection(line.detach())  # use its send_bytes and recv_bytes only: send and recv pickle


def _pack_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray | jax.Array) or value.dtype.hasobject:
        raise TypeError(f"hosts exchange only arrays and plain data, not {type(value).__name__}.")
    parts = str(value.dtype), value.shape, value.tobytes()
    return msgspec.msgpack.Ext(0, msgspec.msgpack.encode(parts))


def _unpack_array(_: int, packed: memoryview) -> np.ndarray:
    dtype, shape, data = msgspec.msgpack.decode(packed, type=tuple[str, list[int], bytearray])
    return np.frombuffer(data, dtype).reshape(shape)
