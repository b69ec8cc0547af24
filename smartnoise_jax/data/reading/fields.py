"""Which columns hold the prices of bars, of one symbol or of many side by side."""

import ast
import contextlib
import re

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.columns import Column, Columns
from smartnoise_jax.data.reading.names import BAR_FIELDS, rank_of, role_of
from smartnoise_jax.data.reading.sheet import option, quoted
from smartnoise_jax.data.reading.targets import Fields, Offer
from smartnoise_jax.errors import InputError

_QUOTE = re.compile("[bm]id(?!lo$)")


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
            for field, ticker in _splits(name, field_first):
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


def _splits(name: str, field_first: bool) -> list[tuple[str, str]]:
    """Each (field, ticker) that a heading could be, the longest field first."""
    pairs = [(name[: cut.start()], name[cut.end() :]) for cut in re.finditer(r"[ _.:|-]+", name)]
    if name.startswith("("):
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            first, second = ast.literal_eval(name[:200])
            pairs = [(str(first), str(second))]
    return pairs[::-1] if field_first else [(second, first) for first, second in pairs]
