"""Read the tables that stand beside the answers: more about each answer, question and student."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..log import UNKNOWN, Catalog
from . import cells, dates
from .answers import ParsedAnswers
from .coding import NO_IDS, add_keys, codes_in, extend_catalog, extended, spelled_as
from .columns import STUDENT_NAMES, Recognised, find, fitting, recognise, require
from .concepts import ConceptLists, Tree, choose_separator, read_concept_lists, read_tree
from .formats import open_table
from .keys import split_keys
from .layouts import Layout
from .schema import Schema
from .tables import Column, Table, listed
from .text import Encoding

YEAR = 365.25 * dates.DAY
PLAUSIBLE_AGES = (2, 100)


@dataclass(frozen=True)
class SideTable:
    """A table with a row for each question, or for each student."""

    ids: Column
    columns: dict[str, Column]  # by role
    extra: dict[str, Column]  # by the schema's spelling
    notes: list[str]

    def rows_of(self, ids: pd.Index) -> np.ndarray:
        """The row of each id, or UNKNOWN."""
        own = spelled_as(ids, self.ids)
        return _index_in(pa.array(ids.tolist(), pa.string()), own.values.take(own.codes))


@dataclass(frozen=True)
class Metadata:
    """What the tables of questions, students and subjects say."""

    questions: SideTable | None
    students: SideTable | None
    concepts: ConceptLists | None  # for each row of `questions`
    tree: Tree
    roles_elsewhere: list[str]  # the schema names a column for these which only `questions` has

    @property
    def notes(self) -> list[str]:
        return [note for table in (self.questions, self.students) if table for note in table.notes]

    @property
    def extra(self) -> list[str]:
        return [name for table in (self.questions, self.students) if table for name in table.extra]

    @property
    def has_keys(self) -> bool:
        return self.questions is not None and "key" in self.questions.columns

    def describe_unlisted(self, question: Column) -> list[str]:
        ids = pd.Index(question.values.to_pylist(), dtype="str")
        if self.questions is None or not len(unlisted := ids[self.questions.rows_of(ids) == UNKNOWN]):
            return []
        return [f"{self.questions.ids.source} does not list the questions {listed(unlisted, most=5)}."]

    def for_answers(self, schema: Schema) -> Schema:
        """The schema without the columns that only these tables have."""
        extra = [name for name in schema.extra or [] if name not in self.extra]
        return schema.model_copy(update=dict.fromkeys(self.roles_elsewhere) | {"extra": extra})

    def catalog(self, empty: Catalog, parsed: list[ParsedAnswers], schema: Schema) -> Catalog:
        """The catalog of the training answers, the test rows and these tables."""
        if self.questions is None:
            catalog = extend_catalog(empty, parsed, tree=self.tree)
        else:
            catalog = self._with_questions(empty, parsed, self.questions)
        by_key = ((parsed[0].correct == UNKNOWN) | parsed[0].omitted).all()  # then the same keys grade later answers
        for answers in parsed if by_key else parsed[1:]:
            catalog = add_keys(catalog, answers.question, answers.key)
        if self.students is None:
            return catalog
        rows = self.students.rows_of(catalog.students)
        extras, values = _coded_extras(self.students, rows)
        catalog = replace(catalog, student_extras=extras, values=catalog.values | values)
        return _add_traits(catalog, self.students, rows, schema, parsed[0].timing.time)

    def _with_questions(self, empty: Catalog, parsed: list[ParsedAnswers], table: SideTable) -> Catalog:
        ids = spelled_as(pd.Index(parsed[0].question.values.to_pylist(), dtype="str"), table.ids)
        stated = self.concepts.by_question(ids) if self.concepts else {}
        concepts = {name: stated.get(name, set()) for name in ids.values.to_pylist()}
        key = cells.read_options(table.columns["key"]) if self.has_keys else None
        key, other_keys = split_keys(ids, key, parsed[0].option)
        empty = replace(empty, other_keys=other_keys)
        catalog = add_keys(extend_catalog(empty, parsed, concepts, self.tree, key), ids, key)
        if not table.extra:
            return catalog
        extras, values = _coded_extras(table, table.rows_of(catalog.questions))
        return replace(catalog, question_extras=extras, values=catalog.values | values)


def open_metadata(layout: Layout, train: Table, table: Table | None, schema: Schema, encoding: Encoding) -> Metadata:
    """`table` is that of the questions."""
    questions = students = concepts = None
    extra, elsewhere = [name for name in schema.extra or [] if not find(train, name)], []
    if table is not None:
        questions = _side_table(table, schema, ("question", "concepts", "key"), {}, extra)
        named = {"concepts": schema.concepts, "key": schema.key}
        elsewhere = [role for role, name in named.items() if name and find(table, name) and not find(train, name)]
        extra = [name for name in extra if name not in questions.extra]
        if column := questions.columns.get("concepts"):
            concepts = read_concept_lists(column, schema.concept_separator or choose_separator(column))
    if layout.students:
        students = _side_table(open_table(layout.students, encoding), schema, ("student",), STUDENT_NAMES, extra)
    tree = read_tree(open_table(layout.subjects, encoding)) if layout.subjects else Tree()
    return Metadata(questions, students, concepts, tree, elsewhere)


def add_answer_details(tables: list[Table], details: Table) -> list[Table]:
    """Join the other columns of `details` to each table, by answer id."""

    def answer_ids(table: Table) -> np.ndarray:
        roles = recognise(table, Schema(), wanted=("answer_id",)).roles
        return cells.read_answer_ids(table, require(table, roles, "answer_id"))

    wanted = np.concatenate([answer_ids(table) for table in tables])
    rows = np.where(wanted == 0, UNKNOWN, _index_in(wanted, pa.array(answer_ids(details))))
    columns = [details.column(name) for name in details.names if name not in tables[0].names]
    ends = np.cumsum([len(table) for table in tables])
    return [table.join(columns, part) for table, part in zip(tables, np.split(rows, ends[:-1]), strict=True)]


def _side_table(
    table: Table, schema: Schema, wanted: tuple[str, ...], patterns: dict[str, str], extra: list[str]
) -> SideTable:
    """A table that describes `wanted[0]`, whose own column may be called just `id`. `patterns` find more roles."""
    found = recognise(table, schema.model_copy(update={"extra": extra, "member": None}), wanted=wanted)
    roles = found.roles
    if wanted[0] not in roles and (ids := fitting(table.names, "id")):
        roles = {wanted[0]: ids[:1]} | roles
    free = [name for name in table.names if name not in (schema.ignore or [])]
    roles |= {role: names[:1] for role, pattern in patterns.items() if (names := fitting(free, pattern))}
    return SideTable(
        cells.read_ids(table, require(table, roles, wanted[0])),
        {role: table.column(names[0]) for role, names in roles.items() if role != wanted[0]},
        {name: table.column(own) for name, own in found.extra.items()},
        [*table.notes, *Recognised(roles, found.extra).describe(table)],
    )


def _coded_extras(table: SideTable, rows: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, pd.Index]]:
    """The extra columns at `rows` as numbers or codes, and the labels behind the codes."""
    extras, values = {}, {}
    for name, column in table.extra.items():
        if cells.is_numeric(column):
            extras[name] = cells.read_numbers(column.take(rows), "Correct it.").astype(np.float32)
        else:
            values[name], extras[name] = _coded(column, rows)
    return extras, values


def _coded(column: Column, rows: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    column = cells.read_categories(column).take(rows)
    labels = extended(NO_IDS, column.values.to_pylist())
    return labels, codes_in(labels, column)


def _add_traits(catalog: Catalog, table: SideTable, rows: np.ndarray, schema: Schema, times: np.ndarray) -> Catalog:
    """Fill in the traits and birth dates of the catalog's students. `times` are those of their answers."""
    traits, values, birth = {}, dict(catalog.values), catalog.birth
    for role, column in table.columns.items():
        if role == "birth":
            latest = np.nanmax(times) if catalog.clock == "time" else time.time()
            birth = np.append(_birth_dates(cells.read_categories(column), schema, latest), np.nan)[rows]
        elif role not in (schema.extra or []):  # an extra feature of that name stays one
            values[role], traits[role] = _coded(column, rows)
    return replace(catalog, traits=traits, values=values, birth=birth)


def _birth_dates(column: Column, schema: Schema, latest: float) -> np.ndarray:
    born = dates.date_values(column.values, dates.choose_date_order(column, schema.date_order))
    age = (latest - born) / YEAR
    return column.spread(np.where((age >= PLAUSIBLE_AGES[0]) & (age <= PLAUSIBLE_AGES[1]), born, np.nan), np.nan)


def _index_in(values: np.ndarray | pa.Array, among: pa.Array) -> np.ndarray:
    """Where each value first stands, or UNKNOWN."""
    return pc.index_in(values, among).fill_null(UNKNOWN).to_numpy()
