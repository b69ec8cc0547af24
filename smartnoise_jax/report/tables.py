"""The report's tables. Each function gives None for a run that has no such table."""

import dataclasses
import functools
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from smartnoise_jax.experiment.config import flatten
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.schema import ArmEntry
from smartnoise_jax.experiment.untrained import learned, untrained_folds
from smartnoise_jax.report import factors, trading
from smartnoise_jax.report.labels import (
    arm_name,
    loss_label,
    loss_word,
    metric_label,
    setting_label,
)
from smartnoise_jax.report.sentences import judged_run
from smartnoise_jax.report.settings import scores_by_setting
from smartnoise_jax.report.table import Table, score_format
from smartnoise_jax.report.verdict_tables import differences_table, ranking_table


def all_tables(run: Run) -> dict[str, Table]:
    name, judged = functools.partial(arm_name, run), judged_run(run)
    last, last_epoch = judged_run(run, "verdict_last"), last_epoch_table(run)
    found = [
        ranking_table(judged, name),
        arms_table(run),
        last_epoch,
        differences_table(judged, "differences", name),
        differences_table(last, "differences_last", name) if last_epoch else None,
        settings_table(run),
        factors.factor_table(run),
        factors.horizon_table(run),
        factors.quantile_table(run),
        trading.prices_table(run),
        trading.backtest_table(run),
        trading.cost_table(run),
        trading.delay_table(run),
        trading.symbols_table(run),
        variants_table(run),
        windows_table(run),
        folds_table(run),
        config_table(run),
    ]
    labels = {name(arm): look.label for arm, look in judged.looks.items()}
    return {table.name: dataclasses.replace(table, labels=labels) for table in found if table}


def arms_table(run: Run) -> Table:
    word, better = loss_word(run), "higher" if run.task.deciding.higher_is_better else "lower"
    caption = (
        f"{word.capitalize()} is {loss_label(run)}; {better} is better. Means over seeds, at the "
        "epoch and setting that validation chose. ± is the standard deviation over seeds, and the "
        f"gap is test {word} less train {word}."
    )
    arms = run.results["arms"]
    if run.task.within_date:  # its networks always keep a trained epoch
        return _scores_table(run, arms, "arms", "Arms", caption)
    if any(arm["is_network"] for arm in arms.values()):
        caption += " Learned counts the networks that training improved on validation."
    table = _scores_table(run, arms, "arms", "Arms", caption)
    table.frame["learned"] = [_learned_cell(arm) for arm in arms.values()]
    return table


def last_epoch_table(run: Run) -> Table | None:
    last = {name: arm["last"] for name, arm in run.results["arms"].items() if "last" in arm}
    caption = "The same networks with the weights of their last epoch, where overfitting shows."
    if all(arm["test"][run.results["loss"]] is None for arm in last.values()):
        return None
    return _scores_table(run, last, "last_epoch", "At the last epoch", caption)


def settings_table(run: Run) -> Table | None:
    if (scores := scores_by_setting(run)).empty:
        return None
    by_arm = scores.groupby("arm", sort=False)
    order: Any = {"ascending": not run.task.deciding.higher_is_better, "kind": "stable"}
    frame = pd.concat(own.sort_values("validation loss", **order) for _, own in by_arm)
    folds = len(run.results["data"]["folds"])
    frame["arm"] = [arm_name(run, name) for name in frame["arm"]]
    frame["setting"] = frame["setting"].map(setting_label)
    frame["chosen"] = [("yes" if folds == 1 else f"{n}/{folds}") if n else "" for n in frame.folds]
    frame = frame.drop(columns=["number", "folds", "train loss"])
    caption = "Each arm's settings, best on validation first. The test columns chose nothing."
    if folds > 1:
        caption += " Each fold chooses for itself."
    return _in_its_word(run, Table("settings", "Settings", caption, frame, _score_formats(frame)))


