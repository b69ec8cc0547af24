"""What the simple models do for a value, a probability and a variance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import linalg, special
lazy from sklearn import ensemble, linear_model

# Forming and factoring the Hessian costs the cube of the inputs; past this, iterating is cheaper.
_WIDEST_HESSIAN = 1500


class Family(NamedTuple):
    """As in a generalised linear model. An output is a logit, a logarithm or a scaled value."""

    expected: Callable[[NDArray], NDArray]  # the target that an output stands for
    output: Callable[[NDArray], NDArray]  # its inverse
    loss: Callable[[NDArray, NDArray], NDArray]  # of an output, given the target
    # (inputs, target, alphas) -> weights [alpha, input] and intercepts
    ridges: Callable[[NDArray, NDArray, NDArray], tuple[NDArray, NDArray]]
    forest: Callable[..., Any]
    leaves: int  # a forest's leaf holds at least the root of its windows, over this
    boosting: Callable[..., Any]


def _ridge(inputs: NDArray, target: NDArray, alphas: NDArray) -> tuple[NDArray, NDArray]:
    """As one fit, the alphas share their products."""
    model = linear_model.Ridge(alphas).fit(inputs, np.outer(target, np.ones(len(alphas))))
    return model.coef_.reshape(len(alphas), -1), np.ravel(model.intercept_)


def _logistic(inputs: NDArray, target: NDArray, alphas: NDArray) -> tuple[NDArray, NDArray]:
    count, width = inputs.shape
    if width > max(count, _WIDEST_HESSIAN):
        # The best weights are a sum of windows, so a square table with the windows' inner
        # products gives the same fit. The jitter lets equal windows through.
        products = inputs @ inputs.T
        products[np.diag_indices(count)] += 1e-12 * (products.trace() + 1)
        square = np.linalg.cholesky(products)
        weights, intercepts = _logistic(square, target, alphas)
        return linalg.solve_triangular(square.T, weights.T).T @ inputs, intercepts
    model = (
        linear_model.LogisticRegression(solver="newton-cholesky")
        if width <= _WIDEST_HESSIAN
        else linear_model.LogisticRegression(solver="newton-cg", tol=1e-5, warm_start=True)
    )
    weights, intercepts = np.empty((len(alphas), width)), np.empty(len(alphas))
    for place in np.argsort(-alphas):  # a stronger penalty is the easier problem
        model.set_params(alpha=alphas[place]).fit(inputs, target)
        weights[place], intercepts[place] = model.coef_[0], model.intercept_[0]
    return weights, intercepts


def _gamma(inputs: NDArray, target: NDArray, alphas: NDArray) -> tuple[NDArray, NDArray]:
    solver = "newton-cholesky" if inputs.shape[1] <= _WIDEST_HESSIAN else "lbfgs"
    # Unlike the others, its penalty is on the mean loss.
    models = [linear_model.GammaRegressor(alpha=own / len(target), solver=solver) for own in alphas]
    with np.errstate(over="ignore", invalid="ignore"):  # a step that goes too far is halved
        fits = [model.fit(inputs, target) for model in models]
    return np.array([own.coef_ for own in fits]), np.array([own.intercept_ for own in fits])


GAUSSIAN = Family(
    expected=np.asarray,
    output=np.asarray,
    loss=lambda output, target: (output - target) ** 2,
    ridges=_ridge,
    forest=lambda **options: ensemble.RandomForestRegressor(max_features=1 / 3, **options),
    leaves=10,
    boosting=ensemble.HistGradientBoostingRegressor,
)
LOGISTIC = Family(
    expected=special.expit,
    output=lambda chance: special.logit(np.clip(chance, 1e-15, 1 - 1e-15)),
    loss=lambda output, target: np.logaddexp(0, output) - target * output,
    ridges=_logistic,
    forest=lambda **options: ensemble.RandomForestClassifier(max_features="sqrt", **options),
    leaves=3,
    boosting=ensemble.HistGradientBoostingClassifier,
)
GAMMA = GAUSSIAN._replace(
    expected=np.exp,
    output=np.log,
    loss=lambda output, target: target * np.exp(-output) + output - np.log(target) - 1,  # QLIKE
    ridges=_gamma,
    leaves=3,
    boosting=lambda **options: ensemble.HistGradientBoostingRegressor(loss="gamma", **options),
)
