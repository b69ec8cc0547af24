"""What the fused kernels share: padding, and the plain layer as their twin.

JAX cannot differentiate a fused kernel, so a gradient of a gradient is that of the twin.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from smartnoise_jax.models.kernels import plain
from smartnoise_jax.models.stack import Steps


def padded(array: Array, *multiples: int) -> Array:
    """With zeros at the end of each axis, up to a multiple."""
    return jnp.pad(
        array, [(0, -size % own) for size, own in zip(array.shape, multiples, strict=True)]
    )


def differentiable(fn: Callable[..., Any], twin: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, with the derivative of `twin`."""
    wrapped = jax.custom_jvp(fn)
    wrapped.defjvp(functools.partial(jax.jvp, twin))
    return wrapped


def keeping(fn: Callable[..., Any]) -> Callable[..., Any]:
    """A differentiable forward pass, of `fn` that gives the outputs and then what it keeps."""

    def twin(*arguments: Array) -> tuple[Array, ...]:
        kept = jax.eval_shape(fn, *arguments)[1:]
        return jax.vjp(_layer, *arguments)[0], *map(jnp.zeros_like, kept)

    return differentiable(lambda *arguments: tuple(fn(*arguments)), twin)


def gradients(arguments: Any, *others: Array) -> tuple[Array, Array, Steps]:
    """Of the kernel, the bias and the steps, from that of the outputs, which comes last."""
    return jax.vjp(_layer, *arguments)[1](others[-1])


def _layer(kernel: Array, bias: Array, steps: Steps) -> Steps:
    return plain.layer(kernel.reshape(len(kernel), -1), bias.ravel(), steps)
