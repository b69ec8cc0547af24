"""Augmentations that read a series at other times."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import Windows
from smartnoise_jax.augment.series import on_half, on_series, unfitted
from smartnoise_jax.core.linalg import HIGHEST

_KNOTS = 6


def warp(
    key: PRNGKeyArray,
    x: Any,
    y: Any,
    epoch: Any = 0,
    *,
    strength: Any = 0.2,
    continues: bool | None = None,
) -> tuple[Array, Any]:
    """Plays each series at a smooth random speed. Its first and last steps stay.

    Args:
        key, x, y, epoch, continues: As for `freq_mask`.
        strength: The spread of the speed's logarithm at the six knots of a cubic spline.

    Returns:
        The new `(x, y)`.

    >>> ramp = jnp.arange(50.0).reshape(1, 50, 1)
    >>> times = warp(jax.random.key(0), ramp, None)[0].ravel()
    >>> bool((jnp.diff(times) > 0).all()), round(float(times[-1]))
    (True, 49)

    Reference: Iwana and Uchida, "An empirical survey of data augmentation" (2021).
    """

    def change(series: Windows) -> Windows:
        count, steps, _ = series.shape
        speeds = jnp.exp(strength * smooth_curves(key, (count,), steps - 1))
        times = jnp.pad(speeds.cumsum(axis=1), ((0, 0), (1, 0)))
        return _read_at(series, (steps - 1) * times / times[:, -1:].clip(1e-9))

    return on_series(change, x, y, continues)


def window_slice(
    key: PRNGKeyArray,
    x: Any,
    y: Any,
    epoch: Any = 0,
    *,
    strength: Any = 0.1,
    continues: bool | None = None,
) -> tuple[Array, Any]:
    """Stretches a random part of each series to its full length. Its name in a run is `slice`.

    Args:
        key, x, y, epoch, continues: As for `freq_mask`.
        strength: The share of the series that is cut off, at its two ends together.

    Returns:
        The new `(x, y)`.

    >>> ramp = jnp.arange(101.0).reshape(1, 101, 1)
    >>> round(float(jnp.ptp(window_slice(jax.random.key(0), ramp, None)[0])))
    90

    Reference: Le Guennec, Malinowski and Tavenard (2016), as in Iwana and Uchida (2021).
    """

    def change(series: Windows) -> Windows:
        count, steps, _ = series.shape
        cut = jnp.clip(strength, 0, 1)
        start = cut * (steps - 1) * jax.random.uniform(key, (count, 1))
        return _read_at(series, start + (1 - cut) * jnp.arange(steps)[None])

    return on_series(change, x, y, continues)


def smooth_curves(key: PRNGKeyArray, shape: tuple[int, ...], steps: int) -> Array:
    """`[*shape, step]`: cubic splines through six standard normal knots."""
    knots = jax.random.normal(key, (*shape, _KNOTS))
    return jnp.matmul(knots, _spline(steps).T, precision=HIGHEST)


def _read_at(series: Windows, times: Float[Array, "batch time"]) -> Windows:
    before = jnp.floor(times).clip(0, max(series.shape[1] - 2, 0))
    rows, at = np.arange(len(series))[:, None], before.astype(int)
    first, second = series[rows, at], series[rows, jnp.minimum(at + 1, series.shape[1] - 1)]
    return first + (times - before)[..., None] * (second - first)


def _spline(points: int) -> NDArray:
    """`[point, knot]`: the not-a-knot cubic spline through even knots, at even points."""
    knots = np.linspace(0, 1, _KNOTS)

    def basis(at: NDArray) -> NDArray:
        return np.hstack([at[:, None] ** np.arange(4), (at[:, None] - knots[2:-2]).clip(0) ** 3])

    return (basis(np.linspace(0, 1, points)) @ np.linalg.inv(basis(knots))).astype(np.float32)


def _beside_originals(function: Callable[..., Any]) -> Callable[..., Any]:
    """As in Iwana and Uchida, a network also sees series as they are: half of each batch."""

    def on_second_half(key: PRNGKeyArray, x: Any, y: Any, epoch: Any = 0, **options: Any) -> Any:
        return on_half(lambda own: function(key, *own, **options), (x, y))

    return on_second_half


WARP = unfitted(_beside_originals(warp), (0.05, 0.15, 0.4))
SLICE = unfitted(_beside_originals(window_slice), (0.03, 0.1, 0.2))
