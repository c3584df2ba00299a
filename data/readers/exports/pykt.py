"""pyKT and the papers' sequence files: a row for each student, or stretch of one, with lists in order."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import USUAL_NAMES, fitting
from ..context import Context
from ..students import number_rows
from ..tables import Conventions, Table, matching

LISTS = ("questions", "concepts", "responses", "timestamps", "selectmasks", "is_repeat")


def read(table: Table, context: Context) -> Table | None:
    if "responses" not in table.names or not {"questions", "concepts"} & set(table.names):
        return None
    if fitting(table.names, USUAL_NAMES["question"]):
        return None
    named = [name for name in table.names if name == context.schema.student] or fitting(
        table.names, USUAL_NAMES["student"]
    )
    table, student = (table, named[0]) if named else number_rows(table, context)
    rows, items = _explode(table, [name for name in LISTS if name in table.names])
    asked = items.get("questions", items.get("concepts"))
    long = {"question": asked, "correct": items["responses"]}
    if "concepts" in items:
        long["concepts"] = pc.replace_substring_regex(items["concepts"], r"(\d)_(\d)", r"\1;\2")
    if "timestamps" in items and matching(items["timestamps"], r"\d{10,13}|-1").all():
        long["timestamp"] = items["timestamps"]
    table = replace(table, cells={student: table.cells[student]}).take(rows).with_cells(long)

    # An answer with several concepts is listed under each, and every mention after the first is marked.
    is_new = ~matching(items["is_repeat"], "1") if "is_repeat" in items else np.ones(len(table), bool)
    padding = matching(items["responses"], "-1") | matching(items.get("selectmasks", items["responses"]), "-1")
    order = pd.Series(is_new & ~padding).groupby(table.column(student).codes).cumsum().to_numpy()
    table = table.with_cells({"order": pa.array(order).cast(pa.string())}).without(padding, "padding in the lists")
    return table.following(Conventions("sequences of answers", roles={"student": [student]}))


def _explode(table: Table, names: list[str]) -> tuple[np.ndarray, dict[str, pa.ChunkedArray]]:
    """The row that each item is from, and the items of each list."""
    lists = {name: pc.split_pattern(pc.utf8_trim(table.cells[name].fill_null(""), "[], "), ",") for name in names}
    lengths = {name: pc.list_value_length(own).to_numpy() for name, own in lists.items()}
    for name, own in lengths.items():
        if (uneven := own != lengths["responses"]).any():
            problem = "the list is not as long as that of the responses. Give each answer an entry in both."
            table.column(name, checked=False).fail(int(uneven.argmax()), problem)
    rows = np.repeat(np.arange(len(table)), lengths["responses"])
    return rows, {name: pc.utf8_trim(pc.list_flatten(own), " '\"") for name, own in lists.items()}
