"""Bring a table of any known layout to a row per answer."""

from .context import Context
from .exam import read_exam
from .exports import EXPORTS
from .tables import Table


def as_answers(table: Table, context: Context) -> Table:
    """A table that no layout claims is taken to have a row per answer already."""
    for read in (*EXPORTS, read_exam) if len(table) else ():
        if (answers := read(table, context)) is not None:
            return answers
    return table
