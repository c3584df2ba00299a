"""Open the table of questions, which may also be a Q-matrix, a row of keys, or a list with no ids."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..log import UNKNOWN
from .columns import USUAL_NAMES, find, fitting, recognise
from .formats import open_table
from .outcomes import ONE, ZERO
from .schema import Schema
from .sheet_columns import numbered, with_header
from .tables import Conventions, Table, listed, matching
from .text import Encoding

ATTRIBUTES = r"(is|has).*|active|scored|anchor|pilot|calculator|weight|points|part|difficulty|key|answer"


def open_question_table(paths: list[Path], answers: Table, schema: Schema, encoding: Encoding) -> Table | None:
    """One table with a column of question ids. `answers` is the training table as it was written."""
    tables = [_with_ids(_upright(with_header(open_table(path, encoding)), answers), answers, schema) for path in paths]
    tables = [_with_concepts(table, schema) for table in tables]
    if not tables:
        return None
    first, *others = tables
    for other in others:
        ids = [table.column(_id_name(table, schema)).text() for table in (first, other)]
        rows = pc.index_in(*ids).fill_null(UNKNOWN).to_numpy()
        columns = (other.column(name) for name in other.names if name != _id_name(other, schema))
        first = first.join(columns, rows).noting(*other.notes, f"{other.source} was joined to {first.source}.")
    return first


def _id_name(table: Table, schema: Schema) -> str:
    return recognise(table, schema, wanted=("question",)).roles["question"][0]


def _upright(table: Table, answers: Table) -> Table:
    """A single row of keys under the sheet's own header, as a row for each question."""
    names = [name for name in table.names if name in answers.names]
    if len(table) != 1 or len(names) < 3 or fitting(table.names, USUAL_NAMES["question"]):
        return table
    names = numbered(names) or names
    cells = {
        "question": pa.array(names),
        "key": pa.array([table.cells[name][0].as_py() for name in names], pa.string()),
    }
    return replace(table, cells={}, row_numbers=np.ones(len(names), np.int32)).with_cells(cells)


def _with_ids(table: Table, answers: Table, schema: Schema) -> Table:
    """The ids are in a column of any name that holds the sheet's headings, or else the rows follow those headings."""
    roles = recognise(table, schema, wanted=("question",)).roles
    if not len(table):
        return table
    named = roles.get("question") or fitting(table.names, "id")
    first = table.column((named or table.names)[0], checked=False)
    ids, headings = first.text().to_pylist(), with_header(answers).names
    name, series = first.name or "question", numbered(headings)
    in_sheet = not set(ids).isdisjoint(headings) and len(first.values) == len(table)
    only_counts = ids == [str(row + 1) for row in range(len(table))]
    if not in_sheet and len(series) == len(table) > 2 and (only_counts or len(first.values) < len(table)):
        name = name if only_counts else "question"
        table = table.with_cells({name: pa.array(series)})
        table = table.noting(f"{table.source} does not name its questions, so its rows are {listed(series)}.")
    elif not first.name:
        table = table.with_cells({name: table.cells[""]})
    elif not named and not in_sheet:
        raise InputError(
            f"{table.source} has no question column among {listed(table.names)}. Add one called 'question'."
        )
    roles = {"question": roles.get("question", [name])}
    others = [own for own in table.names if own not in ("", *roles["question"])]
    if len(others) == 1 and (in_sheet or len(series) == len(table)):
        roles["key"] = fitting(others, "x|answer|correct")  # R calls a vector x
    return table.following(Conventions(roles=roles))


def _with_concepts(table: Table, schema: Schema) -> Table:
    """A Q-matrix has a column of 1 and 0 for each concept. They become a list for each question."""
    roles = recognise(table, schema, wanted=("question", "key")).roles
    named = [*(schema.extra or []), *(schema.ignore or []), *fitting(table.names, ATTRIBUTES)]
    taken = {"", *(find(table, name) for name in named), *(name for names in roles.values() for name in names)}
    columns = [table.column(name, checked=False) for name in table.names if name not in taken]
    matrix = [own for own in columns if len(own.values) and matching(own.values, f"{ONE}|{ZERO}|true|false").all()]
    if len(matrix) < 2 or find(table, schema.concepts or "") or fitting(table.names, USUAL_NAMES["concepts"]):
        return table
    marked = np.column_stack([column.matches(f"{ONE}|true") for column in matrix])
    if marked.any(axis=1).mean() < 0.9:  # flags, which leave many questions unmarked
        return table
    names = np.array([column.name for column in matrix], object)
    rest = replace(table, cells={name: cells for name, cells in table.cells.items() if name not in names})
    lists = pa.array([json.dumps(names[row].tolist()) for row in marked])
    return rest.with_cells({"concepts": lists}).noting(f"{table.source}: a Q-matrix of the concepts {listed(names)}.")
