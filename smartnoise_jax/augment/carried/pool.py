"""The noise itself: other training windows, centred, with a random sign."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

_MOST_CELLS = 1_000_000  # more would push a step out of the cache
_FEWEST_WINDOWS = 256


def pool_size(cells: int) -> int:
    """How many windows of so many cells are kept."""
    return max(_MOST_CELLS // cells, _FEWEST_WINDOWS)


def checked(batch: Any, pool: Any) -> Array:
    if jnp.shape(batch)[1:] != pool.shape[1:]:
        raise ValueError(f"The noise takes a batch of {pool.shape[1:]}, not {jnp.shape(batch)}.")
    return jnp.asarray(batch)


def drawn(key: PRNGKeyArray, pools: Any, size: int, count: Any, first: Any = 0) -> Any:
    """`size` signed rows, each from the `count` rows of the pools that begin at `first`."""
    choice = (jax.random.uniform(key, (size,)) * 2 * count).astype(int)  # cheaper than randint
    sign = (2.0 * (choice % 2) - 1)[:, None, None]
    return jax.tree.map(lambda pool: sign * jnp.asarray(pool)[first + choice // 2], pools)


def blended(centred: Array, noise: Array, sd: Any) -> Array:
    """With the variance of either."""
    return (centred + sd * noise) * kept_share(sd)


def noise_share(sd: Any) -> Array:
    """From 0 to 1; its square and that of `kept_share` add up to 1."""
    return sd * kept_share(sd)


def kept_share(sd: Any) -> Array:
    return jax.lax.rsqrt(1 + jnp.square(jnp.asarray(sd, jnp.float32)))
