"""Trains one job's networks on all folds at once, and forecasts with them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.core.devices import share
from smartnoise_jax.core.seeds import concatenate, member_count, take
from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.core.windows import WindowView, joined
from smartnoise_jax.experiment.config import Evaluate
from smartnoise_jax.experiment.inputs import FoldInputs, offsets
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.training.examples import CURVE_EXAMPLES, Examples, Subset, subset
from smartnoise_jax.training.loop import Trainer
from smartnoise_jax.training.recipe import OFFSET, Recipe, members_of
from smartnoise_jax.training.trainer import State, init_state


class NetworkJob:
    """One job's members, with their data on the devices."""

    def __init__(
        self, job: Job, folds: list[FoldInputs], evaluate: Evaluate, most_per_device: int
    ) -> None:
        self.recipe: Recipe = job.recipe(folds[0].windows.rows.shape[1], folds[0].outputs)
        self.members = members_of(job.seeds, job.numbers, len(folds))
        self.transforms = [fold.transforms(OFFSET in job.numbers[0]) for fold in folds]
        self._folds, self._learner = folds, self.recipe.learner()
        self.examples = share(self._examples(evaluate))
        self.trainer = Trainer(self._learner, job.plan, most_per_device)

    @jax.enable_x64(False)  # as in `run`, whose setting reaches no other thread
    def prepared(self) -> NetworkJob:
        """Itself, with its programs compiled."""
        self.trainer.compile(self.members, self.examples)
        return self

    def epochs(self, state: State | None) -> Iterator[State]:
        """Trains on from `state`, yielding the state after each round."""
        known = member_count(state) if state else 0
        if known < member_count(self.members):
            new = take(self.members, slice(known, None))
            if encoder := self.recipe.encoder:
                new = encoder.trained_for(new, self.examples, self.trainer.plan)
            fresh = self.trainer.start(new, self.examples)
            state = concatenate([state, fresh]) if state else fresh
        assert state
        return self.trainer.epochs(self.members, self.examples, state)

    def state_structure(self) -> State:
        """One member's state, as shapes only."""
        member, plan = take(self.members, 0), self.trainer.plan
        if encoder := self.recipe.encoder:
            member = encoder.shapes_for(member, self.examples, plan)
        shape = functools.partial(init_state, self._learner, plan)
        return jax.eval_shape(shape, member, self.examples)

    def forecaster(
        self, state: State, first: int, finish: Callable[..., Any], part: str
    ) -> Callable[[Any], NDArray]:
        """From a kind of weights to `[member, window, ...]`, from member `first` on.

        The windows are padded to the longest fold. A member that diverged has NaN.
        """
        count, mapper = member_count(self.members), self.recipe.forecaster(finish)
        examples, new = self.examples._replace(scored=share(self._part(part))), slice(first, count)

        def forecast(weights: Any) -> NDArray:
            pairs = take(weights, new), self.members.fold[new]
            values = self.trainer.map(mapper, pairs, examples, count)
            values[state.diverged[new]] = np.nan
            return values

        return forecast

    def _part(self, name: str, cap: int = 0) -> Subset:
        firsts = np.cumsum([0] + [len(fold.ends) for fold in self._folds])
        pairs = zip(self._folds, firsts, strict=False)
        return subset([sample_at_most(fold.places[name], cap) + first for fold, first in pairs])

    def _examples(self, evaluate: Evaluate) -> Examples:
        """All folds end to end."""
        samples, recipe = [fold.windows for fold in self._folds], self.recipe
        windows = joined([WindowView(own.rows, own.ends, recipe.window[0]) for own in samples])
        curves = {
            "train": self._part("train", CURVE_EXAMPLES),
            "validation": self._part("stopping"),
        }
        if evaluate.test_curves:
            curves["test"] = self._part("test", evaluate.max_validation_windows)
        return Examples(
            rows=windows.rows,
            ends=windows.ends,
            target=None if recipe.task.rebuilds else joined([own.target for own in samples]),
            offset=np.concatenate(list(map(offsets, self.transforms, samples, strict=True))),
            train=self._part("train"),
            curves=curves,
            scored=self._part("scored"),
            per_fold=recipe.fit_augmentation([fold.training_set for fold in self._folds]),
        )
