"""Each augmentation's gain over none on the suite's forecasts, from its scores.csv."""

import numpy as np
import pandas as pd
from absl import app, flags
from matplotlib.figure import Figure

from smartnoise_jax.report.chart import house_style
from smartnoise_jax.studies import suite

SCORES = flags.DEFINE_string("scores", "runs/suite/test/scores.csv", "the suite's table")
OUT = flags.DEFINE_string("out", "docs/figures/carried-gains.svg", "the figure's file")


def main(_: list[str]) -> None:
    scores = pd.read_csv(SCORES.value).query("group == 'forecasting'")
    gains = (100 * suite.gains(scores)["always"]).groupby(scores["augmentation"])
    means = gains.mean().sort_values()
    with house_style():
        figure = Figure((6.4, 2.9), layout="constrained")
        axes = figure.subplots()
        for row, (name, mean) in enumerate(means.items()):
            own, colour = gains.get_group(name), "#d55e00" if name == "carried" else "#777777"
            axes.plot(own, np.full(len(own), row), "o", color=colour, alpha=0.35, linewidth=0)
            axes.plot(mean, row, "|", color=colour, markersize=14, markeredgewidth=2.5)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(means)), [f"{name} {own:+.1f}%" for name, own in means.items()])
        axes.set_xlabel("test error saved, %: a dot is a task and a model, and a bar their mean")
        figure.savefig(OUT.value, metadata={"Date": None} if OUT.value.endswith("svg") else None)


if __name__ == "__main__":
    app.run(main)
