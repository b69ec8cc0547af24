"""The random forest and boosted trees: fitted by scikit-learn, and kept as plain arrays."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.baselines.family import Family
from smartnoise_jax.baselines.sample import Sample
from smartnoise_jax.limits import usable_cores

_MOST_PER_TREE = 20_000
_VISITS_AT_ONCE = 50_000  # pairs of a tree and a window


class Trees(NamedTuple):
    """All nodes end to end. The leaves that a window reaches add up to its forecast or output."""

    steps: int  # of the window, that the trees see
    level: float
    roots: NDArray
    cell: NDArray  # that a node asks about; -1 at a leaf
    threshold: NDArray
    children: NDArray  # [node, 2]: for a cell up to the threshold, and above it
    value: NDArray

    def __call__(self, sample: Sample) -> NDArray:
        with ThreadPoolExecutor(usable_cores()) as pool:

            def of_part(part: Sample) -> NDArray:
                cells = part.flat(int(self.steps))
                count = min(len(cells) * len(self.roots) // _VISITS_AT_ONCE + 1, len(self.roots))
                groups = np.array_split(self.roots, count)
                return np.sum(list(pool.map(lambda own: self._sum(own, cells), groups)), axis=0)

            return self.level + sample.in_chunks(of_part)

    def _sum(self, roots: NDArray, cells: NDArray) -> NDArray:
        reached, children = np.repeat(roots, len(cells)), self.children.ravel()
        first = np.tile(np.arange(len(cells)) * cells.shape[1], len(roots))
        going = np.flatnonzero(self.cell[reached] >= 0)
        while len(going):
            node = reached[going]
            is_above = cells.take(first[going] + self.cell[node]) > self.threshold[node]
            reached[going] = node = children[2 * node + is_above]
            going = going[self.cell[node] >= 0]
        return self.value[reached].reshape(len(roots), -1).sum(axis=0)


def random_forest(train: Sample, family: Family) -> Trees:
    """500 trees on the last step's features. They add up to the expected target."""
    per_tree = min(len(train.ends), _MOST_PER_TREE)
    forest = family.forest(
        n_estimators=500,
        # Leaves of single windows would give noisy labels back as probabilities.
        min_samples_leaf=max(round(per_tree**0.5 / family.leaves), 2),
        max_samples=per_tree,
        n_jobs=usable_cores(),
        random_state=0,
    )
    return of_forest(forest.fit(train.flat(1), train.target))


def boosted_trees(
    tuning: Sample, validation: Sample, train: Sample | None, family: Family, steps: int, depth: int
) -> Trees:
    """On the whole window, stopped on `validation`; then as many on `train`, if that is given.

    They add up to the family's output.
    """
    model = family.boosting(
        learning_rate=0.07,
        max_iter=600,
        max_depth=depth,
        max_bins=63,
        min_samples_leaf=40,
        early_stopping=True,
        n_iter_no_change=30,
        random_state=0,
    )
    tuning, validation = tuning.small_enough(steps), validation.small_enough(steps)
    model.fit(
        tuning.flat(steps), tuning.target, X_val=validation.flat(steps), y_val=validation.target
    )
    if train:
        train = train.small_enough(steps)
        model.set_params(max_iter=model.n_iter_, early_stopping=False)
        model.fit(train.flat(steps), train.target)
    return of_boosting(model, steps)


def of_forest(forest: Any) -> Trees:
    tables = [
        (own.feature, own.threshold, own.children_left, own.children_right, own.value[:, 0, -1])
        for own in (estimator.tree_ for estimator in forest.estimators_)
    ]
    trees = _end_to_end(1, 0.0, tables)
    return trees._replace(value=trees.value / len(tables))


def of_boosting(model: Any, steps: int) -> Trees:
    # scikit-learn has no public view of these trees, and its pickles last for one version only.
    tables = [
        (
            np.where(own["is_leaf"], -1, own["feature_idx"]),
            *(own[name] for name in ("num_threshold", "left", "right", "value")),
        )
        for own in (predictor.nodes for (predictor,) in model._predictors)
    ]
    return _end_to_end(steps, model._baseline_prediction.item(), tables)


def _end_to_end(steps: int, level: float, tables: list[Any]) -> Trees:
    sizes = np.array([len(own[0]) for own in tables])
    roots = np.cumsum(sizes) - sizes
    cell, threshold, left, right, value = map(np.concatenate, zip(*tables, strict=True))
    children = (np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]).astype(np.int32)
    return Trees(steps, level, roots, cell.clip(-1).astype(np.int32), threshold, children, value)
