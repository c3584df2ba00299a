"""ZipGrade: a quiz's full or standard CSV, with each question's response, key and points."""

import numpy as np

from ..cells import read_numbers
from ..columns import fitting, plain
from ..context import Context
from ..sheet import QuestionColumns, Sheet, unfold
from ..students import attempt_roles
from ..tables import Table

FORMATS = (("stu{}", "prikey{}", "points{}"), ("{}studentresponse", "{}primaryanswer", "{}pointsearned"))


def read(table: Table, context: Context) -> Table | None:
    own = {plain(name): name for name in table.names}
    headings = {
        f"Q{slot}": [own[part.format(slot)] for part in parts]
        for parts in FORMATS
        for slot in range(1, len(own) // 3 + 1)
        if all(part.format(slot) in own for part in parts)
    }
    if not headings:
        return None
    for quiz in fitting(table.names, "quizname"):
        column = table.column(quiz)
        column.refuse(np.arange(len(column.values)) > 0, "is a second quiz. Export each quiz on its own.")
    table, roles = attempt_roles(table, context, group="(quiz)?class")
    version = np.zeros(len(table), np.int32)
    if names := fitting(table.names, "(answer)?key(version)?"):
        roles["version"], version = names[0], table.column(names[0]).codes + 1
    questions = [_question(table, name, parts, version) for name, parts in headings.items()]
    return unfold(table, Sheet("a ZipGrade export", questions, roles, blanks="skip"), context)


def _question(table: Table, name: str, headings: list[str], version: np.ndarray) -> QuestionColumns:
    """The maximum is not stated, so it is the most that anybody with that version earned."""
    option, key, points = (table.column(heading) for heading in headings)
    best = np.zeros(version.max() + 1)
    np.fmax.at(best, version, read_numbers(points, "Export the quiz again."))
    asked = np.where(key.blank, -1, np.arange(len(table)))
    return QuestionColumns(name, points.take(asked), np.where(best > 0, best, 1)[version], option.take(asked), key)
