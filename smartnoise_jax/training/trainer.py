"""One member's state and epoch. It knows no model: a `Learner` brings the functions."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from smartnoise_jax.training import backend
from smartnoise_jax.training.examples import Batch, Examples, Member, gather, map_subset

Params = Any
type Augment = Callable[[PRNGKeyArray, Batch], Batch]

# A validation loss this many times the untrained one has diverged, finite or not.
_DIVERGED = 1000.0


class Purpose(enum.IntEnum):
    """Keys are folded from seed, purpose and step, so every arm of a seed draws the same."""

    WEIGHTS = 0
    ORDER = 1
    AUGMENT = 2
    LOSS = 3


class Plan(NamedTuple):
    window: int
    epochs: int
    patience: int
    batch_size: int
    final_rate: float = 1.0  # the learning rate falls along a cosine to this share
    average_epochs: float = 1.0  # the memory of the averaged weights
    precision: str = "float32"  # "bfloat16" lets products in training round their operands


class State(NamedTuple):
    params: Params  # the last epoch's
    optimizer: optax.OptState
    averaged: Params
    best: Params  # the averaged weights at the lowest validation loss
    best_loss: Any
    best_epoch: Any  # 0: untrained
    epoch: Any  # epochs done
    diverged: Any
    curves: dict[str, Any]  # the averaged weights' loss after 0, 1, ... epochs; NaN once stopped


class Learner(NamedTuple):
    """What to train. The key is None when the loss is only scored.

    `loss` gives one number a window, from that window alone: it is called on pieces of a batch,
    and on padded chunks whose size suits the device.
    """

    init: Callable[[PRNGKeyArray, Member, Batch], Params]
    loss: Callable[[Params, Member, Batch, PRNGKeyArray | None], Array]
    optimizer: Callable[[Member], optax.GradientTransformation]
    # Called at the start of each epoch, so that noise may follow the model.
    augmenter: Callable[[State, Member, Examples], Augment] | None = None
    # Minimised in place of the mean loss, if training needs statistics of the whole batch.
    batch_loss: Callable[[Params, Member, Batch, PRNGKeyArray], Array] | None = None
    # Updates what no gradient moves, such as batch statistics, before each step is taken.
    refresh: Callable[[Params, Batch, PRNGKeyArray], Params] | None = None
    may_stay_untrained: bool = True  # if no epoch does better on validation


def init_state(learner: Learner, plan: Plan, member: Member, examples: Examples) -> State:
    batch = gather(examples, examples.train.index[member.fold, :2], plan.window)
    params = learner.init(_key(member, Purpose.WEIGHTS, 0), member, batch)
    losses = _score(learner, plan, params, member, examples)
    empty = jnp.full(plan.epochs + 1, jnp.nan, jnp.float32)
    return State(
        params=params,
        optimizer=learner.optimizer(member).init(params),
        averaged=params,
        best=params,
        best_loss=losses["validation"] + (0 if learner.may_stay_untrained else jnp.inf),
        best_epoch=jnp.int32(0),
        epoch=jnp.int32(0),
        diverged=jnp.bool_(False),
        curves={name: empty.at[0].set(loss) for name, loss in losses.items()},
    )


def train_epoch(
    learner: Learner, plan: Plan, state: State, member: Member, examples: Examples
) -> State:
    """One pass over the member's training windows, then validation."""
    state = _take_steps(learner, plan, state, member, examples)
    losses = _score(learner, plan, state.averaged, member, examples)
    loss, epoch = losses["validation"], state.epoch + 1
    improved = loss < state.best_loss
    return state._replace(
        best=optax.tree.where(improved, state.averaged, state.best),
        best_loss=jnp.where(improved, loss, state.best_loss),
        best_epoch=jnp.where(improved, epoch, state.best_epoch),
        epoch=epoch,
        diverged=~(loss <= _DIVERGED * (state.curves["validation"][0] + 1e-3)),
        curves={name: state.curves[name].at[epoch].set(losses[name]) for name in losses},
    )


def is_finished(plan: Plan, state: State) -> Any:
    waited = state.epoch - state.best_epoch
    return state.diverged | (state.epoch >= plan.epochs) | (waited >= plan.patience)


def share_done(plan: Plan, state: State) -> float:
    return float(np.where(is_finished(plan, state), plan.epochs, state.epoch).mean() / plan.epochs)


def _take_steps(
    learner: Learner, plan: Plan, state: State, member: Member, examples: Examples
) -> State:
    count, index = examples.train.size[member.fold], examples.train.index[member.fold]
    steps = -(-count // plan.batch_size)
    draws = jax.random.uniform(_key(member, Purpose.ORDER, state.epoch), index.shape)
    order = index[jnp.argsort(jnp.where(jnp.arange(len(index)) < count, draws, 2))]
    augment = learner.augmenter(state, member, examples) if learner.augmenter else None
    optimizer = optax.with_extra_args_support(learner.optimizer(member))
    rate = optax.cosine_decay_schedule(1.0, plan.epochs, plan.final_rate)(state.epoch)

    def step(position: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        params, optimizer_state, averaged = carry
        number = state.epoch * steps + position
        # The last batch wraps round to the first windows.
        places = (position * plan.batch_size + jnp.arange(plan.batch_size)) % count
        batch = gather(examples, order[places], plan.window)
        if augment:
            batch = augment(_key(member, Purpose.AUGMENT, number), batch)

        key = _key(member, Purpose.LOSS, number)

        def gradient(at: Params, *_: Any) -> Params:
            with jax.default_matmul_precision(plan.precision):
                return _mean_gradient(learner, at, member, batch, key)

        updates, optimizer_state = optimizer.update(
            gradient(params), optimizer_state, params, grad_fn=gradient
        )
        if learner.refresh:
            params = learner.refresh(params, batch, key)
        params = optax.tree.add_scale(params, rate, updates)
        memory = jnp.clip(plan.average_epochs * steps.astype(float), 1, number.astype(float) + 1)
        averaged = optax.tree.add_scale(averaged, 1 / memory, optax.tree.sub(params, averaged))
        return backend.if_needed(position < steps, (params, optimizer_state, averaged), carry)

    rounds = backend.rounds(steps, -(-len(index) // plan.batch_size))
    params, optimizer_state, averaged = jax.lax.fori_loop(
        0, rounds, step, (state.params, state.optimizer, state.averaged)
    )
    return state._replace(params=params, optimizer=optimizer_state, averaged=averaged)


def _mean_gradient(
    learner: Learner, params: Params, member: Member, batch: Batch, key: PRNGKeyArray
) -> Params:
    if learner.batch_loss:
        return jax.grad(learner.batch_loss)(params, member, batch, key)

    def loss(at: Params, piece: Batch, key: PRNGKeyArray) -> Array:
        return learner.loss(at, member, piece, key).sum() / len(batch.inputs)

    return backend.summed_gradient(loss, params, batch, key)


def _score(
    learner: Learner, plan: Plan, params: Params, member: Member, examples: Examples
) -> dict[str, Array]:
    def loss(batch: Batch) -> Array:
        return learner.loss(params, member, batch, None)

    return {
        name: map_subset(loss, examples, part, member.fold, plan.window).sum()
        / part.size[member.fold].astype(float)
        for name, part in examples.curves.items()
    }


def _key(member: Member, purpose: Purpose, step: Any) -> PRNGKeyArray:
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(member.seed), int(purpose)), step)
