"""Recognise what each column of a table holds, from its name."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from ...errors import InputError
from .schema import Schema, flag
from .tables import Roles, Table, listed, matching, quoted


def _ids(nouns: str) -> str:
    return f"({nouns})(id|no|number|name|code)?"


# Patterns for a whole name, after `plain`.
USUAL_NAMES = {
    "student": _ids("(anon)?(student|user|learner|pupil|examinee|candidate|participant|person)")
    + "|uid|stuid|sid|studentfilename",
    "question": _ids("question|item|problem|exercise") + "|qid|exerid|contentid",
    "correct": "(is|was|answered|answer)?correct(ly|ness)?|(is)?right|score|outcome|result|label|success",
    "option": "(chosen|selected|student|user|given)?(option|choice|answer|response)|chosen|selected|answervalue"
    "|(option|answer)(chosen|selected|given)",
    "key": "(answer)?key|(correct|right)(answer|option|choice|response)|solution",
    "time": "(answer|event|start|submit|submission)?(time|date|datetime|timestamp)(utc|ms)?|(date|time)answered|ts|when"
    "|(answered|submitted|created)(at|on)",
    "order": "(answer|attempt)?order(id|no|number|index)?|seq|sequence(no|number)?|timestep",
    "concepts": "(concept|skill|topic|subject|kc|tag|knowledge(component|concept|point)?)(id|name|code)?s?",
    "answer_id": "(answer|response|interaction|log|attempt|submission|event|transaction)id",
    "group": _ids("(student)?(group|class|classroom)"),
    "quiz": _ids("quiz|assignment|test|exam|assessment"),
    "scheme": _ids("scheme(ofwork)?"),
    "confidence": "confidence(level|rating)?",
    "omitted": "omitted",
}
LOOSE_NAMES = {"student": "id|idstud|subj|name|email(address)?", "correct": "resp|rating|itemscore|points?|marks?|y"}
"""Names that stand for a role only where nothing else does, and the cells bear it out."""

STUDENT_NAMES = {
    "gender": "gender|sex",
    "premium": "(pupil)?premium(pupil)?",
    "birth": "dateofbirth|birth(date|day)?|dob",
}
OUTCOME_ROLES = ("correct", "option", "key", "omitted")
CATEGORY_ROLES = ("group", "quiz", "scheme")

SHEET_NEEDS = (
    "An exam sheet needs a row whose student is 'Key', a key in questions.csv beside it, or only 1 and 0 in its cells."
)
ONE_LEARNER_NEEDS = "If all the answers are one learner's, add a column 'student' with their name in every row."

RECORDED_DURING_ANSWER = re.compile(
    "hint|attempt|tries|retries|duration|elapsed|latency|confiden|firstresponse|firstaction|corrects|overlaptime"
    "|(response|reaction|answering|end)(time|ms|sec)|(time|seconds|secs|ms)(taken|spent|used|ontask|toanswer)|^rt$"
)
ABOUT_EARLIER_ANSWER = re.compile("prior(?!it)|prev|preceding|lag")


@dataclass(frozen=True)
class Recognised:
    """What the columns of one table were taken for."""

    roles: Roles
    extra: dict[str, str] = field(default_factory=dict)  # from the schema's spelling to the table's
    members: dict[str, str] = field(default_factory=dict)  # spelled as `extra` is

    @property
    def id_columns(self) -> list[str]:
        return [*self.roles["student"], *self.roles["question"]]

    def without(self, *roles: str) -> Self:
        return replace(self, roles={role: names for role, names in self.roles.items() if role not in roles})

    def describe(self, table: Table) -> list[str]:
        further = {"extra features": self.extra, "members": self.members}
        uses = self.roles | {use: list(names.values()) for use, names in further.items() if names}
        found = "; ".join(f"{role.replace('_', ' ')} = {listed(names)}" for role, names in uses.items())
        used = {name for names in uses.values() for name in names}
        ignored = [name for name in table.cells if name and name not in used]
        kind = f" ({table.conventions.name})" if table.conventions.name else ""
        return [f"{table.source}{kind}: {found}.", *([f"Ignored columns: {listed(ignored)}."] if ignored else [])]


def plain(name: str) -> str:
    """A name without letter case, spaces, punctuation, or the suffix that marks its second use."""
    return re.sub(r"#\d+$|[\W_]", "", name.casefold())


def recorded_during_answer(column_name: str) -> bool:
    """Whether a column, going by its name, is known only once the student has answered."""
    name = plain(column_name)
    return bool(RECORDED_DURING_ANSWER.search(name)) and not ABOUT_EARLIER_ANSWER.match(name)


def find(table: Table, name: str) -> str | None:
    """The table's own spelling of a column name."""
    if name in table.names:
        return name
    return next((own for own in table.names if plain(own) == plain(name) != ""), None)


def has(table: Table, *names: str) -> bool:
    return all(find(table, name) for name in names)


def fitting(names: list[str], pattern: str) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, plain(name))]


