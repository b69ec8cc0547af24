"""The prediction table: one row a scored window, one column an arm, setting, weights and seed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from smartnoise_jax.data.labels import ahead
from smartnoise_jax.evaluation.metrics import Task, Truth
from smartnoise_jax.experiment.dataset import Dataset
from smartnoise_jax.experiment.folder import replacing
from smartnoise_jax.experiment.inputs import Yardstick

FILE = "predictions.parquet"
WEIGHTS = ("stopped", "last")


class ArmForecasts(NamedTuple):
    """A baseline has one seed and one kind of weights."""

    by_setting: list[NDArray]  # each [seed, weights, row]
    facts: dict[str, list[NDArray]]  # for networks, by setting: [seed, fold, ...]


def column_name(arm: str, setting: int, weights: str, seed: int) -> str:
    return f"{arm}/{setting}/{weights}/{seed}"


def describe_windows(
    dataset: Dataset, yardsticks: Sequence[Yardstick], futures: pd.Series | None
) -> pd.DataFrame:
    """The table's leading columns, which say what each window is and what followed it."""
    frame, walk, folds = dataset.table.frame, dataset.walk, dataset.folds
    rows = np.concatenate([fold.scored_rows for fold in folds])
    sizes = [len(part) for fold in folds for part in fold.scored.values()]
    splits = list(folds[0].scored)
    windows = frame[["timestamp", "symbol"]].iloc[rows].reset_index(drop=True)
    part = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    windows["fold"] = part // len(splits)
    windows["split"] = pd.Categorical.from_codes(part % len(splits), splits)
    windows["label_timestamp"] = frame["timestamp"].to_numpy()[rows + walk.horizon]
    windows["now"], windows["target"] = walk.level[rows], dataset.target[rows]
    if dataset.task == "value":
        pairs = zip(yardsticks, folds, strict=True)
        windows["scale"] = np.concatenate([y.error_scale(walk, f.scored_rows) for y, f in pairs])
    if walk.is_price and walk.horizon:
        windows["next_return"] = ahead(walk.level, 1)[rows] / walk.level[rows] - 1
        if futures is not None:
            keys = pd.MultiIndex.from_arrays([windows["symbol"].astype(str), windows["timestamp"]])
            traded = (futures.groupby(level=0).shift(-1) / futures - 1).reindex(keys).to_numpy()
            has_future = windows["symbol"].isin(futures.index.unique(0))
            windows["next_return"] = np.where(has_future, traded, windows["next_return"])
    return windows


def truth_of(task: Task, windows: pd.DataFrame) -> Truth:
    scale = windows["scale"].to_numpy() if task == "value" else 1.0
    return Truth(task, windows["target"].to_numpy(), windows["now"].to_numpy(), scale)


def write_table(folder: Path, windows: pd.DataFrame, arms: Mapping[str, ArmForecasts]) -> None:
    leading = pa.Table.from_pandas(windows, preserve_index=False)
    columns = dict(zip(leading.column_names, leading.columns, strict=True))
    for arm, forecasts in arms.items():
        for setting, values in enumerate(forecasts.by_setting):
            for weights, seed in np.ndindex(values.shape[1::-1]):
                columns[column_name(arm, setting, WEIGHTS[weights], seed)] = values[seed, weights]
    with replacing(folder / FILE) as draft:
        # Forecasts neither repeat nor compress.
        pq.write_table(
            pa.table(columns), draft, use_dictionary=["symbol", "split"], compression=None
        )
