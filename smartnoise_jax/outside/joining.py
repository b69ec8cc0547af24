"""Lines outside forecasts up with the test windows of a run."""

import contextlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.steps import as_steps, as_times
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.store.files import TARGETS
from smartnoise_jax.experiment.store.saved_run import Run
from smartnoise_jax.outside.table import Forecasts
from smartnoise_jax.tasks.metrics import ERRORS, Truth
from smartnoise_jax.wording import counted, listed

_OF_THE_RUN = {"cutoff": "timestamp", "time": "label_timestamp"}
_MOST_DECIMALS = 8


class Joined(NamedTuple):
    at: NDArray  # places among the run's test windows
    by_model: dict[str, NDArray]  # as `Run.forecasts` gives them, for those windows
    notes: list[str]


def joined(table: Forecasts, run: Run, windows: pd.DataFrame) -> Joined:
    """A lone time is the label's, unless only as the origin does it give the run's targets."""
    try:
        return _joined(table, run, windows)
    except InputError:
        if "time" in table.rows and "cutoff" not in table.rows:
            with contextlib.suppress(InputError):
                rows = table.rows.rename(columns={"time": "cutoff"})
                found = _joined(table._replace(rows=rows), run, windows)
                return found._replace(notes=["The times are the forecasts' origins.", *found.notes])
        raise


def _joined(table: Forecasts, run: Run, windows: pd.DataFrame) -> Joined:
    task, data = run.task, run.results["data"]
    if task.rebuilds:
        raise InputError("a run that rebuilds its windows has no forecasts to compare with.")
    rows = table.rows.assign(symbol=_named(table, data["symbols"], "symbols"))
    roles = [role for role in _OF_THE_RUN if role in rows]
    if not roles or (task.has_paths and len(roles) < 2):
        needed = "both --cutoff and --time" if task.has_paths else "--cutoff or --time"
        raise InputError(f"to be lined up with the run, the forecasts need a column for {needed}.")
    theirs = pd.DataFrame({role: windows[column] for role, column in _OF_THE_RUN.items()})
    theirs = theirs.apply(_as_times).assign(symbol=windows["symbol"].astype(str))
    window = _matches(rows, theirs, ["symbol", "cutoff"] if task.has_paths else ["symbol", *roles])
    if task.has_paths:
        rows["column"] = _named(table, data["targets"], "columns")
        window = _whole_paths(rows, window, theirs, run, windows)
    is_used = window >= 0
    if not is_used.any():
        raise InputError(_no_match(rows, theirs, roles, run))
    used = rows[is_used]
    known = (
        _path_targets(used, run)
        if task.has_paths
        else windows["target"].to_numpy()[window[is_used]]
    )
    _check_targets(used, known, roles, run)

    at, place = np.unique(window[is_used], return_inverse=True)
    if task.has_paths:
        widths = _widths(run, windows["fold"].to_numpy()[window], rows["column"])[is_used]
        truth = Truth(rows["target"].to_numpy()[is_used], scale=widths)
        by_model = {
            n: _path_scores(own[:, is_used], truth, place) for n, own in table.by_model.items()
        }
    elif len(at) < len(place):
        raise InputError(
            f"several rows are forecasts of one test window, with the same {' and '.join(roles)}. "
            "Keep one of them, or name the columns of both times with --cutoff and --time."
        )
    else:
        order = np.flatnonzero(is_used)[place.argsort()]
        by_model = {name: own[:, order] for name, own in table.by_model.items()}
    notes = []
    if not is_used.all():
        notes.append(
            f"{(~is_used).sum():,} of the {len(rows):,} rows match no test window of the run."
        )
    if len(at) < len(windows):
        notes.append(
            f"{len(windows) - len(at):,} of the run's {len(windows):,} test windows have no match, "
            "and are left out for all arms."
        )
    return Joined(at, by_model, notes)


def _as_times(written: pd.Series) -> NDArray:
    return as_times(written) if written.dtype.kind == "i" else written.to_numpy("M8[us]")


def _path_targets(rows: pd.DataFrame, run: Run) -> NDArray:
    """What the run has for each row's symbol, time and column; NaN if nothing."""
    with run.file(TARGETS) as path:
        known = pd.read_parquet(path)
    keys = {"time": _as_times(known.pop("timestamp")), "symbol": known.pop("symbol").astype(str)}
    at = _matches(rows, pd.DataFrame(keys), ["symbol", "time"])
    return np.where(
        at >= 0, known.to_numpy()[at, known.columns.get_indexer(rows["column"])], np.nan
    )


