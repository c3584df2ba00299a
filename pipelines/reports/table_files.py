"""Writing a table in the format that its file's name asks for."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ...files import atomic_write, check_replaceable, claim

FORMULA = r"[\t\r]|\s*[=+\-@]"
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
OTHER_FORMATS = {".arrow", ".feather", ".json", ".jsonl", ".ndjson", ".ods", ".xls", ".xlsb", ".xlsm", ".zst"}
SHEET_ROWS = 2**20


def check_table_path(path: Path, writer: str = "run") -> None:
    """Raise, before any work, what `write_table` would."""
    check_replaceable([path], writer)
    inner = Path(path.stem).suffix.lower() if path.suffix.lower() in COMPRESSIONS else ""
    if path.suffix.lower() in OTHER_FORMATS or inner in {*OTHER_FORMATS, ".parquet", ".pq", ".xlsx"}:
        raise InputError(f"{path}: that format is not written. End the name in .csv, .tsv, .csv.gz, .parquet or .xlsx.")


def write_table(table: pd.DataFrame, path: Path, writer: str = "run") -> None:
    """Parquet, a workbook, or else text. It replaces only a file that `writer` wrote."""
    with atomic_write(claim(path, writer)) as temporary:
        match path.suffix.lower():
            case ".parquet" | ".pq":
                coded = list(table.select_dtypes(exclude="float").columns)
                table.to_parquet(temporary, index=False, use_dictionary=coded)
            case ".xlsx":
                _write_workbook(table, temporary, path)
            case _:
                _write_text(table, temporary, path)


def _write_text(table: pd.DataFrame, temporary: Path, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).columns:
        safe[name] = _defused(table[name].astype("string"))
    header = _defused(pd.Series(table.columns, dtype="string")).tolist()
    method = COMPRESSIONS.get(path.suffix.lower())
    inner_name: dict[Any, dict] = {"gzip": {"filename": path.stem, "mtime": 0}, "zip": {"archive_name": path.stem}}
    separator = "\t" if (path.stem if method else path.name).lower().endswith(".tsv") else ","
    with temporary.open("wb") as file:
        compression = {"method": method, **inner_name.get(method, {})}
        safe.to_csv(file, sep=separator, index=False, header=header, lineterminator="\n", compression=compression)


def _defused(text: pd.Series) -> pd.Series:
    risky = text.str.match(f"(?:{FORMULA})", na=False)
    return text.mask(risky & ~text.str.fullmatch(NUMBER, na=False), "'" + text) if risky.any() else text


def _write_workbook(table: pd.DataFrame, temporary: Path, path: Path) -> None:
    """Text stays text, even if it looks like a formula."""
    from openpyxl import Workbook
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(table) >= SHEET_ROWS:
        raise InputError(f"{path}: {len(table):,} rows do not fit in a sheet. End the name in .csv or .parquet.")
    sheet = (book := Workbook()).active
    try:
        for row in (table.columns, *table.astype(object).where(table.notna(), None).to_numpy()):
            sheet.append(list(row))
    except IllegalCharacterError:
        raise InputError(f"{path}: a sheet cannot hold control characters. End the name in .csv or .parquet.") from None
    for row in sheet.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                cell.data_type = "s"
    book.save(temporary)
