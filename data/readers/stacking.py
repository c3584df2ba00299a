"""Open a folder of like tables, such as one for each student or day, as one table."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...errors import InputError
from .columns import USUAL_NAMES, find, fitting
from .formats import Source, as_source, open_table
from .layouts import answer_files, stem_of
from .schema import Schema
from .tables import Parts, Table, check_size, listed, matching
from .text import Encoding

FILE_STUDENT = "student (file name)"
PERIOD = r".*(\d{4}[-_.]\d\d?|(19|20)\d\d[01]\d[0-3]\d).*|(day|week|month|term|part|batch|chunk|quiz|class)[\d _-]*"
SMALL_FILE = 1 << 20  # bytes


def open_answers(data: Source, schema: Schema, encoding: Encoding) -> Table:
    """Open a table or a folder. Where its answers name no student, each file is one."""
    source = as_source(data)
    if not isinstance(source, Path):
        return open_table(source)
    paths = answer_files(source) if source.is_dir() else []
    table = _stack(source, paths, encoding) if len(paths) > 1 else open_table(paths[0] if paths else source, encoding)
    by_file = schema.student == FILE_STUDENT or (schema.student is None and len(paths) > 1)
    has_question = fitting(table.names, USUAL_NAMES["question"]) or find(table, (schema.question or [""])[0])
    if not by_file or not has_question or fitting(table.names, USUAL_NAMES["student"]):
        return table
    if schema.student is None and matching(_stems(table), PERIOD).all():
        return table
    return with_file_as_student(table)


def with_file_as_student(table: Table) -> Table:
    files = table.parts.of(table.row_numbers) if table.parts else np.zeros(len(table), int)
    return table.with_cells({FILE_STUDENT: _stems(table).take(files)})


def _stems(table: Table) -> pa.Array:
    return pa.array([stem_of(Path(name)) for name in (table.parts.names if table.parts else [table.source])])


def _stack(folder: Path, paths: list[Path], encoding: Encoding) -> Table:
    tables = list(_open_all(paths, encoding))
    first, names, rows_before, numbers, done = tables[0], [], [], [], 0
    for table in tables:
        if odd := set(table.names) ^ set(first.names):
            raise InputError(
                f"{table.source} and {first.source} differ in the columns {listed(sorted(odd))}. A folder is read as "
                "one table, so keep only like tables of answers there, or call the answers train.csv."
            )
        own = table.parts or Parts([table.source], np.zeros(1, np.int32))
        names += own.names
        rows_before.append(own.rows_before + done)
        numbers.append(table.row_numbers + done)
        done += int(max(table.row_numbers.max(initial=0), own.rows_before[-1]))
    check_size(folder, done)
    cells = {
        name: pa.chunked_array([c for t in tables for c in t.cells[name].chunks], pa.string()) for name in first.names
    }
    notes = [f"{folder}: {len(paths):,} files read as one table.", *(note for table in tables for note in table.notes)]
    return Table(
        str(folder), cells, np.concatenate(numbers), notes=tuple(notes[:10]),
        legacy_encoding=next((table.legacy_encoding for table in tables if table.legacy_encoding), None),
        parts=Parts(names, np.concatenate(rows_before)),
    )  # fmt: skip


def _open_all(paths: list[Path], encoding: Encoding) -> Iterator[Table]:
    """Opening a file costs far more than its few rows do, so small ones with the same first line are read together."""
    batches: dict[bytes | Path, dict[Path, bytes]] = defaultdict(dict)
    for path in paths:
        text = _small_utf8(path)
        batches[text.partition(b"\n")[0] or path][path] = text
    for batch in batches.values():
        if len(batch) > 1 and (table := _open_together(batch, encoding)) is not None:
            yield table
            continue
        for path in batch:
            yield (table := open_table(path, encoding))
            if table.legacy_encoding and not encoding.name:  # so that a name is spelled alike in every file
                encoding = Encoding(table.legacy_encoding, forced=False)


def _small_utf8(path: Path) -> bytes:
    with suppress(OSError, UnicodeError):
        if path.suffix.lower() in (".csv", ".tsv", ".txt") and path.stat().st_size < SMALL_FILE:
            return path.read_text("utf-8-sig").encode()
    return b""


def _open_together(texts: dict[Path, bytes], encoding: Encoding) -> Table | None:
    """The repeats of the header show where each file begins. None if anything is amiss, for its own file to report."""
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "joined.csv")
        joined.write_bytes(b"\n".join(texts.values()))
        try:
            table = open_table(joined, encoding)
        except InputError:
            return None
    is_header = np.ones(len(table), bool)
    for name in table.names[:2]:
        column = table.column(name, checked=False)
        is_header &= column.spread(np.array(column.values.to_pylist(), object) == name, name == "")
    if table.notes or is_header.sum() != len(texts) - 1:
        return None
    parts = Parts([str(path) for path in texts], np.append(np.int32(0), table.row_numbers[is_header]))
    return replace(table.take(np.flatnonzero(~is_header)), source=parts.names[0], parts=parts)
