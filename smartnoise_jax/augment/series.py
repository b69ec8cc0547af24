"""What the augmentations share that treat a window and its path as one series."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from smartnoise_jax.augment.augmentation import Augmenter, Windows, like
from smartnoise_jax.errors import InputError


def on_series(
    change: Callable[[Windows], Windows], inputs: Any, targets: Any, continues: bool | None
) -> tuple[Array, Any]:
    """Changes the windows; and with them the targets, if those continue their first features."""
    given = jnp.asarray(inputs)
    if given.ndim != 3:
        raise InputError(f"inputs must be [batch, time, feature], not shaped {given.shape}.")
    windows, (_, steps, features) = given.astype(jnp.float32), given.shape
    shape = jnp.shape(targets) if hasattr(targets, "shape") else ()
    if not (shape[2:] == (features,) if continues is None else continues):
        return like(given, change(windows)), targets
    path = jnp.asarray(targets).reshape(*shape[:2], -1)
    # A feature without a path, and a missing value, stay at the window's last step.
    known = jnp.pad(
        path.astype(jnp.float32),
        ((0, 0), (0, 0), (0, features - path.shape[2])),
        constant_values=jnp.nan,
    )
    changed = change(jnp.hstack([windows, jnp.where(jnp.isnan(known), windows[:, -1:], known)]))
    new_path = jnp.where(jnp.isnan(path), jnp.nan, changed[:, steps:, : path.shape[2]])
    return like(given, changed[:, :steps]), like(path, new_path).reshape(shape)


def on_half(change: Callable[[Windows], Windows], series: Windows) -> Windows:
    """The first half of the batch stays as it is."""
    kept = len(series) // 2
    return jnp.concatenate([series[:kept], change(series[kept:])])


def unfitted(function: Callable[..., Any], strengths: tuple[float, ...]) -> Augmenter:
    """For a function with the arguments `strength` and `continues`."""
    return Augmenter(
        # Under jit only the structure of what is fitted can choose a branch.
        lambda training: {"path": 0} if training.kind == "forecast" else {},
        strengths,
        lambda fitted, strength, _: partial(function, strength=strength, continues=bool(fitted)),
    )