def recognise(
    table: Table, schema: Schema, *, required: Collection[str] = (), wanted: tuple[str, ...] = (*USUAL_NAMES,)
) -> Recognised:
    """Give each wanted role a column: the one that the schema names, the layout's, or one with a usual name.

    The columns that the schema names in its `required` fields must be there.
    """
    layout = table.conventions
    roles = {role: names for role in wanted if (names := _named(table, schema, role, role in required))}
    extra, members = (_further(table, schema, use, use in required) for use in ("extra", "member"))
    set_aside = {find(table, name) for name in (*(schema.ignore or []), *layout.misleading, *members)}
    set_aside.update(name for names in roles.values() for name in names)
    free = [name for name in table.names if name not in set_aside]
    clock_is_chosen = schema.row_order or "order" in roles

    for role in wanted:
        if role in roles or (role == "time" and clock_is_chosen):
            continue
        settled = [own for name in layout.roles.get(role, []) if (own := find(table, name))]
        if settled and len(settled) == len(layout.roles[role]) and not set(settled) & set(schema.ignore or []):
            roles[role] = settled
        elif candidates := _candidates(free, role):
            roles[role] = [_only(table, role, candidates)]
    for use, columns in (("extra", extra), ("member", members)):
        if clash := set(columns.values()) & {name for role in OUTCOME_ROLES for name in roles.get(role, [])}:
            raise InputError(f"{table.source}: {listed(clash)} gives the outcome away. Take it out of {flag(use)}.")
    roles = {role: roles[role] for role in wanted if role in roles}
    return Recognised(roles, _usable(table, extra, roles), members)


def with_loose_names(table: Table, found: Recognised, schema: Schema) -> Recognised:
    """Fill a missing student with an `id` that repeats, and a missing outcome with a `rating` of only 1 and 0."""
    taken: set[str | None] = {*(name for names in found.roles.values() for name in names), *found.extra.values()}
    taken |= {*found.members.values(), *(find(table, name) for name in schema.ignore or [])}
    roles = dict(found.roles)
    for role, pattern in LOOSE_NAMES.items():
        if role in roles or "question" not in roles or (role == "correct" and "option" in roles):
            continue
        names = fitting([name for name in table.names if name not in taken], pattern)
        if len(names) == 1:
            values = table.column(names[0]).values
            if 1 < len(values) <= len(table) / 2 if role == "student" else matching(values, r"[01](\.0+)?|na").all():
                roles[role] = names
    return replace(found, roles={role: roles[role] for role in USUAL_NAMES if role in roles})


def require(table: Table, roles: Roles, role: str) -> list[str]:
    if role not in roles:
        advice = {"question": f" {SHEET_NEEDS}", "student": f" {ONE_LEARNER_NEEDS}"}.get(role, "")
        raise InputError(
            f"{table.source} has no {role.replace('_', ' ')} column among {listed(table.names)}. "
            f"Name one with {flag(role)}.{advice}"
        )
    return roles[role]


def _named(table: Table, schema: Schema, role: str, strict: bool) -> list[str]:
    given = getattr(schema, role, None) or []
    names = [given] if isinstance(given, str) else given
    found = [own for name in names if (own := find(table, name)) is not None]
    if len(found) == len(names):
        return found
    if strict or (role == "question" and found):  # part of a question's name would make every question a new one
        missing = listed(name for name in names if find(table, name) is None)
        raise InputError(f"{table.source} has no column {missing} for {flag(role)}. It has {listed(table.names)}.")
    return []


def _further(table: Table, schema: Schema, use: str, strict: bool) -> dict[str, str]:
    """The table's spelling of each extra or member column that it has."""
    _named(table, schema, use, strict)
    return {name: own for name in getattr(schema, use) or [] if (own := find(table, name))}


def _candidates(names: list[str], role: str) -> list[str]:
    found = fitting(names, USUAL_NAMES[role])
    if role == "concepts":  # DataShop has a column for each of its concept models
        found += [name for name in names if re.fullmatch(r"(?i)kc\s*\(.*\)", name)]
    if role == "correct":
        found = found or fitting(names, "correctfirstattempt")
    # `skill_id` beside `skill_name`, or beside `skill`, is one thing under two names.
    with_id = {plain(name).removesuffix("s").removesuffix("id") for name in fitting(found, ".*ids?")}
    return [name for name in found if plain(name).removesuffix("s").removesuffix("name") not in with_id]


def _only(table: Table, role: str, candidates: list[str]) -> str:
    if len(candidates) > 1:
        choose = flag(role) if role in Schema.model_fields else "--ignore"
        raise InputError(
            f"{table.source}: several columns could be the {role.replace('_', ' ')}: {listed(candidates)}. "
            f"Choose with {choose}, as in {choose} {quoted(candidates[0])}."
        )
    return candidates[0]


def _usable(table: Table, extra: dict[str, str], roles: Roles) -> dict[str, str]:
    """The extra columns that are not in use already."""
    in_use = {name for role in (*CATEGORY_ROLES, "confidence") for name in roles.get(role, [])}
    usable = {name: own for name, own in extra.items() if own not in in_use}
    if clash := set(usable) & {*CATEGORY_ROLES, "confidence"}:
        raise InputError(f"{table.source}: the name {listed(clash)} is reserved. Rename it to use it with --extra.")
    return usable
