"""The LSTM (Hochreiter and Schmidhuber, 1997)."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from smartnoise_jax.models.kernels.lstm import lstm
from smartnoise_jax.models.stack import Layer, Stacked, Steps


class LSTMLayer(nn.Module):
    """The standard LSTM from a zero state, with gates in the order input, forget, cell, output."""

    hidden: int

    @nn.compact
    def weights(self, inputs: int) -> tuple[Array, Array]:
        shape = (inputs + self.hidden, 4 * self.hidden)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        # A forget gate that starts open lets gradients reach the early steps.
        bias = self.param("bias", lambda _: jnp.repeat(jnp.array([0.0, 1, 0, 0]), self.hidden))
        return kernel, bias

    def __call__(self, steps: Steps) -> Steps:
        return LSTM.through([self], steps)


class LSTM(Stacked):
    @staticmethod
    def layer(hidden: int, depth: int) -> Layer:
        return LSTMLayer(hidden, name=f"LSTMLayer_{depth}")

    @staticmethod
    def through(layers: Sequence[LSTMLayer], steps: Steps) -> Steps:
        sizes = [steps.shape[2], *(layer.hidden for layer in layers)]
        return lstm(
            [layer.weights(size) for layer, size in zip(layers, sizes, strict=False)], steps
        )
