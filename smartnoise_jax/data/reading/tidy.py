"""Turns one sheet's cells into times, symbols and numbers, row for row."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading import symbols
from smartnoise_jax.data.reading.axis import (
    Axis,
    find_axis,
    is_counter,
    read_axis,
    repeats_the_time,
    row_order,
)
from smartnoise_jax.data.reading.clocks import NO_TIME, Readings, to_utc
from smartnoise_jax.data.reading.columns import PRICES, Column, Columns, names_of
from smartnoise_jax.data.reading.fields import Fields, Offer, find_bars, find_extras, find_targets
from smartnoise_jax.data.reading.numbers import decimal_mark, parse_numbers
from smartnoise_jax.data.reading.rows import Rows, notes_below, table_end
from smartnoise_jax.data.reading.sheet import NOT_DATA, Account, Sheet, option
from smartnoise_jax.data.reading.time_of_day import read_clock
from smartnoise_jax.wording import quoted

_OURS = ["timestamp", "symbol"]


def tidy(sheet: Sheet, options: ReadOptions, account: Account) -> Iterator[Rows]:
    """The sheet's rows, or each symbol's of a wide one. Empties `sheet`, to keep memory low."""
    sheet.names, is_bars = names_of(sheet, options), options.kind == "bars"
    columns, sheet.columns = Columns(sheet), []
    axis, readings, group = _axis_and_group(columns, options, account)
    names, codes = symbols.labels_of(group, sheet.symbol, len(readings.clock))
    times = to_utc(readings, codes, "" if axis.counts_steps else options.timezone)
    keys = [*axis.used, *group]
    free = [own for own in columns if own not in keys and not repeats_the_time(own)]
    counts = functools.cache(lambda column: is_counter(column, readings.clock, codes))
    offer = Offer(columns, free, counts, account)
    if is_bars:
        panel = find_bars(offer, bool(group), options)
    else:
        panel = {"": find_targets(offer, keys, options)}
    taken = {own for fields in panel.values() for own in fields.values()}
    extras = find_extras(offer, taken, options)
    decimal = decimal_mark(sheet, [own.cells for own in {*free, *taken}], options.decimal)
    uses = axis.uses(readings.spelling) | dict.fromkeys(group, "symbol")
    uses |= dict.fromkeys(extras.values(), "feature")
    is_adjusted = any(column.role == "adj_close" and column.is_filled for column in taken)
    is_settled = bool(is_adjusted or options.adj_close) or sheet.names[:2] == _OURS

    for ticker, fields in panel.items():
        read, own = fields | extras, [ticker] if ticker else names
        values = _numbers(read, decimal, kept=[*read.values()] if ticker else axis.used)
        targets = ["close"] if is_bars else list(fields)
        part = Rows(times, own, codes, values, [sheet.origin], targets, axis.counts_steps)
        part.is_settled = is_settled
        wanted = np.isin(own, options.symbols)[codes] if options.symbols else np.True_
        if axis.used:
            _count_undated(part, axis, readings.clock, np.isnat(times) & wanted, account)
        _reject_garbled(part, read, wanted & ~np.isnat(times), account)
        of = f" of {ticker}" if ticker else ""
        uses |= {column: f"{name}{of}" if is_bars else "target" for name, column in fields.items()}
        yield part
    for column in (own for own in columns if own.name or own in uses):
        name, use = column.name or f"column {column.place + 1}", uses.get(column, "not used")
        if use not in (earlier := account.columns.setdefault(name, use)):
            account.columns[name] = f"{earlier}; {use}"


def _axis_and_group(
    columns: Columns, options: ReadOptions, account: Account
) -> tuple[Axis, Readings, list[Column]]:
    group = symbols.named_group(columns, options.group)
    targets = [options.target] if isinstance(options.target, str) else options.target
    named = {*group, *(columns.find(name) for name in (*targets, *options.features) if name)}
    axis = find_axis(columns, [own for own in columns if own not in named], options)
    axis = axis.with_clock(columns, group)
    free = [own for own in columns if own not in {*named, *axis.used} and not repeats_the_time(own)]
    if axis.used:
        readings = read_axis(axis, columns.label, options)
        group = group or symbols.found_group(free, readings.clock)
        if not group and axis.counts_steps and axis.used[0].is_unnamed:
            group = symbols.found_group(free, None)  # an index may run on from group to group
        return axis, readings, group
    group = group or symbols.found_group(free, None)
    within = f" within each {quoted(group[0].name)}" if group else ""
    account.note(f"There is no time column, so the row order{within} counts the steps, from 0.")
    return axis, row_order(columns, symbols.labels_of(group, "", len(columns[0].cells))[1]), group


def _numbers(read: Fields, decimal: str, kept: list[Column]) -> dict[str, np.ndarray]:
    """Frees the cells of all but the `kept` columns."""

    def parse(column: Column) -> np.ndarray:
        values = parse_numbers(column.cells, decimal)
        # Unless a message will quote its cells.
        if may_empty and column not in kept and not np.isinf(values).any():
            column.cells = pa.chunked_array([], pa.null())
        return values

    may_empty = len(set(read.values())) == len(read)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        values = dict(zip(read, pool.map(parse, read.values()), strict=True))
    keys = {name: column.key for name, column in read.items()}
    if keys.get("close") == "prc":  # CRSP marks a midpoint by a minus, and adjusts by a divisor
        values |= {name: abs(values[name]) for name in PRICES if name in values}
        if keys.get("adj_close") == "cfacpr":
            divisor = values["adj_close"]
            values["adj_close"] = values["close"] / np.where(divisor > 0, divisor, np.nan)
    return values


def _reject_garbled(part: Rows, read: Fields, usable: np.ndarray, account: Account) -> None:
    """Leaves a time only to the `usable` rows that have a symbol and readable cells."""
    for name, column in read.items():
        if (rows := np.isinf(part.values[name]) & usable).any():
            row, usable = int(rows.argmax()), usable & ~rows
            cell = f"{quoted(column.cells[row])} in column {quoted(column.name)}"
            example = f"{cell} on {part.where(row)} is not a number"
            account.reject("unreadable cell", rows.sum(), example)
    if "" in part.symbols and (rows := usable & (part.codes == part.symbols.index(""))).any():
        where, usable = part.where(int(rows.argmax())), usable & ~rows
        account.reject("unreadable cell", rows.sum(), f"{where} has no symbol")
    part.times = part.times if usable.all() else np.where(usable, part.times, NO_TIME)


def _count_undated(
    part: Rows, axis: Axis, clock: np.ndarray, is_undated: np.ndarray, account: Account
) -> None:
    """Tells blank lines, notes, totals and a second table from data whose time is damaged."""
    if not len(rows := np.flatnonzero(is_undated)):
        return
    cells = axis.used[0].cells.filter(is_undated).cast(pa.string()).fill_null("")
    has_digit, has_text = (pc.match_substring_regex(cells, r).to_numpy() for r in (r"\d", r"\S"))
    values = np.array([column[rows] for column in part.values.values()])
    is_below = rows >= table_end(part.times)
    is_second = np.logical_or.accumulate(is_below & np.isinf(values).all(axis=0) & ~has_digit)
    account.drop("in a second table below the first", (is_second & has_digit).sum())
    is_total = notes_below(part.times, axis.used[0].cells, [part.values[n] for n in part.targets])
    damaged = np.isfinite(values).any(axis=0) & ~is_total[rows] & ~is_second
    is_note = ~damaged & ~(is_second & has_digit) & (has_text | ~np.isnan(values).all(axis=0))
    account.drop(NOT_DATA, is_note.sum())
    if damaged.any():
        row = int(rows[damaged.argmax()])
        problem, blamed = "is skipped or repeated by a clock change in data.timezone", axis.used
        if axis.clock and np.isnat(clock[row]) and np.isnat(read_clock(axis.clock)[0][row]):
            problem, blamed = "is not a time of day in a known form", list(axis.clock)
        elif np.isnat(clock[row]):
            form = f"a date in a known form (see {option('date_format', 'FORM')})"
            problem = f"is not {'a whole number of steps' if axis.counts_steps else form}"
            blamed = axis.main
        texts = (own.cells[row].as_py() for own in blamed)
        cell = " ".join(quoted("" if text is None else text) for text in texts)
        account.reject("unreadable time", damaged.sum(), f"{cell} on {part.where(row)} {problem}")
