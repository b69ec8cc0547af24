"""Writing tables so that the user's text stays text."""

import re
from pathlib import Path
from typing import TextIO

import pandas as pd

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: object) -> str:
    """`text` with its control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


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
