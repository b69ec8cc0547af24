"""The vector programs as a JAX function: padding, buffers and the rule for the gradient."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from smartnoise_jax.models.kernels import ffi, fused_programs
from smartnoise_jax.models.kernels.fused_programs import ROWS, Layer
from smartnoise_jax.models.kernels.vectors import LANES
from smartnoise_jax.models.stack import Steps

_MOST_ROWS = 56  # of a block, whose operands should stay in the first cache


def layer(kernel: Array, bias: Array, steps: Steps, is_bfloat16: bool) -> Steps:
    """Every step's hidden state. Padded units have no weights, so they stay at zero."""
    (_, batch, inputs), hidden = steps.shape, len(bias) // 4
    steps = _padded(steps, 1, ROWS, LANES)
    on_inputs, on_hidden = jnp.split(kernel.reshape(-1, 4, hidden), [inputs])
    if inputs % LANES or hidden % LANES:
        kernel = jnp.concatenate([_padded(own, LANES, 1, LANES) for own in (on_inputs, on_hidden)])
    bias = _padded(bias.reshape(4, hidden), 1, LANES)
    block = max(rows for rows in range(ROWS, _MOST_ROWS + 1, ROWS) if steps.shape[1] % rows == 0)
    facts = Layer(inputs, hidden, block, 2 if is_bfloat16 else 1)
    return _recur(facts, kernel.reshape(-1, *bias.shape), bias, steps)[:, :batch, :hidden]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(facts: Layer, kernel: Array, bias: Array, steps: Steps) -> Steps:
    return _run(facts, kernel, bias, steps)[0]


def _run(facts: Layer, kernel: Array, bias: Array, steps: Steps, *kept: tuple[int, ...]) -> Any:
    results = ((*steps.shape[:2], bias.shape[1]), *facts.forward_scratch(), *kept)
    return ffi.call(fused_programs.forward, facts, (kernel, bias, steps), results)


def _forward(facts: Layer, *given: Any) -> tuple[Steps, Any]:
    kernel, bias, steps = (own.value for own in given)
    outputs, *_, kept = _run(facts, kernel, bias, steps, facts.kept_shape(*steps.shape[:2]))
    # The first layer's inputs seldom need a gradient. A tree's structure can say so.
    return outputs, ((kernel, steps, outputs, kept), () if given[2].perturbed else None)


def _backward(facts: Layer, saved: Any, d_outputs: Any) -> tuple[Any, Any, Any]:
    (kernel, steps, outputs, kept), wanted = saved
    if isinstance(d_outputs, jax.custom_derivatives.SymbolicZero):
        return None, None, None
    shapes = (kernel.shape, kernel.shape[1:], *facts.backward_scratch())
    shapes += () if wanted is None else (steps.shape,)
    arguments = (kernel, steps, outputs, kept, d_outputs)
    d_kernel, d_bias, *rest = ffi.call(fused_programs.backward, facts, arguments, shapes)
    return d_kernel, d_bias, None if wanted is None else rest[-1]


_recur.defvjp(_forward, _backward, symbolic_zeros=True)


def _padded(array: Array, *multiples: int) -> Array:
    return jnp.pad(
        array, [(0, -size % own) for size, own in zip(array.shape, multiples, strict=True)]
    )
