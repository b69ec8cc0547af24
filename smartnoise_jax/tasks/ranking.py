"""Which of a date's symbols will gain most. The label is a return; networks learn its standing."""

import dataclasses
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.baselines.family import GAUSSIAN
from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.errors import InputError
from smartnoise_jax.tasks.metrics import Metric, Truth
from smartnoise_jax.tasks.task import Task, squared_error
from smartnoise_jax.tasks.yardstick import Fitting, Yardstick

_FARTHEST = 4.0  # standard deviations: one takeover must not decide what is learned


class Level(Yardstick):
    """With no skill, all symbols are level."""

    @classmethod
    def fit(cls, fitting: Fitting) -> Level:
        return cls()


def _correlation(name: str, label: str, scaled: Callable[..., NDArray]) -> Metric:
    def score(forecast: NDArray, truth: Truth) -> NDArray:
        if not (sections := truth.sections):
            raise InputError(f"The {label} compares the symbols of a date, so it needs dates.")
        return sections.mean(scaled(sections, forecast) * scaled(sections, truth.target))

    return Metric(name, label, score, higher_is_better=True, has_sign=True, by_date=True)


RANKING = Task(
    "ranking",
    loss=squared_error,
    metrics=(
        _correlation("rank_ic", "rank IC", CrossSections.standardised_ranks),
        _correlation("ic", "IC", CrossSections.standardised),
    ),
    label=lambda series: series.later() / series.level - 1,
    yardstick=Level,
    family=GAUSSIAN,
    has_units=True,
    within_date=CrossSections.standardised_ranks,
    needs_prices=True,
    signal=lambda forecast, _: forecast,
    subject="Ranking the symbols by their return over the next {ahead}",
    untrained=lambda _: "the same for every symbol",
)
EXCESS = dataclasses.replace(
    RANKING,
    within_date=lambda sections, own: np.clip(sections.standardised(own), -_FARTHEST, _FARTHEST),
)
