"""Canvas: a classic quiz's Student Analysis. Each answer is followed by its points, under the maximum as a heading."""

import re
from itertools import pairwise

from ..columns import has
from ..context import Context
from ..points import POINTS, number
from ..sheet import QuestionColumns, Sheet, unfold
from ..students import attempt_roles
from ..tables import Table


def read(table: Table, context: Context) -> Table | None:
    pairs = [
        (answer, points, number(maximum[1]))
        for answer, points in pairwise(table.names)
        if re.match(r"\d+: ", answer) and (maximum := re.fullmatch(rf"({POINTS})(#\d+)?", points))
    ]
    if not pairs or not (has(table, "n correct") or has(table, "section_id")):
        return None
    table, roles = attempt_roles(table, context, time="submitted", group="section")
    questions = [
        QuestionColumns(answer, table.column(points), maximum, table.column(answer, checked=False))
        for answer, points, maximum in pairs
        if maximum
    ]
    # A question drawn from a bank has no points for the students who did not get it.
    return unfold(table, Sheet("a Canvas student analysis", questions, roles, blanks="skip"), context)
