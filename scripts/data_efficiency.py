"""Test loss against the number of training windows, on the two planted signals."""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags, logging
from matplotlib.figure import Figure

import smartnoise_jax as sn
from smartnoise_jax.cli.shared import set_up_jax
from smartnoise_jax.studies.table_tasks import planted

OUT = flags.DEFINE_string("out", "runs/data_efficiency", "the folder for the runs and the figure")
SEEDS = flags.DEFINE_integer("seeds", 4, "seeds for each point")

SIZES = (2500, 10_000, 40_000)
STYLES = {
    "glm": ("s:", "#777777"),
    "lstm": ("o--", "#0072b2"),
    "lstm_redraw": ("v--", "#009e73"),
    "lstm_residual": ("^:", "#cc79a7"),
    "lstm_protected": ("x:", "#e69f00"),
    "lstm_carried": ("D-", "#d55e00"),
}
ARMS = flags.DEFINE_list("arms", list(STYLES), "only these of the arms")


def losses(kind: str) -> pd.DataFrame:
    """By size and arm, in the units of the best possible loss, which is the column "best"."""
    data, rows = planted(kind), {}
    for size in SIZES:
        settings = {
            "seeds": SEEDS.value,
            "window": 12,
            "arms": ARMS.value,
            "data.target": "y",
            "label.kind": kind,
            "train.max_windows": size,
            "train.epochs": 600_000 // size,  # the same budget of steps at every size
            "train.patience": max(80_000 // size, 4),
            "evaluate.max_windows": 20_000,
            "evaluate.max_validation_windows": min(size, 4096),
        }
        out = Path(OUT.value, f"{kind}-{size}")
        run = sn.run("series", data.frame, out, settings=settings, report=False)
        windows = run.windows()
        unit = windows["scale"].iloc[0] ** 2 if kind == "value" else 1
        rows[size] = {arm: unit * run.arm(arm)["test"][run.results["loss"]] for arm in ARMS.value}
        best = data.frame[["timestamp", "symbol"]].assign(best=data.best_loss)
        rows[size]["best"] = windows.merge(best)["best"].mean()
    return pd.DataFrame(rows).T


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    set_up_jax()
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    names = {"direction": "log loss", "value": "squared error"}
    for axes, (kind, loss) in zip(figure.subplots(1, 2), names.items(), strict=True):
        table = losses(kind)
        print(f"\nplanted_{kind}, test {loss}\n{table.round(4).to_string()}", flush=True)
        for arm in ARMS.value:
            style, colour = STYLES[arm]
            axes.plot(table[arm], style, color=colour, label=arm)
        axes.axhline(np.mean(table["best"]), color="black", linewidth=1, label="best possible")
        axes.set(title=f"planted_{kind}", xscale="log", xlabel="training windows", ylabel=loss)
        axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(Path(OUT.value, "data-efficiency.png"), dpi=130)


if __name__ == "__main__":
    app.run(main)
