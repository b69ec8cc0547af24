"""An LSTM layer laid out for speed: time-major, with the large products outside the time loop."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import flax.linen as nn
import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float

Steps: TypeAlias = 'Float[Array, "time batch feature"]'


class LSTMLayer(nn.Module):
    """The standard LSTM from a zero state, with gates in the order input, forget, cell, output."""

    hidden: int

    @nn.compact
    def __call__(self, steps: Steps) -> Steps:
        shape = (steps.shape[2] + self.hidden, 4 * self.hidden)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        # A forget gate that starts open lets gradients reach the early steps.
        bias = self.param("bias", lambda _: jnp.repeat(jnp.array([0.0, 1, 0, 0]), self.hidden))
        return lstm(kernel, bias, steps)


@jax.custom_vjp
def lstm(kernel: Array, bias: Array, steps: Steps) -> Steps:
    """Every step's hidden state. `kernel` is `[feature + hidden, 4 * hidden]`."""
    return _forward(kernel, bias, steps)[0]


def _cell(gates: Array, memory: Array) -> tuple[Array, Array]:
    write, keep, candidate, read = jnp.split(gates, 4, axis=1)
    memory = _sigmoid(keep) * memory + _sigmoid(write) * jnp.tanh(candidate)
    return memory, _sigmoid(read) * jnp.tanh(memory)


def _sigmoid(x: Array) -> Array:
    # XLA's tanh is a vectorised polynomial, and faster than its logistic.
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _forward(kernel: Array, bias: Array, steps: Steps) -> tuple[Steps, tuple[Array, ...]]:
    def step(state: tuple[Array, Array], x: Array) -> tuple[Any, Any]:
        memory, hidden = state
        joined = jnp.concatenate([x, hidden], axis=1)
        gates = joined @ kernel + bias[None]
        state = _cell(gates, memory)
        return state, (state[1], joined, gates, memory)

    zeros = jnp.zeros((steps.shape[1], len(bias) // 4), steps.dtype)
    _, (hidden, *saved) = jax.lax.scan(step, (zeros, zeros), steps)
    return hidden, (kernel, *saved)


def _backward(saved: tuple[Array, ...], d_outputs: Steps) -> tuple[Array, Array, Steps]:
    """As autodiff would do it, but only the recurrence stays in the loop.

    Each step's gradient overwrites its gates while they are in cache. The gradients of the
    kernel and the inputs are then one large product each.
    """
    kernel, joined, gates, memories = saved
    time, batch, size = memories.shape
    # The barriers make XLA transpose once, and then use its fastest product.
    recurrent = jax.lax.optimization_barrier(kernel[-size:].T)

    def step(carry: Any, inputs: Any) -> tuple[Any, None]:
        d_memory, d_hidden, buffer = carry
        t, d_output, memory = inputs
        _, pull_back = jax.vjp(_cell, jax.lax.dynamic_index_in_dim(buffer, t, 0, False), memory)
        d_gates, d_memory = pull_back((d_memory, d_hidden + d_output))
        buffer = jax.lax.dynamic_update_index_in_dim(buffer, d_gates, t, 0)
        return (d_memory, d_gates @ recurrent, buffer), None

    zeros = jnp.zeros_like(memories[0])
    inputs = (jnp.arange(time, dtype=jnp.uint32), d_outputs, memories)
    (_, _, d_gates), _ = jax.lax.scan(step, (zeros, zeros, gates), inputs, reverse=True)
    d_gates = d_gates.reshape(time * batch, -1)
    d_kernel = jax.lax.optimization_barrier(joined.reshape(time * batch, -1).T) @ d_gates
    d_steps = (d_gates @ kernel[:-size].T).reshape(time, batch, -1)
    return d_kernel, d_gates.sum(axis=0), d_steps


lstm.defvjp(_forward, _backward)
