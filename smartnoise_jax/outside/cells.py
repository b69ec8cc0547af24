"""From a file of forecasts to times, names and numbers, row for row."""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.axis import Axis, read_axis
from smartnoise_jax.data.reading.clocks import Readings, are_dates, to_utc
from smartnoise_jax.data.reading.columns import Column
from smartnoise_jax.data.reading.files import read_sheets
from smartnoise_jax.data.reading.numbers import decimal_mark, parse_numbers
from smartnoise_jax.data.reading.rows import table_end
from smartnoise_jax.data.reading.sheet import NOT_DATA, Account, Sheet, option
from smartnoise_jax.data.reading.time_of_day import add_clock, read_clock
from smartnoise_jax.errors import InputError
from smartnoise_jax.outside.columns import Names, Roles, find_roles
from smartnoise_jax.wording import counted, listed, quoted


class Cells(NamedTuple):
    """Frames with the same rows, whose index says where each is in the source."""

    # Whichever of time, cutoff, horizon, model, seed and class there are; and the target.
    facts: pd.DataFrame
    series: pd.DataFrame  # the columns that tell series apart
    forecasts: pd.DataFrame
    sheets: list[Sheet]
    notes: list[str]

    def where(self, row: int) -> str:
        sheet, line = self.facts.index[row]
        return self.sheets[sheet].origin.locate(line)


def read_cells(source: str | Path | pd.DataFrame, names: Names, options: ReadOptions) -> Cells:
    """Rows without a target are left out."""
    account, options = Account(), msgspec.structs.replace(options, kind="series")
    try:
        sheets = list(read_sheets(source, options, account))
        if not sheets:
            raise InputError(" ".join(list(account.notes)[:3]))
        for sheet in sheets:
            sheet.names = [name.strip() for name in options.columns or sheet.names]
            if sheet.names != sheets[0].names or len(sheet.names) not in (0, len(sheet.columns)):
                raise InputError(
                    f"{sheet.origin.label} has other columns than expected; choose one table with "
                    f"{option('sheet', 'NAME')} or {option('files', 'PATTERN')}."
                )
        roles = find_roles(sheets[0], names, options)
        parts = [_read_sheet(sheet, roles, options, account) for sheet in sheets]
    except pa.ArrowException as error:
        raise InputError(f"a column's type cannot be read: {quoted(error, limit=200)}.") from None
    frames = [pd.concat(own, keys=range(len(sheets))) for own in zip(*parts, strict=True)]
    if account.bad_rows > options.max_bad_fraction * len(frames[0]):
        raise InputError(f"{account.first_bad}.")
    if frames[0].empty:
        raise InputError(f"the column {quoted(names.target)} holds no numbers.")
    notes = [f"Left out: {counted(n, 'row')}, {why}." for why, n in account.left_out.items()]
    if roles.skipped:
        notes.append(f"Columns not used: {listed([sheets[0].names[n] for n in roles.skipped])}.")
    return Cells(frames[0], frames[1], frames[2], sheets, [*account.notes, *notes])


def _read_sheet(
    sheet: Sheet, roles: Roles, options: ReadOptions, account: Account
) -> list[pd.DataFrame]:
    decimal = decimal_mark(
        sheet, [sheet.columns[n] for n in (roles.target, *roles.forecasts)], options.decimal
    )

    def refuse(place: int, is_bad: NDArray, what: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            cell = sheet.columns[place][row].as_py()
            raise InputError(
                f"{sheet.origin.locate(row)} has {'nothing' if cell is None else quoted(cell)} "
                f"under {quoted(sheet.names[place])}, where {what} must be."
            )

    def numbers(place: int, needed: NDArray | bool) -> NDArray:
        values = parse_numbers(sheet.columns[place], decimal)
        refuse(place, np.isinf(values) & needed, "a finite number")
        return values

    def texts(place: int) -> pd.Categorical:
        names, codes = Column("", sheet.columns[place], place).labels
        return pd.Categorical.from_codes(codes, names)

    found, is_note = _times(sheet, roles.axes, options), np.zeros(len(sheet.columns[0]), bool)
    if found:  # a total has no time, and no digit in its place
        first = next(iter(found))
        end, cells = table_end(found[first]), sheet.columns[roles.axes[first].main[0].place]
        is_note[end:] = [not re.search(r"\d", str(cell)) for cell in cells[end:]]
    facts = {"target": numbers(roles.target, ~is_note)}
    has_target = ~np.isnan(facts["target"]) & ~is_note
    is_filled = ~np.all([cells.is_null().to_numpy() for cells in sheet.columns], axis=0)
    account.drop(NOT_DATA, (is_note & is_filled).sum())
    account.drop("with no target", (~has_target & ~is_note & is_filled).sum())
    for role, times in found.items():
        axis, is_bad = _on(sheet, roles.axes[role]), np.isnat(times) & has_target
        if axis.clock and is_bad.any():
            is_bad_clock = is_bad & np.isnat(read_clock(axis.clock)[0])
            refuse(axis.clock[0].place, is_bad_clock, "a time of day")
        refuse(axis.main[0].place, is_bad, "a date or a whole step")
        facts[role] = times
    for role, place in roles.others.items():
        if role in ("model", "seed"):
            facts[role] = texts(place)
        else:
            facts[role] = numbers(place, has_target)
            refuse(place, np.isnan(facts[role]) & has_target, "a whole number")
    if "model" in facts:
        refuse(roles.others["model"], (facts["model"] == "") & has_target, "a model's name")
    series = {sheet.names[place]: texts(place) for place in roles.series}
    forecasts = {sheet.names[place]: numbers(place, has_target) for place in roles.forecasts}
    rows = pd.RangeIndex(len(has_target))
    return [pd.DataFrame(own, rows, copy=False)[has_target] for own in (facts, series, forecasts)]


def _on(sheet: Sheet, axis: Axis) -> Axis:
    """With this sheet's cells in the same places."""
    main, clock = (
        [Column(own.name, sheet.columns[own.place], own.place) for own in part]
        for part in (axis.main, axis.clock)
    )
    return Axis(axis.kind, main, clock)


def _times(sheet: Sheet, axes: dict[str, Axis], options: ReadOptions) -> dict[str, NDArray]:
    """Beside times of day, a cutoff's date is its local midnight."""
    axes = {role: _on(sheet, axis) for role, axis in axes.items()}
    found, codes = dict[str, NDArray](), np.zeros(len(sheet.columns[0]), int)
    zone = "" if any(axis.counts_steps for axis in axes.values()) else options.timezone
    for role, days in zip(axes, _days([*axes.values()], sheet, options), strict=True):
        keeps_dates = all(map(are_dates, found.values()))
        found[role] = to_utc(add_clock(days, axes[role].clock), codes, zone, keeps_dates)
    return found


def _days(axes: list[Axis], sheet: Sheet, options: ReadOptions) -> list[Readings]:
    cells, label = [own.cells for axis in axes for own in axis.main], sheet.origin.label
    if not (len(axes) == len(cells) == 2 and cells[0].type == cells[1].type):
        return [read_axis(axis._replace(clock=()), label, options) for axis in axes]
    # Read as one, since a few cutoffs may not show whether the day or the month comes first.
    both = Column("", pa.chunked_array(cells[0].chunks + cells[1].chunks, cells[0].type), 0)
    clock, offset, _ = read_axis(Axis(axes[0].kind, [both]), label, options)
    offsets = np.split(np.broadcast_to(offset, clock.shape), 2)
    return list(map(Readings, np.split(clock, 2), offsets, strict=True))
