"""Which columns of numbers are the targets, the prices of bars, and the features."""

import ast
import contextlib
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.columns import (
    BAR_FIELDS,
    Column,
    Columns,
    rank_of,
    role_of,
    same_name,
)
from smartnoise_jax.data.reading.numbers import has_units
from smartnoise_jax.data.reading.sheet import Account, option, sample
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import listed, quoted

type Fields = dict[str, Column]  # by their names in the clean table
_RESERVED = ("timestamp", "symbol")
_QUOTE = re.compile("[bm]id(?!lo$)")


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


def find_bars(offer: Offer, has_symbols: bool, options: ReadOptions) -> dict[str, Fields]:
    """The bar columns of each symbol in a wide panel; otherwise those of the sheet, under ""."""
    columns, names = offer.columns, {role: getattr(options, role) for role in BAR_FIELDS}
    stated = {role: columns.named(n, role) for role, n in names.items() if n not in ("", "*")}
    free = {own: own.name for own in offer.free if own not in stated.values()}
    if options.close == "*" or (not has_symbols and not stated and _are_tickers(*free.values())):
        if not (closes := offer.numeric()):
            raise InputError(f"there is no column of numbers; {columns.found}.")
        return {own.name: {"close": columns.named(own.name, "close")} for own in closes}
    fields = _fields(columns, free, stated)
    close = fields.get("close")
    is_quote = close and "close" not in stated and _QUOTE.search(close.key)
    panel = {} if has_symbols or (close and not is_quote) else _wide_panel(columns, free)
    if panel and not (is_quote and {name.lower() for name in panel} <= {"bid", "ask", "mid"}):
        return panel
    if close:
        if not (is_quote or stated):  # a last price must not be held to the range of the bids
            fields = {name: own for name, own in fields.items() if not _QUOTE.search(own.key)}
        return {"": fields | ({} if "volume" in stated else _shares(fields, offer)) | stated}
    if not fields and (close := offer.sole("close")):
        return {"": {"close": close}}
    hint = f", use {option('close', '*')} if each column is one symbol's closes, or "
    hint += "--config=series if these are not prices"
    raise InputError(
        f"there is no close column; {columns.found}. Name it with {option('close', 'NAME')}"
        f"{'' if fields else hint}."
    )


def _are_tickers(*headings: str) -> bool:
    """Capitals that name no field, except that C, LOW, OPEN and V are also tickers."""
    names = [name for name in headings if name]
    if not names or not all(
        re.fullmatch(r"[A-Z0-9^.][A-Z0-9.=/-]*([a-z]\d|[a-z]\.\w+)?", n) for n in names
    ):
        return False
    known = {name for name in names if role_of(name) in BAR_FIELDS}
    if not known <= {"C", "H", "L", "O", "V", "LOW", "OPEN", "MAX", "MIN", "MID", "BID", "PRC"}:
        return False
    all_fields = len(known) == len(names) and len({len(name) == 1 for name in known}) == 1
    initials = {"O", "H", "L", "C"} <= known and len(names) < 10
    return not (all_fields or initials or any(re.search("CLOSE|PRICE", name) for name in names))


def _fields(columns: Columns, names: dict[Column, str], stated: Fields) -> Fields:
    fields = dict(stated)
    for role in (role for role in BAR_FIELDS if role not in stated):
        alike = [own for own, name in names.items() if role_of(name) == role]
        alike = [own for own in alike if own.key != "adjusted" or not own.is_flag]
        if alike := _volumes(names, alike) if role == "volume" else alike:
            best = min(rank_of(names[own]) for own in alike)
            fields[role] = columns.only([n for n in alike if rank_of(names[n]) == best], role)
    if "close" not in fields and "adj_close" in fields:
        fields["close"] = fields.pop("adj_close")
    return fields


def _volumes(names: dict[Column, str], alike: list[Column]) -> list[Column]:
    # MetaTrader leaves <VOL> at zero for currencies, where ticks are the only volume.
    alike = [own for own in alike if len(alike) > 1 and own.numbers.any()] or alike
    # Of `Volume ETH` and `Volume USD`, the base coin's is the volume.
    coins = [n for n in names if re.fullmatch(r"(?i:volume)[ _(]+[A-Z]{2,6}\)?", names[n])]
    if len(coins) > 1 and set(alike) <= set(coins):
        quotes = ("USD", "EUR", "GBP", "JPY", "CURRENCY", "BTC", "ETH")
        return [min(coins, key=lambda n: [quote in names[n].upper() for quote in quotes])]
    return alike or coins


def _shares(fields: Fields, offer: Offer) -> Fields:
    """If the volume is the close times another column, it is money, and that one is the shares."""
    if "volume" not in fields:
        return {}
    close, money = (fields[name].head() for name in ("close", "volume"))
    is_telling = (money > 0) & (abs(close - 1) > 0.2)
    for column in (own for own in offer.free if own not in fields.values() and own.is_numeric):
        fits = abs(column.head() * close - money) < 0.05 * money
        if is_telling.sum() > 9 and fits[is_telling].mean() > 0.8:
            offer.pass_over(fields["volume"], f"is the money that {quoted(column.name)} cost")
            return {"volume": column}
    return {}


def _wide_panel(columns: Columns, names: dict[Column, str]) -> dict[str, Fields]:
    """Headings such as `('Close', 'AAPL')`, `Close_AAPL` or `AAPL.Close`."""
    layouts: list[dict[str, dict[Column, str]]] = [{}, {}]
    for tickers, field_first in zip(layouts, (True, False), strict=True):
        for column, name in names.items():
            for field, ticker in _cuts(name, field_first):
                if role_of(field) in BAR_FIELDS and len(field) > 1:
                    tickers.setdefault(ticker, {})[column] = field
                    break
    # LOW and OPEN are tickers too, so the field is on the side that names more of them.
    closes = [sum("close" in map(role_of, f.values()) for f in own.values()) for own in layouts]
    tickers = layouts[closes[1] > closes[0]] or layouts[1]
    # `Prev Close` alone is no symbol's close.
    kept = [name for name in tickers if len(tickers[name]) > 1 or not re.search("[a-z]", name)]
    panel = {ticker: _fields(columns, tickers[ticker], {}) for ticker in kept}
    return {ticker: fields for ticker, fields in panel.items() if "close" in fields}


def _cuts(name: str, field_first: bool) -> list[tuple[str, str]]:
    """Each (field, ticker) that a heading could be, the longest field first."""
    pairs = [(name[: cut.start()], name[cut.end() :]) for cut in re.finditer(r"[ _.:|-]+", name)]
    if name.startswith("("):
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            first, second = ast.literal_eval(name[:200])
            pairs = [(str(first), str(second))]
    return pairs[::-1] if field_first else [(second, first) for first, second in pairs]
