"""A ranking's tables and figures."""

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.ticker import MaxNLocator

from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.chart import Chart, line_panels
from smartnoise_jax.report.labels import arm_name
from smartnoise_jax.report.looks import Look
from smartnoise_jax.report.table import Table, by_arm_table
from smartnoise_jax.wording import counted

_FIGURES = {"rank_ic": "rank IC", "rank_icir": "rank ICIR", "ic": "IC", "icir": "ICIR"}


def factor_table(run: Run) -> Table | None:
    rows = {
        arm_name(run, arm): {heading: own[key] for key, heading in _FIGURES.items()}
        for arm, own in run.results["factors"].items()
    }
    caption = (
        "Of the seed ensemble in the test period. The IC is a date's correlation between forecast "
        "and return, and the rank IC that between their ranks; both are means over dates. An ICIR "
        "is that mean over its standard deviation."
    )
    return by_arm_table("factors", "Information coefficients", caption, rows, "+.4f")


def horizon_table(run: Run) -> Table | None:
    rows = {
        arm_name(run, arm): {counted(steps, "step"): ic for steps, ic in own["rank_ic_by_horizon"]}
        for arm, own in run.results["factors"].items()
    }
    caption = "The same forecasts' rank IC with the return over each horizon."
    return by_arm_table("horizons", "Rank IC by horizon", caption, rows, "+.4f")


def quantile_table(run: Run) -> Table | None:
    rows = {
        arm_name(run, arm): {f"Q{n}": mean for n, mean in enumerate(own["quantile_returns"], 1)}
        for arm, own in run.results["factors"].items()
        if own["rank_ic"]  # equal forecasts make no groups
    }
    return by_arm_table("quantiles", "Returns by quantile", _about_quantiles(run), rows, "+.3%")


def factor_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    factors = {looks[arm]: own for arm, own in run.results["factors"].items() if own["rank_ic"]}
    if not factors:
        return
    lines = {
        look: 100 * pd.Series(dict(enumerate(own["quantile_returns"], 1)), dtype=float)
        for look, own in factors.items()
    }
    figure = line_panels(lines, "quantile", "excess return, %")
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(10, integer=True))
    caption = f"{_about_quantiles(run)} A ranking that works rises to the right."
    yield Chart("quantiles", "Returns by quantile", caption, figure)
    lines = {look: pd.Series(dict(own["rank_ic_by_horizon"])) for look, own in factors.items()}
    figure = line_panels(lines, "steps ahead", "rank IC")
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(7, integer=True))
    caption = "How long the ranking lasts. One that fades fast has to be traded often."
    yield Chart("horizons", "Rank IC by horizon", caption, figure)


def _about_quantiles(run: Run) -> str:
    return (
        "Each date's symbols in equally full groups, the lowest forecasts first: their mean return "
        f"over {counted(run.config.label.horizon, 'step')}, less that of all, before costs."
    )
