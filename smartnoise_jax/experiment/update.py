"""Refits a judged run's arms on newer data, and scores what its fits have forecast since."""

import contextlib
import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path

import filelock
import numpy as np
import pandas as pd

from smartnoise_jax.data.atomic import remove_drafts
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.summary import remarks
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.description import Origin, describe_data, name_of, training_cap
from smartnoise_jax.experiment.fits import last_folds, refit_jobs
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.new_data import (
    checked_bar,
    is_lone_symbol,
    read_like_training,
    with_modelled_symbols,
)
from smartnoise_jax.experiment.periods import as_text, day_of
from smartnoise_jax.experiment.runner import Runner
from smartnoise_jax.experiment.serving import check_model
from smartnoise_jax.experiment.store.files import write_frame, write_json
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
from smartnoise_jax.experiment.untrained import learned
from smartnoise_jax.progress import Progress
from smartnoise_jax.wording import counted, listing


def update_run(
    run: Run,
    source: str | Path | pd.DataFrame,
    options: ReadOptions,
    jobs: Mapping[str, list[Job]],
    progress: Progress,
    checkpoint_seconds: float,
) -> Update:
    """`jobs` are those of the arms that are to be refitted."""
    if run.results["data"]["is_null"]:
        raise InputError("this is a null run, of a surrogate; update the run that holds it.")
    progress("reading the data", 0)
    table = _named_as_in_the_run(run, read_like_training(run, source, options))
    table = with_modelled_symbols(run, table)
    checked_bar(run, table)
    folds = last_folds(run.results["data"])
    if run.config.split.per_symbol:
        folds = folds.loc[table.frame["symbol"].cat.categories]
    notes = [*_check_symbols(run, table), *_check_span(table, folds)]
    refits = {name: _refit(run.arm(name), folds["number"].tolist()) for name in jobs}
    table_hash, versions, seeds = data_hash(table), library_versions(), run.results["seeds"]
    identity = digest([table_hash, refits, seeds, versions[PACKAGE]])[:10]
    with contextlib.ExitStack() as held:
        _claim(run, held)
        earlier = updates_of(run)
        if earlier and earlier[-1].folder.name.endswith(identity):
            return earlier[-1]

        kept = {name: refit_jobs(jobs[name], refits[name], seeds) for name in jobs}
        runner = Runner(run.config, table, kept, (folds["test"] - folds["validation"]).to_dict())
        for job in runner.jobs:
            if job.is_own and job.make_recipe:
                check_model(run, job, runner.recipe(job))
        end = max(fold.period.test for fold in runner.dataset.folds)  # no stray date is a label's
        if earlier:
            _check_ends(runner.dataset, earlier[-1])
        folder = run.folder / UPDATES / f"{day_of(as_text(end, table.counts_steps))}-{identity}"
        remove_drafts(folder)
        runner.repair(folder)
        runner.run(folder, progress, checkpoint_seconds)

        progress("scoring the earlier forecasts", 1)
        record = track_record(run, runner.dataset, jobs, earlier)
        write_frame(folder / RECORD, record)
        verdict = judge_record(run, record)
        if verdict and (lost := record["timestamp"].nunique() - verdict.count):
            notes.append(f"Not scored, as some arm has no forecast: {counted(lost, 'date')}.")
        origin = Origin(name_of(source), table_hash, False, {}, None)
        data = describe_data(runner.dataset, origin, runner.feature_names, runner.outputs)
        entry = UpdateEntry(
            format_version=FORMAT_VERSION,
            identity=run.results.get("identity", ""),
            number=earlier[-1].results["number"] + 1 if earlier else 1,
            after=earlier[-1].folder.name if earlier else "",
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


def _named_as_in_the_run(run: Run, table: Table) -> Table:
    trained, symbols = run.results["data"]["symbols"], table.frame["symbol"]
    if not is_lone_symbol(table, trained):
        return table
    frame = table.frame.assign(symbol=symbols.cat.rename_categories(trained))
    return dataclasses.replace(table, frame=frame)


def _check_ends(dataset: Dataset, last: Update) -> None:
    """Or an older fit would take the place of a newer one."""
    ends = last_folds(last.results["data"])["test"]
    for fold in dataset.folds:
        if fold.symbol in ends and fold.period.test < ends[fold.symbol]:
            data = f"this data of {fold.symbol}" if fold.symbol else "this data"
            raise InputError(f"{data} ends before that of the last update, {last.folder}.")


def _check_symbols(run: Run, table: Table) -> list[str]:
    trained = run.results["data"]["symbols"]
    missing = sorted(set(trained) - set(table.frame["symbol"].cat.categories))
    said = f"lacks {len(missing):,} of the run's {len(trained):,} symbols: {listing(missing, 6)}"
    if len(missing) > len(trained) / 2 and not run.config.split.per_symbol:
        raise InputError(f"this data {said}. All share one model, so give them all.")
    return [f"This data {said}."] if missing else []


def _check_span(table: Table, folds: pd.DataFrame) -> list[str]:
    """A file of only the new rows would replace years of training by days, and in silence."""
    groups = np.zeros(len(table.frame)) if "" in folds.index else table.frame["symbol"]
    spans, notes = table.frame["timestamp"].groupby(groups).agg(["min", "max"]), set()
    for (symbol, fold), (first, last) in zip(folds.iterrows(), spans.to_numpy(), strict=True):
        times = map(pd.Timestamp, (first, last, fold["train"], fold["end"]))
        begins, ends, trained, tested = (day_of(as_text(t, table.counts_steps)) for t in times)
        data = f"this data of {symbol}" if symbol else "this data"
        if last + pd.Timedelta(microseconds=1) < fold["end"]:
            raise InputError(f"{data} ends at {ends}, before the run's own, at {tested}.")
        if first > fold["train"] + (fold["validation"] - fold["train"]) / 2:
            raise InputError(
                f"{data} begins at {begins}, and the run trained from {trained} on; give the whole "
                "history with the new rows."
            )
        if first > fold["train"] + pd.Timedelta(weeks=1):
            notes.add("This data begins later than the run's training did.")
    return list(notes)


def _refit(arm: ArmEntry, folds: list[int]) -> Refit:
    """The settings of these folds, and the mean epoch at which their sound seeds were best."""
    chosen = [arm["chosen"][fold] for fold in folds]
    if not arm["is_network"]:
        return Refit(chosen=chosen, epochs=1)
    best = np.array(arm["best_epoch"])[chosen, folds][~np.isnan(learned(arm)[folds])]
    return Refit(chosen=chosen, epochs=math.ceil(best.mean()) if len(best) else 0)


def _remarks(run: Run, refits: dict[str, Refit], data: DataEntry) -> list[str]:
    found = training_cap(data)
    if idle := [name for name, refit in refits.items() if not refit["epochs"]]:
        found.append(f"Left untrained, as training did not help in the run: {listing(idle)}.")
    if others := [name for name in run.results["arms"] if name not in refits]:
        found.append(f"Not refitted, being leaky or the experimenter's own: {listing(others)}.")
    return found
