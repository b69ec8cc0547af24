"""The prediction table: one row a scored window, one column an arm, setting, weights and seed."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from smartnoise_jax.data.atomic import replacing
from smartnoise_jax.data.cross_section import CrossSections
from smartnoise_jax.tasks.metrics import Truth

FILE = "predictions.parquet"
WEIGHTS = ("stopped", "last")


class ArmForecasts(NamedTuple):
    """A baseline has one seed and one kind of weights."""

    by_setting: list[NDArray]  # each [seed, weights, row, ...]
    facts: dict[str, list[NDArray]]  # by setting: [seed, fold, ...]


def column_name(arm: str, setting: int, weights: str, seed: int) -> str:
    return f"{arm}/{setting}/{weights}/{seed}"


def truth_of(windows: pd.DataFrame) -> Truth:
    scale = windows["scale"].to_numpy() if "scale" in windows else 1.0
    sections = CrossSections(windows["timestamp"].to_numpy())
    return Truth(windows["target"].to_numpy(), windows["now"].to_numpy(), scale, sections)


def column_values(column: pa.ChunkedArray) -> NDArray:
    """`[row]`, or `[row, part]` of a column of lists."""
    if not pa.types.is_fixed_size_list(column.type):
        return column.to_numpy()
    return column.combine_chunks().flatten().to_numpy().reshape(-1, column.type.list_size)


def write_table(folder: Path, windows: pd.DataFrame, arms: Mapping[str, ArmForecasts]) -> None:
    leading = pa.Table.from_pandas(windows, preserve_index=False)
    columns = dict(zip(leading.column_names, leading.columns, strict=True))
    for arm, forecasts in arms.items():
        for setting, values in enumerate(forecasts.by_setting):
            for weights, seed in np.ndindex(values.shape[1], values.shape[0]):
                own = values[seed, weights]
                if own.ndim > 1:
                    own = pa.FixedSizeListArray.from_arrays(own.ravel(), own.shape[1])
                columns[column_name(arm, setting, WEIGHTS[weights], seed)] = own
    with replacing(folder / FILE) as draft:
        # Forecasts neither repeat nor compress.
        pq.write_table(
            pa.table(columns),
            draft,
            use_dictionary=["symbol", "split"],
            compression=None,
            write_page_checksum=True,
        )
