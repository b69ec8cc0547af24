"""What forecasts are scored against, and by what."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.data.cross_section import CrossSections

# A forest can say exactly 0 or 1; one such miss must not make the mean infinite.
_SMALLEST_PROBABILITY = 1e-6


class Truth(NamedTuple):
    """What happened after each window."""

    target: Any
    now: NDArray | None = None  # the value when the forecast was made
    scale: NDArray | float = 1.0  # what a value's error is divided by
    sections: CrossSections | None = None  # the windows by date, if they have dates


@dataclasses.dataclass(frozen=True)
class Metric:
    """A score of forecasts, as a mean over windows or dates. A `Task` lists those that it has.

    Attributes:
        name: Its key in results.json.
        label: Its name in sentences and figures.
        score: `(forecast, truth) -> one number a window`, in NumPy. The labels are
            `truth.target`, and `truth.now` holds the values at which the forecasts were made.
        higher_is_better: Whether it is a gain, not a loss.
        is_share: Whether it lies between 0 and 1.
        has_sign: Whether it may be below 0, so that a gap in per cent would mean nothing.
        by_date: `score` gives one number for each distinct date, in their order, and dates count
            alike. `truth.sections` groups the windows.

    >>> miss = Metric("miss", "absolute error", lambda f, truth: np.abs(f - truth.target))
    >>> miss.score(np.array([1.0, 2.0]), Truth(np.array([1.5, 0.0]))).tolist()
    [0.5, 2.0]
    """

    name: str
    label: str
    score: Callable[[Any, Truth], Any]
    higher_is_better: bool = False
    is_share: bool = False
    has_sign: bool = False
    by_date: bool = False

    @property
    def sign(self) -> int:
        """The factor that makes it a loss."""
        return -1 if self.higher_is_better else 1

    def places(self, dates: NDArray) -> NDArray:
        """For each score of windows with these dates, a window that stands for it."""
        return np.unique(dates, return_index=True)[1] if self.by_date else np.arange(len(dates))


def log_loss(given: Callable[[NDArray, Truth], NDArray]) -> Metric:
    """From the probability that a forecast gave to what happened."""

    def score(forecast: NDArray, truth: Truth) -> NDArray:
        return -np.log(np.maximum(given(forecast, truth), _SMALLEST_PROBABILITY))

    return Metric("log_loss", "log loss", score)


def accuracy(score: Callable[[NDArray, Truth], NDArray | None]) -> Metric:
    return Metric("accuracy", "accuracy", score, higher_is_better=True, is_share=True)


def mse(score: Callable[[Any, Truth], Any]) -> Metric:
    return Metric("mse", "squared error", score)


def mae(score: Callable[[Any, Truth], Any]) -> Metric:
    return Metric("mae", "absolute error", score)


def hits(agreement: NDArray) -> NDArray:
    # No call either way earns what a coin would.
    return (np.sign(agreement) + 1) / 2


SQUARED_ERROR = mse(lambda forecast, truth: ((forecast - truth.target) / truth.scale) ** 2)
ERRORS = (SQUARED_ERROR, mae(lambda forecast, truth: abs(forecast - truth.target) / truth.scale))
