"""What each arm does to a batch before the network sees it."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from smartnoise_jax.core.noise import Kind, Windows, fit_noise
from smartnoise_jax.experiment.config import Config
from smartnoise_jax.training.examples import Batch
from smartnoise_jax.training.trainer import Augment

REDRAW = "redraw"  # beside the kinds of added noise


class Situation(NamedTuple):
    """What a regulariser may look at, at the start of an epoch."""

    config: Config
    setting: dict[str, Array]  # "strength", and the traced config keys
    epoch: Array
    noises: dict[str, Any]  # by kind, fitted on the fold's training windows


Regulariser = Callable[[Situation], Augment]


def scheduled_noise(kind: Kind, fades: bool = True) -> Regulariser:
    """Noise of one kind on the paper's schedule, or at a constant amplitude."""

    def regulariser(now: Situation) -> Augment:
        setting = now.setting
        schedule: dict[str, Any] = {
            "sd": setting["noise.sd"] * setting["strength"],
            "alpha": setting["noise.alpha"] if fades else 1.0,
            "beta": setting["noise.beta"] if fades else 1.0,
        }

        def adder(of: Kind) -> Callable[[PRNGKeyArray, Windows], Windows]:
            def add(key: PRNGKeyArray, inputs: Windows) -> Windows:
                noise = fit_noise(inputs, of) if now.config.noise.per_batch else now.noises[of]
                return dataclasses.replace(noise, **schedule)(key, inputs, now.epoch)

            return add

        return lambda key, batch: batch._replace(
            inputs=jax.lax.cond(
                setting["noise.white"] > 0, adder("white"), adder(kind), key, batch.inputs
            )
        )

    return regulariser


def protected_noise(now: Situation) -> Augment:
    """Redraws all of a window but the cells in which the training windows show signal."""
    sd = now.setting["noise.sd"] * now.setting["strength"]
    return own_noise(dataclasses.replace(now.noises[REDRAW], sd=sd))(now)


def mixup(now: Situation) -> Augment:
    """Blends each window and its target with another (Zhang et al., 2018)."""
    concentration = jnp.maximum(now.setting["strength"], 1e-3)

    def blend(key: PRNGKeyArray, batch: Batch) -> Batch:
        share = jax.random.beta(key, concentration, concentration)
        # The batch is already in random order, so its neighbour is a random partner.
        return jax.tree.map(lambda x: share * x + (1 - share) * jnp.roll(x, 1, axis=0), batch)

    return blend


def own_noise(noise: Callable[[PRNGKeyArray, Windows, Array], Windows]) -> Regulariser:
    """A regulariser from a function `(key, windows, epoch) -> windows`."""
    return lambda now: lambda key, batch: batch._replace(inputs=noise(key, batch.inputs, now.epoch))
