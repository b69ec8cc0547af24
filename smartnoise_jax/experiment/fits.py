"""A run's fits, judged and updated, and which of them could have been made by a row's date."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import optax
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.experiment.arms import Network
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.periods import Period, split_date
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.schema import DataEntry
from smartnoise_jax.experiment.store.updates import Refit, Update
from smartnoise_jax.training.recipe import RATE


class Fit(NamedTuple):
    """One arm, in all folds of the judged run or of one update."""

    folder: Path
    data: DataEntry
    jobs: list[Job]
    chosen: list[int]  # by fold
    format_version: int
    is_update: bool


class Served(NamedTuple):
    """By row."""

    fit: NDArray  # a place among the fits
    fold: NDArray
    is_in_sample: NDArray

    def where(self, is_kept: NDArray) -> Served:
        return Served(*(own[is_kept] for own in self))


def fits_of(run: Run, jobs: list[Job], updates: list[Update]) -> list[Fit]:
    """Of the arm that has these jobs, oldest first."""
    name, results = jobs[0].name, run.results
    chosen = run.arm(name)["chosen"]
    fits = [Fit(run.folder, results["data"], jobs, chosen, results["format_version"], False)]
    for update in updates:
        own = update.results
        if refit := own["arms"].get(name):
            kept = refit_jobs(jobs, refit, own["seeds"])
            version = own["format_version"]
            fits.append(Fit(update.folder, own["data"], kept, refit["chosen"], version, True))
    return fits


def refit_jobs(jobs: list[Job], refit: Refit, seeds: int) -> list[Job]:
    """With only the chosen settings, and the first epochs of their plan."""
    kept, epochs = [], max(refit["epochs"], 1)
    for job in jobs:
        rate = optax.cosine_decay_schedule(1.0, job.plan.epochs, job.plan.final_rate)(epochs)
        plan = job.plan._replace(epochs=epochs, patience=epochs, final_rate=float(rate))
        numbers = {
            setting: own if refit["epochs"] else own | {RATE: 0.0}
            for setting, own in zip(job.settings, job.numbers, strict=True)
            if setting in refit["chosen"]
        }
        if settings := {setting: job.settings[setting] for setting in numbers}:
            own = list(numbers.values())
            kept.append(job._replace(settings=settings, numbers=own, seeds=seeds, plan=plan))
    return kept


def served_by(fits: list[Fit], windows: pd.DataFrame) -> Served:
    """Each row gets the latest fold whose test period had begun, or else the first."""
    time, by_symbol = windows["timestamp"].to_numpy(), windows.groupby("symbol").indices
    served = Served(np.zeros(len(time), int), np.zeros(len(time), int), np.ones(len(time), bool))
    if len(fits[0].data["symbols"]) == 1 or not fits[0].data["folds"][0]["symbol"]:
        # With one model, the name that the new data goes by does not matter.
        by_symbol = {fits[0].data["folds"][0]["symbol"]: np.arange(len(time))}
    for place, fit in enumerate(fits):
        folds = pd.DataFrame(fit.data["folds"]).groupby("symbol").indices
        starts = ready_times(fit.data)
        for symbol in by_symbol.keys() & folds.keys():
            at, own = by_symbol[symbol], folds[symbol]
            latest = np.searchsorted(starts[own], time[at], side="right") - 1
            if not place:
                served.fold[at] = own[0]
            at, latest = at[latest >= 0], latest[latest >= 0]
            served.fit[at], served.fold[at], served.is_in_sample[at] = place, own[latest], False
    return served


def are_stored(fits: list[Fit], served: Served) -> NDArray:
    """Format 1 kept no baseline."""
    return (
        (served.fit > 0) | (fits[0].format_version > 1) | isinstance(fits[0].jobs[0].arm, Network)
    )


def last_folds(data: DataEntry) -> pd.DataFrame:
    """By a fold's symbol: the last fold's number and times."""
    folds = pd.DataFrame({key: ready_times(data, key) for key in Period._fields})
    symbols = [own["symbol"] for own in data["folds"]]
    # A rolling period may begin before the data does.
    clocks = zip(data["symbols"], data.get("clocks", ()), strict=False)
    firsts = {symbol: pd.Timestamp(clock[0], unit="us") for symbol, clock in clocks}
    first = split_date(data["span"][0], "", data["counts_steps"])
    folds["train"] = folds["train"].clip(pd.Series([firsts.get(own, first) for own in symbols]))
    return folds.reset_index(names="number").groupby(np.array(symbols)).last()


def ready_times(data: DataEntry, key: str = "test") -> NDArray:
    """By fold: when it could first forecast, or when another of its periods begins."""
    times = [split_date(fold[key], "", data["counts_steps"]) for fold in data["folds"]]
    return pd.DatetimeIndex(times).to_numpy()
