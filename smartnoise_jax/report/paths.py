"""Figures of a forecast of many steps: the error by step, and some paths."""

from collections.abc import Iterator, Mapping

import pandas as pd

from smartnoise_jax.evaluation.verdict.pairs import NO_SKILL
from smartnoise_jax.experiment.store.files import PATHS
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.chart import Chart, line_panels, panels
from smartnoise_jax.report.labels import short_name
from smartnoise_jax.report.looks import Look


def path_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    if not run.task.has_paths:
        return
    arms, loss = run.results["arms"], run.results["loss"]
    held = [name for name, arm in arms.items() if arm["validation"][loss] is not None]
    if not held:
        return
    steps = range(1, run.config.label.horizon + 1)
    lines = {looks[n]: pd.Series(arms[n]["mse_by_step"], steps, float) for n in held}
    caption = (
        "Test squared error in standardised units, as a mean over columns and seeds, on up to 256 "
        "evenly spaced windows a fold."
    )
    figure = line_panels(lines, "steps ahead", "squared error", looks.get(NO_SKILL))
    yield Chart("error_by_step", "Error by step", caption, figure)

    with run.file(PATHS) as path:
        paths = pd.read_parquet(path)
    ranked = sorted(held, key=lambda name: arms[name]["validation"][loss])
    best = [name for name in ranked if name != NO_SKILL][:2]
    dashes = {NO_SKILL: ":"} | dict(zip(best, ["-", "--"], strict=False))
    styles = {"": (Look("What happened", colour="black"), "-")}
    styles |= {name: (looks[name], own) for name, own in dashes.items() if name in looks}
    for number, (column, own) in enumerate(paths.groupby("column", sort=False), 1):
        yield _column_chart(run, f"paths_{number}", short_name(column), own, styles)


def _column_chart(
    run: Run, name: str, column: str, paths: pd.DataFrame, styles: dict[str, tuple[Look, str]]
) -> Chart:
    origins = paths.groupby(["symbol", "timestamp"], sort=False)
    figure, axes = panels(len(origins), 1.25, sharex=True)
    keys = {}
    for panel, ((symbol, time), own) in zip(axes, origins, strict=True):
        for arm, line in own.groupby("arm", sort=False):
            if arm in styles:
                look, dashes = styles[arm]
                marker = "." if len(line) == 1 else ""
                drawn = panel.plot(
                    line["step"], line["value"], dashes + marker, c=look.colour, lw=1
                )
                keys[look.label] = drawn[0]
        panel.axvline(0, color="#dddddd", zorder=0)
        whose = f" of {short_name(symbol)}" if len(run.results["data"]["symbols"]) > 1 else ""
        panel.set_title(f"{column}{whose}, from {str(time).removesuffix(' 00:00:00')}")
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=2)
    axes[-1].set_xlabel("steps ahead")
    caption = (
        "The first, middle and last of those windows in the last fold, in the data's units. Drawn "
        "are the no-skill rule and the two best arms on validation, each as the mean of its seeds."
    )
    return Chart(name, f"Paths of {column}", caption, figure)
