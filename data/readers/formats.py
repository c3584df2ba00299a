"""Open a text file, workbook, JSON or Parquet file, or data frame as a table of text."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from .records import read_json_records
from .sequences import read_sequence_lines
from .tables import Table, check_size, distinct_names, filled, unreadable
from .text import Encoding, read_grid

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
JSON_SUFFIXES = tuple(f".{name}{packed}" for name in ("jsonl", "jsonlines", "ndjson", "json") for packed in ("", ".gz"))
TABLE_SUFFIXES = TEXT_SUFFIXES + JSON_SUFFIXES + PARQUET_SUFFIXES + WORKBOOK_SUFFIXES

HEADER_SEARCH = 50  # rows
WIDE = 6  # columns

DETECTED = Encoding()


class ArrowStream(Protocol):
    """A table of Arrow, polars or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = Path | pd.DataFrame | ArrowStream | Sequence[Mapping[str, Any]]


def as_source(data: Source | str) -> Path | pd.DataFrame:
    """A path, or a table in memory as a data frame whose cells keep their types."""
    if isinstance(data, str | PathLike):
        return Path(data)
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "__arrow_c_stream__"):
        table = pa.table(data)
        plain = pa.schema([column.with_type(_without_views(column.type)) for column in table.schema])
        return table.cast(plain).to_pandas(integer_object_nulls=True)
    if isinstance(data, Sequence) and all(isinstance(record, Mapping) for record in data):
        return pd.DataFrame(list(data), dtype=object)  # a gap must not turn long ids into floats
    raise InputError(
        f"A {type(data).__name__} is no table. Give a path, a pandas, polars or Arrow table, or a list of dicts."
    )


def _without_views(kind: pa.DataType) -> pa.DataType:
    """polars hands over text as views, which pandas cannot take inside other types."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _without_views(kind.value_type))
    if pa.types.is_large_list(kind):
        return pa.large_list(_without_views(kind.value_type))
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def open_table(data: Source | str, encoding: Encoding = DETECTED) -> Table:
    """Read a table. A file loses its empty rows and any title above its header."""
    source = as_source(data)
    if isinstance(source, pd.DataFrame):
        return _frame_as_table("the data frame", source)
    path = source
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a CSV, TSV, JSON lines, Parquet or xlsx file.")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _read_parquet(path)
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _read_workbook(path)
        if path.name.lower().endswith(JSON_SUFFIXES):
            return _frame_as_table(str(path), pd.DataFrame(read_json_records(path), dtype=object))
        return read_sequence_lines(path) or _read_text(path, encoding)
    except (OSError, pa.ArrowException) as error:
        raise unreadable(path, error) from error


def _frame_as_table(source: str, frame: pd.DataFrame) -> Table:
    check_size(source, len(frame))
    cells = [_series_as_text(series) for _, series in frame.items()]
    named = dict(zip(distinct_names(frame.columns), cells, strict=True))
    return Table(source, named, np.arange(1, len(frame) + 1, dtype=np.int32))


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        check_size(path, file.metadata.num_rows)
        typed = file.read()
    return _table(path, typed.column_names, [_as_text(cells) for cells in typed.columns])


def _read_workbook(path: Path) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible or book.sheet_names]
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            rows, several = sheet.to_python(preserve_errors=True), len(book.sheet_names) > 1
    except CalamineError as error:
        raise unreadable(path, error) from error
    notes = (f"{path}: read its largest visible sheet, {sheet.name!r}.",) if several else ()
    columns = (tuple(c.value if isinstance(c, CellError) else c for c in cells) for cells in zip(*rows, strict=True))
    return _below_header(path, [_objects_as_text(cells) for cells in columns], notes)


def _read_text(path: Path, encoding: Encoding) -> Table:
    grid = read_grid(path, encoding)
    return replace(_below_header(path, grid.columns, grid.notes), legacy_encoding=grid.legacy_encoding)


def _below_header(path: Path, grid: list[pa.ChunkedArray], notes: tuple[str, ...]) -> Table:
    """The header is the first row that is about as full, and reaches as far right, as a typical row."""
    used = np.array([filled(cells[:HEADER_SEARCH]) for cells in grid]).T
    if not used.any():
        raise InputError(f"{path} is empty. It needs a header and a row for each answer.")
    count = used.sum(axis=1)
    reach = (used * np.arange(1, len(grid) + 1)).max(axis=1)
    candidate = (count >= min(2, count.max())) | ((reach == 2) & (reach.max() == 2))  # row names need no heading
    typical_count, typical_reach = (np.quantile(x[candidate], 0.5, method="lower") for x in (count, reach))
    slack = typical_reach >= WIDE  # a title is no longer one cell short of so many
    row = int((candidate & (count >= typical_count - 1) & (reach >= typical_reach - slack)).argmax())
    table = _table(path, [cells[row].as_py() for cells in grid], [cells[row + 1 :] for cells in grid], notes)
    if re.fullmatch(r"(#\d+)?", last := table.names[-1]) and not _holds_row_names(table, last):
        number = table.row_numbers[filled(table.cells[last]).argmax()]
        raise InputError(
            f"{path}, data row {number}: more cells than the header has names. Name the column that has none, "
            "which R's write.table puts first, or put quotes around cells that hold the separator."
        )
    return table


def _holds_row_names(table: Table, name: str) -> bool:
    """Whether that column tells all the rows apart, and the first does not."""
    first, own = (len(table.column(each, checked=False).values) for each in (table.names[0], name))
    return first < own == len(table)


def _table(path: Path, header: list, columns: list[pa.ChunkedArray], notes: tuple[str, ...] = ()) -> Table:
    """A table without its empty rows, or the columns that have neither a name nor a value."""
    kept = [(name, cells) for name, cells in zip(header, columns, strict=True) if name or filled(cells).any()]
    cells = dict(zip(distinct_names(name for name, _ in kept), (cells for _, cells in kept), strict=True))
    used = np.zeros(len(columns[0]) if columns else 0, bool)
    for column in cells.values():
        if not used.all():
            used |= filled(column)
    table = Table(str(path), cells, np.arange(1, len(used) + 1, dtype=np.int32), notes=notes)
    return table if used.all() else table.take(np.flatnonzero(used))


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
    if pa.types.is_decimal(kind):  # Arrow writes 12 as 12.00, and zero as 0E-10
        text = pc.replace_substring_regex(cells.cast(pa.string()), r"^0E.*", "0")
        return pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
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
