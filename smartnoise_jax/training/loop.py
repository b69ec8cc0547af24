"""The loop over epochs, on the host, for many members at once."""

import collections
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import optax
from numpy.typing import NDArray

from smartnoise_jax.core.hosts import across_hosts
from smartnoise_jax.core.seeds import Again, MemberMapper, member_count, take
from smartnoise_jax.training import backend, trainer
from smartnoise_jax.training.examples import Examples, Member
from smartnoise_jax.training.trainer import Learner, Plan, State


class Trainer:
    """A learner, compiled once for any number of members. States are NumPy arrays on the host.

    It is the part of `fit` that knows no model or task, for those who bring their own step.

    Args:
        learner: An init function, a loss and an optax optimiser.
        plan: The window, the epochs, the patience and the batch size.
        most_per_device: How many members an accelerator holds at once.

    >>> import optax
    >>> from smartnoise_jax.training.examples import subset
    >>> x, every = np.linspace(-1, 1, 64)[:, None], subset([np.arange(64)])
    >>> y, curves = 3 * x[:, 0], {"validation": every}
    >>> examples = Examples(x, np.arange(64), y, 0 * y, every, curves, every)
    >>> learner = Learner(
    ...     init=lambda key, member, batch: jax.random.normal(key),
    ...     loss=lambda w, member, batch, key: (w * batch.inputs[:, 0, 0] - batch.target) ** 2,
    ...     optimizer=lambda member: optax.sgd(0.5),
    ... )
    >>> seeds = Member(np.arange(2), np.zeros(2, int), {})
    >>> Trainer(learner, Plan(1, 20, 5, 16)).train(seeds, examples).best.round(2).tolist()
    [3.0, 3.0]
    """

    def __init__(self, learner: Learner, plan: Plan, most_per_device: int = 256) -> None:
        self.plan, self._most_per_device = plan, most_per_device
        self._sizes: dict[tuple[MemberMapper, int, int], int] = {}
        self._init = MemberMapper(functools.partial(trainer.init_state, learner, plan))
        epoch = functools.partial(_epoch_unless_done, learner, plan)
        self.epoch_mapper = functools.cache(lambda team: MemberMapper(epoch, team=team))

    def compile(self, members: Member, examples: Examples) -> None:
        """Spares `start` and `epochs` their compilation. Another thread may do this beforehand."""
        count, shapes = member_count(members), self._init.result_shapes(members, examples)
        state = jax.tree.map(lambda leaf: np.zeros((1, *leaf.shape), leaf.dtype), shapes)
        pair = state, take(members, slice(1))
        for mapper, given in (self._init, members), (self._epoch_mapper_for(count, state), pair):
            mapper.compiled(given, examples, self._group_size(mapper, given, examples, count))

    def start(self, members: Member, examples: Examples) -> State:
        """The untrained state. `examples` should come from `share`."""
        return self.map(self._init, members, examples, member_count(members))

    def epochs(self, members: Member, examples: Examples, state: State) -> Iterator[State]:
        """Yields `state`, then the state after each round, until all members have finished.

        On a CPU, a round is one epoch, or several if they are small, and members that have
        finished cost no more time. On an accelerator, it is as many as take a few seconds.
        """
        count, most_seconds = member_count(members), 0.0
        mapper = self._epoch_mapper_for(count, state)

        def again(group: tuple[State, Member], seconds: float) -> bool:
            return seconds < most_seconds and not trainer.is_finished(self.plan, group[0]).all()

        yield state
        while len(active := np.flatnonzero(~trainer.is_finished(self.plan, state)[:count])):
            active = backend.this_round(active, state.epoch)
            pairs = take(state, active), take(members, active)
            state = _with_members(state, active, self.map(mapper, pairs, examples, count, again)[0])
            yield state
            most_seconds = backend.seconds_of_round()

    def train(self, members: Member, examples: Examples) -> State:
        """The final state of every member."""
        states = self.epochs(members, examples, self.start(members, examples))
        return collections.deque(states, maxlen=1)[0]

    def map(
        self,
        mapper: MemberMapper,
        members: Any,
        examples: Examples,
        total: int,
        again: Again | None = None,
    ) -> Any:
        """Maps some of `total` members over all hosts and devices, in groups of a good size."""
        size = self._group_size(mapper, members, examples, total)
        return across_hosts(mapper, members, examples, size, again)

    def _group_size(
        self, mapper: MemberMapper, members: Any, examples: Examples, total: int
    ) -> int:
        windows = examples.train.index.shape[1]
        key = mapper, total, windows
        if key not in self._sizes:  # settled once, as each size is another compilation
            compiled = functools.partial(mapper.compiled, members, examples)
            self._sizes[key] = backend.group_size(total, windows, self._most_per_device, compiled)
        return self._sizes[key]

    def _epoch_mapper_for(self, count: int, state: State) -> MemberMapper:
        products = self.plan.window * optax.tree.size(take(state.params, 0))  # if it is recurrent
        return self.epoch_mapper(backend.team_size(count, self.plan.batch_size, products))


def _epoch_unless_done(
    learner: Learner, plan: Plan, pair: tuple[State, Member], examples: Examples
) -> tuple[State, Member]:
    state, member = pair
    epoch = functools.partial(trainer.train_epoch, learner, plan, member=member, examples=examples)
    scored = sum(part.index.shape[1] for part in examples.curves.values())
    if (count := backend.epochs_of_call(examples.train.index.shape[1], scored)) > 1:
        last = state.epoch + count
        return jax.lax.while_loop(
            lambda own: (own.epoch < last) & ~trainer.is_finished(plan, own), epoch, state
        ), member
    return backend.if_needed(~trainer.is_finished(plan, state), epoch(state), state), member


def _with_members(state: State, index: NDArray, new: State) -> State:
    # A copy, so that an interrupt never leaves a half-updated state to be saved.
    def replace(leaf: NDArray, values: NDArray) -> NDArray:
        leaf = leaf.copy()
        leaf[index] = values
        return leaf

    return jax.tree.map(replace, state, new)
