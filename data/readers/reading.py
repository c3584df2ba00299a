"""From a user's files to a coded answer log."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError
from ..codes import pair_codes
from ..log import AnswerLog, Catalog
from ..merge import LATER, merge
from .answers import Answers, parse_answers
from .coding import code_answers, empty_catalog, extend_catalog
from .columns import OUTCOME_ROLES, USUAL_NAMES, Recognised, find, recognise
from .concepts import NO_SEPARATOR, Tree, read_tree
from .exam import unfold_exam
from .formats import Source, open_table
from .layouts import Layout, find_layout
from .metadata import Questions, add_answer_details, add_students, read_questions
from .repeats import collapse_repeats
from .schema import Schema
from .tables import Table, listed, quoted


@dataclass(frozen=True)
class Dataset:
    """All that `fit` reads."""

    log: AnswerLog  # the training answers, then the test rows without their labels
    test_rows: np.ndarray  # the position in `log` of each row of `test_table`
    test_table: pd.DataFrame | None  # the test rows' own columns, as written
    schema: Schema  # how to read this user's later files the same way
    notes: list[str]
    id_columns: list[str]  # the student column, then the question columns, of `test_table` if there is one


@dataclass(frozen=True)
class Rows:
    """A file given to a fitted run."""

    log: AnswerLog  # each answer once, with the run's catalog extended
    rows: np.ndarray  # the position in `log` of each row of `table`
    table: pd.DataFrame
    id_columns: list[str]  # the student column, then the question columns


def read_dataset(source: Source, schema: Schema, test: Source | None = None) -> Dataset:
    """Read one table, a folder with a train table, or the official Eedi layout.

    The test rows are those of `test`, or else of the folder's test table, or else the rows with a blank outcome.
    """
    layout = find_layout(source)
    tables = _open_answers(layout if test is None else replace(layout, test=[test]), schema)
    questions, own_schema = _open_questions(layout, tables[0], schema)
    tables[0], found = questions.add_keys(tables[0], recognise(tables[0], own_schema, strict=True))
    train = _parse_training(tables[0], found, schema)
    settled = _settle(schema, found, train, questions)
    notes = [*tables[0].notes, *found.describe(tables[0]), *questions.notes]

    test_table, test_found, tests = None, found, []
    if len(tables) > 1:
        test_table, test_found = tables[1], _recognise_later(tables[1], settled, set(train.categories))
        unlabelled = {role: names for role, names in test_found.roles.items() if role not in OUTCOME_ROLES}
        tests = [parse_answers(test_table, replace(test_found, roles=unlabelled), settled, set(train.numbers))]
    catalog, student_notes = _first_catalog(layout, [train, *tests], questions, settled)

    log, rows = collapse_repeats(whole := _code(train, catalog, settled, start=0), train)
    if not log.labelled.any():
        raise InputError(f"{tables[0].source} has no row with an outcome. Name the outcome column with --correct.")
    notes += student_notes + _describe(log, found, settled, merged=len(whole) - len(log))
    if test_table is not None:
        asked, asked_rows = collapse_repeats(_code(tests[0], catalog, settled, start=len(whole)), tests[0])
        log = log.hide(~log.labelled)
    else:
        test_table = tables[0].take(np.flatnonzero(~whole.labelled))
        asked_answers, asked_rows = np.unique(rows[~whole.labelled], return_inverse=True)
        asked, log = log.take(asked_answers), log.take(log.labelled)

    # Beside timed answers, a row with no time asks about the future, unless its file shows that it was answered.
    answered = bool(tests) and any(role in test_found.roles for role in ("correct", "option"))
    merged, positions = merge(log, asked, untimed_is_new=catalog.clock != "none" and not answered)
    merged = merged.hide(positions)
    if not merged.labelled.any():
        raise InputError(f"Every answer in {tables[0].source} is also in {test_table.source}. Keep the two apart.")
    if hidden := int(log.labelled.sum() - merged.labelled.sum()):
        notes.append(f"{hidden:,} training answers are also test rows, so their outcomes are not used.")
    frame = test_table.to_frame() if len(test_table) else None
    return Dataset(merged, positions[asked_rows], frame, settled, notes, _id_columns(test_found))


def read_rows(source: Source, schema: Schema, catalog: Catalog) -> Rows:
    """Read a file for a fitted run, whose `schema` is a preference. Outcomes and times are optional."""
    opened = open_table(source, schema.encoding)
    table = _with_rows(unfold_exam(opened, schema) or opened)
    found = _recognise_later(table, schema, set(catalog.values))
    answers = parse_answers(table, found, schema, set(_number_names(schema, catalog)))
    if not len(catalog.options):
        graded = code_answers(answers, extend_catalog(catalog, [answers], {}, Tree()), []) if answers.key else answers
        answers = replace(answers, correct=graded.correct, option=None, key=None)
    catalog = extend_catalog(catalog, [answers], {}, Tree())
    log, rows = collapse_repeats(_code(answers, catalog, schema, start=LATER), answers)
    if table is opened and isinstance(source, pd.DataFrame):
        labels = dict(zip(table.names, source.columns, strict=True))
        return Rows(log, rows, source.copy(), [labels[name] for name in _id_columns(found)])
    return Rows(log, rows, table.to_frame(), _id_columns(found))


def _open_answers(layout: Layout, schema: Schema) -> list[Table]:
    """The training table, and the test table if there is one."""
    opened = [open_table(source, schema.encoding) for source in (layout.train, *layout.test)]
    train, *tests = (unfold_exam(table, schema) or table for table in opened)
    tables = [_with_rows(train), *([_test_ids(tests)] if layout.official and tests else tests)]
    if layout.answer_details:
        return add_answer_details(tables, open_table(layout.answer_details, schema.encoding))
    return tables


def _test_ids(parts: list[Table]) -> Table:
    """The challenge's test files as one table, without their labels."""
    outcomes = recognise(parts[0], Schema(), strict=False, wanted=OUTCOME_ROLES).roles.values()
    names = [name for name in parts[0].names if [name] not in outcomes and all(name in part.cells for part in parts)]
    cells = {n: pa.chunked_array([c for part in parts for c in part.cells[n].chunks], pa.string()) for n in names}
    numbers = np.concatenate([part.row_numbers for part in parts])
    return Table(" or ".join(part.source for part in parts), cells, numbers)


