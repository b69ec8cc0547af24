"""The forecasts since the judged run, each by the fit that there was at its date, with labels."""

from collections.abc import Mapping

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.core.windows import gathered
from smartnoise_jax.evaluation.verdict import Verdict
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.description import labelled_windows
from smartnoise_jax.experiment.fits import are_stored, fits_of, last_folds, ready_times, served_by
from smartnoise_jax.experiment.jobs import Job
from smartnoise_jax.experiment.judging import judge
from smartnoise_jax.experiment.periods import split_date
from smartnoise_jax.experiment.serving import Piece, Server
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.experiment.store.updates import FORECAST, Update

_KEY = ["timestamp", "symbol"]


def track_record(
    run: Run, dataset: Dataset, by_arm: Mapping[str, list[Job]], updates: list[Update]
) -> pd.DataFrame:
    """The last update's record, and the windows labelled since.

    A row stays as it is, unless its label is of the data's last date, which may have been revised.
    """
    table, walk, rows = dataset.table, dataset.walk, _unjudged(run, dataset)
    rows = rows[~_lack_their_fit(updates, dataset.dates[rows])]
    new = labelled_windows(dataset, rows).astype({"symbol": str}).assign(scale=1.0)
    old = updates[-1].forecasts() if updates else new[:0]
    keys = [pd.MultiIndex.from_frame(own[_KEY]) for own in (old, new)]
    is_redone = keys[0].isin(keys[1]) & (old["label_timestamp"] == new["label_timestamp"].max())
    old, is_new = old[~is_redone], ~keys[1].isin(keys[0][~is_redone])
    new, rows = new[is_new].reset_index(drop=True), rows[is_new]
    if not len(rows):
        return old
    server = Server(run, table, walk, rows)
    for name, jobs in by_arm.items():
        fits, kept = fits_of(run, jobs, updates), pd.Series(None, new.index, object)
        served = served_by(fits, table.frame.iloc[rows])
        is_stored = are_stored(fits, served)
        at, served = np.flatnonzero(is_stored), served.where(is_stored)
        for piece in server.pieces(fits, rows[at], served):
            own = _kept(piece)
            is_lost = np.isnan(own).reshape(len(own), -1).any(axis=1)
            kept.iloc[at[piece.places]] = pd.Series(list(own)).mask(is_lost, None).to_numpy()
            scale = piece.scene.yardstick.error_scale(piece.scene.walk, piece.scene.rows)
            new.loc[at[piece.places], "scale"] = 1.0 if scale is None else scale
        new[FORECAST + name] = kept if run.task.kept_parts else kept.astype(float)
    return pd.concat([old, new]).sort_values(_KEY, ignore_index=True)


def judge_record(run: Run, record: pd.DataFrame) -> Verdict | None:
    """On the windows that every arm has forecast. One with no forecast at all is left out."""
    columns = record.filter(regex=f"^{FORECAST}").dropna(axis="columns", how="all").dropna()
    if columns.empty:
        return None
    forecasts = {name.removeprefix(FORECAST): np.stack(own)[None] for name, own in columns.items()}
    return judge(run.task, record.loc[columns.index], forecasts, run.config.window)


def _lack_their_fit(updates: list[Update], dates: NDArray) -> NDArray:
    """Marks the dates that a deleted update may have forecast."""
    names, start = {"", *(own.folder.name for own in updates)}, np.datetime64("0001-01-01", "us")
    lack = np.zeros(len(dates), bool)
    for update in updates:
        end = ready_times(update.results["data"]).max()
        if update.results["after"] not in names:
            lack |= (start < dates) & (dates < end)
        start = end
    return lack


def _unjudged(run: Run, dataset: Dataset) -> NDArray:
    """The rows whose window or label lies past the end of the run's last test period."""
    data, rows = run.results["data"], np.flatnonzero(dataset.usable)
    ends = last_folds(data)["end"]
    symbols = dataset.table.frame["symbol"].iloc[rows]
    end = ends.iloc[0] if len(ends) == 1 else ends[symbols.astype(str)].to_numpy()
    last = split_date(data["span"][1], "", data["counts_steps"])
    return rows[(dataset.dates[rows] >= end) | (dataset.label_dates(rows) > last)]


def _kept(piece: Piece) -> NDArray:
    """What the prediction table would hold of the seeds' mean forecast."""
    scene = piece.scene
    if not scene.task.has_paths:
        return piece.forecasts().mean(axis=0)
    paths = gathered(scene.yardstick.targets(scene.walk, scene.rows, scene.rows))
    return np.asarray(jax.jit(scene.task.kept)(piece.expected.mean(axis=0), paths), float)
