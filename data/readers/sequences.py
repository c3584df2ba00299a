"""Read the knowledge-tracing papers' files, which give each student a heading line and some lines of lists."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...errors import InputError
from .tables import Table

PEEK = 1 << 20  # bytes
HEADING = rb"(?:[^,\n]+,)?\d+"  # a length or an index, after an id if there is one
OUTCOMES = re.compile(r"[01](\.0)?(,[01](\.0)?)*")
PYKT_LINES = ("questions", "concepts", "responses", "timestamps")  # and then the times taken


def read_sequence_lines(path: Path) -> Table | None:
    """A row for each student, with the columns of pyKT's tables. None if the file is of another kind."""
    with pa.input_stream(path) as stream:
        start = stream.read(PEEK).removeprefix(b"\xef\xbb\xbf")
        if not re.match(rb"\s*%b[, ]*\r?\n[\w.-]+[,\r\n]" % HEADING, start):
            return None
        text = (start + stream.read()).decode(errors="replace")
    lines = [cells for line in text.splitlines() if (cells := line.replace(" ", "").strip(","))]
    size = next((n for n in (3, 4, 6) if _is_block(lines[:n]) and _is_block(lines[n : 2 * n] or lines[:n])), None)
    if size is None:
        return None
    for at in range(0, len(lines), size):
        if len(block := lines[at : at + size]) < size or not _is_block(block):
            raise InputError(
                f"{path}: student {at // size + 1:,} lacks a line, or has lists of different lengths. "
                f"Each needs {size} lines, as the first has."
            )
    cells = _named([lines[at::size] for at in range(1, size)])
    headings = [line.rpartition(",") for line in lines[::size]]
    lengths = (line.count(",") + 1 for line in cells["responses"])
    if all(name and length == str(own) for (name, _, length), own in zip(headings, lengths, strict=True)):
        cells = {"uid": [name for name, _, _ in headings]} | cells
    columns = {name: pa.chunked_array([lists], pa.string()) for name, lists in cells.items()}
    return Table(str(path), columns, np.arange(1, len(headings) + 1, dtype=np.int32))


def _is_block(lines: list[str]) -> bool:
    lists = [line for line in lines[1:] if line != "NA"]
    alike = len(lists) > 1 and len({line.count(",") for line in lists}) == 1
    return alike and bool(re.fullmatch(HEADING, lines[0].encode())) and any(map(OUTCOMES.fullmatch, lists))


def _named(lines: list[list[str]]) -> dict[str, list[str]]:
    """Papers order their lines differently. Outcomes are 1 and 0, and there are more questions than concepts."""
    if len(lines) > 3:
        return {name: own for name, own in zip(PYKT_LINES, lines, strict=False) if set(own) != {"NA"}}
    outcomes = max(reversed(lines), key=lambda own: sum(bool(OUTCOMES.fullmatch(line)) for line in own))
    ids = sorted((own for own in lines if own is not outcomes), key=lambda own: -len(set(",".join(own).split(","))))
    return dict(zip(PYKT_LINES, ids, strict=False)) | {"responses": outcomes}
