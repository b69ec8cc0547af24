"""What the wavelet's leak is worth: by level, and beside the claims of Bao, Yue and Rao (2017)."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags, logging
from matplotlib.figure import Figure

import smartnoise_jax as sn
from smartnoise_jax.cli.shared import set_up_jax
from smartnoise_jax.data.demo import demo_bars
from smartnoise_jax.data.synthetic import random_walk

RUN = flags.DEFINE_string("run", None, "a wavelet_lstm run on the authors' workbook", required=True)
OUT = flags.DEFINE_string("out", "runs/wavelet_leak", "the folder for the runs and the figure")

# The MAPE and yearly return that the paper gives for WSAEs-LSTM.
CLAIMED = {
    "CSI300": (0.019, 0.630),
    "DJIA": (0.011, 0.640),
    "HangSeng": (0.015, 0.645),
    "Nifty": (0.019, 0.454),
    "Nikkei": (0.017, 0.594),
    "S&P500": (0.011, 0.460),
}
LEVELS = (1, 2, 3, 4, 5)
LEAKY, CAUSAL = "#d55e00", "#0072b2"


def by_index(run: sn.Run, figure: str) -> pd.DataFrame:
    """One backtest figure, by arm and index."""
    rows = {
        arm: {name.split()[1]: own[figure] for name, own in tests.items() if name != "all"}
        for arm, tests in run.results["backtest"].items()
    }
    return pd.DataFrame(rows).T


def accuracy_by_level(name: str, data: pd.DataFrame) -> pd.DataFrame:
    arms = ["wavelet_rule_leaky", "wlstm_leaky", "wavelet_rule", "wlstm"]
    settings = {"arms": arms, "seeds": 2, "grid": {"wavelet.level": list(LEVELS)}}
    single_split = {"split.folds": 1, "split.fold_months": 0, "split.train_months": 0}
    run = sn.run("wavelet_lstm", data, Path(OUT.value, name), settings=settings | single_split)
    scores = {arm: run.arm(arm)["scores"]["stopped"]["test"]["accuracy"] for arm in arms}
    return pd.DataFrame({arm: np.mean(own, axis=(1, 2)) for arm, own in scores.items()}, LEVELS)


def draw_bars(axes: Any, table: pd.DataFrame, naive: str, label: str) -> None:
    colours = {"claimed": "#e69f00", "wsaes_lstm_leaky": LEAKY, "wsaes_lstm": CAUSAL, naive: "grey"}
    table.loc[list(colours)].T.plot.bar(ax=axes, color=colours, ylabel=label, rot=0, width=0.8)
    axes.margins(y=0.35)
    axes.tick_params(labelsize=8)
    axes.legend(fontsize=8, ncols=2, loc="upper left")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    set_up_jax()
    run, claimed = sn.load_run(RUN.value), pd.DataFrame(CLAIMED, ["mape", "annual_return"])
    tables = {name: by_index(run, name) for name in ("mape", "r", "theil_u", "annual_return")}
    for name in claimed.index:
        tables[name].loc["claimed"] = claimed.loc[name]
    tables["annual_return"].loc["buy and hold"] = by_index(run, "hold_annual_return").iloc[0]
    figure = Figure(figsize=(9, 6), layout="constrained")
    top, bottom = figure.subplots(2, 2)
    draw_bars(top[0], 100 * tables["annual_return"], "buy and hold", "return, % a year")
    draw_bars(top[1], tables["mape"], "no_skill", "MAPE")
    bars = demo_bars()
    sources = {"S&P 500": bars[bars["symbol"] == "SP500"], "random walk": random_walk(5000)}
    for axes, (name, data) in zip(bottom, sources.items(), strict=True):
        tables[name] = accuracy_by_level(name, data)
        tables[name].plot(ax=axes, style=["s--", "o-"] * 2, color=[LEAKY] * 2 + [CAUSAL] * 2)
        axes.axhline(0.5, color="black", linewidth=1)
        axes.set(title=name, xlabel="wavelet level", ylabel="direction accuracy", xticks=LEVELS)
        axes.set_ylim(0.44, 0.86)
        axes.legend(fontsize=8, ncols=2, loc="upper left")
    figure.savefig(Path(OUT.value, "wavelet-leak.png"), dpi=120)
    for name, table in tables.items():
        print(f"\n{name}\n{table.round(4).to_string()}")


if __name__ == "__main__":
    app.run(main)
