"""What the models share: dropout at a traced rate, and the last layer."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

Shape = tuple[int, ...]


def dropped(module: nn.Module, x: Array, rate: ArrayLike | None, mask: Shape = ()) -> Array:
    """nn.Dropout needs a fixed rate; a traced one lets all rates share a compilation."""
    if rate is None:
        return x
    shape = mask or x.shape  # drawn along one axis, which compiles several times as fast
    kept = jax.random.bernoulli(module.make_rng("dropout"), 1 - rate, (math.prod(shape),))
    kept = kept.reshape(shape)
    return jnp.where(kept, x / (1 - rate), 0)


def head(features: Float[Array, "batch ..."], outputs: Shape, name: str = "head") -> Array:
    """An untrained network says nothing, so one that corrects an offset starts equal to it."""
    layer = nn.Dense(math.prod(outputs), kernel_init=nn.initializers.zeros, name=name)
    return layer(features.reshape(len(features), -1)).reshape(len(features), *outputs)


def forecasts_its_columns(windows: Float[Array, "batch time feature"], outputs: Shape) -> bool:
    return len(outputs) == 2 and outputs[1] == windows.shape[2]


def column_head(
    windows: Float[Array, "batch time feature"],
    by_column: Float[Array, "batch feature size"],
    outputs: Shape,
) -> Array:
    """Each column's path from its own features, by shared weights; any other output from all."""
    if not forecasts_its_columns(windows, outputs):
        return head(by_column, outputs)
    paths = head(by_column.reshape(-1, by_column.shape[2]), outputs[:1])
    return paths.reshape(len(windows), outputs[1], outputs[0]).swapaxes(1, 2)
