"""Turns one sheet's cells into times, symbols and numbers, row for row."""

import dataclasses
import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smartnoise_jax.data import columns, counters, targets
from smartnoise_jax.data.columns import Fields, TimeColumns
from smartnoise_jax.data.dates import NO_OFFSET, Readings, parse_clock, parse_times
from smartnoise_jax.data.guess import UNNAMED, Guesser
from smartnoise_jax.data.names import BAR_FIELDS, IDENTIFIER, plain, same_name
from smartnoise_jax.data.numbers import decimal_mark, is_numeric, parse_numbers
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.sheet import (
    NOT_DATA,
    Account,
    Cells,
    Origin,
    Sheet,
    is_text,
    option,
    quoted,
)
from smartnoise_jax.data.zones import are_dates, to_utc
from smartnoise_jax.errors import InputError


@dataclasses.dataclass
class Part:
    """The rows of a sheet, or of one symbol of a wide one. A row left out has no time."""

    origin: Origin
    times: np.ndarray
    symbols: list[str]
    codes: np.ndarray  # into `symbols`
    values: dict[str, np.ndarray]
    targets: tuple[str, ...]
    counts_steps: bool


def tidy(sheet: Sheet, options: ReadOptions, account: Account) -> Iterator[Part]:
    """Empties `sheet` as it goes, to keep memory low."""
    sheet.names = columns.name_columns(sheet, options)
    time_columns = columns.find_times(sheet, options)
    free = [place for place in range(len(sheet.names)) if place not in time_columns.all]
    readings, group = _read_times_and_group(sheet, time_columns, free, options, account)
    symbols, codes = _read_symbols(sheet, group)
    times = to_utc(readings, codes, "" if time_columns.counts_steps else options.timezone)
    is_list = options.kind == "series" and not isinstance(options.target, str)
    if is_list:  # a temperature under `T (degC)` is no time
        unused = time_columns.all - time_columns.used
        free = sorted({*free, *(n for n in unused if counters.is_measurement(sheet.columns[n]))})
    free = [place for place in free if place != group]

    guess = Guesser(sheet, readings.clock, codes, account)
    if options.kind == "bars":
        panel = columns.find_bars(sheet, free, group is not None, guess, options)
    elif not is_list:
        panel = {"": targets.find_target(sheet, free, guess, options)}
    elif tuple(options.target) == ("*",):
        panel = {"": targets.find_all(sheet, time_columns, group, free, guess, options)}
    else:
        panel = {"": targets.find_listed(sheet, time_columns, group, list(options.target))}
    taken = {place for fields in panel.values() for place in fields.values()}
    extras = _find_extras(sheet, [place for place in free if place not in taken], guess, options)
    if is_list:
        extras = {name: place for name, place in extras.items() if place not in taken}
    decimal = decimal_mark(sheet, sorted({*free, *taken}), options.decimal)
    _describe(sheet, time_columns, readings.spelling, group, panel, extras, is_list, account)

    for ticker, fields in panel.items():
        own = ("close",) if options.kind == "bars" else tuple(fields)
        names = [ticker] if ticker else symbols
        part = Part(sheet.origin, times, names, codes, {}, own, time_columns.counts_steps)
        wanted = np.ones(len(times), bool)
        if options.symbols:
            wanted = np.isin(part.symbols, options.symbols)[codes]
        usable = wanted & ~np.isnat(times)
        garbled = []
        for name, place in (fields | extras).items():
            part.values[name] = parse_numbers(sheet.columns[place], decimal)
            if (rows := np.isinf(part.values[name]) & usable).any():
                garbled.append((rows, _not_a_number(sheet, place, int(rows.argmax()))))
            if not ticker and [*fields.values(), *extras.values()].count(place) == 1:
                sheet.columns[place] = pa.chunked_array([], pa.null())
        _count_undated(sheet, part, time_columns, readings, wanted, account)
        if "" in part.symbols and (rows := usable & (codes == part.symbols.index(""))).any():
            garbled.append((rows, f"{sheet.origin.locate(int(rows.argmax()))} has no symbol"))
        for rows, example in garbled:
            account.reject("unreadable cell", (rows & usable).sum(), example)
            usable &= ~rows
        if not usable.all():
            part.times = np.where(usable, times, np.datetime64("NaT", "us"))
        yield part
    sheet.columns.clear()


