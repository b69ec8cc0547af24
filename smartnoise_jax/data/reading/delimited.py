"""Splits CSV and its relatives into cells."""

import csv
import io
import itertools
import re
from collections.abc import Sequence
from typing import Any

import charset_normalizer
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, read_csv
from pyarrow.csv import ReadOptions as ArrowOptions

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading import header as headers
from smartnoise_jax.data.reading.columns import BAR_FIELDS, role_of
from smartnoise_jax.data.reading.sheet import NOT_DATA, Account, Origin, Sheet, option
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import quoted

# Numbers give a detector little to go on: with more choices it takes UTF-8 for other things.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 4 * 2**20
_SNIFFED_LINES = 20
_SEPARATORS = "\t;|, "  # the later ones also occur within numbers and dates
_NAME_IT = f"name its encoding with {option('encoding', 'NAME')}."


def read_delimited(data: Any, label: str, options: ReadOptions, account: Account) -> Sheet:
    """Most cells stay text: only a column's role tells the ticker `NA` from a missing number."""
    ragged: list[InvalidRow] = []

    def set_aside(row: InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    def parse(types: dict[int, pa.DataType], on_ragged: Any) -> pa.Table:
        named = {str(place): types.get(place, pa.string()) for place in range(header.width)}
        # Threads lose the line numbers.
        reading = ArrowOptions(use_threads=not on_ragged, skip_rows=header.rows, column_names=named)
        reading.encoding = encoding.replace("utf_8", "utf8")  # any other name is transcoded
        parsing = ParseOptions(delimiter=separator, invalid_row_handler=on_ragged)
        parsing.ignore_empty_lines, parsing.newlines_in_values = False, bool(on_ragged)
        converting = ConvertOptions(column_types=named, null_values=[""], strings_can_be_null=True)
        return read_csv(pa.BufferReader(data), reading, parsing, converting)

    start = bytes(data[:_HEAD_BYTES])
    if len(data) > _HEAD_BYTES and (end := max(map(start.rfind, b"\n\r"))) > 0:
        start = start[: end + end % 2]  # where no character is split, in UTF-16 either
    try:
        encoding = options.encoding or _encoding(start, label)
        text = io.TextIOWrapper(io.BytesIO(start), encoding)
        lines = [line.lstrip("\ufeff") for line in itertools.islice(text, headers.HEAD_ROWS)]
        separator = options.separator or _separator(lines, label, options.kind == "series")
        if len(separator) != 1 or not separator.isascii():
            raise InputError(f"data.separator must be one character, not {quoted(separator)}.")
        head = [_split(line, separator) for line in lines]
        header = headers.find_header(head, label, options, separator)
        is_plain = separator != ";" and not (options.decimal or options.date_format)
        types = _types(options.columns or header.names, head[header.rows :]) if is_plain else {}
        try:
            table = parse(types, None)
        except pa.ArrowInvalid:  # some line is irregular, or some price is no plain number
            table = parse({}, set_aside)
    except (UnicodeError, LookupError, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"cannot read {label} as a table of text ({quoted(error, limit=100)}); if it is one, "
            f"name its separator with {option('separator', 'MARK')}, or {_NAME_IT}"
        ) from None
    for row in ragged:  # no cell of such a row can be trusted to be in its column
        if headers.looks_like_data(cells := _split(row.text, separator)) or "\n" in row.text:
            count = f"{row.actual_columns} cells where the others have {row.expected_columns}"
            account.reject("wrong number of cells", 1, f"line {row.number} of {label} has {count}")
        elif any(cell.strip() for cell in cells):
            account.drop(NOT_DATA, 1)
    origin = Origin(label, "line", header.rows + 1, tuple(row.number for row in ragged))
    is_doubtful = encoding == "cp1252" and re.search(r"[^\0-\x7f]{3}", "".join(header.names))
    doubt = f" If these names look garbled, {_NAME_IT}" if is_doubtful else ""
    return Sheet(origin, "", header.names, table.columns, separator, doubt)


def _types(names: Sequence[str], rows: list[list[str]]) -> dict[int, pa.DataType]:
    """Of the columns that are converted while they are parsed, which saves a pass over them."""
    types = {"symbol": pa.dictionary(pa.int32(), pa.string())}
    if not any("," in cell for row in rows for cell in row):
        types |= dict.fromkeys(BAR_FIELDS, pa.float64())
    found = {n: types[role] for n, name in enumerate(names) if (role := role_of(name)) in types}
    for place, (name, cell) in enumerate(zip(names, rows[0] if rows else [], strict=False)):
        if role_of(name) == "timestamp" and re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:]+)?", cell):
            found[place] = pa.timestamp("us")
    return found


def _encoding(head: bytes, label: str) -> str:
    found = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1)
    if (best := found.best()) is None:
        raise InputError(f"{label} is not text in a usual encoding; if it is text, {_NAME_IT}")
    return "utf_8" if any("utf_8" in own.could_be_from_charset for own in found) else best.encoding


def _separator(lines: list[str], label: str, is_series: bool) -> str:
    """Sniffed from the lines richest in digits, which are data rather than titles."""
    # A lone column's name may hold a space, and its numbers hold no separator at all.
    cut = [re.split(f"[{_SEPARATORS}]", line.strip()) for line in lines[1:]]
    if is_series and headers.is_one_column(cut):
        return "\t"
    digits = [sum(map(str.isdigit, line)) for line in lines]
    enough = max(0.75 * max(digits, default=0), 1)
    rows = [line for line, count in zip(lines, digits, strict=True) if count >= enough]
    if not rows:
        raise headers.NoTableError(f"{label} has no rows of data.")
    # The names lack the bar in a cell such as BTC|USD.
    above = [line for line in lines[: lines.index(rows[0])] if not re.search(r"\d\d", line)][-1:]
    marks = [n for n in _SEPARATORS[:-1] if above and above[0].count(n) == rows[0].count(n) > 0]
    sample, sniffer = "".join(rows[-_SNIFFED_LINES:]).replace("'", ""), csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(sample, "".join(marks) or _SEPARATORS).delimiter
    except csv.Error:
        raise headers.NoTableError(
            f"{label} has no rows of data with a clear separator; if it has one, name it, as in "
            f"{option('separator', ';')}. If spaces line its columns up, save it with commas."
        ) from None


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(line, newline=None), delimiter=separator), [])
