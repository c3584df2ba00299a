"""Split a text file into cells: its encoding, its separator and its quotes."""

import io
import mmap
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ...errors import InputError
from .tables import check_size, unreadable

BLOCK = 1 << 22  # bytes or characters read at a time
SAMPLE_LINES = 500
SEPARATORS = ",\t;|"
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16")
CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5hkscs")
CLEAR_LEAD = 2.5  # a few accented names fit many code pages, so the first yields only to one this much likelier
QUOTED_CELL = rb'"(?:[^"%b]++|"")*+" *+(?=[%b\n]|\Z)'  # takes what it may not hold, and the separator


class Encoding(NamedTuple):
    """How to decode a text file."""

    name: str | None = None
    forced: bool = True  # or else it is that of the user's other files, which holds unless this one is Unicode


class Grid(NamedTuple):
    columns: list[pa.ChunkedArray]
    legacy_encoding: str | None
    notes: tuple[str, ...]


def read_grid(path: Path, encoding: Encoding) -> Grid:
    import duckdb

    name = encoding.name if encoding.name and encoding.forced else _detect_encoding(path, encoding.name)
    notes, legacy = [], None if name.startswith("utf") else name
    if legacy not in (None, encoding.name):
        notes.append(f"{path}: read as {name}. If names look wrong, set --encoding.")
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        copy = Path(folder, "table.csv")
        _copy_as_utf8(path, name, copy)
        if not copy.stat().st_size:
            return Grid([], legacy, ())
        separator, widths = _choose_separator(copy)
        copy, more = _escape_stray_quotes(path, copy, separator, widths.most_common(1)[0][0])
        try:
            database.execute("SET enable_progress_bar = false")
            # Short rows are padded, which DuckDB can combine with line breaks in cells only on one thread.
            grid = database.read_csv(
                str(copy), auto_detect=False, header=False, null_padding=True, parallel=False,
                sep=separator, quotechar='"', escapechar='"',
                columns={f"c{at}": "VARCHAR" for at in range(max(widths) + 1)},  # a spare one shows overlong rows
            ).to_arrow_table()  # fmt: skip
        except duckdb.Error as error:
            raise unreadable(path, str(error).replace(str(copy), str(path))) from error
    return Grid(grid.columns, legacy, (*notes, *more))


def _detect_encoding(path: Path, usual: str | None) -> str:
    import chardet

    with pa.input_stream(path) as stream:
        start = stream.read(BLOCK)
    pages = [usual] if usual else CODE_PAGES
    guesses = chardet.detect_all(
        start, ignore_threshold=True, max_bytes=BLOCK, include_encodings=[*UNICODE, *pages], compat_names=False
    )
    name = max(guesses, key=lambda g: g["confidence"] * (CLEAR_LEAD if g["encoding"] == pages[0] else 1))["encoding"]
    if name is None:
        raise InputError(f"{path} does not look like text. Save it as CSV, Parquet or xlsx, or set --encoding.")
    return "utf-8" if name == "ascii" else name


def _copy_as_utf8(path: Path, encoding: str, copy: Path) -> None:
    """Write the text in the one form that DuckDB always reads: unpacked UTF-8, with one kind of line end."""
    lines = 0
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding) as text, copy.open("wb") as out:
            block = text.read(BLOCK).removeprefix("\N{BYTE ORDER MARK}")
            while block:
                lines += block.count("\n")
                check_size(path, lines - 1)
                out.write(block.encode())
                block = text.read(BLOCK)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be read as {encoding} ({error}). Name its encoding with --encoding."
        ) from error


def _choose_separator(copy: Path) -> tuple[str, Counter[int]]:
    """The separator, and how many of the first rows have each number of cells.

    The true separator splits the longest run of rows, since a mark that only lists things in cells misses the header.
    """
    with copy.open(encoding="utf-8") as text:
        sample = "".join(islice(text, SAMPLE_LINES)).encode()
    marks = SEPARATORS.encode()
    lines = re.sub(rb"(?<![^%b\n ])" % marks + QUOTED_CELL % (b"", marks), b"_", sample).decode().split("\n")

    def widths(separator: str) -> list[int]:
        return [line.count(separator) + 1 for line in lines if line.strip()] or [1]

    def evidence(separator: str) -> tuple[int, int, int]:
        found = widths(separator)
        run = max((len(list(rows)) for split, rows in groupby(found, lambda width: width > 1) if split), default=0)
        width, rows = Counter(found).most_common(1)[0]
        return run, bool(run) and separator == "\t", rows * width

    separator = max(SEPARATORS, key=evidence)
    return separator, Counter(widths(separator))


def _escape_stray_quotes(path: Path, copy: Path, separator: str, width: int) -> tuple[Path, list[str]]:
    """A file in which a quote that encloses no cell is plain text. Left alone, it would swallow the rows after it."""
    with copy.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        strays = list(_stray_cells(path, text, separator.encode(), width))
        if not strays:
            return copy, []
        escaped, done = copy.with_name("escaped.csv"), 0
        with escaped.open("wb") as out, memoryview(text) as view:
            for start, stop in strays:
                out.write(view[done:start])
                out.write(b'"%b"' % text[start:stop].replace(b'"', b'""'))
                done = stop
            out.write(view[done:])
        return escaped, [
            f"{path}: {len(strays):,} cells open a quote that does not enclose them, the first on line "
            f"{_line(text, strays[0][0]):,}. They were read as they are written."
        ]


def _stray_cells(path: Path, text: mmap.mmap, separator: bytes, width: int) -> Iterator[tuple[int, int]]:
    """The spans of the cells that begin with a quote, but are not quoted cells."""
    mark = re.escape(separator)
    inside_cell = rb'(?<=[^%b\n ])"|(?<=[^%b\n] )"' % (mark, mark)
    ordinary = re.compile(rb'(?:[^"]++|%b|%b)*+' % (inside_cell, QUOTED_CELL % (rb"\n", mark)))
    several_lines, bare = re.compile(QUOTED_CELL % (b"", mark)), re.compile(rb"[^%b\n]*" % mark)

    def end(pattern: re.Pattern[bytes], start: int) -> int:
        return match.end() if (match := pattern.match(text, start)) else start

    stop = text.find(b'"')
    while stop >= 0 and (start := end(ordinary, stop)) < len(text):
        if (stop := end(several_lines, start)) == start:
            yield start, (stop := end(bare, start))
        elif _holds_rows(text[start:stop], mark, width):
            raise InputError(
                f"{path}, line {_line(text, start):,}: a quote opens here and closes on line {_line(text, stop):,}, "
                "with what look like rows in between. Delete the two quotes, or save the table as xlsx or Parquet."
            )


def _holds_rows(cell: bytes, mark: bytes, width: int) -> bool:
    """Whether most lines of a cell have as many separators as a row. In prose, a space follows each."""
    first, *whole, last = (len(re.findall(mark + rb"(?! )", line)) for line in cell.split(b"\n"))
    return width > 2 and 2 * [*whole, first + last].count(width - 1) > len(whole) + 1


def _line(text: mmap.mmap, position: int) -> int:
    return text[:position].count(b"\n") + 1
