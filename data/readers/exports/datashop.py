"""DataShop: a row for each step, or for each transaction, of which only the first attempts are answers."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from ..columns import find, has
from ..context import Context
from ..outcomes import ONE
from ..tables import Conventions, Table, listed

STEP = ["Problem Name", "Step Name"]
STEPS = Conventions(
    "a DataShop student-step export",
    roles={
        "question": STEP,
        "correct": ["First Attempt"],
        "time": ["First Transaction Time"],
        "answer_id": ["Anon Student Id", "Problem Hierarchy", *STEP, "Problem View"],
    },
    date_order="mdy",
    concept_separator="~~",
)
RIGHT, WRONG = "correct|ok|1", "incorrect|error|bug|.*hint.*|0"
AUTOMATIC_MODELS = ("KC (Single-KC)", "KC (Unique-step)")


def read(table: Table, context: Context) -> Table | None:
    if not has(table, "Anon Student Id", *STEP):
        return None
    attempt, outcome = find(table, "Attempt At Step"), find(table, "Outcome")
    if not attempt or not outcome:
        return table.following(STEPS)
    table = table.without(~table.column(attempt).matches(ONE), "not first attempts at a step")
    column = table.column(outcome)
    table = table.with_cells(
        {outcome: pc.if_else(column.matches(RIGHT), "1", pc.if_else(column.matches(WRONG), "0", None))}
    )
    table = table.without(~column.blank & ~column.matches(f"{RIGHT}|{WRONG}"), "neither right, wrong nor a hint")
    table, models = _one_column_per_model(table)
    if len(models) > 1 and not context.schema.concepts:
        table = table.noting(f"Of the concept models, the first is used. --concepts can name {listed(models[1:])}.")
    roles = {"question": STEP, "correct": [outcome], "time": ["Time"], "concepts": models[:1]}
    return table.following(replace(STEPS, name="a DataShop transaction export", roles=roles))


def _one_column_per_model(table: Table) -> tuple[Table, list[str]]:
    """A step with several concepts has as many columns of one name."""
    models = [name for name in table.names if re.fullmatch(r"KC ?\(.*\)", name)]
    for model in models:
        names = [name for name in table.names if re.fullmatch(rf"{re.escape(model)}(#\d+)?", name)]
        joined = pc.binary_join_element_wise(*(table.cells[name].fill_null("") for name in names), "~~")
        cells = {name: own for name, own in table.cells.items() if name not in names[1:]}
        table = replace(table, cells=cells | {model: pc.utf8_trim(joined, "~")})
    return table, sorted(models, key=lambda model: model in AUTOMATIC_MODELS)