def _read_times_and_group(
    sheet: Sheet, places: TimeColumns, free: list[int], options: ReadOptions, account: Account
) -> tuple[Readings, int | None]:
    group = columns.find_symbol(sheet, options)
    if places.date is None:
        group = _group_by_layout(sheet, free) if group is None else group
        within = "" if group is None else f" within each {quoted(sheet.names[group])}"
        account.note(f"There is no time column, so the row order{within} counts the steps, from 0.")
        clock = counters.row_order(sheet, _read_symbols(sheet, group)[1])
        return Readings(clock, NO_OFFSET, ""), group
    readings = read_times(sheet, places.date, places, options)
    if group is None:
        group = _group_by_content(sheet, free, readings.clock)
    if group is None and places.counts_steps and UNNAMED.fullmatch(plain(sheet.names[places.date])):
        group = _group_by_layout(sheet, free)  # an index may run on from one group to the next
    return readings, group


def read_times(sheet: Sheet, date: int, places: TimeColumns, options: ReadOptions) -> Readings:
    if places.counts_steps:
        return Readings(counters.read_steps(sheet.columns[date]), NO_OFFSET, "steps")
    if places.calendar:
        units = {unit: parse_numbers(sheet.columns[n], ".") for unit, n in places.calendar.items()}
        calendar = pd.DataFrame({"day": 1} | units)
        times = pd.to_datetime(calendar.where(calendar.abs() < 10_000), errors="coerce")
        return Readings(times.dt.as_unit("us").to_numpy(), NO_OFFSET, "")
    readings = parse_times(sheet.columns[date], sheet.origin.label, options)
    if places.clock is None or not are_dates(readings.clock):
        return readings
    return readings._replace(clock=readings.clock + parse_clock(sheet.columns[places.clock]))


def _read_symbols(sheet: Sheet, place: int | None) -> tuple[list[str], np.ndarray]:
    if place is None:
        return [_trimmed(sheet.symbol) or "series"], np.zeros(len(sheet.columns[0]), np.int32)
    return encode_names(sheet.columns[place])


