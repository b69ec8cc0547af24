"""Classical models: ridge-penalised linear ones, the random forest and boosted trees."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble, linear_model

from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.core.windows import gather_windows

_CHUNK = 20_000
_MOST_CELLS = 25_000_000  # a model of whole windows is fitted on at most this many numbers
_UNPENALISED = 100.0  # a column this much larger escapes the ridge penalty
# A linear model follows an input without bound, also when a column merely changes its unit.
_REACH = 6.0
_MOST_PER_TREE = 20_000


class Sample(NamedTuple):
    """Windows by their last rows, with targets and the no-skill output in a network's units."""

    rows: NDArray
    ends: NDArray
    target: NDArray
    no_skill: NDArray

    def part(self, index: Any) -> "Sample":
        return Sample(self.rows, self.ends[index], self.target[index], self.no_skill[index])

    def flat(self, steps: int) -> NDArray:
        return gather_windows(self.rows, self.ends, steps).reshape(len(self.ends), -1)

    def in_chunks(self, fn: Callable[["Sample"], NDArray]) -> NDArray:
        starts = range(0, len(self.ends), _CHUNK)
        return np.concatenate([fn(self.part(slice(start, start + _CHUNK))) for start in starts])


class Linear(NamedTuple):
    """A logit or scaled value from the last steps of a window and the no-skill output."""

    weights: NDArray  # [step, feature]
    intercept: float = 0.0
    no_skill: float = 0.0

    def __call__(self, sample: Sample) -> NDArray:
        steps, weights = len(self.weights), self.weights.ravel()
        own = sample.in_chunks(lambda part: part.flat(steps).clip(-_REACH, _REACH) @ weights)
        return own + self.intercept + self.no_skill * sample.no_skill


def linear_models(
    train: Sample,
    is_direction: bool,
    window: int,
    penalties: Sequence[float],
    on_no_skill: bool = False,
) -> list[Linear]:
    """For each penalty, a model of the last step and one of the whole window."""
    models = []
    for steps in sorted({1, window}):
        sample = _sample_for(train, steps)
        extra = _UNPENALISED * on_no_skill * sample.no_skill
        inputs = np.column_stack([sample.flat(steps).clip(-_REACH, _REACH), extra]).astype(
            np.float64
        )
        for penalty in penalties:
            # Weighting the windows sets the penalty the same way in both models.
            weight = np.full(len(inputs), 1 / (max(penalty, 1e-9) * len(inputs)))
            model = (
                linear_model.LogisticRegression(solver="newton-cholesky")
                if is_direction
                else linear_model.Ridge()
            ).fit(inputs, sample.target, sample_weight=weight)
            weights, intercept = model.coef_.ravel(), float(np.ravel(model.intercept_)[0])
            models.append(
                Linear(weights[:-1].reshape(steps, -1), intercept, _UNPENALISED * weights[-1])
            )
    return models


def output_loss(output: NDArray, target: NDArray, is_direction: bool) -> NDArray:
    return np.logaddexp(0, output) - target * output if is_direction else (output - target) ** 2


def random_forest(train: Sample, scored: Sample, is_direction: bool) -> NDArray:
    """Forecasts of 500 trees on the last step's features."""
    kind = ensemble.RandomForestClassifier if is_direction else ensemble.RandomForestRegressor
    per_tree = min(len(train.ends), _MOST_PER_TREE)
    forest = kind(
        500,
        max_features="sqrt" if is_direction else 1 / 3,
        # Leaves of single windows would give noisy labels back as probabilities.
        min_samples_leaf=max(round(per_tree**0.5 / (3 if is_direction else 10)), 2),
        max_samples=per_tree,
        n_jobs=-1,
        random_state=0,
    )
    return _forecast(forest.fit(train.flat(1), train.target), scored, 1)


def boosted_trees(
    train: Sample, validation: Sample, scored: Sample, is_direction: bool, steps: int, depth: int
) -> NDArray:
    """Forecasts of gradient-boosted trees on the whole window, stopped on `validation`."""
    kind = (
        ensemble.HistGradientBoostingClassifier
        if is_direction
        else ensemble.HistGradientBoostingRegressor
    )
    model = kind(
        learning_rate=0.07,
        max_iter=600,
        max_depth=depth,
        max_bins=63,
        min_samples_leaf=40,
        early_stopping=True,
        n_iter_no_change=30,
        random_state=0,
    )
    train, validation = _sample_for(train, steps), _sample_for(validation, steps)
    model.fit(
        train.flat(steps), train.target, X_val=validation.flat(steps), y_val=validation.target
    )
    return _forecast(model, scored, steps)


def _sample_for(sample: Sample, steps: int) -> Sample:
    cap = max(_MOST_CELLS // (steps * sample.rows.shape[1]), 1)
    return sample.part(sample_at_most(np.arange(len(sample.ends)), cap))


def _forecast(model: Any, scored: Sample, steps: int) -> NDArray:
    if hasattr(model, "predict_proba"):
        return scored.in_chunks(lambda part: model.predict_proba(part.flat(steps))[:, 1])
    return scored.in_chunks(lambda part: model.predict(part.flat(steps)))
