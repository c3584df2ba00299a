"""Read a plain exam sheet, whose rows and columns are told apart by their names and cells."""

import re

import numpy as np
import pyarrow as pa

from ...errors import InputError
from .cells import read_options, without_missing
from .columns import SHEET_NEEDS, USUAL_NAMES, find, fitting, recognise
from .context import Context
from .keys import VERSION_NAMES
from .outcomes import RIGHT, WRONG
from .points import POINTS, UNGRADED, number, split_maximum
from .sheet import QuestionColumns, Sheet, unfold
from .sheet_columns import (
    BACKGROUND,
    CODES,
    NOT_QUESTIONS,
    TOTALS,
    grouped_questions,
    keyed_questions,
    named_questions,
    numbered,
    scored_questions,
    stem,
    with_header,
)
from .sheet_rows import (
    ABSENT,
    KEY_ROW,
    LabelledRows,
    expand_frequencies,
    find_key_rows,
    label_rows,
    refuse_odd_rows,
    without_bystanders,
)
from .students import FIRST_NAME, LAST_NAME, WHOLE_NAME, identify, number_rows
from .tables import Column, Table, matching

STUDENT_ROLES = ("student", "group", "quiz", "time")
Headings = dict[str, dict[str, str]]
"""By question, the column of its score, option or key."""


def read_exam(table: Table, context: Context) -> Table | None:
    """The sheet with a row per answer. None if the table is no sheet."""
    schema = context.schema
    named = [name for name in schema.question or [] if find(table, name) and not fitting([name], VERSION_NAMES)]
    if named or fitting(table.names, USUAL_NAMES["question"]) or len(table.names) < 3:
        return None
    table = with_header(table)
    _require_header(table)
    roles = {role: names[0] for role, names in recognise(table, schema, wanted=STUDENT_ROLES).roles.items()}
    taken = {*roles.values(), *(find(table, name) for name in (*(schema.extra or []), *(schema.ignore or [])))}
    free = [name for name in table.names if name not in taken]
    others = set(fitting(free, NOT_QUESTIONS)) - context.questions
    candidates = named_questions(table, free, context) or [name for name in free if name not in others]
    if not candidates:
        return None

    rows = label_rows(table, _label_columns(table, roles, context), candidates)
    students = table.take(np.flatnonzero(~rows.others)).noting(*rows.describe())
    parts = _find_questions(table, students, rows, candidates, context)
    if not parts:
        return None
    answers = [students.column(own.get("score") or own["option"], checked=False) for own in parts.values()]
    label = rows.label.take(np.flatnonzero(~rows.others))
    refuse_odd_rows(label, answers, _usual_cells(parts, rows, context))
    if len(label.values):
        students = without_bystanders(students, label, answers)
    students, roles["student"] = _find_students(students, parts, roles, context)
    if len(students) and "time" not in roles:
        column = students.column(roles["student"])
        column.refuse(
            np.bincount(column.codes[~column.blank], minlength=1) > 1,
            "stands on several rows. Give each student an id of their own, and name that column with --student.",
        )
    key_of, version = find_key_rows(students, rows, [own["option"] for own in parts.values() if "option" in own])
    questions = [_question(name, own, table, students, rows, key_of) for name, own in parts.items()]
    return unfold(students, Sheet("an exam sheet", questions, roles | version), context)


def _require_header(table: Table) -> None:
    if re.fullmatch(KEY_ROW, table.names[0], re.I) and any(re.fullmatch(r"\w#\d+", name) for name in table.names):
        raise InputError(
            f"{table.source} begins with the key, and has no header. Add a first row that names every column, "
            "such as Name,ID,Score,Q1,Q2."
        )


def _begins_with_question(table: Table, context: Context) -> bool:
    first, second = table.names[:2]
    return first in context.questions or (stem(first) is not None and stem(first) == stem(second))


def _label_columns(table: Table, roles: dict[str, str], context: Context) -> list[str]:
    """Those that may say what a row is."""
    student = [roles["student"]] if "student" in roles else []
    first = [] if _begins_with_question(table, context) else table.names[:1]
    return list(dict.fromkeys([*student, *first, *fitting(table.names, f"{WHOLE_NAME}|{FIRST_NAME}|{LAST_NAME}")]))


def _usual_cells(parts: Headings, rows: LabelledRows, context: Context) -> str:
    """A pattern for what students' cells mostly hold."""
    usual = [RIGHT, WRONG, ABSENT, *CODES, *map(re.escape, context.schema.missing or [])]
    if not all("score" in own for own in parts.values()):
        return "|".join([*usual, r"\pL|\d"])
    maxima = rows.maxima.any() or any(split_maximum(own["score"])[1] for own in parts.values())
    points = [r"-?\d+([.,]([05]|25|75)0*)?", UNGRADED] if maxima or context.schema.pass_mark is not None else []
    return "|".join([*usual, *points])


def _cell(table: Table, name: str, rows: np.ndarray) -> str | None:
    """The cell in the first of the marked rows."""
    return (table.cells[name][rows.argmax()].as_py() or "").strip() or None if rows.any() else None


