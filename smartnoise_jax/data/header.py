"""Finds the column names among the titles, units and notes above the data."""

import dataclasses
import itertools
import re
import statistics

from smartnoise_jax.data.dates import is_written_date
from smartnoise_jax.data.names import PRICES, role_of
from smartnoise_jax.data.sheet import NoTableError
from smartnoise_jax.errors import InputError

HEAD_ROWS = 100
_LEVELS = ("price", "attributes", "")  # what yfinance and pandas call the row of fields
_NUMBER = re.compile(r"\W{0,3}\d[\d\W]*(?:e[-+]?\d+|[kmb%]|\s[a-z]{3})?\s*", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Header:
    names: list[str]  # empty if the file has none
    rows: int  # to skip before the data
    width: int


def looks_like_data(row: list[str]) -> bool:
    """Whether a row holds a date, or at least two numbers."""
    if any(map(is_written_date, row)):
        return True
    # A header may hold numeric tickers.
    return sum(bool(_NUMBER.fullmatch(c)) for c in row) > 1 and role_of(row[0]) != "timestamp"


def find_header(head: list[list[str]], label: str) -> Header:
    """`head` is the first rows of a file, as text."""
    head = [[cell.strip() for cell in row] for row in head]
    start = _first_data_row(head, label)
    body = [row for row in head[start:] if any(row)]
    width = statistics.mode(map(len, body))
    filled = _filled(head[start])
    # The unnamed column may be an index.
    candidates = [n for n in range(start) if _known(head[n]) > 1 or _filled(head[n]) >= filled - 1]
    candidates = [n for n in candidates if len(head[n]) > 1 and any(head[n])]
    if not candidates:
        return Header([], start, width)
    place = max(candidates, key=lambda n: (_known(head[n]), _filled(head[n])))
    if any(head[start][len(head[place]) :]):
        raise InputError(
            f"line {start + 1} of {label} has {len(head[start])} cells under {len(head[place])} "
            "column names; a number or date that holds the separator needs quotes."
        )
    rows = [(row + [""] * width)[:width] for row in head[:start]]
    return _two_levels(rows, place) or Header(rows[place], place + 1, width)


def _first_data_row(head: list[list[str]], label: str) -> int:
    """The first of two alike, since a line of export details may also hold a date."""
    headers = [n for n, row in enumerate(head) if _known(row) > 2 and not looks_like_data(row)]
    filled = [n for n, row in enumerate(head) if any(row) and n >= min(headers, default=0)]
    for place, following in itertools.zip_longest(filled, filled[1:]):
        run = [head[place]] if following is None else [head[place], head[following]]
        if all(map(looks_like_data, run)) and not _is_detail(head[place]):
            return place
    # Dates that we cannot spell out get their own message later.
    for place in filled[1:]:
        if any(map(_NUMBER.fullmatch, head[place])) and any(_known(r) > 1 for r in head[:place]):
            return place
    raise NoTableError(f"{label} has no rows of data (a date and a number).")


def _is_detail(row: list[str]) -> bool:
    """Such as `Exported on, 2024-01-31`."""
    cells = [cell for cell in row if cell]
    return len(cells) <= 2 and not (is_written_date(cells[0]) or any(map(_is_amount, cells)))


def _is_amount(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and not is_written_date(cell)


def _two_levels(rows: list[list[str]], place: int) -> Header | None:
    """A row of fields with a row of tickers above or below it, as pandas and yfinance write."""
    fields = rows[place]
    if not any(role_of(field) in PRICES for field in fields[1:]):
        return None
    for other in (place + 1, place - 1):
        if not 0 <= other < len(rows):
            continue
        pairs = list(zip(_unmerged(fields[1:]), _unmerged(rows[other][1:]), strict=True))
        labelled = rows[other][0].lower() in ("ticker", "symbols") and fields[0].lower() in _LEVELS
        if all(ticker for _, ticker in pairs) and (labelled or _closes_repeat(pairs)):
            end = max(place, other) + 1
            end += end < len(rows) and not any(rows[end][1:])  # the index's name
            return Header(["Date", *map(str, pairs)], end, len(fields))
    return None


def _closes_repeat(pairs: list[tuple[str, str]]) -> bool:
    return len({ticker for field, ticker in pairs if role_of(field) == "close"}) > 1


def _unmerged(cells: list[str]) -> list[str]:
    """A merged cell fills the blanks to its right."""
    spread = [""]
    for cell in cells:
        spread.append(cell or spread[-1])
    return spread[1:]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _known(row: list[str]) -> int:
    return len({role_of(cell) for cell in row} - {""})
