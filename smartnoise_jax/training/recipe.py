"""A model, a task and a regulariser, joined into what the trainer needs."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from smartnoise_jax.augment import augmentation
from smartnoise_jax.augment.augmentation import Schedule, TrainingSet
from smartnoise_jax.core.seeds import MemberMapper, take
from smartnoise_jax.errors import InputError
from smartnoise_jax.models.model import Model
from smartnoise_jax.tasks.task import Task
from smartnoise_jax.training.encoder import ENCODER, Encoder
from smartnoise_jax.training.examples import Batch, Examples, Member, map_subset
from smartnoise_jax.training.regularisers import NETWORK, Regulariser
from smartnoise_jax.training.trainer import Augment, Learner, Params, State

# Keys of a member's setting. The offset's is 1 where the network corrects it, and also a param.
STRENGTH, RATE, OFFSET = "strength", "learning_rate", "offset"
_STATISTICS = "statistics"  # among the params: every Linen collection that is not trained
MOST_GATHERED_CELLS = 10_000_000  # in the windows that an augmentation is fitted on


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How one kind of network is trained, on windows of one shape."""

    model: Model
    task: Task
    regulariser: Regulariser
    window: tuple[int, int]  # steps and features
    encoder: Encoder | None = None  # the model sees each row through it
    refits_noise: bool = False  # on each batch

    @property
    def seen(self) -> tuple[int, int]:
        """The shape of a window as the model gets it."""
        return (self.window[0], self.encoder.units) if self.encoder else self.window

    def learner(self) -> Learner:
        optimizer = self.regulariser.optimizer
        learner = Learner(
            self._init,
            self._loss,
            lambda member: optimizer(member.setting[RATE], member.setting[STRENGTH]),
            self._augmenter if self.regulariser.augmenter else None,
            # Overconfident forecasts may still be in the right order; equal ones are in none.
            may_stay_untrained=not self.task.within_date,
        )
        if "batch_stats" not in self.model.variable_shapes(self.seen):
            return learner
        # Statistics are those of the whole batch, so it is not cut into pieces.
        return learner._replace(
            batch_loss=lambda *arguments: self._loss(*arguments).mean(), refresh=self._refresh
        )

    def forecaster(self, finish: Callable[[Array, Any], Array]) -> MemberMapper:
        """Maps `(weights, fold)` pairs to `finish(expected, target)` of the scored windows."""

        def forecast(pair: tuple[Params, Any], examples: Examples) -> Array:
            def of_batch(batch: Batch) -> Array:
                return finish(self.task.link(self._apply(pair[0], batch)[0]), batch.target)

            return map_subset(of_batch, examples, examples.scored, pair[1], self.window[0])

        return MemberMapper(forecast)

    def validator(self) -> MemberMapper:
        """Maps weights to the loss of each validation window of the first fold."""

        def losses(weights: Params, examples: Examples) -> Array:
            loss = functools.partial(self._plain_loss, weights)
            return map_subset(loss, examples, examples.curves["validation"], 0, self.window[0])

        return MemberMapper(losses)

    def fit_augmentation(self, folds: Sequence[Callable[[], TrainingSet]]) -> Any:
        """`Examples.per_fold`: what the augmentation fits on each fold, with an axis of folds."""
        if not (augmenter := self.regulariser.augmenter):
            return None
        return jax.tree.map(_stacked, *(augmenter.fit(training()) for training in folds))

    def augmented(self, fitted: Any, member: Member, epoch: Any) -> Augment:
        """The fitted augmentation at the member's strength, for one epoch's batches."""
        assert self.regulariser.augmenter
        given = {name: member.setting[name] for name in Schedule._fields if name in member.setting}
        schedule = Schedule(**given, per_batch=self.refits_noise)
        augment = self.regulariser.augmenter.at(fitted, member.setting[STRENGTH], schedule)

        def change(key: PRNGKeyArray, batch: Batch) -> Batch:
            inputs, target = augmentation.apply(augment, key, batch.inputs, batch.target, epoch)
            return Batch(inputs, target, batch.offset)

        return change

    def _init(self, key: PRNGKeyArray, member: Member, batch: Batch) -> Params:
        params = {
            name: member.setting[name] for name in (ENCODER, OFFSET) if name in member.setting
        }
        variables = dict(self.model.init(key, self._inputs(params, batch)))
        params[NETWORK] = variables.pop("params", {})
        return params | ({_STATISTICS: variables} if variables else {})

    def _inputs(self, params: Params, batch: Batch) -> Array:
        return self.encoder.codes(params[ENCODER], batch.inputs) if self.encoder else batch.inputs

    def _apply(self, params: Params, batch: Batch, *training: Any) -> tuple[Array, Any]:
        statistics = jax.lax.stop_gradient(params.get(_STATISTICS, {}))
        variables = {"params": params.get(NETWORK, {}), **statistics}
        output, changed = self.model.apply(variables, self._inputs(params, batch), *training)
        if OFFSET in params and output.ndim == 1:
            output += jax.lax.stop_gradient(params[OFFSET]) * batch.offset
        return output, changed

    def _plain_loss(self, params: Params, batch: Batch, *training: Any) -> Array:
        return self.task.loss(self._apply(params, batch, *training)[0], batch.target)

    def _loss(self, params: Params, member: Member, batch: Batch, key: Any) -> Array:
        if key is None or not (loss := self.regulariser.training_loss):
            return self._plain_loss(params, batch, key)
        return loss(self._plain_loss, params, batch, key, member.setting[STRENGTH])

    def _refresh(self, params: Params, batch: Batch, key: PRNGKeyArray) -> Params:
        return params | {_STATISTICS: params[_STATISTICS] | self._apply(params, batch, key)[1]}

    def _augmenter(self, state: State, member: Member, examples: Examples) -> Augment:
        return self.augmented(take(examples.per_fold, member.fold), member, state.epoch)


def members_of(seeds: int, settings: Sequence[Mapping[str, float]], folds: int = 1) -> Member:
    """Ordered by seed, setting and fold, so that more seeds only add members at the end."""
    seed, own, fold = zip(*itertools.product(range(seeds), settings, range(folds)), strict=True)
    numbers = {key: np.array([setting[key] for setting in own], np.float32) for key in own[0]}
    return Member(np.array(seed, np.int32), np.array(fold, np.int32), numbers)


def most_gathered(cells: int) -> int:
    """How many examples of so many cells an augmentation is fitted on."""
    return max(MOST_GATHERED_CELLS // cells, 2)


def _stacked(*leaves: Any) -> NDArray:
    """Folds may differ in rank. Columns of zeros add nothing to a factor's covariance."""
    arrays = [np.asarray(leaf) for leaf in leaves]
    if arrays[0].dtype.kind in "OUS":
        raise InputError(f"an Augmenter's fit must give a pytree of numbers, not {leaves[0]!r}.")
    shape = np.max([leaf.shape for leaf in arrays], axis=0).astype(int)
    stacked = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for place, leaf in enumerate(arrays):
        corner: tuple[Any, ...] = (place, *map(slice, leaf.shape))
        stacked[corner] = leaf
    return stacked
