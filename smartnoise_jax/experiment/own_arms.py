"""Tells the user's own arms apart by what they compute.

Source code and closures miss a changed global or helper, and differ over things that do not matter.
The program that JAX traces holds every operation and constant that counts, and nothing else.
"""

import hashlib
import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from smartnoise_jax.core.hosts import agree, from_primary
from smartnoise_jax.core.seeds import take
from smartnoise_jax.experiment.arms import Network
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.runner import Runner
from smartnoise_jax.training.encoder import ENCODER
from smartnoise_jax.training.examples import Batch
from smartnoise_jax.training.recipe import members_of

_CALLS_PYTHON = re.compile(r"\b(pure|io|buffer)_callback\b")


def own_arm_digests(runner: Runner) -> dict[str, str]:
    """A digest of each arm that has code of the user's."""
    digests: dict[str, str] = {}
    for job in runner.jobs:
        if job.is_own:
            parts = [digests.get(job.name, ""), *_describe(job, runner)]
            digests[job.name] = hashlib.sha256("\n".join(parts).encode()).hexdigest()
    agree({f"what {name} computes": f"hash {digest[:16]}" for name, digest in digests.items()})
    return digests


def _describe(job: Job, runner: Runner) -> Iterator[str]:
    yield _hash(runner.dataset.target)
    yield repr([metric.name for metric in runner.dataset.task.metrics])
    yield repr([job.numbers, job.arm.denoising])
    if not isinstance(job.arm, Network):
        return
    yield repr([job.arm.use, job.arm.against, job.arm.encoder])
    recipe, fold = runner.recipe(job), runner.inputs(job.view)[0]
    learner, member = recipe.learner(), take(members_of(1, job.numbers[-1:]), 0)
    augmenter = None if job.arm.has_built_in_regulariser() else recipe.regulariser.augmenter
    fitted = augmenter.fit(fold.training_set()) if augmenter else None

    def step(key: jax.Array, batch: Batch, epoch: jax.Array) -> Any:
        """The augmented batch, the first weights and the gradient: all that training asks."""
        own = member
        if augmenter:
            batch = recipe.augmented(fitted, member, epoch)(key, batch)
        if recipe.encoder:
            weights = recipe.encoder.learner().init(key, member, batch)
            own = member._replace(setting=member.setting | {ENCODER: weights})
        params = learner.init(key, own, batch)
        with_gradient = jax.value_and_grad(lambda at: learner.loss(at, own, batch, key).sum())
        loss, gradient = with_gradient(params)
        return params, loss, gradient, learner.loss(params, own, batch, None)

    sizes = [(job.plan.batch_size, *shape) for shape in (recipe.window, recipe.model.outputs, ())]
    batch = Batch._make(jax.ShapeDtypeStruct(size, jnp.float32) for size in sizes)
    yield _program(step, batch, jax.ShapeDtypeStruct((), jnp.int32))


def _program(fn: Callable[..., Any], *shapes: Any) -> str:
    traced = jax.jit(fn).trace(jax.random.key(0), *shapes)
    if _CALLS_PYTHON.search(str(traced.jaxpr)):
        return from_primary(secrets.token_hex)  # it cannot be traced, and so may have changed
    return " ".join([traced.lower().as_text(), *_constants(traced.jaxpr)])


def _constants(program: Any) -> Iterator[str]:
    """Hashes of the arrays that it closes over: from JAX 0.12 on, its text omits the large ones."""
    for array in getattr(program, "consts", ()):
        is_key = jnp.issubdtype(array.dtype, jax.dtypes.prng_key)
        yield _hash(jax.random.key_data(array) if is_key else array)
    for equation in getattr(program, "eqns", ()):
        for inner in jax.tree.leaves(equation.params):
            yield from _constants(inner)


def _hash(array: Any) -> str:
    return hashlib.sha256(np.asarray(array).tobytes()).hexdigest()
