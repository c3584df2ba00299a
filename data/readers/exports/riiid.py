"""Riiid's Kaggle data: answers mixed with lectures, whose ids overlap the questions'."""

from ..columns import find, has
from ..context import Context
from ..outcomes import RIGHT
from ..tables import Conventions, Table

CONVENTIONS = Conventions("Riiid's layout", roles={"question": ["content_id"]}, elapsed_unit="ms")


def read(table: Table, context: Context) -> Table | None:
    if not (kind := find(table, "content_type_id")) or not has(table, "user_id", "content_id", "task_container_id"):
        return None
    return table.without(table.column(kind).matches(RIGHT), "lectures").following(CONVENTIONS)
