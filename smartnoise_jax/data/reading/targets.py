"""Which columns of numbers are targets and features."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.columns import Column, Columns
from smartnoise_jax.data.reading.names import BAR_FIELDS, same_name
from smartnoise_jax.data.reading.numbers import has_units
from smartnoise_jax.data.reading.sheet import Account, listed, option, quoted, sample
from smartnoise_jax.errors import InputError

type Fields = dict[str, Column]  # by their names in the clean table
_RESERVED = ("timestamp", "symbol")


class Offer(NamedTuple):
    """The columns that may be taken without being named."""

    columns: Columns
    free: list[Column]
    is_counter: Callable[[Column], bool]
    account: Account

    def numeric(self, but: Collection[Column | None] = ()) -> list[Column]:
        found = [own for own in self._numbers() if own not in but]
        counters = [own for own in found if self.is_counter(own)]
        for column in counters:
            self.pass_over(column, "is a counter")
        return [own for own in found if own not in counters]

    def sole(self, key: str) -> Column | None:
        """The only column that `data.KEY` could mean, or None if there are none or several."""
        found, label = self.numeric(), self.columns.label
        if units := [own for own in self.free if has_units(own.cells)]:
            hint = f", or name another with {option(key, 'NAME')}" if found else ""
            raise InputError(
                f"the column {quoted(units[0].name)} of {label} has units in its cells, as in "
                f"{quoted(sample(units[0].cells)[0])}; remove them to forecast it{hint}."
            )
        if not found and (counters := self._numbers()):
            raise InputError(
                f"{label} has no numbers but the counter {quoted(counters[0].name)}; to forecast "
                f"it all the same, use {option(key, counters[0].name)}."
            )
        found = [
            own for own in found if str(own.cells[0]).lower() not in ("true", "false")
        ] or found
        return found[0] if len(found) == 1 else None

    def pass_over(self, column: Column, why: str) -> None:
        name = column.name or f"column {column.place + 1}"
        self.account.note(f"The column {quoted(name)} {why}, and was not used.")

    def _numbers(self) -> list[Column]:
        return [own for own in self.free if own.is_filled and own.is_numeric and not own.is_unnamed]


def find_targets(offer: Offer, taken: list[Column], options: ReadOptions) -> Fields:
    """`taken` hold the time and the groups."""
    columns, target = offer.columns, options.target
    if list(target) == ["*"] and not isinstance(target, str):
        return _all_targets(offer, [*taken, *map(columns.find, options.features)])
    if target == "" and (sole := offer.sole("target")):
        return {sole.name: sole}
    if target == "":
        raise InputError(
            f"name the column to forecast with {option('target', 'NAME')}; the numeric columns of "
            f"{columns.label} are {listed([own.name for own in offer.numeric()]) or 'none'}."
        )
    if not (names := [target] if isinstance(target, str) else target) or "*" in names:
        raise InputError('data.target must list the columns to forecast, or be ["*"] alone.')
    fields: Fields = {}
    for name in names:
        if (column := columns.named(name, "target")) in fields.values():
            raise InputError(f"data.target has the column {quoted(column.name)} twice.")
        if name in _RESERVED or column in taken or not _holds_numbers(column):
            held = "the time or the groups" if column in taken else "no plain numbers"
            raise InputError(
                f"data.target has {quoted(name)}, which holds {held} in {columns.label}."
            )
        fields[name] = column
    return fields


def find_extras(offer: Offer, taken: set[Column], options: ReadOptions) -> Fields:
    """A sheet may lack one that others have."""
    is_series, is_list = options.kind == "series", not isinstance(options.target, str)
    found = {name: offer.columns.find(name) for name in options.features if name != "*"}
    if "*" in options.features or (is_series and not is_list and not found):
        unnamed = offer.numeric(but={*taken, *found.values()})
        found |= {own.name: offer.columns.find(own.name) for own in unnamed}
    extras: Fields = {}
    for name, column in found.items():
        is_own = column in taken if is_series else same_name(name) in BAR_FIELDS
        if column and not is_own and same_name(name) not in _RESERVED:
            if not column.is_numeric:
                where = f"which holds no numbers in {offer.columns.label}"
                raise InputError(f"data.features has {quoted(name)}, {where}.")
            extras |= {} if column in extras.values() else {name: column}
    return extras


def _all_targets(offer: Offer, taken: list[Column | None]) -> Fields:
    """With a note for each column that might be missed. Empty ones are left out later."""
    fields, free = {}, set(offer.free)
    for column in (own for own in offer.columns if own not in taken):
        if column.is_unnamed or not _holds_numbers(column):
            if has_units(column.cells) or (len(column.numbers) and not column.is_ordered()):
                offer.pass_over(column, "is an index, or not all plain numbers")
        elif column not in free or column.name in _RESERVED:
            offer.pass_over(column, "is named like a time")
        elif offer.is_counter(column):
            offer.pass_over(column, "is a counter")
        else:
            fields[column.name] = offer.columns.named(column.name, "target")
    if not fields:
        raise InputError(f"there is no column of numbers to forecast; {offer.columns.found}.")
    return fields


def _holds_numbers(column: Column) -> bool:
    """`is_numeric` sees only a column's ends, where a sensor may have been off."""
    return not column.is_filled or column.is_numeric or 2 * len(column.numbers) > len(column.cells)
