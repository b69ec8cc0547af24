"""From a file, folder, archive or DataFrame to a clean table."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading import bars
from smartnoise_jax.data.reading.columns import BAR_FIELDS, same_name
from smartnoise_jax.data.reading.files import read_sheets
from smartnoise_jax.data.reading.numbers import blank_codes
from smartnoise_jax.data.reading.rows import Rows, in_order, join, merge_lookalikes
from smartnoise_jax.data.reading.sheet import Account, is_few, option
from smartnoise_jax.data.reading.tidy import tidy
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import listed, quoted

_DEFAULTS = ReadOptions()


def read_table(source: str | Path | pd.DataFrame, options: ReadOptions = _DEFAULTS) -> Table:
    """Reads price bars or other series into a clean table, as docs/reference/data.md describes.

    Args:
        source: A CSV, Parquet or workbook file, a folder or ZIP of them, or a DataFrame.
        options: What cannot be told from the source. By default it is read as price bars.

    Returns:
        A `Table`. Its `frame` has `timestamp`, `symbol` and float64 columns, sorted by symbol and
        time. `left_out` counts the dropped rows by reason, and `notes` holds other remarks.

    Raises:
        InputError: The source is missing, damaged or ambiguous.

    >>> days = ["2024-01-03", "2024-01-02", "2024-01-02"]
    >>> table = read_table(pd.DataFrame({"Date": days, "Close": [101.5, 100.0, 100.0]}))
    >>> table.frame["close"].tolist(), table.left_out
    ([100.0, 101.5], {'exact duplicate': 1})
    """
    account, is_bars, parts = Account(), options.kind == "bars", list[Rows]()
    for sheet in read_sheets(source, options, account):
        try:
            parts += tidy(sheet, options, account)
        except pa.ArrowException as error:
            raise InputError(f"a column's type cannot be read: {quoted(error, 200)}.") from None
        except InputError as error:
            raise InputError(f"{error}{sheet.doubt}") from None
    if not parts:
        raise InputError(" ".join(list(account.notes)[:3]))
    unsettled = {name for part in parts if not part.is_settled for name in part.symbols}
    rows = join(parts, options)
    parts.clear()
    pa.default_memory_pool().release_unused()
    _check_requests(rows, account, options)
    merge_lookalikes(rows, account)
    if not options.adjust and is_bars:
        rows.values.pop("adj_close", None)
    for name, values in rows.values.items():
        if options.missing or not (is_bars and name == "volume"):
            blank_codes(name, values, options, account)

    order = in_order(rows, _sound(rows, options, account), options, account)
    frame = _frame(rows, order, options, account)
    if is_bars:
        bars.settle_splits(frame, unsettled, options.splits, account)
        frame = bars.fill_gaps(frame, account) if options.fill_gaps else frame
    turnover = frame.pop(bars.TURNOVER).to_numpy() if bars.TURNOVER in frame else None
    targets = tuple(name for name in rows.targets if name in frame)
    extras = tuple(n for n in frame.columns[2:] if n not in (BAR_FIELDS if is_bars else targets))
    return Table(
        frame,
        targets[0],
        extras,
        left_out=dict(account.left_out),
        columns=account.columns,
        notes=tuple(account.notes),
        sources=len({origin.label for origin in rows.origins}),
        turnover=turnover,
        targets=targets,
        is_bars=is_bars,
        counts_steps=rows.counts_steps,
    )


def _check_requests(rows: Rows, account: Account, options: ReadOptions) -> None:
    read = {"*", *map(same_name, rows.values)}
    if absent := [name for name in options.features if same_name(name) not in read]:
        raise InputError(
            f"data.features has {quoted(absent[0])}, which is not a column of numbers; the columns "
            f"are {listed(list(account.columns))}."
        )
    if absent := sorted(set(options.symbols) - set(rows.symbols)):
        held = listed([symbol for symbol in rows.symbols if symbol])
        raise InputError(
            f"data.symbols has {listed(absent)}, but the data holds {held}. If another column has "
            f"the symbols, name it with {option('group', 'NAME')}."
        )


def _sound(rows: Rows, options: ReadOptions, account: Account) -> np.ndarray:
    """Marks the rows to keep, unless too many are bad."""
    keep = ~np.isnat(rows.times)
    total = int(keep.sum()) + account.bad_rows
    keep = bars.sound_bars(rows, keep, account) if options.kind == "bars" else keep
    if (share := account.bad_rows / max(total, 1)) > options.max_bad_fraction:
        enough = option("max_bad_fraction", math.ceil(share * 1000 + 1e-9) / 1000)
        hint = f", or leave them out with {enough}" if is_few(account.bad_rows, total) else ""
        if "non-positive price" in account.left_out:
            hint += ". For values that may be zero or less, use --config=series"
        raise InputError(
            f"{account.first_bad}. Bad rows are {account.bad_rows:,} of {total:,}, over the limit "
            f"of {100 * options.max_bad_fraction:g}%; mend them{hint}."
        )
    if not keep.any():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in account.left_out.items())
        raise InputError(f"{rows.origins[0].label} has no usable rows ({reasons or 'none dated'}).")
    return keep


def _frame(
    rows: Rows, order: np.ndarray | slice, options: ReadOptions, account: Account
) -> pd.DataFrame:
    own, codes = BAR_FIELDS if options.kind == "bars" else rows.targets, rows.codes[order]
    names = dict.fromkeys([*(name for name in own if name in rows.values), *rows.values])
    values = {name: rows.values.pop(name)[order] for name in names}
    if options.kind == "bars" and "adj_close" in values:
        bars.adjust(values, account)
    for name in [name for name in values if name != bars.TURNOVER]:
        empty = np.count_nonzero(np.isnan(values[name]))
        if empty == len(codes) and name in rows.targets and list(options.target) != ["*"]:
            raise InputError(f"the column {quoted(name)} holds no numbers.")
        if empty == len(codes) and name not in options.features:
            account.note(f"The column {quoted(name)} is empty, and was left out.")
            del values[name]
        elif empty and name in own:
            account.note(f"{quoted(name)} is missing in {empty:,} rows, which were kept.")
    if not any(name in values for name in rows.targets):
        raise InputError(f"the columns to forecast ({listed(rows.targets)}) hold no numbers.")
    used = np.zeros(len(rows.symbols), bool)
    used[codes] = True
    places = (used.cumsum() - 1).astype(codes.dtype)
    symbols = pd.Categorical.from_codes(places[codes], list(itertools.compress(rows.symbols, used)))
    return pd.DataFrame({"timestamp": rows.times[order], "symbol": symbols, **values}, copy=False)
