"""Moodle: a quiz's Grades or Responses report, with a row for each attempt."""

import re

import numpy as np
import pyarrow.compute as pc

from ....errors import InputError
from ..cells import without_missing
from ..columns import fitting
from ..context import Context
from ..points import POINTS, number
from ..sheet import QuestionColumns, Sheet, unfold
from ..students import LAST_NAME, attempt_roles
from ..tables import Table, filled

QUESTION = re.compile(rf"(\w{{1,2}}\.? \d+) ?/({POINTS})")  # Q. 1 /1.00, with another letter in other languages
GRADE = re.compile(rf"[^\W\d]{{3,}} ?/{POINTS}")
UNFINISHED = "in progress|overdue|never submitted"


def read(table: Table, context: Context) -> Table | None:
    grades = [name for name in table.names if GRADE.fullmatch(name)]
    marks = [match for name in table.names if (match := QUESTION.fullmatch(name))]
    responses, states = fitting(table.names, r"response\d+"), fitting(table.names, "state|status")
    about = [name for name in table.names if name not in grades and not QUESTION.fullmatch(name)]
    if not grades or not (marks or (responses and states)) or len(about) < 4:
        return None
    averages = np.sum([filled(table.cells[name]) for name in about], axis=0) < 2  # nothing but a label
    for name in fitting(table.names, LAST_NAME):
        averages |= table.column(name).matches("(overall|group) average")
    table = table.without(averages, "averages")
    unfinished = without_missing(table.column(grades[0])).blank
    if states:
        unfinished |= table.column(states[0]).matches(UNFINISHED)
    table, roles = attempt_roles(table.without(unfinished, "attempts not finished"), context, time="started(on)?")
    questions = [QuestionColumns(own[1], table.column(own[0]), number(own[2])) for own in marks if number(own[2])]
    if not marks:
        questions = [_response(table, name) for name in responses]
        table = table.noting("A response is right if it has the right answer's words. The Grades report is more exact.")
    return unfold(table, Sheet("a Moodle report", questions, roles, blanks="wrong"), context)


def _response(table: Table, heading: str) -> QuestionColumns:
    slot = re.sub(r"\D", "", heading)
    if not (keys := fitting(table.names, f"rightanswer{slot}")):
        raise InputError(
            f"{table.source} is a Moodle Responses report without the right answers. "
            "Download it with 'right answer' ticked, or download the Grades report."
        )
    option, key = (without_missing(table.column(name, checked=False)) for name in (heading, keys[0]))
    same = pc.equal(pc.utf8_lower(option.text()), pc.utf8_lower(key.text()))
    score = table.with_cells({heading: pc.if_else(same, "1", "0")}).column(heading)
    return QuestionColumns(f"Q. {slot}", score, 1.0, option, key)
