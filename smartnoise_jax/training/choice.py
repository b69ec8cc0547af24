"""Which setting validation chooses."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.core.dependence import standard_error


def mean_losses(losses: NDArray) -> NDArray:
    """`[setting, fold, seed]` -> `[setting, fold]`; infinite where a setting may not be chosen."""
    finite = np.ma.masked_invalid(losses)
    # A setting that loses seeds must not win on its survivors.
    eligible = finite.count(axis=2) == finite.count(axis=2).max(axis=0)
    return np.where(eligible, finite.mean(axis=2).filled(np.inf), np.inf)


class Caution(NamedTuple):
    """A short validation period flatters a free network, which was also stopped on it."""

    strengths: NDArray  # [setting]
    margin: Callable[[int], float]  # as in `Augmenter`
    is_log_loss: bool

    def choose(self, losses: Mapping[int, NDArray], dates: NDArray, overlap: int) -> int:
        """The strongest setting within the margin of the best, as in Breiman's rule.

        `losses` has each validation window's, for the settings that may be chosen.
        """
        best = min(losses.values(), key=np.mean)
        # Few blocks find no gap significant, however large. So twice the squared error is too much
        # in any case, as is what that would add to a log loss.
        most = np.log(2) / 2 if self.is_log_loss else abs(best.mean())

        def is_close(setting: int) -> bool:
            error, freedom = standard_error(losses[setting] - best, dates, overlap)
            return not np.mean(losses[setting] - best) > min(most, self.margin(freedom) * error)

        return min(filter(is_close, losses), key=lambda i: (-self.strengths[i], losses[i].mean()))
