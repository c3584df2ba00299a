"""Google Forms: a quiz's own CSV download, in which `Question [Score]` holds cells such as `1.00 / 2`."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from ..cells import number_values
from ..context import Context
from ..points import POINTS
from ..sheet import QuestionColumns, Sheet, unfold
from ..students import attempt_roles
from ..tables import Column, Table, matching

SCORE = rf"^(-?{POINTS}|-+|) */ *({POINTS})$"


def read(table: Table, context: Context) -> Table | None:
    # The word in brackets is in the form's language. A repeated title ends in #2, as does its score.
    titles = {name: re.sub(r" \[[^][]+\](#\d+)?$", r"\1", name) for name in table.names}
    columns = (table.column(name, checked=False) for name, title in titles.items() if title != name and title in titles)
    scores = [column for column in columns if len(column.values) and matching(column.values, SCORE).all()]
    if not scores:
        return None
    table, roles = attempt_roles(table, context, time="timestamp")
    questions = [_question(table, titles[score.name], score) for score in scores]
    graded = [question for question in questions if question.maximum]
    return unfold(table, Sheet("a Google Forms quiz", graded, roles, blanks="skip"), context)


def _question(table: Table, title: str, score: Column) -> QuestionColumns:
    points, maxima = (pc.replace_substring_regex(score.values, SCORE, part) for part in (r"\1", r"\2"))
    maximum = float(number_values(replace(score, values=maxima)).max())
    return QuestionColumns(title, score.respell(points), maximum, table.column(title, checked=False))
