"""Turn a sheet, with a row per student and some columns for each question, into a row per answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..limits import MAX_OPTIONS
from ..log import UNKNOWN
from . import cells
from .columns import find
from .context import Context
from .omissions import choose_blanks, describe_blanks
from .outcomes import RIGHT, WRONG, read_outcomes
from .points import UNGRADED, grade_points
from .schema import Blanks, Schema
from .students import refuse_shared_students
from .tables import Column, Conventions, Table, counted, listed, matching

MOST_WORDINGS, LONGEST_WORDING = 12, 200  # beyond these, the answers to a question were typed and not chosen
SCORES_ADVICE = (
    "If the cells are points, add a row called 'Maximum' with each question's full marks, or give one lowest score "
    "for all with --pass-mark. If the column is no question, pass it to --ignore."
)


@dataclass(frozen=True)
class QuestionColumns:
    """What a sheet says of one question, with an entry for each of its rows."""

    name: str
    score: Column | None = None  # outcomes, or points if there is a maximum
    maximum: float | np.ndarray | None = None
    option: Column | None = None
    key: Column | None = None
    topic: str | None = None

    @property
    def headings(self) -> list[str]:
        return [self.name, *(column.name for column in (self.score, self.option, self.key) if column)]


@dataclass(frozen=True)
class Sheet:
    name: str  # what kind of file it is, for the notes
    questions: list[QuestionColumns]
    roles: dict[str, str] = field(default_factory=dict)  # the columns about a whole row: student, time, version...
    blanks: Blanks | None = None  # where the layout itself says what a blank is


@dataclass(frozen=True)
class Grid(Column):
    """The cells of all the questions, row after row, as one column."""

    headings: Sequence[str] = ()

    def fail(self, row: int, problem: str) -> NoReturn:
        Column.fail(replace(self, name=self.headings[row % len(self.headings)]), row, problem)


def unfold(table: Table, sheet: Sheet, context: Context) -> Table:
    """A row for each answer and omission. `table` has only students' rows."""
    schema = context.schema
    ignored = {find(table, name) or name for name in schema.ignore or []}
    sheet = replace(sheet, questions=[own for own in sheet.questions if ignored.isdisjoint(own.headings)])
    shape = len(table), len(sheet.questions)
    if not len(table) or not sheet.questions:
        lacking = "graded question" if len(table) else "student who has answered"
        raise InputError(f"{table.source} is {sheet.name} with no {lacking}. Export it again once there is one.")
    student = cells.read_ids(table, [sheet.roles["student"]])
    refuse_shared_students(student)
    numbers = np.repeat(table.row_numbers, shape[1])
    score, option, key = (_grid(table, sheet.questions, part, numbers) for part in ("score", "option", "key"))
    scored = np.tile([own.score is not None for own in sheet.questions], len(table))
    chosen = np.tile([own.option is not None for own in sheet.questions], len(table))

    coded = np.where(scored, _coded(score, schema), _coded(option, schema))
    no_option = cells.without_missing(option, schema.missing).blank
    ungraded = score.matches(UNGRADED)
    score, right, notes = _grade(score, sheet, schema, shape)
    ungraded = (ungraded | (scored & score.blank & ~no_option)) & ~coded
    blank = score.blank & no_option & ~coded & ~ungraded
    passed_over = chosen & option.blank & ~score.blank & ~right  # graded, so it was set, but nothing was entered
    blanks = schema.blanks or sheet.blanks or choose_blanks(blank.reshape(shape))
    omitted = passed_over | (blank & (blanks == "wrong"))
    kept = omitted | ~(coded | ungraded | blank)
    notes += describe_blanks(student, omitted.reshape(shape), (blank & ~omitted).sum(), (blank & omitted).any())
    for marked, what in ((coded, "with a code for no answer (--missing)"), (ungraded, "with no grade yet")):
        notes += [f"Left out {counted(marked.sum(), 'cell')} {what}."] if marked.any() else []
    if not kept.any():
        raise InputError(f"{table.source} is {sheet.name} with no graded answer. Export it again once there is one.")
    if scored.all() and chosen.any():
        option, key, more = _only_choices(option, key, sheet, context)
        notes += more

    grids = {"correct": score, "option": option, "key": key}
    if omitted.any():
        grids["omitted"] = replace(score, values=pa.array(["0", "1"]), codes=omitted.astype(np.int32))
    long = {name: (own, np.tile(own.codes, shape[0])) for name, own in _about_questions(table, sheet).items()}
    long |= {name: (grid, grid.codes) for name, grid in grids.items() if len(grid.values)}
    students = _student_columns(table, sheet, schema, reserved=set(long))
    conventions = _conventions(table, sheet, list(long), None if sheet.blanks else blanks)
    notes = [*_describe(table, sheet, list(students), conventions), *notes]
    long = {name: (own, np.repeat(own.codes, shape[1])) for name, own in students.items()} | long
    numbers = numbers[kept]
    columns = {
        name: Column(table.source, name, own.values, codes[kept], numbers, table.parts).compacted().checked()
        for name, (own, codes) in long.items()
    }
    return replace(table, cells={}, joined=columns, row_numbers=numbers, conventions=conventions).noting(*notes)


