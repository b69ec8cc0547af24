"""The vector programs as a JAX function: padding, buffers and the rule for the gradient."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from smartnoise_jax.models.kernels import ffi, fused_programs, plain
from smartnoise_jax.models.kernels.fused_programs import ROWS, Layer
from smartnoise_jax.models.kernels.vectors import LANES
from smartnoise_jax.models.stack import Steps

_MOST_ROWS = 56  # of a block, whose operands should stay in the first cache
_CACHED = 2**17  # weights whose gradient stays in the second cache


def layer(kernel: Array, bias: Array, steps: Steps, is_bfloat16: bool) -> Steps:
    """Every step's hidden state. Padded units have no weights, so they stay at zero."""
    (_, batch, inputs), hidden = steps.shape, len(bias) // 4
    steps = _padded(steps, 1, ROWS, LANES)
    on_inputs, on_hidden = jnp.split(kernel.reshape(-1, 4, hidden), [inputs])
    if inputs % LANES or hidden % LANES:
        kernel = jnp.concatenate([_padded(own, LANES, 1, LANES) for own in (on_inputs, on_hidden)])
    bias = _padded(bias.reshape(4, hidden), 1, LANES)
    block = max(rows for rows in range(ROWS, _MOST_ROWS + 1, ROWS) if steps.shape[1] % rows == 0)
    facts = Layer(inputs, hidden, block, 2 if is_bfloat16 else 1, 2 if kernel.size > _CACHED else 1)
    return _recur(facts, kernel.reshape(-1, *bias.shape), bias, steps)[:, :batch, :hidden]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(facts: Layer, kernel: Array, bias: Array, steps: Steps) -> Steps:
    return _run(facts, kernel, bias, steps)[0]


def _run(facts: Layer, kernel: Array, bias: Array, steps: Steps, kept: ffi.Shapes = ()) -> Any:
    results = ((*steps.shape[:2], bias.shape[1]), *facts.forward_scratch(), *kept)
    return ffi.call(fused_programs.forward, facts, (kernel, bias, steps), results)


def _forward(facts: Layer, *given: Any) -> tuple[Steps, Any]:
    arguments = tuple(own.value for own in given)
    shape = facts.kept_shape(*arguments[2].shape[:2])

    def keeping(kernel: Array, bias: Array, steps: Steps) -> tuple[Steps, Array]:
        outputs, *_, kept = _run(facts, kernel, bias, steps, (shape,))
        return outputs, kept

    outputs, kept = _differentiable(
        keeping, lambda *own: (jax.vjp(_plain, *own)[0], jnp.zeros(shape, jnp.float32))
    )(*arguments)
    # The first layer's inputs seldom need a gradient. A tree's structure can say so.
    return outputs, (arguments, outputs, kept, () if given[2].perturbed else None)


def _backward(facts: Layer, saved: Any, d_outputs: Any) -> tuple[Any, ...]:
    if isinstance(d_outputs, jax.custom_derivatives.SymbolicZero):
        return None, None, None
    *saved, mark = saved
    wants_steps = mark is not None

    def gradients(arguments: Any, *others: Array) -> tuple[Any, ...]:
        kernel, bias, steps = arguments
        shapes = (kernel.shape, bias.shape, *facts.backward_scratch())
        if wants_steps:
            shapes += (steps.shape,)
        found = ffi.call(fused_programs.backward, facts, (kernel, steps, *others), shapes)
        return found[0], found[1], found[-1] if wants_steps else None

    def plain_gradients(arguments: Any, *others: Array) -> tuple[Any, ...]:
        d_kernel, d_bias, d_steps = jax.vjp(_plain, *arguments)[1](others[-1])
        return d_kernel, d_bias, d_steps if wants_steps else None

    return _differentiable(gradients, plain_gradients)(*saved, d_outputs)


_recur.defvjp(_forward, _backward, symbolic_zeros=True)


def _plain(kernel: Array, bias: Array, steps: Steps) -> Steps:
    return plain.layer(kernel.reshape(len(kernel), -1), bias.ravel(), steps)


def _differentiable(fn: Callable[..., Any], twin: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, with the derivative of its plain twin. Only a gradient of a gradient needs it."""
    wrapped = jax.custom_jvp(fn)
    wrapped.defjvp(functools.partial(jax.jvp, twin))
    return wrapped


def _padded(array: Array, *multiples: int) -> Array:
    return jnp.pad(
        array, [(0, -size % own) for size, own in zip(array.shape, multiples, strict=True)]
    )
