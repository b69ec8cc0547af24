"""A stack of LSTM layers, by the kernel that suits the device."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array

from smartnoise_jax.core import devices
from smartnoise_jax.models.kernels import plain, wavefront
from smartnoise_jax.models.stack import Steps


def lstm(layers: Sequence[tuple[Array, Array]], steps: Steps) -> Steps:
    """The top layer's hidden state at every step.

    A layer is a kernel `[input + hidden, 4 * hidden]` and a bias. The operands of products are
    rounded to bfloat16 under `jax.default_matmul_precision("bfloat16")`, if the device has it.
    """
    steps = steps.astype(jnp.result_type(steps, *jax.tree.leaves(layers)))
    is_single = all(own.dtype == jnp.float32 for own in jax.tree.leaves((layers, steps)))
    is_allowed = is_single and jax.config.values["jax_default_matmul_precision"] == "bfloat16"
    is_bfloat16 = is_allowed and has_bfloat16()
    if not devices.on_cpu():
        return wavefront.stack(layers, steps, jnp.bfloat16 if is_bfloat16 else steps.dtype)
    for kernel, bias in layers:
        if is_single and steps.size and {"avx2", "fma"} <= cpu_features():
            from smartnoise_jax.models.kernels import fused

            steps = fused.layer(kernel, bias, steps, is_bfloat16)
        else:
            steps = plain.layer(kernel, bias, steps)
    return steps


def has_bfloat16() -> bool:
    """Whether this device multiplies bfloat16 faster than float32."""
    if devices.on_cpu():
        return "avx512bf16" in cpu_features()
    device = jax.local_devices()[0]
    is_cuda = "cuda" in device.client.platform_version
    return not is_cuda or float(device.compute_capability) >= 8  # Ampere


@functools.cache
def cpu_features() -> frozenset[str]:
    """What the fused kernel may use: nothing, where it cannot be loaded."""
    try:
        from smartnoise_jax.models.kernels import ffi

        # Fails if the system forbids new machine code, or XLA refuses this kind of handler.
        ffi.register(ffi.do_nothing, None, (), ())
        return ffi.features()
    except ImportError, OSError, RuntimeError:
        return frozenset()
