"""Patch shuffle: overlapping stretches of a series change places."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from smartnoise_jax.augment.augmentation import Windows
from smartnoise_jax.augment.series import on_half, on_series, unfitted


def patch_shuffle(
    key: PRNGKeyArray,
    x: Any,
    y: Any,
    epoch: Any = 0,
    *,
    strength: Any = 1.0,
    continues: bool | None = None,
    length: int = 32,
    stride: int = 5,
) -> tuple[Array, Any]:
    """Permutes the calmest patches and averages their overlaps, in the second half of the batch.

    Args:
        key, x, y, epoch, continues: As for `freq_mask`.
        strength: The share of the patches, those of least variance, that are permuted.
        length: A patch's steps; at most a third of the series.
        stride: The steps from one patch to the next; at most half a patch.

    Returns:
        The new `(x, y)`.

    >>> x = jax.random.normal(jax.random.key(0), (2, 100, 3))
    >>> shuffled, _ = patch_shuffle(jax.random.key(1), x, None)
    >>> (shuffled == x).all(axis=(1, 2)).tolist()
    [True, False]

    Reference: "Temporal Patch Shuffle" (CIKM 2026), arXiv:2604.09067.
    """

    def change(series: Windows) -> Windows:
        count, steps, _ = series.shape
        size = max(min(length, steps // 3), 1)
        pace = max(min(stride, size // 2), 1)
        starts, time = np.arange(0, steps - size + 1, pace), np.arange(steps)
        covers = (starts[:, None] <= time) & (time < starts[:, None] + size)
        centred = series - series.mean(axis=(1, 2), keepdims=True)
        mean, square = (own.mean(axis=2) @ covers.T / size for own in (centred, centred**2))
        calmest = jnp.argsort(square - mean**2)
        ranks = jax.lax.broadcasted_iota(jnp.float32, calmest.shape, 1)
        draws = jax.random.uniform(key, calmest.shape)
        order = jnp.argsort(jnp.where(ranks + 1 <= strength * len(starts), draws, ranks + 1))
        source = jnp.take_along_axis(
            jnp.take_along_axis(calmest, order, 1), jnp.argsort(calmest), 1
        )
        # Each step is the mean of the few patches that cover it, each read where it came from.
        moved_by, total = pace * source - starts[None], jnp.zeros_like(series)
        for earlier in range(-(-size // pace)):
            patch = time // pace - earlier
            at = patch.clip(0, len(starts) - 1)
            read = series[np.arange(count)[:, None], time[None] + moved_by[:, at]]
            total += jnp.where(((patch == at) & covers[at, time])[None, :, None], read, 0)
        layers = covers.sum(axis=0)[None, :, None]
        return jnp.where(layers > 0, total / layers.clip(1), series)

    return on_series(lambda series: on_half(change, series), x, y, continues)


PATCH_SHUFFLE = unfitted(patch_shuffle, (0.4, 0.7, 1.0))
