"""Carried noise for classes: noise from within the class, so that the label stays true."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.augment.augmentation import allow_replace, like
from smartnoise_jax.augment.carried.pool import blended, checked, drawn, pool_size
from smartnoise_jax.augment.resampling import warp
from smartnoise_jax.core.splits import evenly_spaced

_WARP = 0.3  # its strength, from an `sd` of 1 on


class CarriedClasses(NamedTuple):
    sd: Any
    means: Any  # [class, time, feature]
    windows: Any  # [pool, time, feature], class after class, each less its class's mean
    counts: Any  # [class]

    def __call__(self, key: PRNGKeyArray, x: Any, y: Any, epoch: Any = 0) -> tuple[Array, Any]:
        x, labels, counts = checked(x, self.windows), jnp.asarray(y), jnp.asarray(self.counts)
        own = _numbers(labels)
        of_pool, of_size, of_warp = jax.random.split(key, 3)
        noise = drawn(of_pool, self.windows, len(x), counts[own], (counts.cumsum() - counts)[own])
        mean = jnp.asarray(self.means)[own]
        # Most examples get little: noise on all hides a class that differs in a fine shape.
        sizes = self.sd * jax.random.uniform(of_size, (len(x), 1, 1)) ** 2
        noisy = mean + blended(x - mean, noise, sizes)
        return like(x, warp(of_warp, noisy, None, strength=_WARP * jnp.minimum(self.sd, 1))[0]), y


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
    means = np.array([own.sum(axis=0) / max(len(own), 1) for own in pools])
    windows = np.concatenate([own - mean for own, mean in zip(pools, means, strict=True)])
    return CarriedClasses(sd, means, windows, np.array([len(own) for own in pools]))


def _numbers(y: Any) -> Any:
    return y.argmax(axis=1) if y.size > len(y) else y.ravel().astype(int)
