"""Finds the column names among the titles, units and notes above the data."""

import itertools
import re
import statistics
from typing import NamedTuple

import pandas as pd

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.columns import PRICES, role_of
from smartnoise_jax.data.reading.dates import is_written_date
from smartnoise_jax.errors import InputError

HEAD_ROWS = 100
_MARKS = ("#", "##", "%")  # of a comment
_LEVELS = ("price", "attributes", "")  # what yfinance and pandas call the row of fields
_NUMBER = re.compile(r"\W{0,3}\d[\d\W]*(?:e[-+]?\d+|[kmb%]|\s[a-z]{3})?\s*", re.IGNORECASE)


class NoTableError(InputError):
    """A file or sheet holds no rows of data. Beside others that do, it is skipped."""


class Header(NamedTuple):
    names: list[str]  # empty if the file has none
    rows: int  # to skip before the data
    width: int


def looks_like_data(row: list[str]) -> bool:
    """Whether a row holds a date, or at least two numbers."""
    if any(map(is_written_date, row)):
        return True
    # A header may hold numeric tickers.
    return sum(bool(_NUMBER.fullmatch(c)) for c in row) > 1 and role_of(row[0]) != "timestamp"


def find_header(
    head: list[list[str]], label: str, options: ReadOptions, separator: str = ""
) -> Header:
    """`head` is the first rows of a file, as text. A series may have no time column."""
    head, is_series = [[cell.strip() for cell in row] for row in head], options.kind == "series"
    if is_series and is_one_column(head):
        has_name = any(head[0]) and not _is_amount(head[0][0]) and head[0][0].lower() != "nan"
        return Header(head[0] if has_name else [], int(has_name), 1)
    if is_series and _numbers_its_columns(head):
        return Header(head[0], 1, len(head[0]))
    if is_series and head and re.fullmatch(r",-?\d+\.\d+|-?\d+\.\d+,", ",".join(head[0])):
        return Header([], 0, 2)  # a value beside a missing one
    start = _first_data_row(head, label)
    width, filled = statistics.mode(map(len, filter(any, head[start:]))), _filled(head[start])
    # The unnamed column may be an index.
    candidates = [n for n in range(start) if _known(head[n]) > 1 or _filled(head[n]) >= filled - 1]
    candidates = [n for n in candidates if len(head[n]) > 1 and any(head[n])]
    last_full = max((n for n in candidates if _filled(head[n]) == width), default=0)
    candidates = [
        n for n in candidates if not _is_title(head[n], width, separator == " " or n < last_full)
    ]
    if not candidates:
        return Header([], start, width)
    place = max(candidates, key=lambda n: (_known(head[n]), _filled(head[n])))
    if not options.columns:
        data = [row for row in head[start:] if len(row) == width or looks_like_data(row)]
        names = _over_their_columns(head[place], data, width, separator)
        # A name that holds the separator would shift those after it.
        if not names or any(names[max(map(len, data)) :]) or any(head[start][len(names) :]):
            raise InputError(
                f"line {start + 1} of {label} has {_filled(head[start])} cells under "
                f"{len(_words(head[place]))} column names. Quote any name, number or date that "
                "holds the separator; if a name is missing or spare, give all in data.columns."
            )
        head[place] = names
    rows = [(row + [""] * width)[:width] for row in head[:start]]
    return _two_levels(rows, place) or Header(rows[place], place + 1, width)


def _is_title(row: list[str], width: int, may_be_prose: bool) -> bool:
    """A comment or sentence with more words than there are columns, and no name of the time."""
    is_prose = may_be_prose or row[0].startswith(_MARKS)
    is_named = _known(row) > 1 or "timestamp" in map(role_of, row)
    return is_prose and len(_words(row)) > width and not is_named


def _words(row: list[str]) -> list[str]:
    return [cell for cell in row[row[0] in _MARKS :] if cell]


def _over_their_columns(
    names: list[str], rows: list[list[str]], width: int, separator: str
) -> list[str]:
    """Blanks that line names up, or the `#` that NumPy writes before them, would shift them.

    Nothing, if they cannot be matched.
    """
    is_longer, has_spaces = len(names) > width, separator == " "
    is_marked = names[0] in _MARKS and (has_spaces or is_longer or is_written_date(rows[0][0]))
    is_padded = has_spaces and ("" in names[1:] or len(names) != width)
    if not (is_marked or is_padded or (is_longer and separator == "\t")):
        return names
    filled = sorted({n for row in rows if len(row) == width for n, cell in enumerate(row) if cell})
    # `#` may also head a column of row numbers.
    for words in (_words(names), [name for name in names if name]):
        if len(words) == len(filled):
            by_place = dict(zip(filled, words, strict=True))
            return [by_place.get(place, "") for place in range(filled[-1] + 1)]
    return [] if has_spaces or is_marked else names


def is_one_column(head: list[list[str]]) -> bool:
    """Whether the rows are lone numbers, perhaps under a name."""
    numbers = sum(_is_amount(row[0].strip()) for row in head if row)
    return all(len(row) <= 1 for row in head) and numbers > max(1, sum(map(any, head)) / 2)


def _numbers_its_columns(head: list[list[str]]) -> bool:
    """Whether the first row is like `0,1,2`, `step,1,2` or `0,1,OT`, and those below are not."""
    if len(head) < 2 or len(head[0]) != len(head[1]) or any(map(is_written_date, head[0])):
        return False
    numbers = [cell for cell in head[0] if _NUMBER.fullmatch(cell)]
    runs = ([str(start + n) for n in range(len(numbers))] for start in (0, 1))
    if len(numbers) < 2 or numbers not in runs:
        return False
    pairs = list(zip(head[0], head[1], strict=True))
    has_name = any(not _NUMBER.fullmatch(a) and _NUMBER.fullmatch(b) for a, b in pairs)
    return has_name or len(numbers) > 4 or all("." in cell for cell in head[1])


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
        closes = {ticker for field, ticker in pairs if role_of(field) == "close"}
        if all(ticker for _, ticker in pairs) and (labelled or len(closes) > 1):
            end = max(place, other) + 1
            end += end < len(rows) and not any(rows[end][1:])  # the index's name
            return Header(["Date", *map(str, pairs)], end, len(fields))
    return None


def _unmerged(cells: list[str]) -> list[str]:
    """A merged cell fills the blanks to its right."""
    return pd.Series(cells).replace("", None).ffill().fillna("").tolist()


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _known(row: list[str]) -> int:
    return len({role_of(cell) for cell in row} - {""})
