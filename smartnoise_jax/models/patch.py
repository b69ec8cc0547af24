"""A transformer over patches of each column by itself, as in PatchTST (Nie et al., 2023)."""

import flax.linen as nn
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from smartnoise_jax.models.parts import Shape, column_head
from smartnoise_jax.models.stack import Stack
from smartnoise_jax.models.transformer import Transformer


class Patch(nn.Module):
    """Patches of `length` steps begin every `stride`. The last one ends with the window."""

    outputs: Shape = ()
    hidden: int = 16
    layers: int = 1
    length: int = 16
    stride: int = 8

    @nn.compact
    def __call__(
        self, windows: Float[Array, "batch time feature"], dropout: ArrayLike | None = None
    ) -> Float[Array, "batch ..."]:
        batch, steps, columns = windows.shape
        ends = np.arange(steps, min(self.length - self.stride, steps - 1), -self.stride)[::-1]
        index = np.maximum(ends[:, None] + np.arange(-self.length, 0), 0)
        patches = windows.swapaxes(1, 2).reshape(-1, steps)[:, index].swapaxes(0, 1)
        tokens = Stack(Transformer.layer, self.hidden, self.layers, name="encoder")(
            patches, dropout
        )
        return column_head(windows, tokens.swapaxes(0, 1).reshape(batch, columns, -1), self.outputs)