def variants_table(run: Run) -> Table | None:
    if not (variants := run.results["variants"]):
        return None
    arms = run.results["arms"]
    tests = {"this run": {name: arm["test"] for name, arm in arms.items()}}
    tests |= {variant["folder"]: variant["test"] for variant in variants}
    frame = pd.DataFrame(
        {
            "run": folder,
            "arm": arm_name(run, name) if name in arms else name,
            **{f"test {key}": score for key, score in list(scores.items())[1:]},
            "test loss": scores[loss],
            "metric": metric_label(loss),
        }
        for folder, by_arm in tests.items()
        for name, scores in by_arm.items()
        for loss in list(scores)[:1]  # the deciding one comes first
    )
    caption = "These runs differ in data or labels, so compare arms only within a run."
    return _in_its_word(
        run, Table("variants", "Test scores by run", caption, frame, _score_formats(frame))
    )


def windows_table(run: Run) -> Table:
    counts = pd.DataFrame(run.results["data"]["windows"]).T[["available", "used", "scored"]]
    caption = "Summed over folds. A cap can limit those trained on (used) and those scored."
    frame = counts.astype(int).reset_index(names="split")
    return Table("windows", "Windows", caption, frame, dict.fromkeys(counts, ","))


def folds_table(run: Run) -> Table:
    frame = pd.DataFrame(run.results["data"]["folds"])
    starts = {key: f"{key} from" for key in ("train", "validation", "test")}
    for key in (*starts, "end"):
        frame[key] = frame[key].str[:16].str.replace("T", " ").str.removesuffix(" 00:00")
    frame["symbol"] = frame["symbol"].replace("", "all")
    frame = frame.rename(columns=starts).reset_index(names="fold")
    caption = "Windows whose label reaches into the next period are left out."
    return Table("folds", "Periods", caption, frame, {"fold": "d"})


def config_table(run: Run) -> Table:
    keys = flatten(msgspec.to_builtins(run.config))
    frame = pd.DataFrame(
        {"key": key, "value": msgspec.json.format(msgspec.json.encode(value), indent=0).decode()}
        for key, value in keys
    )
    return Table("config", "Config", "Every key, with the defaults filled in.", frame, {})


def _learned_cell(arm: ArmEntry) -> str | None:
    if not arm["is_network"]:
        return None
    kept, folds = learned(arm), len(arm["chosen"])
    if (idle := len(untrained_folds(arm))) == folds:
        return "nothing"
    if idle:
        return f"{folds - idle}/{folds} folds"
    return f"{int(np.nansum(kept))}/{kept.size}"


def _scores_table(run: Run, arms: dict[str, Any], name: str, title: str, caption: str) -> Table:
    columns: dict[str, Any] = {}
    loss = run.results["loss"]
    others = {name: name for name in next(iter(arms.values()))["test"] if name != loss}
    for metric, word in (others | {loss: "loss"}).items():
        for split, heading in (("train", "train"), ("test", "test"), ("test_spread", "±")):
            columns[f"{heading} {word}"] = [arm[split][metric] for arm in arms.values()]
    frame = pd.DataFrame(columns, dtype=float)
    frame["loss gap"] = frame["test loss"] - frame["train loss"]
    frame.insert(0, "arm", [arm_name(run, arm) for arm in arms])
    return _in_its_word(run, Table(name, title, caption, frame, _score_formats(frame)))


def _in_its_word(run: Run, table: Table) -> Table:
    """A deciding metric that is a gain is headed as a score."""
    names = {name: name.replace("loss", loss_word(run)) for name in (*table.frame, *table.formats)}
    formats = {names[name]: spec for name, spec in table.formats.items()}
    return dataclasses.replace(table, frame=table.frame.rename(columns=names), formats=formats)


def _score_formats(frame: pd.DataFrame) -> dict[str, str]:
    loss = score_format(frame["test loss"])
    scores = [name for name in frame if name.startswith(("train ", "validation ", "test ", "± "))]
    formats = {name: loss if name.endswith("loss") else ".4f" for name in scores}
    return formats | {"loss gap": f"+{loss}", "best epoch": "g"}
