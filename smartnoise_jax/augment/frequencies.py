"""Augmentations of a series' Fourier components."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from smartnoise_jax.augment.augmentation import Windows
from smartnoise_jax.augment.series import on_half, on_series, unfitted

_MOST_SHUFFLED = 12


def freq_mask(
    key: PRNGKeyArray,
    x: Any,
    y: Any,
    epoch: Any = 0,
    *,
    strength: Any = 0.3,
    continues: bool | None = None,
) -> tuple[Array, Any]:
    """Zeroes a random share of the Fourier components, in the second half of the batch.

    Args:
        key: A JAX key.
        x: `[batch, time, feature]`.
        y: `[batch, ...]`. A path that continues `x` is changed with it, as one series.
        epoch: Not used.
        strength: The chance that a component is zeroed.
        continues: Whether `y` is such a path. By default it is if it is `[batch, step, feature]`,
            at about the level and spread of `x`.

    Returns:
        The new `(x, y)`.

    >>> x, y = jnp.ones((2, 6, 1)), jnp.ones((2, 2, 1))
    >>> freq_mask(jax.random.key(0), x, y, strength=1.0)[1][:, 0, 0].tolist()
    [1.0, 0.0]

    Reference: Chen, Xu, Zeng and Xu, "FrAug" (2023).
    """

    def change(series: Windows) -> Windows:
        return series - _some_components(key, series, strength)

    return on_series(lambda series: on_half(change, series), x, y, continues)


def freq_mix(
    key: PRNGKeyArray,
    x: Any,
    y: Any,
    epoch: Any = 0,
    *,
    strength: Any = 0.3,
    continues: bool | None = None,
) -> tuple[Array, Any]:
    """Gives the second half of the batch a random share of the first half's Fourier components.

    Args:
        key, x, y, epoch, continues: As for `freq_mask`. The batch must be in random order.
        strength: The chance that a component is replaced.

    Returns:
        The new `(x, y)`.

    >>> x = jnp.arange(2.0)[:, None, None] * jnp.ones((2, 6, 1))
    >>> bool(jnp.allclose(freq_mix(jax.random.key(0), x, None, strength=1.0)[0], 0, atol=1e-6))
    True

    Reference: Chen, Xu, Zeng and Xu, "FrAug" (2023).
    """

    def change(series: Windows) -> Windows:
        def mix(own: Windows) -> Windows:
            return own + _some_components(key, series[: len(own)] - own, strength)

        return on_half(mix, series)

    return on_series(change, x, y, continues)


def dominant_shuffle(
    key: PRNGKeyArray,
    x: Any,
    y: Any,
    epoch: Any = 0,
    *,
    strength: Any = 4,
    continues: bool | None = None,
) -> tuple[Array, Any]:
    """Permutes each column's largest Fourier components, in the second half of the batch.

    Args:
        key, x, y, epoch, continues: As for `freq_mask`.
        strength: How many components, the mean aside; at most 12.

    Returns:
        The new `(x, y)`.

    >>> x = jax.random.normal(jax.random.key(0), (4, 31, 2))
    >>> shuffled, _ = dominant_shuffle(jax.random.key(1), x, None)
    >>> bool(jnp.allclose(shuffled.var(axis=1), x.var(axis=1), atol=1e-5))
    True

    Reference: Zhao, He, Hung and Zeng, "Dominant Shuffle" (2024).
    """

    def change(series: Windows) -> Windows:
        parts = jnp.fft.rfft(series.swapaxes(1, 2))
        count = min(_MOST_SHUFFLED, parts.shape[2] - 1)
        places = jax.lax.top_k(jnp.abs(parts[..., 1:]), count)[1] + 1
        ranks = jax.lax.broadcasted_iota(jnp.float32, places.shape, 2)
        order = jnp.argsort(
            jnp.where(ranks < strength, jax.random.uniform(key, places.shape), ranks + 1)
        )
        moved = jnp.take_along_axis(parts, jnp.take_along_axis(places, order, 2), 2)
        parts = jnp.put_along_axis(parts, places, moved, 2, inplace=False)
        return jnp.fft.irfft(parts, series.shape[1]).swapaxes(1, 2)

    return on_series(lambda series: on_half(change, series), x, y, continues)


def _some_components(key: PRNGKeyArray, series: Windows, chance: Any) -> Windows:
    parts = jnp.fft.rfft(series, axis=1)
    is_chosen = jax.random.uniform(key, parts.shape) < chance
    return jnp.fft.irfft(jnp.where(is_chosen, parts, 0), series.shape[1], axis=1)


FREQ_MASK = unfitted(freq_mask, (0.1, 0.3, 0.5))
FREQ_MIX = unfitted(freq_mix, (0.1, 0.3, 0.5))
DOMINANT_SHUFFLE = unfitted(dominant_shuffle, (2.0, 4.0, 8.0))
