"""Each fold's noise, fitted on its training windows."""

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from smartnoise_jax.core.noise import fit_noise
from smartnoise_jax.core.redraw import fit_redraw
from smartnoise_jax.core.signal import find_signal
from smartnoise_jax.core.splits import sample_at_most
from smartnoise_jax.core.windows import gather_windows
from smartnoise_jax.experiment.inputs import FoldInputs
from smartnoise_jax.experiment.regularisers import REDRAW

_MOST_CELLS = 10_000_000  # noise is fitted on at most this many numbers


def fold_noises(folds: list[FoldInputs], kind: Any) -> Any:
    """The noise of one kind, with a leading axis of folds."""
    if kind == REDRAW:
        found = [find_signal(*noise_sample(fold)) for fold in folds]
        most = max(map(len, found))
        padded = (np.pad(cells, ((0, most - len(cells)), (0, 0), (0, 0))) for cells in found)
        noises: Any = (
            fit_redraw(_rounded(fold), protect=cells)
            for fold, cells in zip(folds, padded, strict=True)
        )
    else:
        noises = (fit_noise(_rounded(fold), kind) for fold in folds)
    return jax.tree.map(lambda *leaves: np.stack(leaves), *noises)


def noise_sample(fold: FoldInputs) -> tuple[NDArray, NDArray]:
    """Training windows, and the part of their targets that the no-skill forecast leaves."""
    train, window = fold["train"], fold.config.window
    cap = max(_MOST_CELLS // (window * train.rows.shape[1]), 2)
    sample = train.part(sample_at_most(np.arange(len(train.ends)), cap))
    expected = expit(sample.no_skill) if fold.task == "direction" else sample.no_skill
    unexplained = (sample.target - expected) * (fold.task != "reconstruction")
    return gather_windows(sample.rows, sample.ends, window), unexplained


def _rounded(fold: FoldInputs) -> NDArray:
    """Drops up to 6% of the windows, so that folds of nearly one size share a compilation."""
    windows = noise_sample(fold)[0]
    return windows[len(windows) % 2 ** max(len(windows).bit_length() - 5, 0) :]
