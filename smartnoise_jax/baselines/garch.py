"""GARCH(1, 1): each symbol's own, from arch, beside one with the panel's median dynamics."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from arch import arch_model

from smartnoise_jax.baselines.variance import Labelled, fading_sums, fit_weights, weighted
from smartnoise_jax.data.variances import log_returns, recent_means
from smartnoise_jax.data.walk import Walk

_FEWEST_RETURNS, _MOST_RETURNS = 250, 50_000
_LONG_RUN = 250  # bars, whose variance the common fit returns to
_USUAL = (0.06, 0.92)  # alpha and beta, where no symbol has enough returns
_CLEAN = 0.999  # a sum of alpha and beta above this has no long run


def fit_garch(
    walk: Walk, tuning: Labelled, validation: Labelled, train: Labelled | None
) -> dict[str, Any]:
    """A few jumps can ruin one symbol's fit, so `validation` weighs it against the common one.

    Both are then fitted again on `train`, if that is given.
    """
    model = _fit_both(walk, tuning.rows)
    weights = fit_weights(_both(walk, validation.rows, **model), validation.variance)
    return (_fit_both(walk, train.rows) if train else model) | {"weights": weights}


def _fit_both(walk: Walk, train: NDArray) -> dict[str, NDArray]:
    """A symbol is fitted on all its returns from its first training window to its last."""
    own = np.full((walk.symbol.max() + 1, 3), np.nan)  # omega, alpha and beta
    for places, levels in walk.by_symbol(train):
        first = train[places.start]
        returns = log_returns(levels[first - walk.first_row[first] :])[1:][-_MOST_RETURNS:]
        if np.count_nonzero(returns) >= _FEWEST_RETURNS:
            own[walk.symbol[first]] = fit_one(returns)
    fitted, common = own[~np.isnan(own[:, 0])], _USUAL
    if len(fitted):
        alpha, memory = np.median(fitted[:, 1]), min(np.median(fitted[:, 1:].sum(axis=1)), _CLEAN)
        common = (alpha, max(memory - alpha, 0))
    return {"own": own, "common": np.array(common)}


def fit_one(returns: NDArray) -> NDArray:
    """Omega, alpha and beta by Gaussian quasi-likelihood, which is QLIKE; NaN if that fails."""
    size = np.sqrt(np.mean(returns**2))  # the optimiser needs numbers near 1
    with warnings.catch_warnings():  # arch changes the filters
        fit = arch_model(returns / size, mean="zero", rescale=False).fit(
            disp="off", show_warning=False
        )
    return np.asarray(fit.params) * [size**2, 1, 1] * (np.nan if fit.convergence_flag else 1)


def garch(walk: Walk, rows: NDArray, own: NDArray, common: NDArray, weights: NDArray) -> NDArray:
    return weighted(_both(walk, rows, own, common), weights)


def variance_ahead(squares: NDArray, omega: Any, alpha: float, beta: float, steps: int) -> NDArray:
    """After each squared return, the expected sum of the next `steps`."""
    start = squares[:_LONG_RUN].cumsum() / np.arange(1, min(len(squares), _LONG_RUN) + 1)
    ages = np.arange(len(squares))
    # What came before the first row is taken to be like the rows that have been seen.
    before = beta ** (ages + 1) * start[np.minimum(ages, len(start) - 1)]
    following = fading_sums(omega + alpha * squares, beta) + before
    kept = (alpha + beta) ** np.arange(steps)
    return following * kept.sum() + omega * np.cumsum(kept)[:-1].sum()


def _both(walk: Walk, rows: NDArray, own: NDArray, common: NDArray) -> NDArray:
    """`[row, 2]`: by the symbol's own fit, if it has one, and by the common one."""

    def forecasts(at: slice) -> NDArray:
        squares, symbol = log_returns(walk.level[at]) ** 2, walk.symbol[at.start]
        omega = (1 - common.sum()) * recent_means(squares, (_LONG_RUN,))[:, 0]
        first = second = variance_ahead(squares, omega, common[0], common[1], walk.horizon)
        if symbol >= 0 and not np.isnan(own[symbol, 0]):
            omega, alpha, beta = own[symbol]
            first = variance_ahead(squares, omega, alpha, beta, walk.horizon)
        return np.column_stack([first, second])

    return walk.along(rows, forecasts)
