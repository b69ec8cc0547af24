"""Noise that replaces part of a window, in place of adding to it."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from smartnoise_jax.augment.augmentation import (
    NO_TARGETS,
    Augmenter,
    Windows,
    allow_replace,
    like,
    on_inputs,
)
from smartnoise_jax.augment.noise import fit_noise, fitted_numbers
from smartnoise_jax.core.draws import normal
from smartnoise_jax.core.linalg import HIGHEST


class Redraw(NamedTuple):
    """Fitted redrawing noise, as `fit_redraw` returns it. It is called like `Noise`.

    Attributes:
        sd: The amplitude, which is the same in every epoch. It is a leaf.

    >>> x, key = jnp.ones((8, 5, 3)).cumsum(axis=0), jax.random.key(0)
    >>> bool(jnp.allclose(fit_redraw(x)._replace(sd=0.0)(key, x), x))
    True
    """

    sd: ArrayLike
    mean: Float[Array, "time feature"]
    protect: Float[Array, "direction cell"]
    explained: Float[Array, "direction cell"]  # what each protected value says about every cell
    factor: Float[Array, "cell rank"]  # of the covariance that is left, given those values

    def __call__(
        self, key: PRNGKeyArray, batch: Any, targets: Any = NO_TARGETS, epoch: Any = None
    ) -> Any:
        return on_inputs(self._redraw, key, batch, targets, epoch)

    def _redraw(self, key: PRNGKeyArray, windows: Any, _: ArrayLike) -> Array:
        given = jnp.asarray(windows)
        batch = given.astype(self.mean.dtype)
        if batch.shape[-2:] != self.mean.shape:
            raise ValueError(f"The noise was fitted on {self.mean.shape}, got {batch.shape}.")
        centred = batch.reshape(-1, self.mean.size) - self.mean.reshape(1, -1)
        free = centred - _product(_product(centred, self.protect.T), self.explained)
        white = normal(key, (len(centred), self.factor.shape[1]), centred.dtype)
        fresh = _product(white, self.factor.T)
        kept = jax.lax.rsqrt(1 + jnp.square(self.sd).astype(centred.dtype))
        return like(given, batch + (kept * (free + self.sd * fresh) - free).reshape(batch.shape))


allow_replace(Redraw)


def fit_redraw(windows: ArrayLike, sd: ArrayLike = 3.0, protect: ArrayLike | None = None) -> Redraw:
    """Fits protected joint noise that leaves the windows' mean and covariance as they were.

    A window is split into what its protected directions explain and a free part `e`. That part
    becomes `(e + sd * z) / sqrt(1 + sd**2)`, where `z` is normal with the covariance of `e`.
    Added noise makes training windows larger than test windows; this does not, at any `sd`.

    Args:
        windows: `[batch, time, feature]`, training windows only.
        sd: The amplitude. At 0 nothing changes, and at a large one only what is protected stays.
        protect: Linear models `[direction, time, feature]` that must not move, such as those of
            `find_signal`.

    Returns:
        A `Redraw`: a pytree that is called as `noise(key, batch)`, or with targets.

    >>> x = jax.random.normal(jax.random.key(0), (64, 5, 3))
    >>> last_cell = jnp.zeros((1, 5, 3)).at[0, -1, -1].set(1)
    >>> redrawn = fit_redraw(x, protect=last_cell)(jax.random.key(1), x)
    >>> bool(jnp.allclose(redrawn[:, -1, -1], x[:, -1, -1], atol=1e-4))
    True
    """
    joint = fit_noise(windows, "joint", sd, protect=protect)
    directions = jnp.zeros_like(joint.mean)[None] if joint.protect is None else joint.protect
    return Redraw(joint.sd, joint.mean, *_conditional(joint.joint_factor, directions))


REDRAW = Augmenter(
    lambda training: fit_redraw(training.inputs, protect=training.signal()),
    strengths=(0.0, 1.0, 4.0),
    at=lambda fitted, strength, schedule: fitted._replace(sd=schedule.sd * strength),
    numbers=functools.partial(fitted_numbers, "joint"),
    margin=lambda _: 1.0,
)


@jax.jit
def _conditional(factor: Array, directions: Windows) -> tuple[Array, Array, Array]:
    protect = directions.reshape(len(directions), -1)
    size = jnp.abs(_product(protect, factor)).max(axis=1, keepdims=True)
    protect = protect / jnp.where(size > 0, size, 1)
    moved_by = _product(protect, factor)
    explained = _product(factor, jnp.linalg.pinv(moved_by, rtol=1e-5))
    return protect, explained.T, factor - _product(explained, moved_by)


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision=HIGHEST)
