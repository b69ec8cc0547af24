"""Training windows with and without the noise that each arm was trained with, for the report."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.core.seeds import take
from smartnoise_jax.experiment.inputs import FoldInputs
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.training.examples import Batch
from smartnoise_jax.training.recipe import Recipe, members_of

_WINDOWS, _STEPS, _FEATURES = 1024, 30, 16
_MOST_FITTED = 4096  # windows: enough for a figure, and a teacher is dear to fit again


def noise_sample(job: Job, recipe: Recipe, setting: int, fold: FoldInputs) -> NDArray:
    """`[clean or noisy, window, step, feature]`, as in a setting's first epoch."""
    training = fold.training_set(_MOST_FITTED)
    fitted = take(recipe.fit_augmentation([lambda: training]), 0)
    member = take(members_of(1, [job.numbers[list(job.settings).index(setting)]]), 0)

    @jax.jit
    def noisy(fitted: object, number: int, inputs: jax.Array, targets: jax.Array) -> jax.Array:
        augment = recipe.augmented(fitted, member, jnp.int32(0))
        batch = Batch(inputs, targets, jnp.zeros(len(inputs)))
        return augment(jax.random.key(number), batch).inputs[:, -_STEPS:, :_FEATURES]

    count, size, pairs = len(training.inputs), job.plan.batch_size, []
    shuffled = np.random.default_rng(0).permutation(count)
    for number, at in enumerate(np.resize(shuffled, (max(min(count, _WINDOWS) // size, 1), size))):
        inputs, targets = training.inputs[at], training.targets[at].astype(np.float32)
        pairs.append([inputs[:, -_STEPS:, :_FEATURES], noisy(fitted, number, inputs, targets)])
    return np.concatenate(pairs, axis=1).clip(-6e4, 6e4).astype(np.float16)
