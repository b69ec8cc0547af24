"""Refits a judged run's arms on newer data, and scores what its fits have forecast since."""

import contextlib
import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path

import filelock
import numpy as np
import pandas as pd

from smartnoise_jax.data.atomic import remove_drafts, replacing
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.summary import remarks
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.arms import Arm
from smartnoise_jax.experiment.description import Origin, describe_data, name_of
from smartnoise_jax.experiment.fits import ready_times, refit_jobs
from smartnoise_jax.experiment.jobs import jobs_by_arm
from smartnoise_jax.experiment.new_data import check_bars, read_like_training
from smartnoise_jax.experiment.periods import as_text, day_of, split_date
from smartnoise_jax.experiment.runner import Runner
from smartnoise_jax.experiment.store.files import write_json
from smartnoise_jax.experiment.store.folder import data_hash, library_versions, lock
from smartnoise_jax.experiment.store.migrations import FORMAT_VERSION
from smartnoise_jax.experiment.store.record import PACKAGE, digest
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.schema import ArmEntry, DataEntry
from smartnoise_jax.experiment.store.updates import (
    RECORD,
    UPDATE,
    UPDATES,
    Refit,
    Update,
    UpdateEntry,
    updates_of,
)
from smartnoise_jax.experiment.track_record import judge_record, track_record
from smartnoise_jax.progress import Progress
from smartnoise_jax.wording import listing


def update_run(
    run: Run,
    source: str | Path | pd.DataFrame,
    options: ReadOptions,
    arms: Mapping[str, Arm],
    progress: Progress,
    checkpoint_seconds: float,
) -> Update:
    """`arms` are those of the run that are to be refitted."""
    if (judged := run.results["data"])["is_null"]:
        raise InputError("this is a null run, of a surrogate; update the run that holds it.")
    progress("reading the data", 0)
    table = _with_the_runs_symbols(run, read_like_training(run, source, options))
    check_bars(run, table)
    notes = _check_span(run, table)
    symbols = list(table.frame["symbol"].cat.categories) if run.config.split.per_symbol else [""]
    refits = {name: _refit(run, run.arm(name), symbols) for name in arms}
    jobs, seeds = jobs_by_arm(arms, run.config), run.results["seeds"]
    table_hash, versions = data_hash(table), library_versions()
    with contextlib.ExitStack() as held:
        _claim(run, held)
        earlier = updates_of(run)
        end = table.frame["timestamp"].max()
        if earlier and end < _span(earlier[-1].results["data"])[1]:
            raise InputError(
                f"this data ends before that of the last update, {earlier[-1].folder}."
            )
        name = digest([table_hash, refits, seeds, versions[PACKAGE]])[:10]
        folder = run.folder / UPDATES / f"{day_of(as_text(end, table.counts_steps))}-{name}"
        if earlier and earlier[-1].folder == folder:
            return earlier[-1]

        stretch = (ready_times(judged) - ready_times(judged, "validation"))[-1]
        kept = {name: refit_jobs(jobs[name], refits[name], seeds) for name in arms}
        runner = Runner(run.config, table, kept, pd.Timedelta(stretch))
        remove_drafts(folder)
        runner.repair(folder)
        runner.run(folder, progress, checkpoint_seconds)

        progress("scoring the earlier forecasts", 1)
        before = [own for own in earlier if _span(own.results["data"])[1] < end]
        record = track_record(run, runner.dataset, jobs, before)
        with replacing(folder / RECORD) as draft:
            record.to_parquet(draft, index=False)
        verdict = judge_record(run, record)
        origin = Origin(name_of(source), table_hash, False, {}, None)
        data = describe_data(runner.dataset, origin, runner.feature_names, runner.outputs)
        entry = UpdateEntry(
            format_version=FORMAT_VERSION,
            identity=run.results.get("identity", ""),
            number=earlier[-1].results["number"] + 1 if earlier else 1,
            seeds=seeds,
            arms=refits,
            data=data,
            versions=versions,
            verdict=dataclasses.asdict(verdict) if verdict else None,
            remarks=[*notes, *_remarks(run, refits, data), *remarks(table)],
        )
        write_json(folder / UPDATE, entry)  # last, as it makes the update a finished one
        return Update(folder, entry)


def _claim(run: Run, held: contextlib.ExitStack) -> None:
    run.check_folder()
    (run.folder / UPDATES).mkdir(exist_ok=True)
    try:
        held.enter_context(lock(run.folder / UPDATES))
    except filelock.Timeout:
        raise InputError(f"another update of {run.folder} is under way; wait for it.") from None


def _with_the_runs_symbols(run: Run, table: Table) -> Table:
    trained, symbols = run.results["data"]["symbols"], table.frame["symbol"]
    if len(trained) == len(symbols.cat.categories) == 1 and "symbol" not in table.columns.values():
        # It is named after its file, and tomorrow's file may have another name.
        frame = table.frame.assign(symbol=symbols.cat.rename_categories(trained))
        return dataclasses.replace(table, frame=frame)
    if not run.config.split.per_symbol:
        return table
    if not (is_known := symbols.isin(trained).to_numpy()).any():
        raise InputError("the run has one model a symbol, and this data has none of its symbols.")
    new = [name for name in symbols.cat.categories if name not in trained]
    notes = [f"The run chose no setting for {listing(new, 10)}, left out."] if new else []
    return dataclasses.replace(table.where(is_known), notes=(*table.notes, *notes))


def _span(data: DataEntry) -> list[pd.Timestamp]:
    return [split_date(text, "", data["counts_steps"]) for text in data["span"]]


def _check_span(run: Run, table: Table) -> list[str]:
    """A file of only the new rows would replace years of training by days, and in silence."""
    data, span = run.results["data"], table.frame["timestamp"].agg(["min", "max"]).tolist()
    first, last = (day_of(as_text(time, table.counts_steps)) for time in span)
    if span[1] < _span(data)[1]:
        raise InputError(
            f"this data ends at {last}, before the run's own, at {day_of(data['span'][1])}."
        )
    begun, ended = (ready_times(data, key)[-1] for key in ("train", "validation"))
    if span[0] > begun + (ended - begun) / 2:
        raise InputError(
            f"this data begins at {first}, and the run trained from "
            f"{day_of(data['folds'][-1]['train'])} on; give the whole history with the new rows."
        )
    is_later = span[0] > max(begun, _span(data)[0])
    return [f"This data begins at {first}, later than the run's training."] if is_later else []


def _refit(run: Run, arm: ArmEntry, symbols: list[str]) -> Refit:
    """The setting of each symbol's last fold, and the mean epoch at which its seeds were best."""
    last = {fold["symbol"]: place for place, fold in enumerate(run.results["data"]["folds"])}
    folds = [last[symbol] for symbol in symbols]
    chosen = [arm["chosen"][fold] for fold in folds]
    best = np.array(arm["best_epoch"])[chosen, folds].mean() if arm["is_network"] else 1
    return Refit(chosen=chosen, epochs=math.ceil(best))


def _remarks(run: Run, refits: dict[str, Refit], data: DataEntry) -> list[str]:
    found, windows = [], data["windows"]["train"]
    if windows["used"] < windows["available"]:
        found.append(
            f"Training is capped at {windows['used']:,} of {windows['available']:,} windows "
            "(train.max_windows)."
        )
    if idle := [name for name, refit in refits.items() if not refit["epochs"]]:
        found.append(f"Left untrained, as training did not help in the run: {listing(idle)}.")
    if others := [name for name in run.results["arms"] if name not in refits]:
        found.append(f"Not refitted, being leaky or the experimenter's own: {listing(others)}.")
    return found