def _named(table: Forecasts, names: list[str], what: str) -> NDArray:
    """Each row's name among the run's symbols, or among its target columns."""
    shares = {key: own.isin(names).mean() for key, own in table.series.items()}
    if any(shares.values()):
        return table.series[max(shares, key=shares.__getitem__)].astype(str).to_numpy()
    if len(names) > 1:
        raise InputError(f"no column of the forecasts names the run's {what}: {listed(names)}.")
    return np.full(len(table.rows), names[0], object)


def _matches(rows: pd.DataFrame, theirs: pd.DataFrame, keys: list[str]) -> NDArray:
    """Each row's window; -1 if it has none."""
    single = np.flatnonzero(~theirs.duplicated(keys, keep="last"))
    known = pd.MultiIndex.from_frame(theirs[keys].iloc[single])
    found = known.get_indexer(pd.MultiIndex.from_frame(rows[keys]))
    return np.where(found >= 0, single[found], -1)


def _widths(run: Run, folds: NDArray, columns: pd.Series) -> NDArray:
    """What the run divides each row's error by; NaN for a column that it does not score."""
    data = run.results["data"]
    widths = np.pad(np.array(data["units"], float), ((0, 0), (0, 1)), constant_values=np.nan)
    return widths[folds, pd.Index(data["targets"]).get_indexer(columns)]


def _whole_paths(
    rows: pd.DataFrame, window: NDArray, theirs: pd.DataFrame, run: Run, windows: pd.DataFrame
) -> NDArray:
    """`window`, for the rows that make up every step and column of one."""
    folds, time = windows["fold"].to_numpy(), rows["time"].to_numpy()
    is_in = (window >= 0) & (time > rows["cutoff"].to_numpy())
    is_in &= time <= theirs["time"].to_numpy()[window]
    is_in &= np.isfinite(_widths(run, folds[window], rows["column"]))
    scored = np.isfinite(np.array(run.results["data"]["units"], float)).sum(axis=1)
    sizes = np.bincount(window[is_in], minlength=len(windows))
    return np.where(is_in & (sizes == run.config.label.horizon * scored[folds])[window], window, -1)


def _path_scores(seeds: NDArray, truth: Truth, window: NDArray) -> NDArray:
    """`[seed, window, metric]`"""
    sums = [[np.bincount(window, own.score(seed, truth)) for own in ERRORS] for seed in seeds]
    return np.moveaxis(sums / np.bincount(window), 1, 2)


def _check_targets(rows: pd.DataFrame, theirs: NDArray, roles: list[str], run: Run) -> None:
    ours = rows["target"].to_numpy()
    # The file may have fewer decimals than the data that the run read.
    decimals = (n for n in range(_MOST_DECIMALS) if np.allclose(ours.round(n), ours, 1e-12, 0))
    rounding = 0.51 * 10.0 ** -next(decimals, _MOST_DECIMALS)
    series = rows.get("column", rows["symbol"]).to_numpy()
    spread = pd.Series(theirs).groupby(series).transform("std").to_numpy()
    differs = ~np.isclose(ours, theirs, 1e-5, np.fmin(rounding, 0.02 * spread)) & ~np.isnan(theirs)
    if differs.any():
        row, first = rows[differs].iloc[0], differs.argmax()
        times = " and ".join(f"{role} {_written(row[role], run)}" for role in roles)
        whose = listed(list(row.filter(["symbol", "column"])))
        raise InputError(
            f"the targets differ from the run's in {differs.sum():,} of {len(rows):,} rows: "
            f"at {times} of {whose}, it is {ours[first]:g} here and "
            f"{theirs[first]:g} there."
        )


def _no_match(rows: pd.DataFrame, theirs: pd.DataFrame, roles: list[str], run: Run) -> str:
    def span(frame: pd.DataFrame) -> str:
        ends = {role: frame[role].agg(["min", "max"]) for role in roles}
        spans = [
            f"{role} {_written(a, run)} to {_written(b, run)}" for role, (a, b) in ends.items()
        ]
        return f"{', '.join(spans)}, of {listed(list(frame['symbol'].unique()), 3)}"

    ahead = counted(run.config.label.horizon, "step")
    wanted = (
        f"each need all {ahead} of every target column"
        if run.task.has_paths
        else f"look {ahead} ahead"
    )
    return (
        f"no row matches a test window of the run. The rows have {span(rows)}. The windows have "
        f"{span(theirs)}, and {wanted}."
    )


def _written(time: pd.Timestamp, run: Run) -> str:
    if run.results["data"]["counts_steps"]:
        return str(as_steps(time.to_datetime64()))
    return str(time).removesuffix(" 00:00:00")
