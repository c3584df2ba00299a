"""Find who each row of a sheet is."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from . import dates
from .cells import without_missing
from .columns import find, fitting, plain
from .context import Context
from .tables import Column, Table

FIRST_NAME = "(first|given|fore)names?|vorname|prénom|nombre"
LAST_NAME = "(last|sur|family)names?|nachname|nom(defamille)?|apellidos?"
EMAIL = "e?mail(address|adresse)?|username"
WHOLE_NAME = "(your|full|student|whatisyour)?name"
OTHER_ID = (
    "id|idstud(ent)?|idnumber|sid|(student|external|custom|zipgrade|case|person|subject)id|subj|case|roll(no|number)?"
)
FULL_NAME, ROW_NUMBER = "student", "student (row number)"


def identify(table: Table, context: Context) -> tuple[Table, str]:
    """The table, and its column of students: the most readable that is complete and tells the most rows apart."""
    ignored = {find(table, name) for name in context.schema.ignore or []}
    free = [name for name in table.names if name not in ignored]
    emails, others = fitting(free, EMAIL), [*fitting(free, WHOLE_NAME), *fitting(free, f"{OTHER_ID}|")]
    columns = [*map(table.column, emails), *_full_names(table, free), *map(table.column, others)]
    columns = [own for own in columns if plain(own.name) or len(own.values) == len(table)]  # as row names do
    best = max((own for own in columns if not own.blank.any()), key=lambda own: len(own.values), default=None)
    chosen = next((own for own in columns if own.name == context.schema.student), best)
    if named := find(table, context.schema.student or ""):
        chosen = table.column(named)
    if chosen is None:
        return number_rows(table, context)
    if best and len(chosen.values) < len(best.values) and not chosen.blank.any():
        chosen.refuse(
            np.bincount(chosen.codes) > 1,
            f"may stand for several students, whom {best.name!r} tells apart. Give each an id of their own.",
        )
    name = chosen.name or FULL_NAME
    return table if name in table.names else table.with_cells({name: chosen.text()}), name


def _full_names(table: Table, names: list[str]) -> list[Column]:
    """First and last names as one column, if the table has both."""
    first, last = fitting(names, FIRST_NAME), fitting(names, LAST_NAME)
    if not first or not last or FULL_NAME in table.names:
        return []
    parts = (table.column(own[0]).text().fill_null("") for own in (first, last))
    return [table.with_cells({FULL_NAME: pc.binary_join_element_wise(*parts, " ")}).column(FULL_NAME)]


def number_rows(table: Table, context: Context) -> tuple[Table, str]:
    """Row 1 of a later table is not row 1 of the first, so its numbers carry a digest of its cells."""
    prefix = ""
    if context.later:
        content = repr([cells.to_pylist() for cells in table.cells.values()])
        prefix = hashlib.sha256(content.encode()).hexdigest()[:8] + "-"
    ids = pa.array([f"{prefix}{row + 1}" for row in range(len(table))], pa.string())
    note = f"{table.source} does not name every student, so each row is a new one."
    return table.with_cells({ROW_NUMBER: ids}).noting(note), ROW_NUMBER


def attempt_roles(table: Table, context: Context, time: str = "", group: str = "") -> tuple[Table, dict[str, str]]:
    """The columns about each row of an export, which is an attempt. `time` and `group` are patterns of names.

    A time only serves to order a student's attempts, so it is not required, and is taken only where there are several.
    """
    table, student = identify(table, context)
    schema, roles = context.schema, {"student": student}
    retaken = len(table.column(student).values) < len(table)
    free = [name for name in table.names if name not in (schema.ignore or [])]
    times, groups = (fitting(free, pattern) if pattern else [] for pattern in (time, group))
    if retaken and times and _holds_dates(table, times[0], context):
        roles["time"] = times[0]
    if groups and len(table.column(groups[0]).values) > 1:
        roles["group"] = groups[0]
    named = {role: find(table, getattr(schema, role) or "") for role in ("time", "order", "group", "quiz")}
    return table, roles | {role: name for role, name in named.items() if name}


def refuse_shared_students(student: Column) -> None:
    """Sheets in one folder are one exam. A student in two of them suggests two exams with the same headings."""
    if student.parts:
        pairs = np.unique(
            np.column_stack([student.codes, student.parts.of(student.row_numbers)])[~student.blank], axis=0
        )
        files = np.bincount(pairs[:, 0], minlength=len(student.values))
        student.refuse(files > 1, "stands in several files, which may be different exams. Fit each on its own.")


def _holds_dates(table: Table, name: str, context: Context) -> bool:
    """Platforms write dates in the user's language."""
    column = without_missing(table.column(name))
    try:
        order = dates.choose_date_order(column, context.schema.date_order)
    except InputError:
        return False
    return not column.blank.any() and not np.isnan(dates.date_values(column.values, order)).any()
