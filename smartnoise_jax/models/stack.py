"""Models that are a stack of one kind of layer over time."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from smartnoise_jax.models.parts import Shape, dropped, head

type Steps = Float[Array, "time batch _"]
type Layer = Callable[[Array], Array]


def in_turn(layers: Sequence[Layer], steps: Steps) -> Steps:
    for layer in layers:
        steps = layer(steps)
    return steps


class Stack(nn.Module):
    """`layers` layers, with dropout on the inputs and outputs if a rate is given."""

    layer: Callable[[int, int], Layer]
    hidden: int
    layers: int
    ends_with_norm: bool = False
    through: Callable[[Sequence[Any], Steps], Steps] = in_turn

    @nn.compact
    def __call__(self, steps: Steps, dropout: ArrayLike | None = None) -> Steps:
        layers = [self.layer(self.hidden, depth) for depth in range(self.layers)]
        for unbroken in [layers] if dropout is None else [[layer] for layer in layers]:
            # The mask is the same at every step, as is usual for recurrent layers.
            steps = self.through(unbroken, dropped(self, steps, dropout, steps[:1].shape))
        if self.ends_with_norm:
            steps = nn.LayerNorm(name="LayerNorm_0")(steps)
        return dropped(self, steps, dropout, steps[:1].shape)


class Stacked(nn.Module):
    """The outputs from a stack's last step. With a `code`, a second stack rebuilds the window.

    Stored weights go by the layers' names, and a seed's first weights follow from them too.
    """

    outputs: Shape = ()
    hidden: int = 32
    layers: int = 3
    code: int = 0
    ends_with_norm: ClassVar[bool] = False

    @staticmethod
    def layer(hidden: int, depth: int) -> Layer:
        raise NotImplementedError

    @staticmethod
    def through(layers: Sequence[Any], steps: Steps) -> Steps:
        """Runs layers that have no dropout between them."""
        return in_turn(layers, steps)

    @nn.compact
    def __call__(
        self, windows: Float[Array, "batch time feature"], dropout: ArrayLike | None = None
    ) -> Float[Array, "batch ..."]:
        size = (self.layer, self.hidden, self.layers, self.ends_with_norm, self.through)
        steps = Stack(*size, name="Stack_0")(windows.swapaxes(0, 1), dropout)
        if not self.code:
            return head(steps[-1], self.outputs, "Dense_0")
        code = nn.Dense(self.code, name="Dense_0")(steps[-1])
        steps = Stack(*size, name="Stack_1")(jnp.repeat(code[None], len(steps), axis=0), dropout)
        # The latest step is rebuilt first: the encoder remembers it best.
        return nn.Dense(windows.shape[2], name="Dense_1")(steps)[::-1].swapaxes(0, 1)
