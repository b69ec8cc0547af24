"""How to read a data source: the `[data]` section of a config."""

from typing import Literal

import msgspec


class ReadOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the reader cannot tell from the file itself. See docs/data.md."""

    kind: Literal["bars", "series"] = "bars"
    target: str = ""  # series: the column to forecast
    features: tuple[str, ...] = ()  # extra columns to use; ("*",) takes every numeric one
    group: str = ""  # the column that tells series apart
