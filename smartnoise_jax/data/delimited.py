"""Splits CSV and its relatives into cells of text."""

import csv
import io
import itertools

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.csv

from smartnoise_jax.data.header import HEAD_ROWS, find_header, looks_like_data
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.sheet import NOT_DATA, Account, Origin, Sheet, option, quoted
from smartnoise_jax.errors import InputError

# Numbers give a detector little to go on, so it chooses among the encodings that spreadsheets save.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251", "gb18030", "cp932", "cp949"]
_HEAD_BYTES = 4 * 2**20
_SNIFFED_LINES = 20


def read_delimited(data: bytes, label: str, options: ReadOptions, account: Account) -> Sheet:
    """Every cell stays text, because only its column's role tells `NA` from a missing number."""
    try:
        head = _whole_lines(data)
        encoding = options.encoding or _encoding(head, label)
        text = io.TextIOWrapper(io.BytesIO(head), encoding)
        lines = [line.lstrip("\ufeff") for line in itertools.islice(text, HEAD_ROWS)]
        separator = options.separator or _separator(lines)
        if len(separator) != 1 or not separator.isascii():
            raise InputError(f"data.separator must be one character, not {quoted(separator)}.")
        header = find_header([_split(line, separator) for line in lines], label)
        ragged: list[pyarrow.csv.InvalidRow] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append(row)
            return "skip"

        places = [str(place) for place in range(header.width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # Threads would lose the line numbers.
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_HEAD_BYTES,
                skip_rows=header.rows,
                column_names=places,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except (UnicodeError, LookupError, csv.Error, clevercsv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"cannot read {label} as a table of text ({quoted(error, limit=100)}); "
            f"if it is one, try {option('encoding', 'cp1252')} or {option('separator', ';')}."
        ) from None
    for row in ragged:
        _count_ragged(row, separator, label, account)
    origin = Origin(label, "line", header.rows + 1, tuple(row.number for row in ragged))
    return Sheet(origin, "", header.names, table.columns, separator)


def _whole_lines(data: bytes) -> bytes:
    """The start of the file, cut where no character is split, in UTF-16 either."""
    if len(data) <= _HEAD_BYTES:
        return data
    end = max(data.rfind(mark, 0, _HEAD_BYTES) for mark in (b"\n", b"\r"))
    return data[: end + end % 2] if end > 0 else data[:_HEAD_BYTES]


def _encoding(head: bytes, label: str) -> str:
    match = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if match is None:
        raise InputError(
            f"{label} is not text in a usual encoding; if it is text, name the encoding, as in "
            f"{option('encoding', 'cp1250')}."
        )
    return match.encoding


def _separator(lines: list[str]) -> str:
    # The later lines are past any title.
    rows = "".join([line for line in lines if line.strip()][-_SNIFFED_LINES:])
    dialect = clevercsv.Sniffer().sniff(rows.replace("\0", ""), delimiters=",;\t| ")
    return (dialect and dialect.delimiter) or ","


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(line, newline=None), delimiter=separator), [])


def _count_ragged(
    row: pyarrow.csv.InvalidRow, separator: str, label: str, account: Account
) -> None:
    """With a cell too many or too few, no cell can be trusted to be in its column."""
    cells = _split(row.text, separator)
    if looks_like_data(cells) or "\n" in row.text:
        account.reject(
            "wrong number of cells",
            1,
            f"line {row.number} of {label} has {row.actual_columns} cells where the others have "
            f"{row.expected_columns}",
        )
    elif any(cell.strip() for cell in cells):
        account.drop(NOT_DATA, 1)
