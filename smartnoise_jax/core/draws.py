"""The numbers of `jax.random.normal`, up to rounding, drawn twice as fast.

For a CPU, JAX writes its generator as a loop of passes over memory, and takes seconds to compile
a draw of several axes. Here all is one pass over one axis.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, DTypeLike, PRNGKeyArray

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)
_LEAST = np.nextafter(np.float32(-1), np.float32(0))
# The inverse error function's polynomials (Giles, 2011), highest power first.
_MIDDLE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_TAILS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)


def normal(key: PRNGKeyArray, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    words, count = jax.random.key_data(key), math.prod(shape)
    is_usual = jax.random.key_impl(key) == "threefry2x32" and jax.threefry_partitionable.value
    if not (
        is_usual and jnp.result_type(dtype) == jnp.float32 and words.ndim == 1 and count < 2**32
    ):
        return jax.random.normal(key, shape, dtype)
    bits = _threefry(words, jnp.arange(count, dtype=jnp.uint32))
    uniform = (bits >> 9).astype(jnp.int32).astype(jnp.float32) * 2.0**-22 + _LEAST
    return (math.sqrt(2) * _inverse_erf(uniform)).reshape(shape)


def _inverse_erf(x: Array) -> Array:
    depth = -jnp.log((1 - x) * (1 + x))

    def polynomial(coefficients: tuple[Any, ...], at: Array) -> Any:
        return functools.reduce(lambda total, own: total * at + own, coefficients)

    middle, tails = polynomial(_MIDDLE, depth - 2.5), polynomial(_TAILS, jnp.sqrt(depth) - 3)
    return x * jnp.where(depth < 5, middle, tails)


def _threefry(key: Array, counter: Array) -> Array:
    """Threefry-2x32 with 20 rounds (Salmon et al., 2011), its two words joined by xor."""
    keys = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    left, right = keys[0], counter + keys[1]
    for block in range(1, 6):
        for turn in _ROTATIONS[(block - 1) % 2]:
            left = left + right
            right = (right << turn | right >> (32 - turn)) ^ left
        left, right = left + keys[block % 3], right + (keys[(block + 1) % 3] + block)
    return left ^ right
