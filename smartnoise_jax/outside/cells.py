"""From a file of forecasts to times, names and numbers, row for row."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.clocks import NO_TIME
from smartnoise_jax.data.reading.columns import Column, Columns
from smartnoise_jax.data.reading.files import read_sheets
from smartnoise_jax.data.reading.numbers import decimal_mark, parse_numbers
from smartnoise_jax.data.reading.rows import notes_below
from smartnoise_jax.data.reading.sheet import NOT_DATA, Account, Sheet, option
from smartnoise_jax.data.reading.symbols import labels_of
from smartnoise_jax.data.reading.time_of_day import read_clock
from smartnoise_jax.errors import InputError
from smartnoise_jax.outside.columns import Names, Roles, find_roles
from smartnoise_jax.outside.times import Axes, axes_in, read_times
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
        notes.append(f"Columns not used: {listed([own.name for own in roles.skipped])}.")
    return Cells(frames[0], frames[1], frames[2], sheets, [*account.notes, *notes])


def _read_sheet(
    sheet: Sheet, roles: Roles, options: ReadOptions, account: Account
) -> list[pd.DataFrame]:
    """`roles` are the first sheet's, whose columns stand in the same places."""
    columns = Columns(sheet)
    axes = axes_in(columns, roles.axes)
    amounts = [sheet.columns[own.place] for own in (roles.target, *roles.forecasts)]
    decimal = decimal_mark(sheet, amounts, options.decimal)

    def refuse(column: Column, is_bad: NDArray, what: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            cell = sheet.columns[column.place][row].as_py()
            raise InputError(
                f"{sheet.origin.locate(row)} has {'nothing' if cell is None else quoted(cell)} "
                f"under {quoted(column.name)}, where {what} must be."
            )

    def numbers(column: Column, needed: NDArray) -> NDArray:
        values = parse_numbers(sheet.columns[column.place], decimal)
        refuse(column, np.isinf(values) & needed, "a finite number")
        return values

    def texts(column: Column) -> pd.Categorical:
        names, codes = columns[column.place].labels
        return pd.Categorical.from_codes(codes, names)

    found = _times(columns, roles, axes, options)
    facts = {"target": parse_numbers(amounts[0], decimal)}
    is_note = np.zeros(len(amounts[0]), bool)
    if first := next(iter(axes), None):
        is_note = notes_below(found[first], axes[first].main[0].cells, [facts["target"]])
    refuse(roles.target, np.isinf(facts["target"]) & ~is_note, "a finite number")
    has_target = ~np.isnan(facts["target"]) & ~is_note
    is_filled = ~np.all([cells.is_null().to_numpy() for cells in sheet.columns], axis=0)
    account.drop(NOT_DATA, (is_note & is_filled).sum())
    account.drop("with no target", (~has_target & ~is_note & is_filled).sum())
    for role, axis in axes.items():
        if (is_bad := np.isnat(found[role]) & has_target).any():
            if axis.clock:
                refuse(axis.clock[0], is_bad & np.isnat(read_clock(axis.clock)[0]), "a time of day")
            zoned = "a valid date, at a time that no clock change skips or repeats,"
            refuse(axis.main[0], is_bad, zoned if options.timezone else "a date or a whole step")
        facts[role] = found[role]
    for role, column in roles.others.items():
        if role in ("model", "seed"):
            facts[role] = texts(column)
        else:
            facts[role] = numbers(column, has_target)
            refuse(column, np.isnan(facts[role]) & has_target, "a whole number")
    if "model" in facts:
        refuse(roles.others["model"], (facts["model"] == "") & has_target, "a model's name")
    series = {own.name: texts(own) for own in roles.series}
    forecasts = {own.name: numbers(own, has_target) for own in roles.forecasts}
    rows = pd.RangeIndex(len(has_target))
    return [pd.DataFrame(own, rows, copy=False)[has_target] for own in (facts, series, forecasts)]


def _times(columns: Columns, roles: Roles, axes: Axes, options: ReadOptions) -> dict[str, NDArray]:
    """When the clocks go back, each series and model passes the same hour twice.

    So does each horizon if every time has several, but not if a forecast's steps are the horizons;
    and so does each of several forecasts that overlap.
    """

    def read(keys: list[Column]) -> dict[str, NDArray]:
        codes = labels_of([columns[own.place] for own in keys], "", len(columns[0].cells))[1]
        return read_times(axes, codes, columns.label, options)

    if not options.timezone:
        return read([])
    keys, horizon = [*roles.series, *roles.others.values()], roles.others.get("horizon")
    tries = [keys, [own for own in keys if own is not horizon]] if horizon else [keys]
    if len(axes) == 2:
        tries.append(tries[-1] + axes["cutoff"].used)
    return min(map(read, tries), key=lambda own: np.isnat(own.get("time", NO_TIME)).sum())
