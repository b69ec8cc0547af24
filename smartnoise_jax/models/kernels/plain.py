"""An LSTM layer in plain JAX, laid out for a CPU: the large products are outside the time loop."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from smartnoise_jax.models.kernels import cell
from smartnoise_jax.models.stack import Steps


@jax.custom_vjp
def layer(kernel: Array, bias: Array, steps: Steps) -> Steps:
    """Every step's hidden state. With no gradient to follow, one product a step is fastest."""

    def step(state: tuple[Array, Array], x: Array) -> tuple[Any, Array]:
        gates = _gates(jnp.hstack([x, state[1]]) @ kernel + bias[None])
        memory, _, hidden = cell.advance(jnp.split(gates, 4, axis=1), state[0])
        return (memory, hidden), hidden

    zeros = jnp.zeros((steps.shape[1], len(bias) // 4), steps.dtype)
    return jax.lax.scan(step, (zeros, zeros), steps)[1]


def _gates(drives: Array) -> Array:
    """One pass over all four is faster than four passes."""
    shapes = np.repeat(np.array(cell.SHAPES, drives.dtype), drives.shape[1] // 4, axis=0)
    return cell.squash_array(drives, *shapes.T[:, None])


def _forward(kernel: Array, bias: Array, steps: Steps) -> tuple[Steps, tuple[Array, ...]]:
    on_inputs, on_hidden = jnp.split(kernel, [steps.shape[2]])

    def step(state: tuple[Array, Array], drive: Array, _: None) -> tuple[Any, Array, Any]:
        memory, hidden = state
        gates = _gates(drive + hidden @ on_hidden + bias[None])
        after, _, hidden = cell.advance(jnp.split(gates, 4, axis=1), memory)
        return (after, hidden), gates, (hidden, memory)

    zeros = jnp.zeros((steps.shape[1], len(on_hidden)), steps.dtype)
    driven = (_rows(steps) @ on_inputs).reshape(*steps.shape[:2], -1)
    gates, (hidden, memories) = _scan_in_place(step, (zeros, zeros), driven, None, reverse=False)
    return hidden, (on_inputs, on_hidden, steps, gates, hidden, memories)


def _backward(saved: tuple[Array, ...], d_outputs: Steps) -> tuple[Array, Array, Steps]:
    """As autodiff would do it, but only the recurrence stays in the loop."""
    on_inputs, on_hidden, steps, gates, hidden, memories = saved
    back = _transposed(on_hidden)

    def step(d_state: tuple[Array, Array], joined: Array, inputs: Any) -> tuple[Any, Array, None]:
        (d_memory, d_hidden), (d_output, memory) = d_state, inputs
        own = jnp.split(joined, 4, axis=1)
        shown = cell.advance(own, memory)[1]
        d_own, d_memory = cell.slopes(own, memory, shown, d_memory, d_hidden + d_output)
        d_drive = jnp.hstack(d_own)
        return (d_memory, d_drive @ back), d_drive, None

    zeros = jnp.zeros_like(hidden[0])
    d_driven, _ = _scan_in_place(step, (zeros, zeros), gates, (d_outputs, memories), reverse=True)
    d_driven, earlier = _rows(d_driven), jnp.concatenate([zeros[None], hidden[:-1]])
    # With a column of ones, the same product gives the bias its gradient.
    seen = jnp.concatenate([steps, earlier, jnp.ones_like(steps[..., :1])], axis=2)
    d_weights = _transposed(_rows(seen)) @ d_driven
    d_steps = (d_driven @ _transposed(on_inputs)).reshape(steps.shape)
    return d_weights[:-1], d_weights[-1], d_steps


layer.defvjp(_forward, _backward)


def _rows(steps: Steps) -> Array:
    return steps.reshape(-1, steps.shape[2])


def _transposed(matrix: Array) -> Array:
    # The barrier makes XLA transpose once, and then use its fastest product.
    return jax.lax.optimization_barrier(matrix.T)


def _scan_in_place(
    step: Callable[[Any, Array, Any], tuple[Any, Array, Any]],
    state: Any,
    buffer: Array,
    inputs: Any,
    reverse: bool,
) -> tuple[Array, Any]:
    """A scan whose `step(state, buffer[t], inputs[t])` gives a state, a new `buffer[t]` and more.

    Overwriting a slice while it is in the cache is much faster than filling a second buffer.
    """

    def body(carry: tuple[Any, Array, Array], at: tuple[Array, Any]) -> tuple[Any, Any]:
        (state, buffer, current), (t, own) = carry, at
        state, new, output = step(state, current, own)
        buffer = jax.lax.dynamic_update_index_in_dim(buffer, new, t, 0)
        # Reading ahead after the write keeps XLA from copying the whole buffer at each step.
        following = jax.lax.dynamic_index_in_dim(buffer, t - 1 if reverse else t + 1, 0, False)
        return (state, buffer, following), output

    times, first = jnp.arange(len(buffer), dtype=jnp.uint32), buffer[-1 if reverse else 0]
    (_, buffer, _), outputs = jax.lax.scan(
        body, (state, buffer, first), (times, inputs), reverse=reverse
    )
    return buffer, outputs
