"""Carried noise for classes: noise from within the class, so that the label stays true."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import allow_replace, like
from smartnoise_jax.augment.carried.pool import checked, drawn, noise_share, pool_size
from smartnoise_jax.augment.resampling import smooth_curves, warp
from smartnoise_jax.core.splits import evenly_spaced

_NOISE, _BEND, _WARP = 2.5, 0.33, 0.55  # for the most changed example, at the highest `sd`


class CarriedClasses(NamedTuple):
    sd: Any
    windows: Any  # [pool, time, feature], class after class, each less its class's mean
    counts: Any  # [class]

    def __call__(self, key: PRNGKeyArray, x: Any, y: Any, epoch: Any = 0) -> tuple[Array, Any]:
        x, labels, counts = checked(x, self.windows), jnp.asarray(y), jnp.asarray(self.counts)
        own = _numbers(labels)
        of_pool, of_size, of_bend, of_warp = jax.random.split(key, 4)
        noise = drawn(of_pool, self.windows, len(x), counts[own], (counts.cumsum() - counts)[own])
        # Most examples get little: noise on all hides a class that differs in a fine shape.
        size = jax.random.uniform(of_size, (len(x), 1, 1))
        reach = noise_share(self.sd) * size
        bent = _bent(of_bend, x + _NOISE * reach * size**3 * noise, _BEND * reach)
        return like(x, warp(of_warp, bent, None, strength=_WARP * reach[:, 0])[0]), y


allow_replace(CarriedClasses)


def fit_classes(x: NDArray, y: NDArray, sd: Any) -> CarriedClasses:
    """`y` holds the classes' numbers, or is one-hot."""
    labels = _numbers(y)
    classes = max(y[0].size, labels.max() + 1)
    most = max(pool_size(x[0].size) // classes, 2)
    pools = [
        x[evenly_spaced(np.flatnonzero(labels == n), most)].astype(np.float32)
        for n in range(classes)
    ]
    windows = np.concatenate([own - own.mean(axis=0) for own in pools if len(own)])
    return CarriedClasses(sd, windows, np.array([len(own) for own in pools]))


def _bent(key: PRNGKeyArray, x: Array, strength: Array) -> Array:
    """Each feature drifts smoothly, by a share of its own spread, and all swell and fade alike."""
    count, steps, features = x.shape
    curves = strength * smooth_curves(key, (count, features + 1), steps).swapaxes(1, 2)
    drifted = x + x.std(axis=1, keepdims=True) * curves[..., 1:]
    return drifted + jnp.expm1(curves[..., :1]) * (drifted - drifted.mean(axis=1, keepdims=True))


def _numbers(y: Any) -> Any:
    return y.argmax(axis=1) if y.size > len(y) else y.ravel().astype(int)
