"""The data that all members share, and how one member draws batches from it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import NDArray

from smartnoise_jax.core.windows import gather_windows, gathered
from smartnoise_jax.training import backend

CURVE_EXAMPLES = 1024  # the training loss is followed on so many


class Member(NamedTuple):
    """One network to train. `setting` holds the numbers that may differ without a recompile."""

    seed: Any
    fold: Any
    setting: dict[str, Any]


class Batch(NamedTuple):
    inputs: Float[Array, "batch time feature"]
    target: Any  # [batch, ...]
    offset: Float[Array, " batch"]  # a baseline's output, which a network may correct


class Subset(NamedTuple):
    """Each fold's example numbers, padded to one length."""

    index: Any  # [fold, example]
    size: Any  # [fold]


class Examples(NamedTuple):
    """Rows, the windows' last rows and targets, and which windows serve what."""

    rows: Any  # [row, feature]
    ends: Any  # [example]
    target: Any  # [example, ...] or a WindowView; None stands for the clean inputs
    offset: Any  # [example]
    train: Subset
    curves: dict[str, Subset]  # scored after each epoch; "validation" stops the training
    scored: Subset  # forecast at the end
    per_fold: Any = None  # anything else fitted on a fold, such as its noise


def subset(indices: list[NDArray]) -> Subset:
    longest = max(len(index) for index in indices)
    padded = np.stack([np.resize(index, longest) for index in indices])
    return Subset(padded.astype(np.int32), np.array([len(index) for index in indices], np.int32))


def gather(examples: Examples, index: Int[Array, " batch"], window: int) -> Batch:
    inputs = gather_windows(examples.rows, examples.ends[index], window)
    target = inputs if examples.target is None else gathered(examples.target[index])
    return Batch(inputs, target, examples.offset[index])


def map_subset(
    fn: Callable[[Batch], Array], examples: Examples, part: Subset, fold: Any, window: int
) -> Float[Array, "example ..."]:
    """`fn`'s value for each of a fold's examples in `part`, and 0 for the padding.

    `fn` must treat each window apart, as the chunks differ between devices.
    """
    length = part.index.shape[1]
    size = min(backend.scoring_chunk(window * examples.rows.shape[1]), length)
    index = jnp.pad(part.index[fold], (0, -length % size)).reshape(-1, size)

    @jax.jit  # traced once, for its shape and for the loop
    def of_chunk(own: Array) -> Array:
        return fn(gather(examples, own, window))

    # By default an accelerator rounds products to three digits, and would score otherwise.
    with jax.default_matmul_precision("float32"):
        shape = of_chunk.eval_shape(index[0]).shape[1:]
        values = jax.lax.fori_loop(
            0,
            backend.rounds(-(-part.size[fold] // size), len(index)),
            lambda chunk, values: values.at[chunk].set(of_chunk(index[chunk])),
            jnp.zeros((*index.shape, *shape)),
        )
    is_real = (jnp.arange(length) < part.size[fold]).reshape(-1, *[1] * len(shape))
    return jnp.where(is_real, values.reshape(-1, *shape)[:length], 0)
