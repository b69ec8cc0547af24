"""One CPU device a core, and one copy of the data for all of them."""

import contextlib
import os
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from smartnoise_jax.limits import usable_cores

DEVICE_AXIS, TEAM_AXIS = "device", "team"
_ALIGNMENT = 64  # XLA uses host memory in place only if it is aligned to this many bytes


def use_all_cores(count: int | None = None) -> None:
    """Gives JAX one CPU device a core, and wide vectors. Call it before the first JAX array.

    `fit` and `run` call it themselves. The vector width is added to `XLA_FLAGS`, unless set there.

    Args:
        count: How many CPU devices. By default a count that you have set yourself is kept; without
            one it is the number of cores, within a container's or a job's CPU limit.

    Raises:
        RuntimeError: The device count would change, but JAX has started.

    The example needs a process in which JAX has not started:

    >>> import subprocess, sys
    >>> code = "import jax, smartnoise_jax as sn; sn.use_all_cores(3)"
    >>> code += "; print(jax.device_count('cpu'))"
    >>> int(subprocess.check_output([sys.executable, "-c", code]))
    3
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if "prefer_vector_width" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --xla_cpu_prefer_vector_width=512".strip()
    if count or (jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in flags):
        jax.config.update("jax_num_cpu_devices", count or usable_cores())


def try_all_cores() -> None:
    """`use_all_cores`, unless JAX has started: it then keeps the devices that it has."""
    with contextlib.suppress(RuntimeError):
        use_all_cores()


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def mesh(team: int = 1) -> Mesh:
    """The local devices, in teams of this size."""
    return Mesh(np.array(jax.local_devices()).reshape(-1, team), (DEVICE_AXIS, TEAM_AXIS))


def share(tree: Any) -> Any:
    """Puts `tree` on every local device. CPU devices all read the same memory.

    Args:
        tree: A pytree of arrays. Each is copied, so later changes to it do not reach the devices.

    Returns:
        The same tree, of replicated JAX arrays. 64-bit types become 32-bit, unless JAX has x64 on.

    >>> rows = share({"rows": np.ones((100, 3))})["rows"]
    >>> rows.shape, rows.devices() == set(jax.local_devices())
    ((100, 3), True)
    """
    devices, everywhere = jax.local_devices(), NamedSharding(mesh(), PartitionSpec())

    def place(leaf: Any) -> jax.Array:
        host = _aligned(np.asarray(leaf))
        views = [jax.device_put(host, device, may_alias=True) for device in devices]
        return jax.make_array_from_single_device_arrays(host.shape, everywhere, views)

    return jax.tree.map(place, tree)


def _aligned(array: np.ndarray) -> np.ndarray:
    dtype = np.dtype(jax.dtypes.canonicalize_dtype(array.dtype))
    size = array.size * dtype.itemsize
    buffer = np.empty(size + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    aligned = buffer[start : start + size].view(dtype).reshape(array.shape)
    aligned[...] = array
    return aligned