def _find_questions(table: Table, students: Table, rows: LabelledRows, names: list[str], context: Context) -> Headings:
    if not rows.keys.any() and (groups := grouped_questions(names if context.schema.question_columns else table.names)):
        return groups
    columns = [without_missing(students.column(name, checked=False)) for name in names]
    columns = [
        column for column in columns if len(column.values) or (context.later and column.name in context.questions)
    ]
    if rows.keys.any():
        stated = {name: without_missing(rows.key_table.column(name, False)) for name in names}
        keys = {name for name, own in stated.items() if len(own.values) and not matching(own.values, KEY_ROW).any()}
        if not keys:
            raise InputError(f"{table.source}: the key row is blank. Put each question's right option in it.")
        return {name: {"option": name} for name in keyed_questions(columns, keys)}
    if _are_options(known := [column for column in columns if column.name in context.questions], context):
        return {column.name: {"option": column.name} for column in known}

    if not _begins_with_question(table, context):
        columns = [column for column in columns if column.name != table.names[0] or not _is_id(column)]
    with_maximum = [c.name for c in columns if split_maximum(c.name)[1] or _cell(table, c.name, rows.maxima)]
    if context.schema.question_columns:
        chosen = [column.name for column in columns]
    elif len(with_maximum) > 1:
        graded = {*with_maximum, *numbered(scored_questions(columns, context))}
        chosen = [name for name in names if name in graded and not fitting([split_maximum(name)[0]], TOTALS)]
    else:
        chosen = scored_questions(columns, context)
        if len(chosen) < 2 - context.later or _is_long(students, chosen):
            return {}
    if len(with_maximum) < 2 and context.schema.pass_mark is None:
        _refuse_options([column for column in columns if column.name in chosen])
    titles = [split_maximum(name)[0] for name in chosen]
    return {
        title if titles.count(title) == 1 else name: {"score": name} for title, name in zip(titles, chosen, strict=True)
    }


def _are_options(columns: list[Column], context: Context) -> bool:
    """Whether the cells are choices for keys that stand elsewhere, and not outcomes."""
    if not columns or not context.has_keys:
        return False
    values = pa.concat_arrays([read_options(column, context.schema.missing).values for column in columns])
    return not matching(values, f"{RIGHT}|{WRONG}").all() or context.options.issuperset(values.to_pylist())


def _refuse_options(columns: list[Column]) -> None:
    """Numbers from 1 with never a 0 are numbered options, which a pass mark would misread."""
    if all(matching(column.values, "[1-9]").all() for column in columns):
        for column in columns:
            column.refuse(matching(column.values, "[2-5]"), f"looks like an option, and there is no key. {SHEET_NEEDS}")


def _is_long(table: Table, chosen: list[str]) -> bool:
    """A table of answers whose question column has an unusual name may also have some columns of 1 and 0."""
    first = table.column((fitting(table.names, USUAL_NAMES["student"]) or table.names)[0], checked=False)
    repeats = first.name not in chosen and not fitting([first.name], BACKGROUND) and not _is_id(first)
    return repeats and len(numbered(chosen)) < 2


def _is_id(column: Column) -> bool:
    return 2 * len(column.values) > len(column.codes) and not matching(column.values, f"{RIGHT}|{WRONG}").all()


def _find_students(table: Table, parts: Headings, roles: dict[str, str], context: Context) -> tuple[Table, str]:
    """Those of the column with a usual name, or of the first if it looks like ids, or of any other that does."""
    if "student" in roles:
        return table, roles["student"]
    used = [name for own in parts.values() for name in own.values()]
    first = table.column(table.names[0], checked=False)
    is_number = matching(first.values, rf"-?{POINTS}").all()
    if (first.name in used or is_number) and (expanded := expand_frequencies(table, [table.column(n) for n in used])):
        return number_rows(expanded, context)
    is_other = first.name in (*used, *roles.values()) or fitting([first.name], f"{BACKGROUND}|{FIRST_NAME}|{LAST_NAME}")
    if is_other or not _is_id(first) or (first.name and fitting([first.name], TOTALS)):
        return identify(table, context)
    name = first.name or "student"
    return table if first.name else table.with_cells({name: table.cells[""]}), name


def _question(
    name: str, parts: dict[str, str], table: Table, students: Table, rows: LabelledRows, key_of: np.ndarray | None
) -> QuestionColumns:
    heading = parts.get("score") or parts["option"]
    score, option, key = (students.column(parts[p]) if p in parts else None for p in ("score", "option", "key"))
    if key_of is not None:
        key = rows.key_table.column(heading).take(key_of)
    maximum = split_maximum(heading)[1]
    if score and (stated := _cell(table, heading, rows.maxima)):
        if not re.fullmatch(POINTS, stated):
            table.column(heading).fail(int(rows.maxima.argmax()), "the maximum is not a number. Correct it.")
        maximum = number(stated)
    return QuestionColumns(name, score, maximum if score else None, option, key, _cell(table, heading, rows.topics))
