"""How the networks trained: loss by epoch."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from smartnoise_jax.experiment.store.files import CURVES
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.report.chart import Chart, panels
from smartnoise_jax.report.labels import curve_label
from smartnoise_jax.report.looks import GREY, Look

_SPLITS: dict[str, Any] = {"train": "--", "validation": "-", "test": ":"}


def read_curves(run: Run, name: str) -> pd.DataFrame:
    """An arm's rows of curves.parquet, without the members that diverged."""
    member = ["setting", "seed", "fold"]
    with run.file(CURVES) as path:
        curves = pd.read_parquet(path, filters=[("arm", "==", name)])
    lost = [tuple(place[key] for key in member) for place in run.arm(name)["diverged"]]
    return curves[~pd.MultiIndex.from_frame(curves[member]).isin(lost)]


def by_seed(curves: pd.DataFrame, split: str) -> pd.DataFrame:
    """[epoch, seed], averaged over folds.

    A member that stopped keeps its last loss: dropping it would move the mean by itself.
    """
    members = curves.pivot(index="epoch", columns=["seed", "fold"], values=split).ffill()
    return members.T.groupby(level="seed").mean().T


def curve_charts(run: Run, looks: Mapping[str, Look]) -> Iterator[Chart]:
    networks = {name: arm for name, arm in run.results["arms"].items() if arm["is_network"]}
    if not networks:
        return
    height = 1.7 if len(networks) > 1 else 2.6
    figure, axes = panels(len(networks), height, 2, sharex=True, sharey=True)
    keys = {}
    for panel, (name, arm) in zip(axes, networks.items(), strict=True):
        curves = read_curves(run, name)
        curves = curves[curves["setting"] == np.array(arm["chosen"])[curves["fold"]]]
        panel.set_title(textwrap.fill(looks[name].label, 32), size=8.5)
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        panel.grid(axis="y")
        if curves.empty:
            panel.text(0.5, 0.5, "every seed diverged", ha="center", transform=panel.transAxes)
            continue
        for split in (split for split in _SPLITS if split in curves):
            losses, colour = by_seed(curves, split), looks[name].colour
            panel.plot(losses.mean(axis=1), color=colour, linestyle=_SPLITS[split])
            keys[split] = Line2D([], [], color=GREY, linestyle=_SPLITS[split])
            band = losses.min(axis=1), losses.max(axis=1)
            panel.fill_between(losses.index, *band, color=colour, alpha=0.18, linewidth=0)
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=3)
    figure.supxlabel("epoch", size="medium")
    figure.supylabel(curve_label(run), size="medium")
    caption = (
        "Lines are means over seeds at the chosen setting, and bands reach from the lowest seed "
        "to the highest. A seed that has stopped keeps its last value. Where validation rises "
        "while train falls, the network is overfitting; a regulariser that works keeps them close."
    )
    yield Chart("curves", "Loss by epoch", caption, figure)
