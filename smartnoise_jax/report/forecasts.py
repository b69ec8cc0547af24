"""Figures of the test period: scores over time, calibration and equity."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter
from numpy.typing import NDArray

from smartnoise_jax.evaluation.verdict.pairs import NO_SKILL
from smartnoise_jax.experiment.store.files import EQUITY
from smartnoise_jax.experiment.store.predictions import truth_of
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.chart import Chart, line_panels
from smartnoise_jax.report.labels import metric_label
from smartnoise_jax.report.looks import GREY, Look
from smartnoise_jax.tasks.task import Calibration

_PERIODS, _CALIBRATION_BINS, _EQUITY_POINTS = 12, 10, 600
_HOLD = Look("Buy and hold", colour="black")


def forecast_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    windows, task = run.windows(), run.task
    truth, times = truth_of(windows), windows["timestamp"]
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
        yield Chart("over_time", f"{label.capitalize()} over time", caption, figure)
    if calibrations and task.calibration:
        yield _calibration_chart(calibrations, task.calibration, looks.get(NO_SKILL))


def calibration(forecast: NDArray, outcome: NDArray) -> pd.Series:
    """The mean outcome by mean forecast, in equally full bins."""
    edges = np.quantile(forecast, np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS)
    pairs = pd.DataFrame({"forecast": forecast, "outcome": outcome})
    return pairs.groupby(np.searchsorted(edges, forecast)).mean().set_index("forecast")["outcome"]


def equity_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    if not run.results["backtest"]:
        return
    lines: dict[Look, pd.Series] = {}
    with run.file(EQUITY) as path:
        equity = pd.read_parquet(path)
    for name in run.results["backtest"]:
        own = equity[equity["arm"] == name]
        # Thinned from the end, so that the last point is the table's total.
        own = own.set_index("timestamp").iloc[:: -math.ceil(len(own) / _EQUITY_POINTS)].iloc[::-1]
        lines |= {looks[name]: own["equity"], _HOLD: own["hold"]}
    figure = line_panels(lines, "", "value of 1", _HOLD)
    lowest, highest = pd.concat(lines.values()).agg(["min", "max"])
    if is_log := bool(lowest > 0 and highest > 20 * lowest):
        axes = figure.axes[0]
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # the default needs mathtext
        axes.yaxis.set_minor_formatter(NullFormatter())
    caption = (
        "What 1 becomes by trading each arm's forecasts, after costs"
        + (", on a logarithmic scale" if is_log else "")
        + ". An arm has earned something only if it ends above the dashed line, and one path "
        "is much luck: see the Sharpe ratio's interval."
    )
    yield Chart("equity", "Equity", caption, figure)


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
