"""From a file of forecasts to times, names and numbers, row for row."""

import dataclasses
import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.axis import Axis, find_axis, read_axis
from smartnoise_jax.data.reading.clocks import to_utc
from smartnoise_jax.data.reading.columns import Column, Columns
from smartnoise_jax.data.reading.files import read_sheets
from smartnoise_jax.data.reading.numbers import decimal_mark, parse_numbers
from smartnoise_jax.data.reading.sheet import NOT_DATA, Account, Sheet, option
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
        roles = find_roles(sheets[0], names)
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

    found, is_note = _times(sheet, roles, options), np.zeros(len(sheet.columns[0]), bool)
    for place, times in list(found.values())[:1]:
        is_note = _is_note_below(sheet.columns[place], times)
    facts = {"target": numbers(roles.target, ~is_note)}
    has_target = ~np.isnan(facts["target"]) & ~is_note
    is_filled = ~np.all([cells.is_null().to_numpy() for cells in sheet.columns], axis=0)
    account.drop(NOT_DATA, (is_note & is_filled).sum())
    account.drop("with no target", (~has_target & ~is_note & is_filled).sum())
    for role, (place, times) in found.items():
        refuse(place, np.isnat(times) & has_target, "a date or a whole step")
        facts[role] = times
    for role, place in roles.others.items():
        if role in ("model", "seed"):
            facts[role] = texts(place)
        elif role != "cutoff":
            facts[role] = numbers(place, has_target)
            refuse(place, np.isnan(facts[role]) & has_target, "a whole number")
    if "model" in facts:
        refuse(roles.others["model"], (facts["model"] == "") & has_target, "a model's name")
    series = {sheet.names[place]: texts(place) for place in roles.series}
    forecasts = {sheet.names[place]: numbers(place, has_target) for place in roles.forecasts}
    rows = pd.RangeIndex(len(has_target))
    return [pd.DataFrame(own, rows, copy=False)[has_target] for own in (facts, series, forecasts)]


def _is_note_below(cells: pa.ChunkedArray, times: NDArray) -> NDArray:
    """Such as a row of totals: after the last that has a time, and with no digit in its place."""
    is_note = np.zeros(len(times), bool)
    end = len(times) - int(np.isnat(times)[::-1].argmin())
    is_note[end:] = [not re.search(r"\d", str(cell)) for cell in cells[end:]]
    return is_note


def _times(sheet: Sheet, roles: Roles, options: ReadOptions) -> dict[str, tuple[int, NDArray]]:
    """The time and the cutoff, each with its column. Whole numbers that are no dates are steps."""
    places = {"time": roles.times, "cutoff": [n for k, n in roles.others.items() if k == "cutoff"]}
    places = {role: own for role, own in places.items() if own}
    columns = [sheet.columns[place] for own in places.values() for place in own]
    if len(places) == len(columns) == 2 and columns[0].type == columns[1].type:
        # Read as one, since a few cutoffs may not show whether the day or the month comes first.
        both = pa.chunked_array(columns[0].chunks + columns[1].chunks, columns[0].type)
        times = _read(dataclasses.replace(sheet, names=["time"], columns=[both]), options)[1]
        halves = zip(places.items(), np.split(times, 2), strict=True)
        return {role: (own[0], half) for (role, own), half in halves}
    found = {}
    for role, own in places.items():
        names = [sheet.names[place] for place in own] if len(own) > 1 else ["time"]
        part = dataclasses.replace(sheet, names=names, columns=[sheet.columns[n] for n in own])
        place, times = _read(part, options)
        found[role] = own[place], times
    return found


def _read(sheet: Sheet, options: ReadOptions) -> tuple[int, NDArray]:
    columns = Columns(sheet)
    axis = find_axis(columns, columns, [], msgspec.structs.replace(options, timestamp=""))
    axis = axis if axis.used else Axis("steps", columns[:1])
    readings = read_axis(axis, columns.label, options)
    zone = "" if axis.counts_steps else options.timezone
    return axis.used[0].place, to_utc(readings, np.zeros(len(readings.clock), int), zone)
