"""What each task minimises, and how a network's output becomes a forecast."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import optax

if TYPE_CHECKING:
    from jaxtyping import Array


class Objective(NamedTuple):
    """Functions of `(output, target)` that give one number a window."""

    loss: Callable[[Array, Array], Array]
    forecast: Callable[[Array, Array], Array]


def _window_error(output: Array, target: Array) -> Array:
    return jnp.mean((output - target) ** 2, axis=(1, 2))


OBJECTIVES = {
    "direction": Objective(
        optax.sigmoid_binary_cross_entropy, lambda output, _: jax.nn.sigmoid(output)
    ),
    "value": Objective(optax.squared_error, lambda output, _: output),
    "reconstruction": Objective(_window_error, _window_error),
}
