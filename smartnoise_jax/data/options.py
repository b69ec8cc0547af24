"""How to read a data source: the `[data]` section of a config."""

from typing import Annotated, Literal

import msgspec


class ReadOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the reader cannot tell from the file itself. See docs/reference/data.md.

    Attributes:
        kind: "bars" for prices, or "series" for anything else.
        target: The column or columns of a series to forecast; `("*",)` is every numeric one.
        features: Extra columns to use; `("*",)` is every numeric one.
        group: The column that tells symbols or series apart, or several, as in "store,item".
        timestamp, open, high, low, close, adj_close, volume: That column's name, if it is not
            found. `timestamp="day,hr"` names a date and its time of day. `close="*"` reads each
            numeric column as the closes of one symbol.
        columns: Names for all columns, in order.
        date_order: "dmy", "mdy" or "ymd".
        date_format: `strptime` codes, or "steps" for a series without dates.
        timezone: The zone of times without an offset; by default UTC.
        decimal: "point" or "comma".
        separator, encoding: A text file's, in place of the detected ones.
        files: A pattern for the file names in a folder or ZIP.
        sheet: The one sheet of a workbook to read.
        symbols: The symbols to keep; by default all.
        adjust: Whether to scale prices by the adjusted close, where there is one.
        splits: Without one, what a jump like a split's gets: "refuse", "adjust" or "keep".
        missing: The numbers that stand for a missing value, or "none". By default they are found.
        fill_gaps: Whether to fill missing intraday bars with the previous close and volume 0.
        duplicates: For a repeated time with other values: "refuse", or keep the "first" or "last".
        max_bad_fraction: The share of bad rows to leave out. With more, the source is refused.

    >>> import pandas as pd
    >>> import smartnoise_jax as sn
    >>> river = pd.DataFrame({"date": ["01/02/2024", "02/02/2024"], "flow": [3.5, -1.0]})
    >>> options = sn.ReadOptions(kind="series", target="flow", date_order="dmy")
    >>> sn.read_table(river, options).frame["timestamp"].astype(str).tolist()
    ['2024-02-01', '2024-02-02']
    """

    kind: Literal["bars", "series"] = "bars"
    target: str | tuple[str, ...] = ""
    features: tuple[str, ...] = ()
    group: str = ""
    timestamp: str = ""
    open: str = ""
    high: str = ""
    low: str = ""
    close: str = ""
    adj_close: str = ""
    volume: str = ""
    columns: tuple[str, ...] = ()
    date_order: Literal["", "dmy", "mdy", "ymd"] = ""
    date_format: str = ""
    timezone: str = ""
    decimal: Literal["", "point", "comma"] = ""
    separator: str = ""
    encoding: str = ""
    files: str = ""
    sheet: str = ""
    symbols: tuple[str, ...] = ()
    adjust: bool = True
    fill_gaps: bool = False
    duplicates: Literal["refuse", "first", "last"] = "refuse"
    max_bad_fraction: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.001
    splits: Literal["refuse", "adjust", "keep"] = "refuse"
    missing: tuple[float | str, ...] | float | Literal["none"] = ()
