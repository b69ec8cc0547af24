"""A stack of LSTM layers in plain JAX, laid out for an accelerator: few and large launches.

If each layer runs one step behind the one below, the stack is one wide layer, whose kernel has
each layer's weights as a block and zeros elsewhere. One product then serves all layers' steps.
The zeros do not stop a NaN, so one in the inputs also spoils the outputs of the steps just before.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from smartnoise_jax.models.kernels import cell
from smartnoise_jax.models.stack import Steps

_WIDEST = 256  # units of joined layers; beyond it the zeros cost more than the launches save
_MOST_UNROLLED = 40  # steps
_ALIGNMENT = 16  # matrix units are slow on other sizes


def stack(layers: Sequence[tuple[Array, Array]], steps: Steps, operand: Any) -> Steps:
    """The top layer's hidden state at every step. Products round their operands to `operand`."""
    together = max(_WIDEST // (len(layers[0][1]) // 4), 1)
    for first in range(0, len(layers), together):
        steps = _joined(layers[first : first + together], steps, operand)
    return steps


def _joined(layers: Sequence[tuple[Array, Array]], steps: Steps, operand: Any) -> Steps:
    """The wide layer sees a switch for each layer, the inputs, and then all hidden states.

    A layer's bias is the weight of its switch, which is 0 until its first step, so that its state
    stays at zero until then.
    """
    (length, batch, inputs), depth, hidden = steps.shape, len(layers), len(layers[0][1]) // 4
    front, units = _aligned(depth + inputs), _aligned(depth * hidden)
    blocks = []
    for number, (kernel, bias) in enumerate(layers):
        end = front + (number + 1) * hidden
        block = jnp.pad(kernel, ((end - len(kernel), front + units - end), (0, 0)))
        block += jnp.pad(bias[None], ((number, len(block) - number - 1), (0, 0)))
        blocks.append(block.reshape(len(block), 4, hidden))
    wide = jnp.pad(jnp.concatenate(blocks, axis=2), ((0, 0), (0, 0), (0, units - depth * hidden)))
    switches = np.arange(length + depth - 1)[:, None, None] >= np.arange(front - inputs)
    given = [
        jnp.broadcast_to(switches, (len(switches), batch, front - inputs)).astype(steps.dtype),
        jnp.pad(steps, ((0, depth - 1), (0, 0), (0, 0))),
    ]
    outputs = _recur(operand, wide.reshape(len(wide), -1), _by_rows(jnp.concatenate(given, axis=2)))
    return outputs[depth - 1 :, :, (depth - 1) * hidden : depth * hidden]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _recur(operand: Any, kernel: Array, steps: Steps) -> Steps:
    return _run(operand, kernel, steps, 1)[0]


def _run(operand: Any, kernel: Array, steps: Steps, unroll: int) -> tuple[Steps, Any]:
    kernel = kernel.astype(operand)

    def step(state: tuple[Array, Array], x: Array) -> tuple[Any, Any]:
        seen = jnp.hstack([x, state[1]]).astype(operand)
        drives = jnp.matmul(seen, kernel, preferred_element_type=steps.dtype)
        memory, _, hidden = cell.advance(cell.gates_of(jnp.split(drives, 4, axis=1)), state[0])
        return (memory, hidden), (hidden, seen, drives, state[0])

    zeros = jnp.zeros((steps.shape[1], kernel.shape[1] // 4), steps.dtype)
    outputs, *kept = jax.lax.scan(step, (zeros, zeros), steps, unroll=unroll)[1]
    return outputs, (kernel, *kept)


def _forward(operand: Any, kernel: Array, steps: Steps) -> tuple[Steps, Any]:
    return _run(operand, kernel, steps, _unrolled(len(steps)))


def _backward(operand: Any, saved: Any, d_outputs: Steps) -> tuple[Array, Steps]:
    kernel, seen, drives, memories = saved
    on_inputs, on_hidden = jnp.split(kernel, [len(kernel) - d_outputs.shape[2]])
    product = functools.partial(jnp.matmul, preferred_element_type=d_outputs.dtype)

    def step(d_state: tuple[Array, Array], kept: Any) -> tuple[Any, Array]:
        # Without the barrier XLA keeps the forward pass's gates, which costs more than a tanh.
        (d_memory, d_hidden), drive, memory = jax.lax.optimization_barrier((d_state, *kept[:2]))
        gates = cell.gates_of(jnp.split(drive, 4, axis=1))
        shown = cell.advance(gates, memory)[1]
        d_drives, d_memory = cell.slopes(gates, memory, shown, d_memory, d_hidden + kept[2])
        # Without this one it also writes the cell's intermediate values to memory.
        rounded = [d_drive.astype(operand) for d_drive in d_drives]
        d_drives, d_memory = jax.lax.optimization_barrier((rounded, d_memory))
        d_drive = jnp.hstack(d_drives)
        return (d_memory, product(d_drive, on_hidden.T)), d_drive

    zeros, kept = jnp.zeros_like(d_outputs[0]), (drives, memories, d_outputs)
    _, d_drives = jax.lax.scan(
        step, (zeros, zeros), kept, reverse=True, unroll=_unrolled(len(seen))
    )
    d_kernel = product(jax.lax.collapse(seen, 0, 2).T, jax.lax.collapse(d_drives, 0, 2))
    return d_kernel, product(d_drives, on_inputs.T)


_recur.defvjp(_forward, _backward)


def _by_rows(array: Array) -> Array:
    """Or XLA carries the layout of the noise into every step, and transposes there."""
    return jax.lax.optimization_barrier(array.ravel()).reshape(array.shape)


def _unrolled(length: int) -> int:
    """A loop costs launches in every round, and unrolling costs compilation."""
    return length if length <= _MOST_UNROLLED else 1


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
