"""Turn an exam sheet, with a row per student and a column per question, into a row per answer."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...errors import InputError
from .cells import among, without_missing
from .columns import USUAL_NAMES, find, fitting, recognise
from .outcomes import HIGH_CODES, RIGHT, WRONG
from .schema import Schema
from .tables import Column, Table, listed, matching

KEY_ROW = r"(answer|master)?[ _-]?key:?|(correct|right)([ _-]?(answer|option|response)s?)?:?|answers?:?|solutions?:?"
NOT_QUESTIONS = (
    "(total|sum|raw|final)?(score|marks?|points|grade|total|sum|percent(age)?|correct)?"
    "|(first|last|sur|full)?name|id|email|remarks?|comments?|notes?"
)
STUDENT_ROLES = ("student", "group", "quiz", "time")


def unfold_exam(table: Table, schema: Schema) -> Table | None:
    """The sheet's long form, without its unanswered cells. None if the table is not an exam sheet.

    With a key row the cells are the options chosen. Without one they must be outcomes, such as 1 and 0.
    """
    named = [name for name in schema.question or [] if find(table, name)]
    if named or fitting(table.names, USUAL_NAMES["question"]) or len(table.names) < 3 or not len(table):
        return None
    roles = recognise(table, schema, wanted=STUDENT_ROLES).roles
    student = table.column(roles.get("student", table.names[:1])[0])
    carried = [student.name, *(names[0] for names in roles.values()), *(find(table, n) for n in schema.extra or [])]
    set_aside = {*carried, *(find(table, name) for name in schema.ignore or []), *fitting(table.names, NOT_QUESTIONS)}
    questions = [without_missing(table.column(name)) for name in table.names if name not in set_aside]

    labels = (student, table.column(table.names[0]))
    key_rows = np.flatnonzero(
        np.any([label.spread(matching(label.values, KEY_ROW), False) for label in labels], axis=0)
    )
    if len(key_rows) > 1:
        student.fail(key_rows[1], "a second key row. Put each version of the exam in columns of its own.")
    if len(key_rows):
        questions = [c for c in questions if not c.blank[key_rows[0]] and not matching(c.values, KEY_ROW).any()]
    elif len(student.values) < len(table) or not _are_scored(questions, schema):
        return None
    if not questions:
        raise InputError(f"{table.source}: the key row is blank. Put each question's right option in it.")
    if "time" not in roles:
        student.refuse(
            np.bincount(student.codes[~student.blank], minlength=1) > 1,
            "stands on several rows. Give each student an id of their own, and name that column with --student.",
        )
    cells = {name: table.cells[name] for name in carried if name is not None}
    if "student" not in roles:
        cells = {"student": cells.pop(student.name)} | cells
    notes = [f"{table.source}: an exam sheet with {len(questions)} questions, read as one row per answer."]
    if unused := [name for name in table.names if name not in {*carried, *(column.name for column in questions)}]:
        notes.append(f"Not taken for questions: {listed(unused)}.")
    return _long_form(replace(table, cells=cells, notes=(*table.notes, *notes)), questions, key_rows)


def _are_scored(questions: list[Column], schema: Schema) -> bool:
    """Whether the cells are outcomes. The usual codes for no answer pass too, so that a message can name them."""
    outcome = f"{RIGHT}|{WRONG}" + (r"|\d+([.,]\d+)?" if schema.pass_mark is not None else "")
    codes = [*(schema.missing or []), "-1", "-9", "-99", *map(str, HIGH_CODES)]
    return len(questions) > 1 and all((matching(c.values, outcome) | among(c, codes)).all() for c in questions)


def _long_form(students: Table, questions: list[Column], key_rows: np.ndarray) -> Table:
    starts = np.cumsum([0, *(len(column.values) for column in questions[:-1])])
    texts = pa.concat_arrays([column.values for column in questions])
    grid = np.column_stack([column.codes for column in questions])
    answered = grid >= 0
    answered[key_rows] = False
    row, question = np.nonzero(answered)

    long = {"question": pa.array([column.name for column in questions]).take(question)}
    long["option" if len(key_rows) else "correct"] = texts.take(grid[row, question] + starts[question])
    if len(key_rows):
        long["key"] = texts.take(grid[key_rows[0], question] + starts[question])
    table = students.take(row)
    return replace(table, cells=table.cells | {name: pa.chunked_array([cells]) for name, cells in long.items()})
