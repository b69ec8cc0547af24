"""The windows that a simple model is fitted on, or asked about."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.core.windows import gather_windows

_CELLS_A_STEP = 200_000  # in a chunk of windows
_MOST_CELLS = 25_000_000  # a model of whole windows is fitted on at most this many numbers


class Sample(NamedTuple):
    """Windows by their last rows, with targets and the no-skill output in a network's units."""

    rows: NDArray
    ends: NDArray
    target: Any  # [example, ...]; a `WindowView` of paths, or None
    no_skill: NDArray

    def part(self, index: Any) -> Sample:
        target = None if self.target is None else self.target[index]
        return Sample(self.rows, self.ends[index], target, self.no_skill[index])

    def at_most(self, count: int) -> Sample:
        """A fixed random sample of the windows; of one at least."""
        return self.part(sample_at_most(np.arange(len(self.ends)), max(count, 1)))

    def chunks(self, size: int) -> Iterator[Sample]:
        size = max(size, 1)
        return (self.part(slice(start, start + size)) for start in range(0, len(self.ends), size))

    def flat(self, steps: int) -> NDArray:
        return gather_windows(self.rows, self.ends, steps).reshape(len(self.ends), -1)

    def in_chunks(self, fn: Callable[[Sample], NDArray]) -> NDArray:
        return np.concatenate([fn(own) for own in self.chunks(_CELLS_A_STEP // self.rows.shape[1])])

    def small_enough(self, steps: int) -> Sample:
        """A fixed sample of the windows, few enough to gather `steps` rows of each."""
        return self.at_most(_MOST_CELLS // (steps * self.rows.shape[1]))