def encode_names(cells: Cells) -> tuple[list[str], np.ndarray]:
    """The distinct names, "" first, and each row's place among them."""
    encoded = cells.dictionary_encode().combine_chunks()
    names = [_trimmed(name or "") for name in encoded.dictionary.cast(pa.string()).to_pylist()]
    places = {name: place for place, name in enumerate(dict.fromkeys(["", *names]))}
    recode = np.array([*(places[name] for name in names), 0], np.int32)
    indices = encoded.indices.cast(pa.int32())
    return list(places), recode[
        (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
    ]


def _trimmed(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().strip('\0"')


def _group_by_content(sheet: Sheet, free: list[int], times: np.ndarray) -> int | None:
    """Where times repeat throughout, the column of fewest values that tells their rows apart."""
    candidates = [
        place
        for place in free
        if IDENTIFIER.search(sheet.names[place])
        or (is_text(sheet.columns[place]) and not is_numeric(sheet.columns[place]))
    ]
    if not candidates:
        return None
    moments, distinct = pd.factorize(times)
    dated = moments >= 0
    sizes = {}
    for place in candidates:
        names, codes = encode_names(sheet.columns[place])
        pairs = len(pd.unique((moments * len(names) + codes)[dated]))
        if pairs >= max(0.99 * dated.sum(), 1.1 * len(distinct)) and 2 * len(names[1:]) <= len(
            times
        ):
            sizes[place] = len(names)
    return min(sizes, key=sizes.__getitem__, default=None)


def _group_by_layout(sheet: Sheet, free: list[int]) -> int | None:
    """Without times, a column whose labels each fill one block, or identifiers that take turns."""
    for place in free:
        cells, is_identifier = sheet.columns[place], IDENTIFIER.search(sheet.names[place])
        if is_identifier or (is_text(cells) and not is_numeric(cells)):
            codes = encode_names(cells)[1]
            codes = codes[codes > 0]
            count = len(np.unique(codes))
            if 2 <= count <= len(codes) / 2:
                in_blocks = np.count_nonzero(np.diff(codes)) == count - 1
                if in_blocks or (is_identifier and (codes[count:] == codes[:-count]).all()):
                    return place
    return None


def _find_extras(sheet: Sheet, free: list[int], guess: Guesser, options: ReadOptions) -> Fields:
    """A sheet may lack one that others have."""
    names = [name for name in options.features if name != "*"]
    target = options.target if isinstance(options.target, str) else None
    if "*" in options.features or (options.kind == "series" and target is not None and not names):
        named = {columns.find_optional(sheet, name) for name in names}
        unnamed = [place for place in free if place not in named]
        names += [sheet.names[place] for place in guess.numeric(unnamed)]
    own = (
        *targets.RESERVED,
        *(BAR_FIELDS if options.kind == "bars" else [same_name(target or "")]),
    )
    extras: Fields = {}
    for name in names:
        place = columns.find_optional(sheet, name)
        if place is not None and same_name(name) not in own and place not in extras.values():
            if not is_numeric(sheet.columns[place]):
                raise InputError(
                    f"data.features has {quoted(name)}, which holds no numbers in "
                    f"{sheet.origin.label}."
                )
            extras[name] = place
    return extras


def _not_a_number(sheet: Sheet, place: int, row: int) -> str:
    return (
        f"{quoted(sheet.columns[place][row])} in column {quoted(sheet.names[place])} on "
        f"{sheet.origin.locate(row)} is not a number"
    )


def _count_undated(
    sheet: Sheet,
    part: Part,
    places: TimeColumns,
    readings: Readings,
    wanted: np.ndarray,
    account: Account,
) -> None:
    """Tells blank lines, notes and totals from data whose time is damaged."""
    undated = np.isnat(part.times)
    rows = np.flatnonzero(undated & wanted)
    if not len(rows) or places.date is None:
        return
    cells = sheet.columns[places.date].filter(undated & wanted).cast(pa.string()).fill_null("")
    has_digit, has_text = (pc.match_substring_regex(cells, r).to_numpy() for r in (r"\d", r"\S"))
    values = np.array([column[rows] for column in part.values.values()])
    below_data = rows >= len(undated) - undated[::-1].argmin()
    damaged = np.isfinite(values).any(axis=0) & (has_digit | ~below_data)
    account.drop(NOT_DATA, (~damaged & (has_text | ~np.isnan(values).all(axis=0))).sum())
    if damaged.any():
        row, cell = int(rows[damaged.argmax()]), quoted(cells[int(damaged.argmax())])
        if places.clock is not None:
            cell += f" {quoted(sheet.columns[places.clock][row])}"
        if places.counts_steps:
            problem = "is not a whole number of steps"
        elif np.isnat(readings.clock[row]):
            problem = f"is not a date in a known form (see {option('date_format', 'FORM')})"
        else:
            problem = "is skipped or repeated by a clock change in data.timezone"
        example = f"{cell} on {sheet.origin.locate(row)} {problem}"
        account.reject("unreadable time", damaged.sum(), example)


def _describe(
    sheet: Sheet,
    times: TimeColumns,
    spelling: str,
    group: int | None,
    panel: dict[str, Fields],
    extras: Fields,
    is_list: bool,
    account: Account,
) -> None:
    uses: dict[int | None, str] = dict.fromkeys(times.calendar.values(), "part of the timestamp")
    uses.setdefault(times.date, f"timestamp ({spelling})" if spelling else "timestamp")
    uses |= {times.clock: "time of day", group: "symbol"} | dict.fromkeys(
        extras.values(), "feature"
    )
    for ticker, fields in panel.items():
        for name, place in fields.items():
            role = name if name in BAR_FIELDS and not is_list else "target"
            uses[place] = f"{role} of {ticker}" if ticker else role
    for place, name in enumerate(sheet.names):
        use = uses.get(place, "not used")
        if name or place in uses:
            earlier = account.columns.setdefault(name or f"column {place + 1}", use)
            if use not in earlier:
                account.columns[name or f"column {place + 1}"] = f"{earlier}; {use}"
