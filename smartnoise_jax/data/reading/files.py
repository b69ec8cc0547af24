"""Finds the sheets in a file, folder, archive or DataFrame."""

import fnmatch
import gzip
import io
import mmap
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.delimited import read_delimited
from smartnoise_jax.data.reading.header import HEAD_ROWS, NoTableError, find_header
from smartnoise_jax.data.reading.sheet import Account, Cells, Origin, Sheet, option
from smartnoise_jax.errors import InputError
from smartnoise_jax.limits import total_memory
from smartnoise_jax.wording import listed, printable, quoted

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".zip", *_PARQUET, *_WORKBOOKS)
_HIDDEN = (".", "_", "~$")  # the last marks Excel's lock files
_SUITE_STAGES = ("development", "test")
# Prices pack about tenfold. Far beyond that, an archive is built to exhaust memory.
_MAX_EXPANSION = 200
_ALWAYS_UNPACKED_BYTES = 64 * 2**20
_KRAKEN_NAME = re.compile(r"([A-Z0-9.]+)_(1|5|15|30|60|240|720|1440)")
_BINANCE_NAME = re.compile(r"([A-Z0-9]+)-\d+[smhdw]-\d{4}(?:-\d\d){1,2}")
_BAD_ARCHIVE = (EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)  # or one with a password
_UNREADABLE = (OSError, UnicodeDecodeError, pa.ArrowException, CalamineError, *_BAD_ARCHIVE)


def read_sheets(
    source: str | Path | pd.DataFrame, options: ReadOptions, account: Account
) -> Iterator[Sheet]:
    """Yields the sheets one by one, so that only one file is held raw at a time."""
    if isinstance(source, pd.DataFrame):
        yield _from_frame(source)
        return
    path = Path(source).expanduser()
    if source == "" or not path.exists():
        raise InputError(f"there is no file or folder {quoted(source, limit=300)}.")
    paths = [path]
    if path.is_dir():
        found = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
        paths = [path / name for name in _choose(found, printable(path), options, account)]
    for file in paths:
        try:
            if file.suffix.lower() == ".zip":
                yield from _from_zip(file, options, account)
            else:
                yield from _from_bytes(file, _bytes_of(file), options, account)
        except _UNREADABLE as error:
            raise InputError(f"cannot read {printable(file)}: {printable(error)[:200]}") from None


def _bytes_of(file: Path) -> Any:
    with file.open("rb") as stream:
        is_sized = file.stat().st_size > 0  # a pipe is not
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if is_sized else stream.read()


def _unpacked_limit(size: int) -> int:
    return max(_ALWAYS_UNPACKED_BYTES, _MAX_EXPANSION * size)


def _choose(names: list[Any], label: str, options: ReadOptions, account: Account) -> list[PurePath]:
    """The data files among those of a folder or archive."""
    visible = sorted(n for n in names if not any(part.startswith(_HIDDEN) for part in n.parts))
    visible = _without_results(visible, label)
    if options.files:
        chosen = [name for name in visible if fnmatch.fnmatch(name.name, options.files)]
    else:
        chosen = [name for name in visible if name.suffix.lower() in _DATA_SUFFIXES]
        chosen = _finest_kraken_bars(chosen, account)
    if not chosen:
        wanted = f"named {quoted(options.files)}" if options.files else "of a known type"
        raise InputError(f"{label} holds no data file {wanted}.")
    return chosen


def _without_results(names: list[PurePath], label: str) -> list[PurePath]:
    """Without what runs and suites wrote, so that a run into the data's folder adds no data."""
    present = set(names)
    # Other tools write a run.json too, so one of these must lie beside it.
    runs = {
        name.parent
        for name in names
        if name.name in ("run.json", "results.json")
        if present & {name.with_name("config.toml"), name.with_name("predictions.parquet")}
    }
    if any(not run.parts for run in runs):
        raise InputError(f"{label} holds a run's results, not data.")
    scores = {run.parent / "scores.csv" for run in runs if run.parent.name in _SUITE_STAGES}
    return [name for name in names if name not in scores and runs.isdisjoint(name.parents)]


def _finest_kraken_bars(names: list[PurePath], account: Account) -> list[PurePath]:
    """Kraken's archive holds each pair at several bar lengths, which must not share a table."""
    matches = {name: match for name in names if (match := _KRAKEN_NAME.fullmatch(name.stem))}
    if len({match[1] for match in matches.values()}) == len(matches) or len(matches) < len(names):
        return names
    finest, *others = sorted({int(match[2]) for match in matches.values()})
    if others:
        account.note(
            f"Read only the {finest}-minute files; "
            f"{option('files', f'*_{others[-1]}.csv')} picks another bar length."
        )
    return [name for name, match in matches.items() if int(match[2]) == finest]


def _from_zip(path: Path, options: ReadOptions, account: Account) -> Iterator[Sheet]:
    with zipfile.ZipFile(path) as archive:
        members: dict[Any, zipfile.ZipInfo] = {
            PurePosixPath(own.filename): own for own in archive.infolist() if not own.is_dir()
        }
        names = _choose(list(members), printable(path), options, account)
        _check_expansion(path, path.stat().st_size, sum(members[n].file_size for n in names))
        for name in names:
            inner = PurePath(f"{path}/{name}")
            if name.suffix.lower() in (".zip", ".gz"):
                raise InputError(f"{printable(inner)} is an archive in an archive; unpack it.")
            yield from _from_bytes(inner, archive.read(members[name]), options, account)


