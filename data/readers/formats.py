"""Open a text file, workbook, Parquet file or data frame as a table of text."""

import io
import json
import re
import tempfile
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..limits import MAX_ROWS
from .tables import Table, distinct_names

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
TABLE_SUFFIXES = TEXT_SUFFIXES + PARQUET_SUFFIXES + WORKBOOK_SUFFIXES

BLOCK = 1 << 22  # bytes or characters read at a time
HEADER_SEARCH = 50  # rows

Source: TypeAlias = Path | pd.DataFrame


def open_table(source: Source, encoding: str | None = None) -> Table:
    """Read a table. A file loses its empty rows and any title above its header."""
    if isinstance(source, pd.DataFrame):
        _check_size("the data frame", len(source))
        cells = [_series_as_text(series) for _, series in source.items()]
        named = dict(zip(distinct_names(source.columns), cells, strict=True))
        return Table("the data frame", named, np.arange(1, len(source) + 1, dtype=np.int32))
    path = Path(source)
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a CSV, TSV, Parquet or xlsx file.")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _read_parquet(path)
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _read_workbook(path)
        return _read_text(path, encoding)
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(path, error) from error


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        _check_size(path, file.metadata.num_rows)
        typed = file.read()
    return _table(path, typed.column_names, [_as_text(cells) for cells in typed.columns])


def _read_workbook(path: Path) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            rows = sheet.to_python()
    except CalamineError as error:
        raise _unreadable(path, error) from error
    notes = (f"{path}: read its largest sheet, {sheet.name!r}.",) if len(sheets) > 1 else ()
    return _below_header(path, [_objects_as_text(cells) for cells in zip(*rows, strict=True)], notes)


def _read_text(path: Path, encoding: str | None) -> Table:
    import duckdb

    notes = []
    if encoding is None:
        encoding = _detect_encoding(path)
        if not encoding.startswith("utf"):
            notes.append(f"{path}: read as {encoding}. If names look wrong, set --encoding.")
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        copy = Path(folder, "table.csv")
        _copy_as_utf8(path, encoding, copy)
        try:
            database.execute("SET enable_progress_bar = false")
            # Short rows are padded, which DuckDB can combine with line breaks in cells only on one thread.
            grid = database.read_csv(
                str(copy), header=False, all_varchar=True, null_padding=True, parallel=False,
                quotechar='"', escapechar='"', comment="",
            ).to_arrow_table()  # fmt: skip
        except duckdb.Error as error:
            raise _unreadable(path, str(error).replace(str(copy), str(path))) from error
    return _below_header(path, grid.columns, tuple(notes))


def _detect_encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    with pa.input_stream(path) as stream:
        start = stream.read(BLOCK)
    match = from_bytes(start if len(start) < BLOCK else start.rpartition(b"\n")[0]).best()
    if match is None:
        raise InputError(f"{path} does not look like text. Save it as CSV, Parquet or xlsx, or set --encoding.")
    return "utf-8" if match.encoding == "ascii" else match.encoding


def _copy_as_utf8(path: Path, encoding: str, copy: Path) -> None:
    """Write the text in the one form that DuckDB always reads: unpacked UTF-8, with one kind of line end."""
    lines = 0
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding) as text, copy.open("wb") as out:
            while block := text.read(BLOCK):
                lines += block.count("\n")
                _check_size(path, lines - 1)
                out.write(block.encode())
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be read as {encoding} ({error}). Name its encoding with --encoding."
        ) from error


def _below_header(path: Path, grid: list[pa.ChunkedArray], notes: tuple[str, ...]) -> Table:
    """The header is the first row that is about as full, and reaches as far right, as a typical row."""
    filled = np.array([_filled(cells[:HEADER_SEARCH]) for cells in grid]).T
    if not filled.any():
        raise InputError(f"{path} is empty. It needs a header and a row for each answer.")
    count = filled.sum(axis=1)
    reach = (filled * np.arange(1, len(grid) + 1)).max(axis=1)
    candidate = count >= min(2, count.max())
    typical_count, typical_reach = (np.quantile(x[candidate], 0.5, method="lower") for x in (count, reach))
    row = int((candidate & (count >= typical_count - 1) & (reach >= typical_reach)).argmax())
    table = _table(path, [cells[row].as_py() for cells in grid], [cells[row + 1 :] for cells in grid], notes)
    if re.fullmatch(r"(#\d+)?", last := table.names[-1]):
        number = table.row_numbers[_filled(table.cells[last]).argmax()]
        raise InputError(
            f"{path}, data row {number}: more cells than the header has names. "
            "Name the column, or put quotes around cells that hold the separator."
        )
    return table


def _table(path: Path, header: list, columns: list[pa.ChunkedArray], notes: tuple[str, ...] = ()) -> Table:
    """A table without its empty rows, or the columns that have neither a name nor a value."""
    kept = [(name, cells) for name, cells in zip(header, columns, strict=True) if name or _filled(cells).any()]
    cells = dict(zip(distinct_names(name for name, _ in kept), (cells for _, cells in kept), strict=True))
    used = np.zeros(len(columns[0]) if columns else 0, bool)
    for column in cells.values():
        if not used.all():
            used |= _filled(column)
    table = Table(str(path), cells, np.arange(1, len(used) + 1, dtype=np.int32), notes=notes)
    return table if used.all() else table.take(np.flatnonzero(used))


def _filled(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy()


def _series_as_text(series: pd.Series) -> pa.ChunkedArray:
    try:
        typed = pa.array(series, from_pandas=True)
        return _as_text(typed if isinstance(typed, pa.ChunkedArray) else pa.chunked_array([typed]))
    except (pa.ArrowException, OverflowError):  # objects of several types, intervals, integers beyond 64 bits
        return _objects_as_text(tuple(series))


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Typed cells as a CSV file would spell them."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _as_text(cells.cast(kind.value_type))
    if pa.types.is_boolean(kind):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_floating(kind):
        cells = cells.cast(pa.float64()) if pa.types.is_float16(kind) else cells
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        integers = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(integers, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"( 00:00:00(\.0+)?|\.0+)$", "")
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return _objects_as_text(tuple(cells.to_pylist()))
    return cells.cast(pa.string())


def _objects_as_text(cells: tuple) -> pa.ChunkedArray:
    return pa.chunked_array([[_object_as_text(cell) for cell in cells]], pa.string())


def _object_as_text(cell: object) -> str | None:
    if isinstance(cell, list | tuple | np.ndarray):
        return json.dumps([_object_as_text(item) for item in cell if item is not None], ensure_ascii=False)
    if pd.isna(cell) is True or cell == "":
        return None
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def _check_size(source: Path | str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Use a sample of the students.")


def _unreadable(path: Path, error: object) -> InputError:
    cause = " ".join(line[:160] for line in str(error).splitlines()[:3])
    return InputError(f"{path} cannot be read as a table ({cause}). Repair the file, or export it again.")
