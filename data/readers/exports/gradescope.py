"""Gradescope: an assignment's grades, with a column such as `1: Title (2.0 pts)` for each question."""

from ..columns import find, has
from ..context import Context
from ..points import split_maximum
from ..sheet import QuestionColumns, Sheet, unfold
from ..students import attempt_roles
from ..tables import Table


def read(table: Table, context: Context) -> Table | None:
    if not (status := find(table, "Status")) or not has(table, "Total Score", "Max Points"):
        return None
    table = table.without(table.column(status).matches("missing"), "students with no submission")
    table, roles = attempt_roles(table, context, group="sections?")
    headings = ((name, *split_maximum(name)) for name in table.names)
    questions = [QuestionColumns(title, table.column(name), maximum) for name, title, maximum in headings if maximum]
    # A blank has not been graded yet.
    return unfold(table, Sheet("a Gradescope export", questions, roles, blanks="skip"), context)
