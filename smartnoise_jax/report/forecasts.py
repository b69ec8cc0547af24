"""Figures of the test period: scores over time, and calibration."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.evaluation.verdict.pairs import NO_SKILL
from smartnoise_jax.experiment.store.predictions import truth_of
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.chart import Chart, line_panels
from smartnoise_jax.report.labels import metric_label
from smartnoise_jax.report.looks import GREY, Look
from smartnoise_jax.tasks.task import Calibration

_PERIODS, _CALIBRATION_BINS = 12, 10


def forecast_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    windows, task = run.windows(), run.task
    truth, times = truth_of(windows), windows["timestamp"]
    times = times.iloc[task.deciding.places(times.to_numpy())]
    # A share reads the same in every stretch, where a loss follows the period's volatility.
    metric = next((own for own in task.metrics if own.is_share), task.deciding).name
    period = (times.rank(method="dense").to_numpy(int) - 1) * _PERIODS // times.nunique()
    middles = pd.Index(times.groupby(period).median())
    over_time, calibrations = {}, {}
    for name in run.results["arms"]:  # one arm at a time bounds the memory
        if seeds := [seed for seed in run.forecasts(name) if np.isfinite(seed).all()]:
            look = looks[name]
            scores = sum(task.scores(seed, truth)[metric] for seed in seeds) / len(seeds)
            over_time[look] = pd.Series(scores).groupby(period).mean().set_axis(middles)
            if task.calibration:
                ensemble = np.asarray(sum(seeds)) / len(seeds)
                calibrations[look] = calibration(*task.calibration.pairs(ensemble, truth))
    if over_time:
        label = metric_label(metric)
        caption = (
            f"Test {label} in {len(middles)} stretches of dates, as a mean over seeds. A real "
            "gain holds in most stretches; swings that all arms share come from the period."
        )
        figure = line_panels(over_time, "", label, looks.get(NO_SKILL))
        yield Chart("over_time", f"{label[0].upper()}{label[1:]} over time", caption, figure)
    if calibrations and task.calibration:
        yield _calibration_chart(calibrations, task.calibration, looks.get(NO_SKILL))


def calibration(forecast: NDArray, outcome: NDArray) -> pd.Series:
    """The mean outcome by mean forecast, in equally full bins."""
    edges = np.quantile(forecast, np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS)
    pairs = pd.DataFrame({"forecast": forecast, "outcome": outcome})
    return pairs.groupby(np.searchsorted(edges, forecast)).mean().set_index("forecast")["outcome"]


def _calibration_chart(
    lines: dict[Look, pd.Series], words: Calibration, reference: Look | None
) -> Chart:
    figure = line_panels(lines, words.x_label, words.y_label, reference)
    middle = float(pd.concat(lines.values()).mean())
    for axes in figure.axes:
        axes.axline((middle, middle), slope=1, color=GREY, linestyle=":", linewidth=1, zorder=0)
    caption = (
        "The seed ensemble's test forecasts in up to ten equally full bins, against what then "
        "happened. On the dotted line forecasts mean what they say; a flatter curve is "
        "overconfident."
    ) + words.note
    return Chart("calibration", "Calibration", caption, figure)
