"""py-irt's JSON lines, in which a subject is the one who answers, and a response is an outcome."""

from ..columns import USUAL_NAMES, fitting, has
from ..context import Context
from ..outcomes import RIGHT, WRONG
from ..tables import Conventions, Table, matching


def read(table: Table, context: Context) -> Table | None:
    if "response" not in table.names or not has(table, "item_id") or fitting(table.names, USUAL_NAMES["correct"]):
        return None
    roles = {}
    if has(table, "subject_id") and not fitting(table.names, USUAL_NAMES["student"]):
        roles["student"] = ["subject_id"]
    has_keys = context.has_keys or context.schema.option or fitting(table.names, USUAL_NAMES["key"])
    if not has_keys and matching(table.column("response").values, f"{RIGHT}|{WRONG}").all():
        roles["correct"] = ["response"]
    settled = tuple(name for names in roles.values() for name in names)
    return table.following(Conventions("py-irt's layout" * ("student" in roles), roles, misleading=settled))
