"""The LSTM's cell and its derivative, in arithmetic alone, so that arrays and registers share it.

Gates are in the order write (input), keep (forget), candidate (cell) and read (output).
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp

# `squash(x, inner, outer, shift)` is `outer * tanh(inner * x) + shift`.
Squash = Callable[[Any, float, float, float], Any]

TANH, SIGMOID = (1.0, 1.0, 0.0), (0.5, 0.5, 0.5)
SHAPES = (SIGMOID, SIGMOID, TANH, SIGMOID)


def squash_array(x: Any, inner: Any, outer: Any, shift: Any) -> Any:
    return outer * jnp.tanh(inner * x) + shift


def gates_of(drives: Sequence[Any], squash: Squash = squash_array) -> list[Any]:
    return [squash(drive, *shape) for drive, shape in zip(drives, SHAPES, strict=True)]


def advance(gates: Sequence[Any], memory: Any, squash: Squash = squash_array) -> tuple[Any, ...]:
    """The next memory, its tanh, and the next hidden state."""
    write, keep, candidate, read = gates
    memory = keep * memory + write * candidate
    shown = squash(memory, *TANH)
    return memory, shown, read * shown


def slopes(
    gates: Sequence[Any], memory: Any, shown: Any, d_memory: Any, d_hidden: Any
) -> tuple[list[Any], Any]:
    """The gradients of the gates' drives and of `memory`, from those of the next state."""
    write, keep, candidate, read = gates
    d_shown = d_hidden * read
    d_memory = d_memory + d_shown * (1 - shown * shown)
    d_written, d_kept = d_memory * write, d_memory * keep
    d_drives = [
        d_written * candidate * (1 - write),
        d_kept * memory * (1 - keep),
        d_written * (1 - candidate * candidate),
        d_shown * shown * (1 - read),
    ]
    return d_drives, d_kept
