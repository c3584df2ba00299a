"""EdNet KT1: a file for each student, with the options chosen. The keys are in its table of questions."""

from pathlib import Path

from ..columns import USUAL_NAMES, fitting, has
from ..context import Context
from ..stacking import with_file_as_student
from ..tables import Conventions, Table


def read(table: Table, context: Context) -> Table | None:
    if not has(table, "timestamp", "solving_id", "question_id", "user_answer"):
        return None
    named = fitting(table.names, USUAL_NAMES["student"]) or has(table, context.schema.student or "")
    if not named and Path(table.source).is_file():
        table = with_file_as_student(table)
    return table.following(Conventions("EdNet's layout"))
