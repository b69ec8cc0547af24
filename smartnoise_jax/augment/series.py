"""What the augmentations share that treat a window and its path as one series."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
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
    windows = given.astype(jnp.promote_types(given.dtype, jnp.float32))
    (_, steps, features), shape = given.shape, getattr(targets, "shape", ())
    if not (shape[2:] == (features,) if continues is None else continues):
        return like(given, change(windows)), targets
    if len(shape) not in (2, 3) or shape[2:] > (features,):
        raise InputError(f"targets shaped {shape} cannot continue inputs shaped {given.shape}.")
    path = jnp.asarray(targets).reshape(*shape[:2], -1)
    wide = path.astype(windows.dtype)
    is_known = ~jnp.isnan(wide) & (bool(continues) or goes_on(windows, wide))
    # A feature without a path, and a missing value, stay at the window's last step.
    held = jnp.repeat(windows[:, -1:], path.shape[1], axis=1)
    columns = slice(path.shape[2])
    filled = held.at[..., columns].set(jnp.where(is_known, wide, held[..., columns]))
    changed = change(jnp.hstack([windows, filled]))
    new_path = jnp.where(is_known, changed[:, steps:, columns], wide)
    return like(given, changed[:, :steps]), like(path, new_path).reshape(shape)


def goes_on(windows: Any, paths: Any) -> Array:
    """Whether most columns of the paths have about the windows' level and unit, and are no copy."""
    spread, gap = windows.std(axis=(0, 1)), paths[:, 0] - windows[:, -1]
    ratio = jnp.nanstd(paths, axis=(0, 1)) / spread
    is_far = (jnp.abs(jnp.nanmean(gap, axis=0)) > 4 * spread) | (ratio > 20) | (ratio < 1 / 20)
    is_copy = paths.shape == windows.shape and (paths == windows).all()
    return (is_far.mean() <= 0.5) & ~jnp.asarray(is_copy)


def on_half(change: Callable[[Any], Any], batch: Any) -> Any:
    """The first half of the batch, an array or a tuple of them, stays as it is."""
    changed = change(jax.tree.map(lambda own: own[len(own) // 2 :], batch))
    return jax.tree.map(lambda own, new: jnp.concat([own[: len(own) // 2], new]), batch, changed)


def unfitted(function: Callable[..., Any], strengths: tuple[float, ...]) -> Augmenter:
    """For a function with the arguments `strength` and `continues`."""
    return Augmenter(
        # Under jit only the structure of what is fitted can choose a branch.
        lambda training: {"path": 0} if training.kind == "forecast" else {},
        strengths,
        lambda fitted, strength, _: partial(function, strength=strength, continues=bool(fitted)),
    )
