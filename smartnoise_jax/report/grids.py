"""A grid's figures: where validation loss is lowest, and how each setting converges."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.chart import Chart, line_panels, panels
from smartnoise_jax.report.curves import by_seed, read_curves
from smartnoise_jax.report.labels import curve_label, loss_label, setting_label
from smartnoise_jax.report.looks import Look, coloured
from smartnoise_jax.report.settings import scores_by_setting
from smartnoise_jax.wording import printable

_MOST_ROWS, _MOST_COLUMNS, _MOST_CURVES = 24, 8, 12


def grid_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    if not run.config.grid or (scores := scores_by_setting(run)).empty:
        return
    scores["validation loss"] *= run.task.deciding.sign
    for name, own in scores.groupby("arm", sort=False):
        values = pd.DataFrame(list(own["setting"]), own.index, dtype=object).astype(str)
        values = values.loc[:, values.nunique() > 1].map(printable)
        finite = own.dropna(subset="validation loss")
        # An arm that only tunes its strength is not on the grid, and the table covers it.
        if len(finite) and set(values) - {"strength"}:
            yield _heat_map(run, name, looks[name].label, own["validation loss"], values)
            if run.arm(name)["is_network"]:
                yield _convergence(run, name, looks[name].label, finite, values)


def _heat_map(run: Run, name: str, arm: str, losses: pd.Series, values: pd.DataFrame) -> Chart:
    *others, across = sorted(values, key=lambda key: values[key].nunique())
    rows = [", ".join(row) for row in values[others].to_numpy()]
    cells = pd.DataFrame({"row": rows, "column": values[across], "loss": losses})
    full = cells.pivot(index="row", columns="column", values="loss")
    full = full.loc[cells["row"].unique(), cells["column"].unique()]  # in the grid's own order
    shown = _best_rows(_best_rows(full, _MOST_ROWS).T, _MOST_COLUMNS).T
    figure, (axes,) = panels(1, 0.34 * len(shown) + 0.6)
    image = axes.imshow(shown, cmap="cividis_r", aspect="auto", interpolation="none")
    digits = 4 if shown.shape[1] <= 6 else 3
    for (row, column), loss in np.ndenumerate(shown):
        if np.isfinite(loss):
            ink = "white" if np.asarray(image.norm(loss)) > 0.45 else "black"
            weight = "bold" if loss == losses.min() else "normal"
            text = f"{run.task.deciding.sign * loss:#.{digits}g}"
            axes.text(column, row, text, ha="center", va="center", c=ink, weight=weight, size=8)
    axes.set_xticks(range(shown.shape[1]), shown.columns)
    axes.set_yticks(range(len(shown)), shown.index)
    axes.set_xlabel(across)
    axes.set_title(arm)
    axes.set_ylabel(",\n".join(others))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    caption = (
        f"Validation {loss_label(run)} of each setting. Lighter is better, and the "
        "best is bold. A blank was not tried, or diverged."
    )
    if shown.shape != full.shape:
        caption += " Only the best rows and columns are shown."
    return Chart(f"grid_{name}", f"The grid of {arm}", caption, figure)


def _best_rows(losses: pd.DataFrame, count: int) -> pd.DataFrame:
    return losses[losses.min(axis=1).rank(method="first", na_option="bottom") <= count]


def _convergence(
    run: Run, name: str, arm: str, scores: pd.DataFrame, values: pd.DataFrame
) -> Chart:
    curves, lines = read_curves(run, name), {}
    for place, row in scores.nsmallest(_MOST_CURVES, "validation loss").iterrows():
        label = f"{setting_label(dict(values.loc[place]))}: best at {row['best epoch']:g}"
        own = curves[curves["setting"] == row["number"]]
        lines[label] = by_seed(own, "validation").mean(axis=1)
    looks = coloured({label: Look(label) for label in lines}).values()
    figure = line_panels(
        dict(zip(looks, lines.values(), strict=True)), "epoch", f"validation {curve_label(run)}"
    )
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.suptitle(arm, size="medium")
    caption = (
        "Validation loss by epoch, as a mean over seeds, for the best setting first. The legend "
        "gives the median epoch at which loss was lowest; if that is the last, train for longer."
    )
    if len(scores) > _MOST_CURVES:
        caption += f" The best {_MOST_CURVES} of {len(scores):,} are shown."
    title = f"How each setting of {arm} converges"
    return Chart(f"convergence_{name}", title, caption, figure)