def _grid(table: Table, questions: list[QuestionColumns], part: str, row_numbers: np.ndarray) -> Grid:
    codes = np.full((len(questions), len(table)), UNKNOWN, np.int32)
    values, start = [pa.array([], pa.string())], 0
    for at, question in enumerate(questions):
        if column := getattr(question, part):
            np.add(column.codes, start, out=codes[at], where=~column.blank)
            values.append(column.values)
            start += len(column.values)
    headings = [question.name for question in questions]
    grid = Grid(table.source, part, pa.concat_arrays(values), codes.T.ravel(), row_numbers, table.parts, headings)
    return grid.respell(grid.values)


def _coded(grid: Grid, schema: Schema) -> np.ndarray:
    return grid.marked(cells.among(grid, schema.missing))


def _grade(score: Grid, sheet: Sheet, schema: Schema, shape: tuple[int, int]) -> tuple[Grid, np.ndarray, list[str]]:
    """The outcomes as text, which of them are right, and notes."""
    no_score = matching(score.values, f"{cells.MISSING}|{UNGRADED}") | cells.among(score, schema.missing)
    score = score.respell(pc.if_else(no_score, None, score.values))
    if all(own.maximum is None for own in sheet.questions):
        return score, read_outcomes(score, schema, SCORES_ADVICE) == 1, []
    maxima = (np.nan if own.maximum is None else own.maximum for own in sheet.questions)
    maximum = np.column_stack([np.broadcast_to(own, shape[0]) for own in maxima]).ravel()
    unstated = np.isnan(maximum)
    if (too_high := unstated & ~score.blank & ~score.matches(f"{RIGHT}|{WRONG}")).any():
        score.fail(int(too_high.argmax()), "other questions state their maximum, and this one does not. Add it.")
    outcomes, notes = grade_points(score, np.where(unstated, 1, maximum), schema)
    return outcomes, outcomes.matches(RIGHT), notes


def _only_choices(option: Grid, key: Grid, sheet: Sheet, context: Context) -> tuple[Grid, Grid, list[str]]:
    """Where scores give the outcomes, typed answers are set aside, and so are more options than a log can hold."""
    typed = np.array([own.option is not None and _looks_typed(own.option) for own in sheet.questions])
    cell = np.arange(len(option.codes))
    option, key = (grid.take(np.where(typed[cell % len(typed)], UNKNOWN, cell)) for grid in (option, key))
    if len(context.options.union(option.values.to_pylist(), key.values.to_pylist())) > MAX_OPTIONS:
        nothing = np.full(len(cell), UNKNOWN)
        note = f"The answers have over {MAX_OPTIONS} different wordings, so only their outcomes are used."
        return option.take(nothing), key.take(nothing), [note]
    names = listed(sheet.questions[at].name for at in np.flatnonzero(typed))
    return option, key, [f"The answers to {names} look typed, so only their outcomes are used."] if names else []


def _looks_typed(option: Column) -> bool:
    return len(option.values) > MOST_WORDINGS or (pc.utf8_length(option.values).to_numpy() > LONGEST_WORDING).any()


def _about_questions(table: Table, sheet: Sheet) -> dict[str, Column]:
    """Columns with an entry for each question."""
    cells = {"question": pa.array([own.name for own in sheet.questions])}
    if any(own.topic for own in sheet.questions):
        cells["topic"] = pa.array([own.topic for own in sheet.questions])
    about = Table(table.source, {}, np.zeros(len(sheet.questions), np.int32)).with_cells(cells)
    return {name: about.column(name) for name in cells}


def _student_columns(table: Table, sheet: Sheet, schema: Schema, reserved: set[str]) -> dict[str, Column]:
    named = (find(table, name) for name in schema.extra or [])
    names = [name for name in (*sheet.roles.values(), *named) if name is not None]
    if clash := reserved.intersection(names):
        raise InputError(f"{table.source}: in a sheet, the name {listed(clash)} is reserved. Rename that column.")
    return {name: table.column(name) for name in names}


def _conventions(table: Table, sheet: Sheet, made: list[str], blanks: Blanks | None) -> Conventions:
    roles = {"concepts" if name == "topic" else name: [name] for name in made}
    roles |= {role: [name] for role, name in sheet.roles.items()}
    if (version := roles.pop("version", None)) and len(table.column(version[0]).values) > 1:
        roles["question"] += version
    return Conventions(roles=roles, blanks=blanks, is_sheet=True)


def _describe(table: Table, sheet: Sheet, about_students: list[str], conventions: Conventions) -> list[str]:
    names = [own.name for own in sheet.questions]
    shown = listed(names) if len(names) <= 12 else f"{listed(names[:8])} and so on to {listed(names[-1:])}"
    size = f"{counted(len(table), 'row')} and {counted(len(names), 'question')}"
    notes = [f"{table.source}: {sheet.name}, with {size}: {shown}."]
    used = {"", *about_students, *(name for own in sheet.questions for name in own.headings)}
    if unused := [name for name in table.names if name not in used]:
        notes.append(f"Not taken for questions: {listed(unused, most=30)}.")
    if version := conventions.roles["question"][1:]:
        notes.append(f"The exam has several versions, so each question is kept apart by its {listed(version)}.")
    return notes
