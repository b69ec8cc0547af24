"""A run's account of its data, and of each window that it scored."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.clock import bar_length, steps_within_symbols
from smartnoise_jax.data.fills import Fill, fill_returns
from smartnoise_jax.data.table import Table
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.features import bar_columns, symbol_slices
from smartnoise_jax.experiment.periods import SPLITS, as_text
from smartnoise_jax.experiment.store.schema import DataEntry, WindowCounts
from smartnoise_jax.tasks.yardstick import Yardstick


class Origin(NamedTuple):
    """Where a run's table came from."""

    source: str
    hash: str
    is_null: bool
    setting: dict[str, Any]  # of the grid's keys that make a run of their own
    futures: pd.Series | None


def name_of(source: object) -> str:
    return "a DataFrame" if isinstance(source, pd.DataFrame) else str(source or "the demo data")


def describe_data(
    dataset: Dataset, origin: Origin, features: list[str], outputs: tuple[int, ...]
) -> DataEntry:
    table, frame, folds = dataset.table, dataset.table.frame, dataset.folds
    windows = {}
    for split in SPLITS:
        available = sum(fold.available[split] for fold in folds)
        used = sum(len(fold.train) for fold in folds) if split == "train" else available
        scored = sum(len(fold.scored[split]) for fold in folds)
        windows[split] = WindowCounts(
            available=available, used=used, scored=scored, sampled=scored < used
        )
    time, tick = dataset.dates.astype(np.int64), dataset.walk.tick
    ends = [(rows.start, rows.stop - 1) for rows in symbol_slices(frame)]
    return DataEntry(
        source=origin.source,
        hash=origin.hash,
        is_null=origin.is_null,
        rows=len(frame),
        symbols=list(frame["symbol"].cat.categories),
        span=[as_text(time, table.counts_steps) for time in frame["timestamp"].agg(["min", "max"])],
        clocks=[[int(time[a]), int(time[b]), int(tick[b] - tick[a])] for a, b in ends],
        counts_steps=table.counts_steps,
        bar_seconds=bar_length(steps_within_symbols(frame)).total_seconds(),
        target=table.target,
        targets=list(table.targets),
        extras=list(table.extras),
        columns=list(frame.columns[2:]),
        features=features,
        outputs=list(outputs),
        notes=list(table.notes),
        rows_left_out=table.left_out,
        windows_left_out=dataset.left_out,
        windows=windows,
        folds=[
            {"symbol": fold.symbol}
            | {key: as_text(t, table.counts_steps) for key, t in fold.period._asdict().items()}
            for fold in folds
        ],
    )


def training_cap(data: DataEntry) -> list[str]:
    used, available = data["windows"]["train"]["used"], data["windows"]["train"]["available"]
    said = f"Training is capped at {used:,} of {available:,} windows (train.max_windows)."
    return [said] if used < available else []


def labelled_windows(dataset: Dataset, rows: NDArray) -> pd.DataFrame:
    """When each window ends and its label is known, its symbol, its last level and its label."""
    table, walk = dataset.table, dataset.walk
    windows = table.frame[["timestamp", "symbol"]].iloc[rows].reset_index(drop=True)
    windows["timestamp"] = table.as_written(dataset.dates[rows])
    windows["label_timestamp"] = table.as_written(dataset.label_dates(rows))
    windows["now"], windows["target"] = walk.level[rows], dataset.target[rows]
    return windows


def describe_windows(
    dataset: Dataset, yardsticks: list[Yardstick], futures: pd.Series | None, fill: Fill
) -> pd.DataFrame:
    """The prediction table's leading columns: what each window is and what followed it."""
    table, walk, folds = dataset.table, dataset.walk, dataset.folds
    rows = np.concatenate([fold.scored_rows for fold in folds])
    sizes = [len(part) for fold in folds for part in fold.scored.values()]
    splits = list(folds[0].scored)
    windows = labelled_windows(dataset, rows)
    part = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    windows.insert(2, "fold", part // len(splits))
    windows.insert(3, "split", pd.Categorical.from_codes(part % len(splits), splits))
    pairs = zip(yardsticks, folds, strict=True)
    scales: list[Any] = [own.error_scale(walk, fold.scored_rows) for own, fold in pairs]
    if scales[0] is not None:
        windows["scale"] = np.concatenate(scales)
    if walk.is_price and dataset.task.signal:
        returns = {own: _returns(table, futures, own)[rows] for own in {"close", fill}}
        windows["next_return"], windows["fill_return"] = returns["close"], returns[fill]
    return windows


def _returns(table: Table, futures: pd.Series | None, fill: Any) -> NDArray:
    """What trading each row earns, in the symbol itself or else in its future."""
    frame, columns = table.frame, bar_columns(table)
    returns = np.empty(len(frame))
    for rows in symbol_slices(frame):
        symbol = frame["symbol"].iloc[rows.start]
        if futures is not None and symbol in futures.index:
            closes = futures[symbol]
            own = pd.Series(fill_returns({"close": closes.to_numpy()}, fill), closes.index)
            returns[rows] = own.reindex(frame["timestamp"].iloc[rows])
        else:
            returns[rows] = fill_returns({name: own[rows] for name, own in columns.items()}, fill)
    return returns
