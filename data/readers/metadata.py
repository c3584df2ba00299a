"""Read the tables that stand beside the answers: more about each answer, question and student."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..log import UNKNOWN, Catalog
from . import cells, dates
from .coding import NO_IDS, codes_in, extended
from .columns import STUDENT_NAMES, Recognised, fitting, recognise, require
from .concepts import choose_separator, concepts_by_question
from .schema import Schema
from .tables import Column, Table

YEAR = 365.25 * dates.DAY
PLAUSIBLE_AGES = (2, 100)


@dataclass(frozen=True)
class Questions:
    """What a table of questions says."""

    concepts: dict[str, set[str]] = field(default_factory=dict)
    separator: str | None = None
    ids: Column | None = None
    key: Column | None = None
    notes: list[str] = field(default_factory=list)

    def add_keys(self, table: Table, found: Recognised) -> tuple[Table, Recognised]:
        """Give a table of answers the key of each question, unless it has its own."""
        if self.ids is None or self.key is None or "key" in found.roles:
            return table, found
        asked = cells.read_ids(table, require(table, found.roles, "question"))
        rows = asked.spread(_index_in(asked.values, self.ids.values.take(self.ids.codes)), UNKNOWN)
        return table.join([self.key], rows), replace(found, roles=found.roles | {"key": [self.key.name]})


def add_answer_details(tables: list[Table], details: Table) -> list[Table]:
    """Join the other columns of `details` to each table, by answer id."""

    def answer_ids(table: Table) -> np.ndarray:
        roles = recognise(table, Schema(), strict=False, wanted=("answer_id",)).roles
        return cells.read_answer_ids(table, require(table, roles, "answer_id"))

    wanted = np.concatenate([answer_ids(table) for table in tables])
    rows = np.where(wanted == 0, UNKNOWN, _index_in(wanted, pa.array(answer_ids(details))))
    columns = [details.column(name) for name in details.names if name not in tables[0].names]
    ends = np.cumsum([len(table) for table in tables])
    return [table.join(columns, part) for table, part in zip(tables, np.split(rows, ends[:-1]), strict=True)]


def read_questions(table: Table, schema: Schema) -> Questions:
    found = _recognise_by_id(table, schema, ("question", "concepts", "key"))
    ids = cells.read_ids(table, found.roles["question"])
    key = table.column(found.roles["key"][0]) if "key" in found.roles else None
    if "concepts" not in found.roles:
        return Questions(ids=ids, key=key, notes=found.describe(table))
    column = table.column(found.roles["concepts"][0])
    separator = schema.concept_separator or choose_separator(column)
    return Questions(concepts_by_question(ids, column, separator), separator, ids, key, found.describe(table))


def add_students(catalog: Catalog, table: Table, schema: Schema, times: np.ndarray) -> tuple[Catalog, list[str]]:
    """Fill in the traits and birth dates of the catalog's students. `times` are those of their answers."""
    found = _recognise_by_id(table, schema, ("student",))
    free = [name for name in table.names if name not in (schema.ignore or [])]
    stated = {role: names[:1] for role, pattern in STUDENT_NAMES.items() if (names := fitting(free, pattern))}
    ids = cells.read_ids(table, found.roles["student"])
    rows = _index_in(pa.array(catalog.students.tolist()), ids.values.take(ids.codes))

    traits, values, birth = {}, dict(catalog.values), catalog.birth
    for role, (name,) in stated.items():
        column = cells.read_categories(table.column(name))
        if role == "birth":
            latest = np.nanmax(times) if catalog.clock == "time" else time.time()
            birth = np.append(_birth_dates(column, schema, latest), np.nan)[rows]
        elif role not in values:  # an extra feature of that name stays a category
            column = column.take(rows)
            values[role] = extended(NO_IDS, column.values.to_pylist())
            traits[role] = codes_in(values[role], column)
    return replace(catalog, traits=traits, values=values, birth=birth), Recognised(found.roles | stated).describe(table)


def _birth_dates(column: Column, schema: Schema, latest: float) -> np.ndarray:
    born = dates.date_values(column.values, dates.choose_date_order(column, schema.date_order))
    age = (latest - born) / YEAR
    return column.spread(np.where((age >= PLAUSIBLE_AGES[0]) & (age <= PLAUSIBLE_AGES[1]), born, np.nan), np.nan)


def _recognise_by_id(table: Table, schema: Schema, wanted: tuple[str, ...]) -> Recognised:
    """The roles of a table that describes `wanted[0]`, whose own column may be called just `id`."""
    roles = recognise(table, schema.model_copy(update={"extra": None}), strict=False, wanted=wanted).roles
    if wanted[0] not in roles and (ids := fitting(table.names, "id")):
        roles = {wanted[0]: ids[:1]} | roles
    require(table, roles, wanted[0])
    return Recognised(roles)


def _index_in(values: np.ndarray | pa.Array, among: pa.Array) -> np.ndarray:
    """Where each value first stands, or UNKNOWN."""
    return pc.index_in(values, among).fill_null(UNKNOWN).to_numpy()
