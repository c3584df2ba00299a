"""ASSISTments: a row for each answer and skill."""

from ..columns import has
from ..context import Context
from ..tables import Conventions, Table

CONVENTIONS = Conventions(
    "an ASSISTments export",
    roles={
        "question": ["problem_id"],
        "concepts": ["skill_id"],
        "time": ["start_time"],
        "answer_id": ["problem_log_id"],
    },
    misleading=("answer_id",),  # the option's id, not the answer's
)


def read(table: Table, context: Context) -> Table | None:
    return table.following(CONVENTIONS) if has(table, "user_id", "problem_id", "assistment_id") else None
