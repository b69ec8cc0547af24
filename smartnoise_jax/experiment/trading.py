"""A run's backtests, from its prediction table: at its own terms, or later at others."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.errors import InputError
from smartnoise_jax.evaluation.backtest import backtest
from smartnoise_jax.evaluation.prices import price_scores
from smartnoise_jax.experiment.config import Config, updated
from smartnoise_jax.experiment.factors import regrouped
from smartnoise_jax.experiment.periods import TEST_TIES
from smartnoise_jax.experiment.store.predictions import truth_of
from smartnoise_jax.experiment.store.saved_run import Run, load_run
from smartnoise_jax.experiment.store.schema import ArmEntry, DataEntry
from smartnoise_jax.tasks import Task

ALL_SYMBOLS = "all"
TRADED = ["test", TEST_TIES]
_REPRICED = "repriced"
Summaries = dict[str, dict[str, Any]]  # for all symbols, and for each that has its own models


@dataclasses.dataclass(frozen=True, repr=False)
class Repriced(Run):
    """A run as if it had other `backtest.` keys. Its report has a folder of its own."""

    equity: pd.DataFrame | None
    report_folder: Path


def report_folder(run: Run) -> Path:
    return run.report_folder if isinstance(run, Repriced) else run.folder


def bars_held(config: Config) -> int:
    return config.backtest.hold or config.label.horizon


def trade_arms(
    task: Task,
    config: Config,
    data: DataEntry,
    arms: Mapping[str, ArmEntry],
    windows: pd.DataFrame,
    seeds_of: Callable[[str], NDArray],
) -> tuple[dict[str, Summaries], pd.DataFrame | None]:
    """With the equity curves. `seeds_of` gives an arm's forecasts of these `windows`."""
    is_sampled = data["windows"]["test"]["sampled"]  # such dates are no calendar to trade on
    if is_sampled or "fill_return" not in windows or windows["fill_return"].isna().all():
        return {}, None
    tried, summaries, curves = sum(len(arm["settings"]) for arm in arms.values()), {}, {}
    for name in arms:
        seeds = seeds_of(name)
        if len(seeds := seeds[~np.isnan(seeds).any(axis=1)]):
            summaries[name], curves[name] = _trade(task, config, windows, seeds, tried)
    return summaries, pd.concat(curves, names=["arm"]).reset_index(level=0) if curves else None


def repriced(run: Run, settings: Mapping[str, Any]) -> Repriced:
    """Nothing is written."""
    config, own = updated(run.config, settings), load_run(run.folder).config.backtest
    if other := [key for key in settings if key.partition(".")[0] != "backtest"]:
        raise InputError(f"only backtest.* keys can change without training, and not {other[0]}.")
    if not run.results["backtest"]:
        why = "its test dates were sampled, as evaluate.max_windows allows"
        why = why if "next_return" in run.windows() else "it forecasts no direction of a price"
        raise InputError(f"the run has no backtest to reprice: {why}.")
    if config.backtest.futures != own.futures:
        raise InputError("backtest.futures changes which symbols are forecast; run it again.")
    if config.backtest.fill not in (own.fill, "close"):
        raise InputError("the run filled at the close, and kept no other returns; run it again.")
    windows = pd.concat(map(run.windows, TRADED), ignore_index=True)
    if config.backtest.fill == "close":
        windows["fill_return"] = windows["next_return"]
    splits = [split for split in TRADED if (windows["split"] == split).any()]

    def seeds_of(name: str) -> NDArray:
        return np.concatenate([run.forecasts(name, split) for split in splits], axis=1)

    results = run.results.copy()
    results["backtest"], equity = trade_arms(
        run.task, config, results["data"], results["arms"], windows, seeds_of
    )
    if config.backtest.quantiles != run.config.backtest.quantiles:
        results["factors"] = regrouped(run, config.backtest.quantiles)
    old, new = msgspec.structs.asdict(own), msgspec.structs.asdict(config.backtest)
    changes = ",".join(f"{key}={new[key]}" for key in new if new[key] != old[key]) or "unchanged"
    name = re.sub(r"[^\w.,=-]", "", changes)
    return Repriced(run.folder, config, results, equity, run.folder / _REPRICED / name)


def _trade(
    task: Task, config: Config, windows: pd.DataFrame, seeds: NDArray, settings_tried: int
) -> tuple[Summaries, pd.DataFrame]:
    """The seed ensemble trades; price scores are means over seeds."""
    assert task.signal
    signal, terms = task.signal(seeds.mean(axis=0), truth_of(windows)), config.backtest
    groups = {ALL_SYMBOLS: np.arange(len(windows))}
    if config.split.per_symbol:
        groups |= {f"symbol {name}": at for name, at in windows.groupby("symbol").indices.items()}
    time, returns = windows["timestamp"].to_numpy(), windows["fill_return"].to_numpy()
    summaries = {}
    for name, at in groups.items():
        # A symbol stays in on a date that others trade: nobody knew that its data would end.
        traded = at[pd.Index(time[at]).isin(time[at][~np.isnan(returns[at])])]
        if not len(traded):
            continue
        result = backtest(
            signal[traded],
            returns[traded],
            time[traded],
            windows["symbol"].cat.codes.to_numpy()[traded],
            rule=terms.rule,
            top=terms.top,
            quantiles=terms.quantiles,
            hold=bars_held(config),
            cost=terms.cost,
            hold_costs=terms.hold_costs,
            compound=terms.compound,
            settings_tried=settings_tried,
        )
        summary: dict[str, Any] = dict(result.summary)
        if task.is_level:
            at = at[(windows["split"] == "test").to_numpy()[at]]
            target = windows["target"].to_numpy()[at]
            summary |= pd.DataFrame(price_scores(target, own[at]) for own in seeds).mean().to_dict()
        if name == ALL_SYMBOLS:
            curve = {"timestamp": result.dates, "equity": result.equity, "hold": result.hold_equity}
            summary["sharpe_by_cost"] = list(map(list, result.sharpe_by_cost.items()))
            summary["sharpe_by_delay"] = list(map(list, result.sharpe_by_delay.items()))
        summaries[name] = summary
    return summaries, pd.DataFrame(curve)
