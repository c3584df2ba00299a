"""Kahoot: the raw data sheet of a report, with a row for each player and question."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...codes import combined_codes
from ..columns import find, fitting, has
from ..context import Context
from ..tables import Conventions, Table, filled

UNSCORED = r"\d+ *(poll|survey|word ?cloud|slide|brainstorm|open.ended|scale|nps.*|drop pin)"


def read(table: Table, context: Context) -> Table | None:
    names = [find(table, name) or "" for name in ("Question Number", "Question", "Answer", "Correct Answers")]
    if not all(names) or not (players := fitting(table.names, "players?")) or not has(table, "Correct"):
        return None
    number, question, answer, key = names
    table = table.without(table.column(number).matches(UNSCORED) | ~filled(table.cells[key]), "polls and slides")
    numbers, texts = table.column(number), table.column(question)
    pairs = combined_codes(numbers.codes, texts.codes).max(initial=-1) + 1
    ids = [question] if pairs == len(texts.values) else [number, question]  # picture questions often share their text
    omitted = pc.if_else(filled(table.cells[answer]), "0", "1")
    table = table.with_cells({"option": _letters(table, answer), "key": _letters(table, key), "omitted": omitted})
    roles = {"student": players[:1], "question": ids, "correct": ["Correct"]}
    return table.following(Conventions("a Kahoot report", roles, (answer, *fitting(table.names, "answertime.*"))))


def _letters(table: Table, name: str) -> pa.Array:
    """Each cell's place among the answers on offer, as a letter. Typed and combined answers have none."""
    letters = np.full(len(table), None, object)
    for letter, offered in zip("ABCDEF", fitting(table.names, r"answer\d"), strict=False):
        same = pc.equal(table.column(name).text(), table.column(offered).text()).fill_null(False)
        letters[same.to_numpy(zero_copy_only=False)] = letter
    return pa.array(letters, pa.string())