def _with_rows(table: Table) -> Table:
    if not len(table):
        raise InputError(f"{table.source} has no rows below its header. It needs a row for each answer.")
    return table


def _open_questions(layout: Layout, train: Table, schema: Schema) -> tuple[Questions, Schema]:
    """The table of questions, and the schema without the columns that only that table has."""
    if layout.questions is None:
        return Questions(), schema
    table = open_table(layout.questions, schema.encoding)
    named = {"concepts": schema.concepts, "key": schema.key}
    elsewhere = [role for role, name in named.items() if name and find(table, name) and not find(train, name)]
    return read_questions(table, schema), schema.model_copy(update=dict.fromkeys(elsewhere))


def _parse_training(table: Table, found: Recognised, schema: Schema) -> Answers:
    answers = parse_answers(table, found, schema)
    if "correct" not in found.roles and not {"option", "key"} <= found.roles.keys():
        raise InputError(
            f"{table.source} has no outcome column among {listed(table.names)}. Name one "
            "with --correct, or name the chosen and the right option with --option and --key."
        )
    if schema.date_order and answers.timing.date_order not in (None, schema.date_order):
        raise InputError(
            f"{table.source}, column {quoted(found.roles['time'][0])}: some dates cannot be read as "
            f"{schema.date_order}. They fit --date-order {answers.timing.date_order}."
        )
    return answers


def _settle(schema: Schema, found: Recognised, train: Answers, questions: Questions) -> Schema:
    """The schema with everything that was recognised written into it."""
    single = {role: names[0] for role, names in found.roles.items() if role in Schema.model_fields and len(names) == 1}
    if train.timing.clock == "time":
        single.pop("order", None)  # naming it would choose it over the time
    elif train.timing.clock == "order":
        single.setdefault("order", single.pop("time", ""))  # a time column of small numbers is an order
    settled = {
        "question": found.roles["question"],
        "time": single.get("time"),
        "extra": list(found.extra) or None,
        "date_order": train.timing.date_order or schema.date_order,
        "concept_separator": train.concept_separator or questions.separator or schema.concept_separator,
    }
    return schema.model_copy(update=single | settled)


def _first_catalog(
    layout: Layout, parsed: list[Answers], questions: Questions, schema: Schema
) -> tuple[Catalog, list[str]]:
    """The catalog of the training and test answers, and notes on the table of students."""
    train = parsed[0]
    empty = empty_catalog("order" if schema.row_order else train.timing.clock, train.categories)
    tree = read_tree(open_table(layout.subjects, schema.encoding)) if layout.subjects else Tree()
    catalog = extend_catalog(empty, parsed, questions.concepts, tree)
    if layout.students is None:
        return catalog, []
    return add_students(catalog, open_table(layout.students, schema.encoding), schema, train.timing.time)


def _recognise_later(table: Table, schema: Schema, categories: set[str]) -> Recognised:
    """Recognise a later file's columns, leaving out the roles that the training data lacked."""
    in_use = {role: role in categories for role in ("group", "quiz", "scheme")}
    in_use |= {"confidence": bool(schema.confidence), "time": bool(schema.time)}
    return recognise(table, schema, strict=False, wanted=tuple(role for role in USUAL_NAMES if in_use.get(role, True)))


def _number_names(schema: Schema, catalog: Catalog) -> list[str]:
    categories = catalog.values.keys() - catalog.traits.keys()
    return ["confidence"] * bool(schema.confidence) + [name for name in schema.extra or [] if name not in categories]


def _code(answers: Answers, catalog: Catalog, schema: Schema, start: float) -> AnswerLog:
    """The table's rows as a log. Where row order stands for time, it counts from `start`."""
    log = code_answers(answers, catalog, _number_names(schema, catalog))
    return replace(log, time=start + np.arange(len(log), dtype=np.float64)) if schema.row_order else log


def _describe(log: AnswerLog, found: Recognised, schema: Schema, merged: int) -> list[str]:
    notes = []
    if schema.concept_separator not in (None, NO_SEPARATOR):
        notes.append(f"Concepts are split at {schema.concept_separator!r}; --concept-separator changes that.")
    if "time" in found.roles and log.catalog.clock == "order":
        notes.append(f"{listed(found.roles['time'])} is not used as a date, so answers have an order but no time.")
    if merged:
        notes.append(f"{merged:,} rows repeat an answer, as when it has several concepts, and were merged into it.")
    unidentified = log.take(log.labelled & np.isnan(log.time) & (log.answer_id == 0))
    if again := len(unidentified) - len(pd.unique(pair_codes(unidentified))):
        notes.append(f"{again:,} rows repeat a student and question with no time or id, and count as new attempts.")
    return notes


def _id_columns(found: Recognised) -> list[str]:
    return [*found.roles["student"], *found.roles["question"]]
