"""The arms without seeds. Each is fitted to plain arrays, which are stored and forecast later."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smartnoise_jax.baselines import garch, linear, past_returns, ridge, trees, variance
from smartnoise_jax.baselines.family import Family
from smartnoise_jax.baselines.sample import Sample
from smartnoise_jax.experiment.features import Denoising, bar_columns, denoised_target
from smartnoise_jax.experiment.inputs import FoldInputs, Scene
from smartnoise_jax.tasks import Task

Arrays = dict[str, Any]  # by name; they may nest
_Fit = Callable[[FoldInputs, float], Arrays]  # of a fold and a strength
_Forecast = Callable[[Arrays, Scene], NDArray]  # the expected targets, in a network's units
_WINDOWS = ("window", "features.")


@dataclasses.dataclass(frozen=True)
class Baseline:
    fit: _Fit
    forecast: _Forecast
    serves: Callable[[Task], Any] = lambda task: task.family
    tune: str = ""  # the key of [tune] whose values are tried as the strength
    uses: tuple[str, ...] = ()  # the grid keys that it depends on
    denoising: Denoising = "none"
    lacks_history: _Forecast | None = None  # marks the rows of new data that it cannot forecast


def _majority(_: Arrays, scene: Scene) -> NDArray:
    return scene.yardstick.majority(scene.walk, scene.rows)


_NO_SKILL = Baseline(
    lambda inputs, _: inputs.yardstick.rule_arrays(),
    lambda rule, own: own.yardstick.with_rule(rule).no_skill(own.walk, own.rows),
    lambda task: not task.rebuilds,
    lacks_history=lambda rule, own: own.yardstick.with_rule(rule).lacks_history(own.walk, own.rows),
)


def _simple(
    fit: Callable[..., Any], forecast: Callable[[Arrays, Sample, Family], NDArray], **fields: Any
) -> Baseline:
    """One model of the windows; or for one-hot targets, one of each against the rest.

    `fit` gets the inputs, the strength, and `FoldInputs.parts`.
    """

    def fit_all(inputs: FoldInputs, strength: float) -> Arrays:
        parts = inputs.parts()
        if not inputs.outputs:
            return fit(inputs, strength, *parts)._asdict()
        models = {}
        for column in np.flatnonzero(np.ptp(parts[0].target, axis=0)):
            own = [part and part._replace(target=part.target[:, column]) for part in parts]
            models[str(column)] = fit(inputs, strength, *own)._asdict()
        return models

    def forecast_all(model: Arrays, scene: Scene) -> NDArray:
        assert scene.task.family
        if not scene.task.axes:
            return forecast(model, scene.windows, scene.task.family)
        chances = _majority(model, scene).astype(float)
        for column, own in model.items():
            chances[:, int(column)] = forecast(own, scene.windows, scene.task.family)
        return (chances + 1e-9) / (chances + 1e-9).sum(axis=1, keepdims=True)

    return Baseline(fit_all, forecast_all, **fields)


def _linear(tune: str) -> Baseline:
    def fit(inputs: FoldInputs, _: float, *parts: Any) -> linear.Linear:
        options: Any = inputs.task.family, inputs.view.window, getattr(inputs.tune, tune)
        return linear.best_linear(*parts, *options)

    return _simple(
        fit,
        lambda model, windows, family: family.expected(linear.Linear(**model)(windows)),
        uses=_WINDOWS,
    )


def _fit_forest(inputs: FoldInputs, _: float, tuning: Sample, __: Sample, train: Any) -> Any:
    assert inputs.task.family
    return trees.random_forest(train or tuning, inputs.task.family)


def _fit_boosting(inputs: FoldInputs, depth: float, *parts: Any) -> trees.Trees:
    options: Any = inputs.task.family, inputs.view.window, int(depth)
    return trees.boosted_trees(*parts, *options)


_WINDOW_RIDGE = _linear("ridge")


def _fit_ridge(inputs: FoldInputs, strength: float) -> Arrays:
    if not inputs.task.has_paths:
        return _WINDOW_RIDGE.fit(inputs, strength)
    options = inputs.dataset.dates[inputs.fold.stopping], inputs.view.window, inputs.tune.ridge
    return {"weights": ridge.fit_path_ridge(*inputs.parts(), *options)}


def _ridge(model: Arrays, scene: Scene) -> NDArray:
    if not scene.task.has_paths:
        return _WINDOW_RIDGE.forecast(model, scene)
    return ridge.path_ridge(model["weights"], scene.windows, len(scene.table.targets))


def _past_return(rule: Callable[..., NDArray], tune: str) -> Baseline:
    return Baseline(
        lambda _, steps: {"steps": steps},
        lambda model, scene: rule(scene.walk, scene.rows, int(model["steps"])),
        lambda task: task.within_date,
        tune,
        lacks_history=lambda model, scene: scene.walk.is_cut(scene.rows, model["steps"]),
    )


def _of_variance(fit: Callable[..., Arrays], forecast: Callable[..., NDArray]) -> Baseline:
    """`fit` gets the dataset and the rows of `FoldInputs.parts`; `forecast` gives variances."""

    def fit_rows(inputs: FoldInputs, _: float) -> Arrays:
        fold = inputs.fold
        parts = fold.tuning, fold.stopping, fold.train
        *own, train = (variance.Labelled(rows, inputs.dataset.target[rows]) for rows in parts)
        return fit(inputs.dataset, *own, train if fold.is_update else None)

    return Baseline(
        fit_rows,
        lambda model, scene: scene.in_units(forecast(scene, model)),
        lambda task: task.is_variance,
    )


def _har_terms(data: Any) -> Callable[[NDArray], NDArray]:
    return functools.partial(variance.har_terms, data.walk, bar_columns(data.table))


def _fit_wavelet_rule(inputs: FoldInputs, _: float) -> Arrays:
    dataset, train = inputs.dataset, inputs.fold.train
    if inputs.task.is_level:
        return {}
    call = np.sign(denoised_target(dataset.table, inputs.view) - dataset.walk.level)
    return {"edge": np.mean(call[train] * (inputs["train"].target - 0.5))}


def _wavelet_rule(model: Arrays, scene: Scene) -> NDArray:
    """No model: the denoised value is the forecast."""
    smooth = denoised_target(scene.table, scene.view)[scene.rows]
    if scene.task.is_level:
        return scene.in_units(smooth)
    return 0.5 + model["edge"] * np.sign(smooth - scene.walk.level[scene.rows])


_WAVELET_RULE = Baseline(
    _fit_wavelet_rule, _wavelet_rule, lambda task: task.signal and not task.within_date
)
BASELINES = {
    "majority": Baseline(lambda *_: {}, _majority, lambda task: not task.rebuilds),
    "no_skill": _NO_SKILL,
    "glm": _linear("glm"),
    "ridge": Baseline(
        _fit_ridge, _ridge, lambda task: task.has_paths or task.within_date, uses=_WINDOWS
    ),
    "random_forest": _simple(_fit_forest, lambda model, windows, _: trees.Trees(**model)(windows)),
    "boosted_trees": _simple(
        _fit_boosting,
        lambda model, windows, family: family.expected(trees.Trees(**model)(windows)),
        tune="boosting",
        uses=("window",),
    ),
    "reversal": _past_return(past_returns.reversal, "reversal"),
    "momentum": _past_return(past_returns.momentum, "momentum"),
    "ewma": _of_variance(
        lambda data, tuning, _, train: variance.fit_ewma(data.walk, train or tuning),
        lambda scene, model: variance.ewma(scene.walk, scene.rows, **model),
    ),
    "har": _of_variance(
        lambda data, *parts: variance.fit_har(_har_terms(data), *parts),
        lambda scene, model: variance.har(_har_terms(scene)(scene.rows), **model),
    ),
    "garch": _of_variance(
        lambda data, *parts: garch.fit_garch(data.walk, *parts),
        lambda scene, model: garch.garch(scene.walk, scene.rows, **model),
    ),
    "wavelet_rule": dataclasses.replace(_WAVELET_RULE, denoising="causal"),
    "wavelet_rule_leaky": dataclasses.replace(_WAVELET_RULE, denoising="leaky"),
}
