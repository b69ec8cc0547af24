"""The stacked sigmoid autoencoder of Bao, Yue and Rao (2017), applied to each row."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

type Rows = Float[Array, "batch time _"]


class Fit(NamedTuple):
    """The errors are for scoring. The loss is for training, and depends on the whole batch."""

    errors: Float[Array, " batch"]
    loss: Float[Array, ""]


class StackedAutoencoder(nn.Module):
    """`layers` autoencoders of `units` units; each encodes the code of the one before."""

    features: int
    units: int = 10
    layers: int = 4
    weight_decay: float = 1e-5
    sparsity: float = 1e-3
    mean_activation: float = 0.3

    def setup(self) -> None:
        # The sigmoid's slope is 1/4: smaller weights would shrink the signal at every layer.
        init = nn.initializers.orthogonal(3.0)
        sizes = [self.features] + [self.units] * (self.layers - 1)
        self.encoders = [nn.Dense(self.units, kernel_init=init) for _ in sizes]
        self.decoders = [nn.Dense(size) for size in sizes]

    def __call__(self, rows: Rows) -> Rows:
        """The deepest code, centred on 0."""
        return self._codes(rows)[-1]

    def layer_fits(self, rows: Rows) -> list[Fit]:
        """How each autoencoder rebuilds its own input. No gradient reaches the layers below."""
        fits = []
        for layer, below in enumerate(jax.lax.stop_gradient(self._codes(rows)[:-1])):
            code = self._encode(layer, below)
            fits.append(_fit(self.decoders[layer](code), below, self._penalty(layer, code)))
        return fits

    def joint_fit(self, rows: Rows) -> Fit:
        """How the rows are rebuilt through every layer."""
        codes = self._codes(rows)
        rebuilt = codes[-1]
        for decoder in reversed(self.decoders):
            rebuilt = decoder(rebuilt)
        penalty = sum(self._penalty(layer, code) for layer, code in enumerate(codes[1:]))
        return _fit(rebuilt, rows, penalty)

    def _codes(self, rows: Rows) -> list[Rows]:
        codes = [rows]
        for layer in range(self.layers):
            codes.append(self._encode(layer, codes[-1]))
        return codes

    def _encode(self, layer: int, rows: Rows) -> Rows:
        return nn.sigmoid(self.encoders[layer](rows)) - 0.5

    def _penalty(self, layer: int, code: Rows) -> Array:
        active, wanted = jnp.clip(code.mean((0, 1)) + 0.5, 1e-4, 1 - 1e-4), self.mean_activation
        divergence = jax.scipy.special.rel_entr(wanted, active)
        divergence += jax.scipy.special.rel_entr(1 - wanted, 1 - active)
        kernel = self.encoders[layer].variables["params"]["kernel"]
        return self.sparsity * divergence.sum() + self.weight_decay * jnp.sum(kernel**2)


def _fit(rebuilt: Rows, rows: Rows, penalty: ArrayLike) -> Fit:
    errors = jnp.mean((rebuilt - rows) ** 2, axis=(1, 2))
    # Deep codes vary little; against their variance the penalties weigh the same in every layer.
    return Fit(errors, errors.mean() / (rows.var(axis=(0, 1)).mean() + 1e-6) + penalty)
