"""How often a run says that glm or ridge beats no_skill, on series where no skill is to be had."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from absl import app, flags
from numpy.typing import NDArray
from scipy.signal import lfilter

import smartnoise_jax as sn
from smartnoise_jax.core.windows import gathered
from smartnoise_jax.data.synthetic import null_series
from smartnoise_jax.experiment.baseline_arms import BASELINES
from smartnoise_jax.experiment.jobs import jobs_by_arm
from smartnoise_jax.experiment.runner import Runner

DRAWS = flags.DEFINE_integer("draws", 200, "series of each kind")
ROWS = flags.DEFINE_integer("rows", 1500, "rows a symbol")
HORIZONS = {"value": 1, "direction": 1, "trend": 10}


def _ar1(seed: int) -> pd.DataFrame:
    return null_series(ROWS.value, (-0.5, 0.5, 0.8, 0.95, 0.99)[seed % 5], seed=seed)


def _skewed(seed: int) -> pd.DataFrame:
    frame = null_series(ROWS.value, 0, seed=seed)
    return frame.assign(y=np.exp(frame["y"]))


KINDS: dict[str, Callable[[int], pd.DataFrame]] = {
    "random walk": lambda seed: null_series(ROWS.value, 1, seed=seed),
    "white noise": lambda seed: null_series(ROWS.value, 0, seed=seed),
    "lognormal white noise": _skewed,
    "AR(1)": _ar1,
    "5 walks that move together": lambda seed: null_series(ROWS.value, 1, 5, 0.8, seed),
}


def is_false_alarm(frame: pd.DataFrame, label: str) -> bool:
    """The steps of `smartnoise run --config=series --set=arms=no_skill,glm`, without its files."""
    config = sn.load_config("series", [f"label.kind={label}", f"label.horizon={HORIZONS[label]}"])
    arms = {name: BASELINES[name] for name in ("no_skill", "glm")}
    runner = Runner(config, sn.read_table(frame, config.data), jobs_by_arm(arms, config))
    dataset, (inputs,) = runner.dataset, runner.inputs(runner.jobs[0].view)
    test = inputs.fold.scored["test"]
    scored = inputs.scene(inputs.places["scored"])
    is_test = np.isin(inputs.fold.scored_rows, test)
    forecasts = {
        name: inputs.in_table(arm.forecast(arm.fit(inputs, 1), scored))[is_test]
        for name, arm in arms.items()
    }
    dates, now = dataset.dates[test], dataset.walk.level[test]
    verdict = sn.compare(
        forecasts, dataset.target[test], dates, task=dataset.task, now=now, overlap=HORIZONS[label]
    )
    return verdict.headline == "glm beats no_skill."


def _columns(make: Callable[[NDArray], NDArray]) -> Callable[[int], pd.DataFrame]:
    def draw(seed: int) -> pd.DataFrame:
        values = make(np.random.default_rng(seed).normal(size=(ROWS.value, 12)))
        return pd.DataFrame(values).add_prefix("y").assign(step=np.arange(ROWS.value))

    return draw


KINDS_OF_PATHS = {
    "random walk": _columns(lambda shocks: shocks.cumsum(axis=0)),
    "white noise": _columns(lambda shocks: shocks),
    "AR(1)": _columns(lambda shocks: lfilter([1], [1, -0.8], shocks, axis=0)),
    "a season in white noise": _columns(
        lambda shocks: shocks + 3 * np.sin(np.arange(len(shocks))[:, None] * np.pi / 6)
    ),
}


def is_false_alarm_on_paths(frame: pd.DataFrame) -> bool:
    """The same for `--config=forecast` and ridge, 24 steps to 6."""
    config = sn.load_config("forecast", ["window=24", "label.horizon=6", "data.target=[*]"])
    arms = {name: BASELINES[name] for name in ("no_skill", "ridge")}
    runner = Runner(config, sn.read_table(frame, config.data), jobs_by_arm(arms, config))
    (inputs,), task = runner.inputs(runner.jobs[0].view), runner.dataset.task
    test = inputs.places["test"]
    paths = gathered(inputs.windows.target[test])
    scores = {
        name: task.kept(arm.forecast(arm.fit(inputs, 1), inputs.scene(test)), paths)
        for name, arm in arms.items()
    }
    return sn.compare(scores, None, test, task=task, overlap=6).headline == "ridge beats no_skill."


def main(_: list[str]) -> None:
    for kind, draw in KINDS.items():
        for label in HORIZONS:
            alarms = sum(is_false_alarm(draw(seed), label) for seed in range(DRAWS.value))
            print(f"{kind}, {label}: {alarms} of {DRAWS.value}", flush=True)
    for kind, draw in KINDS_OF_PATHS.items():
        alarms = sum(is_false_alarm_on_paths(draw(seed)) for seed in range(DRAWS.value))
        print(f"{kind}, paths of 12 columns: {alarms} of {DRAWS.value}", flush=True)


if __name__ == "__main__":
    app.run(main)