def _check_expansion(path: PurePath, packed: int, unpacked: int) -> None:
    if unpacked > _unpacked_limit(packed):
        raise InputError(
            f"{printable(path)} unpacks to over {_MAX_EXPANSION} times its size, which real data "
            "does not; if you trust it, unpack it yourself."
        )


def _from_bytes(path: PurePath, data: Any, options: ReadOptions, account: Account) -> list[Sheet]:
    if path.suffix.lower() == ".gz":
        with gzip.open(io.BytesIO(data)) as file:
            packed, data = len(data), io.BytesIO()
            while data.tell() <= _unpacked_limit(packed) and data.write(file.read(2**20)):
                pass
        data = data.getbuffer()
        _check_expansion(path, packed, len(data))
        path = path.with_suffix("")
    label, suffix = printable(path), path.suffix.lower()
    try:
        # A Parquet file without rows still has a footer, so an empty one is damaged.
        if suffix not in _PARQUET and len(data) < 1000 and not bytes(data).strip():
            raise NoTableError(f"{label} is empty.")
        if suffix in _WORKBOOKS:
            return _from_workbook(path, data, options, account)
        if suffix in _PARQUET:
            sheet = _from_parquet(data, label)
        else:
            sheet = read_delimited(data, label, options, account)
    except NoTableError as error:
        account.note(str(error))
        return []
    sheet.symbol = _symbol_of(path, has_header=bool(sheet.names))
    return [sheet]


def _symbol_of(path: PurePath, has_header: bool) -> str:
    partition = re.fullmatch(r"(?:symbol|ticker)=(.+)", path.parent.name, re.IGNORECASE)
    kraken = None if has_header else _KRAKEN_NAME.fullmatch(path.stem)
    match = partition or kraken or _BINANCE_NAME.fullmatch(path.stem)
    return match[1] if match else path.stem


def _from_parquet(data: Any, label: str) -> Sheet:
    metadata = pq.read_metadata(pa.BufferReader(data))
    if not metadata.num_rows:
        raise NoTableError(f"{label} has no rows of data.")
    if 8 * metadata.num_rows * metadata.num_columns > total_memory():
        raise InputError(f"the {metadata.num_rows:,} rows of {label} would not fit in memory.")
    texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    file = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=texts)
    table = file.read(use_threads=metadata.num_rows > 100_000)
    return Sheet(Origin(label), "", table.column_names, table.columns)


def _from_workbook(
    path: PurePath, data: Any, options: ReadOptions, account: Account
) -> list[Sheet]:
    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        _check_expansion(path, len(data), sum(member.file_size for member in members))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if options.sheet and options.sheet not in workbook.sheet_names:
        raise InputError(
            f"{printable(path)} has no sheet {quoted(options.sheet)}; "
            f"its sheets are {listed(workbook.sheet_names)}."
        )
    sheets = []
    for name in [options.sheet] if options.sheet else workbook.sheet_names:
        label = f"sheet {quoted(name)} of {printable(path)}"
        cells = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = cells.to_python(skip_empty_area=False)
        try:
            head = [[_spell(cell) for cell in row] for row in rows[:HEAD_ROWS]]
            header = find_header(head, label, options)
        except NoTableError as error:
            account.note(str(error))
            continue
        columns = [_from_objects(cells) for cells in zip(*rows[header.rows :], strict=True)]
        # A default name says nothing, and would merge the workbooks of a folder.
        unnamed = len(workbook.sheet_names) == 1 and re.fullmatch(r"(?i)sheet ?1|tabelle1", name)
        symbol = path.stem if unnamed else name
        sheets.append(Sheet(Origin(label, first=header.rows + 1), symbol, header.names, columns))
    return sheets


def _from_frame(frame: pd.DataFrame) -> Sheet:
    if frame.empty:
        raise InputError("the DataFrame has no rows of data.")
    named = [(name, frame.iloc[:, place]) for place, name in enumerate(frame.columns)]
    if not isinstance(frame.index, pd.RangeIndex):
        levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
        named = [(level.name or "", level.to_series()) for level in levels] + named
    # reset_index under a two-level header gives ("Date", "").
    names = [str(n[0] if isinstance(n, tuple) and n[-1] == "" else n) for n, _ in named]
    try:
        columns = [_from_series(column) for _, column in named]
    except pa.ArrowException as error:
        raise InputError(f"a column's type cannot be read: {quoted(error, 200)}.") from None
    return Sheet(Origin("the DataFrame", first=0), "series", names, columns)


def _from_series(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype == object or column.dtype.kind == "c":
        return _from_objects(tuple(column.astype(object).where(column.notna(), "")))
    return pa.chunked_array(pa.array(column))


def _from_objects(cells: tuple[object, ...]) -> Cells:
    """A column of numbers stays one. Any other becomes text, and is read like a CSV's."""
    if all(type(cell) in (int, float) or (type(cell) is str and not cell) for cell in cells):
        numbers = [float(cell) if isinstance(cell, int | float) else None for cell in cells]
        return pa.chunked_array([numbers], pa.float64())
    return pa.chunked_array([[_spell(cell) or None for cell in cells]], pa.string())


def _spell(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()  # a spreadsheet made it of the ticker TRUE
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
