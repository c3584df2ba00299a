"""Tables of text, whatever they were read from, and their columns as distinct values plus codes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..limits import MAX_CELL_LENGTH, MAX_ROWS
from ..log import UNKNOWN
from .schema import Blanks, DateOrder, ElapsedUnit

FORMULA_ERRORS = pa.array(["#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"])

Roles = dict[str, list[str]]
"""The columns that play each role. Only a question or an answer id may take several."""


@dataclass(frozen=True)
class Conventions:
    """What a table's layout settles that its column names alone would leave open."""

    name: str = ""
    roles: Roles = field(default_factory=dict)
    misleading: tuple[str, ...] = ()  # columns whose names suggest a role that they do not play
    date_order: DateOrder | None = None
    elapsed_unit: ElapsedUnit | None = None
    concept_separator: str | None = None
    blanks: Blanks | None = None
    is_sheet: bool = False  # it had a row for each student, so its answers have no order


class Parts(NamedTuple):
    """The files of a table that was stacked from several."""

    names: list[str]
    rows_before: np.ndarray

    def of(self, row_numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.rows_before, row_numbers) - 1


@dataclass(frozen=True)
class Column:
    """A column as its distinct values and a code for each row, so that parsing costs nothing per row."""

    source: str
    name: str
    values: pa.Array
    codes: np.ndarray  # int32, UNKNOWN for a blank cell
    row_numbers: np.ndarray  # where each row stands in the source, for messages
    parts: Parts | None = None

    @property
    def blank(self) -> np.ndarray:
        return self.codes == UNKNOWN

    def spread(self, per_value: np.ndarray, blank: float) -> np.ndarray:
        """Turn one result for each distinct value into one for each row."""
        return np.append(per_value, np.array(blank, per_value.dtype))[self.codes]

    def respell(self, values: pa.Array) -> Self:
        """Replace each distinct value. Those that become equal share a code, and empty ones become blank."""
        encoded = pc.if_else(pc.equal(values, ""), None, values).dictionary_encode()
        if len(encoded.dictionary) == len(values):  # no two became one, so the codes stand
            return replace(self, values=encoded.dictionary)
        codes = self.spread(encoded.indices.fill_null(UNKNOWN).to_numpy(), UNKNOWN)
        return replace(self, values=encoded.dictionary, codes=codes)

    def take(self, rows: np.ndarray) -> Self:
        """The given rows, without the values that none of them holds. Position UNKNOWN gives a blank."""
        codes = np.append(self.codes, np.int32(UNKNOWN))[rows]
        return replace(self, codes=codes, row_numbers=np.append(self.row_numbers, np.int32(0))[rows]).compacted()

    def compacted(self) -> Self:
        """The column without the values that no row holds."""
        used = np.zeros(len(self.values) + 1, bool)
        used[self.codes] = True
        return self.respell(pc.if_else(used[:-1], self.values, None))

    def refuse(self, bad_values: np.ndarray, problem: str) -> None:
        """Stop at the first row that holds one of the marked values, if there is one."""
        if bad_values.any():
            row = int(self.spread(bad_values, False).argmax())
            self.fail(row, f"{quoted(self.values[self.codes[row]].as_py())} {problem}")

    def fail(self, row: int, problem: str) -> NoReturn:
        source, number = self.source, self.row_numbers[row]
        if self.parts:
            part = self.parts.of(number)
            source, number = self.parts.names[part], number - self.parts.rows_before[part]
        raise InputError(f"{source}, column {quoted(self.name)}, data row {number}: {problem}")

    def checked(self) -> Self:
        """The column, unless it holds a cell that no role could use."""
        too_long = pc.utf8_length(self.values).to_numpy() > MAX_CELL_LENGTH
        self.refuse(too_long, f"is longer than the limit of {MAX_CELL_LENGTH:,} characters. Shorten it.")
        broken = pc.is_in(self.values, FORMULA_ERRORS).to_numpy(zero_copy_only=False)
        self.refuse(broken, "is a formula's error. Repair the cell, or pass the column to --ignore.")
        return self

    def matches(self, pattern: str) -> np.ndarray:
        """Which rows match a regular expression."""
        return self.marked(matching(self.values, pattern))

    def marked(self, values: np.ndarray) -> np.ndarray:
        """Which rows hold one of the marked values."""
        return self.spread(values, False) if values.any() else np.zeros(len(self.codes), bool)

    def text(self, rows: np.ndarray | slice = slice(None)) -> pa.Array:
        """The cells of those rows. A blank is null."""
        codes = self.codes[rows]
        return self.values.take(pa.array(codes, mask=codes == UNKNOWN))


