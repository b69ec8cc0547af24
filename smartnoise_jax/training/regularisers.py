"""What may be done against overfitting: an augmentation, another optimiser, or another loss."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray

from smartnoise_jax.augment import AUGMENTATIONS
from smartnoise_jax.augment.augmentation import Augmenter, as_given
from smartnoise_jax.errors import InputError
from smartnoise_jax.training.examples import Batch
from smartnoise_jax.training.trainer import Params

NETWORK = "network"  # the trained part of a member's params
# (params, batch, key, dropout=None) -> one loss a window
Loss = Callable[..., Array]


def _adam(rate: Any, _: Any, decay: Any = 0.0) -> optax.GradientTransformation:
    # A trained encoder and batch statistics are among the params, and must not shrink.
    adamw = optax.adamw(
        rate, weight_decay=decay, mask=lambda params: {name: name == NETWORK for name in params}
    )
    return optax.chain(optax.clip_by_global_norm(1.0), adamw)


def _sharpness_aware(rate: Any, radius: Any) -> optax.GradientTransformation:
    """Foret et al. (2021)."""

    def unit_length(gradient: Params, _: Params) -> Params:
        # optax.contrib.normalize turns a gradient of zero into NaN.
        return optax.tree.scale(1 / (optax.tree.norm(gradient) + 1e-12), gradient)

    ascent = optax.chain(optax.stateless(unit_length), optax.sgd(radius))
    return optax.contrib.sam(_adam(rate, radius), ascent, opaque_mode=True)


def _adversarial(loss: Loss, params: Params, batch: Batch, key: PRNGKeyArray, step: Any) -> Array:
    """The fast gradient sign method: clean and moved windows alike (Goodfellow et al., 2015)."""
    frozen = jax.lax.stop_gradient(params)
    slope = jax.grad(lambda x: loss(frozen, batch._replace(inputs=x), key).sum())
    moved = batch._replace(inputs=batch.inputs + step * jnp.sign(slope(batch.inputs)))
    return (loss(params, batch, key) + loss(params, moved, key)) / 2


@dataclasses.dataclass(frozen=True)
class Regulariser:
    """The default is none. Each part is given the member's strength."""

    strengths: tuple[float, ...] = (1.0,)
    augmenter: Augmenter | None = None
    optimizer: Callable[[Any, Any], optax.GradientTransformation] = _adam  # of rate and strength
    training_loss: Callable[[Loss, Params, Batch, PRNGKeyArray, Any], Array] | None = None

    @property
    def margin(self) -> Callable[[int], float] | None:
        return self.augmenter.margin if self.augmenter else None


_WITHOUT_AUGMENTATION = {
    "dropout": Regulariser((0.05, 0.2, 0.4), training_loss=lambda loss, *given: loss(*given)),
    "weight_decay": Regulariser(
        (0.05, 0.3, 1.5), optimizer=lambda rate, strength: _adam(rate, strength, decay=strength)
    ),
    "sam": Regulariser((0.02, 0.1, 0.3), optimizer=_sharpness_aware),
    "adversarial": Regulariser((0.01, 0.03, 0.1), training_loss=_adversarial),
}


def regulariser_names() -> list[str]:
    return [*AUGMENTATIONS, *_WITHOUT_AUGMENTATION]


def regulariser_of(augment: str | Augmenter | Callable[..., Any] | None) -> Regulariser:
    """From a name, or from an augmentation that is fitted or still to be."""
    if augment is None:
        return Regulariser()
    if isinstance(augment, Augmenter):
        return Regulariser(tuple(augment.strengths), augment)
    if callable(augment):
        return Regulariser(augmenter=as_given(augment))
    if augment not in regulariser_names():
        raise InputError(
            f"unknown augmentation {augment!r}; give a function, or one of "
            f"{', '.join(regulariser_names())}."
        )
    if augment in AUGMENTATIONS:
        return regulariser_of(AUGMENTATIONS[augment])
    return _WITHOUT_AUGMENTATION[augment]
