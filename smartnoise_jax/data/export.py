"""Writing tables so that the user's text stays text."""

from pathlib import Path
from typing import TextIO

import pandas as pd

from smartnoise_jax.wording import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(frame: pd.DataFrame, file: str | Path | TextIO) -> None:
    """Writes `frame` without its index. Text that a spreadsheet would run gains a leading `'`."""
    safe = frame.copy(deep=False)
    for name, column in frame.select_dtypes(["object", "string", "category"]).items():
        safe[name] = column.astype("category").map(_as_text, na_action="ignore")
    safe.rename(columns=_as_text).to_csv(file, index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