@dataclass(frozen=True)
class Table:
    """Named columns of text as it was written. An empty cell is null."""

    source: str
    cells: dict[str, pa.ChunkedArray]
    row_numbers: np.ndarray  # int32, from 1 for the row below the header
    joined: dict[str, Column] = field(default_factory=dict)  # columns looked up in other tables, or in a sheet
    notes: tuple[str, ...] = ()
    legacy_encoding: str | None = None  # of a text file that is not Unicode
    conventions: Conventions = field(default_factory=Conventions)
    parts: Parts | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> list[str]:
        return [*self.cells, *self.joined]

    def column(self, name: str, checked: bool = True) -> Column:
        """The column, without the spaces around its values. One that is only looked at need not be `checked`."""
        if name in self.joined:
            return self.joined[name]
        if (column := self._looked_at.get(name)) is None:
            encoded = self.cells[name].dictionary_encode().combine_chunks()
            codes = encoded.indices.fill_null(UNKNOWN).to_numpy()
            column = Column(self.source, name, encoded.dictionary, codes, self.row_numbers, self.parts)
            column = column.respell(pc.utf8_trim_whitespace(column.values))
        return column.checked() if checked else self._looked_at.setdefault(name, column)

    @cached_property
    def _looked_at(self) -> dict[str, Column]:
        return {}

    def with_rows(self) -> Self:
        if not len(self):
            raise InputError(f"{self.source} has no rows below its header. It needs a row for each answer.")
        return self

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            cells={name: cells.take(rows) for name, cells in self.cells.items()},
            row_numbers=self.row_numbers[rows],
            joined={name: column.take(rows) for name, column in self.joined.items()},
        )

    def without(self, rows: np.ndarray, reason: str) -> Self:
        """The table without the marked rows, and with a note of how many were left out."""
        if not rows.any():
            return self
        return self.take(np.flatnonzero(~rows)).noting(f"Left out {counted(rows.sum(), 'row')}: {reason}.")

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def with_cells(self, columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> Self:
        """The table with these columns added or replaced."""
        chunked = {name: pa.chunked_array([own]) if isinstance(own, pa.Array) else own for name, own in columns.items()}
        return replace(self, cells=self.cells | chunked)

    def following(self, conventions: Conventions) -> Self:
        return replace(self, conventions=conventions)

    def join(self, columns: Iterable[Column], rows: np.ndarray) -> Self:
        """Add another table's columns, given the row there for each row here. A name that is here already stays."""
        added = {column.name: column.take(rows) for column in columns if column.name not in self.names}
        return replace(self, joined=self.joined | added)

    def to_frame(self) -> pd.DataFrame:
        """The table's own columns, which for a sheet are all that it was unfolded into."""
        unfolded = {name: column.text() for name, column in self.joined.items() if self.conventions.is_sheet}
        return pa.table(unfolded | self.cells).to_pandas()


def distinct_names(header: Iterable[object]) -> list[str]:
    """Column names without outer spaces. A name's second use gets the suffix `#2`."""
    uses: Counter[str] = Counter()
    names = []
    for name in ("" if cell is None else str(cell).strip() for cell in header):
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name}#{uses[name]}")
    return names


def check_size(source: Path | str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Use a sample of the students.")


def unreadable(path: Path, error: object) -> InputError:
    cause = " ".join(line[:160] for line in str(error).splitlines()[:3])
    return InputError(f"{path} cannot be read as a table ({cause}). Repair the file, or export it again.")


def quoted(text: str) -> str:
    """A user's text, safe and short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[str], most: int = 12) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def filled(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy()


def matching(values: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which values match a regular expression from end to end, in either letter case."""
    found = pc.match_substring_regex(values, f"(?i)^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)
