"""One of K classes, numbered from 0. A forecast is the probability of each."""

from typing import Any

import jax
import numpy as np
import optax
from flax import struct
from numpy.typing import NDArray

from smartnoise_jax.baselines.family import LOGISTIC
from smartnoise_jax.baselines.transitions import Transitions, fit_transitions
from smartnoise_jax.data.walk import Walk
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks.metrics import Truth, accuracy, log_loss
from smartnoise_jax.tasks.task import Calibration, Task
from smartnoise_jax.tasks.yardstick import Fitting, Yardstick

_MOST_CLASSES = 10_000


class Shares(Yardstick):
    rule: Any = struct.field(pytree_node=False, default=None)  # networks do not need it

    @classmethod
    def fit(cls, fitting: Fitting) -> Shares:
        walk, labels, _, train, validation, *_ = fitting
        used = np.unique(walk.level[~np.isnan(walk.level)])
        if not _are_classes(used) or len(used) < (used[-1] + 1) / 2:
            raise InputError(
                "for label.kind=class the target must number its classes 0, 1, 2 and so on, and "
                f"this one has {len(used):,} values from {used[0]:g} to {used[-1]:g}."
            )
        rule = fit_transitions(walk, labels, train, validation, fitting.season, int(used[-1]) + 1)
        return cls(rule.chances[-1], rule=rule)

    def rule_arrays(self) -> dict[str, Any]:
        return self.rule._asdict() | {"facts": np.array(self.rule.facts)}

    def with_rule(self, arrays: dict[str, Any]) -> Shares:
        return self.replace(rule=Transitions(**arrays))

    def lacks_history(self, walk: Walk, rows: NDArray) -> NDArray:
        return walk.lacks_phase(rows) & ("phase" in self.rule.facts)

    def targets(self, walk: Walk, rows: NDArray, labels: NDArray) -> NDArray:
        return np.equal.outer(labels, np.arange(len(self.typical))).astype(np.float32)

    def no_skill(self, walk: Walk, rows: NDArray) -> NDArray:
        return self.rule(walk, rows)


def _are_classes(values: NDArray) -> bool:
    return values.ndim == 1 and bool(np.isin(values, np.arange(_MOST_CLASSES)).all())


def _one_hot(labels: NDArray) -> NDArray:
    if not _are_classes(labels):
        raise InputError(
            f"classes must be whole numbers from 0 to {_MOST_CLASSES - 1:,}, one an example; "
            "np.unique(labels, return_inverse=True) numbers them."
        )
    return np.equal.outer(labels, np.arange(max(int(labels.max()) + 1, 2)))


def _from_each_class(targets: NDArray, share: float) -> tuple[NDArray, NDArray]:
    """A fixed random share of each class validates, as examples are often sorted by class."""
    order, held_out = np.random.default_rng(0).permutation(len(targets)), []
    for members in (order[column] for column in targets[order].T > 0):
        held_out += list(members[: min(max(round(share * len(members)), 1), len(members) - 1)])
    return np.setdiff1d(order, held_out), np.sort(np.array(held_out, int))


def _given(forecast: NDArray, truth: Truth) -> NDArray:
    return forecast[np.arange(len(forecast)), truth.target.astype(int)]


def _is_likeliest(forecast: NDArray, truth: Truth) -> NDArray:
    """Classes that tie share the hit."""
    is_top = forecast == forecast.max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):  # a seed that diverged has no top, and scores NaN
        return _given(is_top, truth) / is_top.sum(axis=1)


CLASS = Task(
    "class",
    loss=optax.softmax_cross_entropy,
    metrics=(log_loss(_given), accuracy(_is_likeliest)),
    link=jax.nn.softmax,
    yardstick=Shares,
    family=LOGISTIC,
    targets=_one_hot,
    hold_out=_from_each_class,
    is_ordered=False,
    axes=("class",),
    is_probability=True,
    calibration=Calibration(
        lambda forecast, truth: (forecast.max(axis=1), _is_likeliest(forecast, truth)),
        "chance given to the likeliest class",
        "share that were of that class",
    ),
    untrained=lambda _: "the same probability for every class",
)
