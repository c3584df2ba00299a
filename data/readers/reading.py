"""From a user's files to a coded answer log."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError
from ..log import AnswerLog
from ..merge import merge
from ..profile import count_retries, profiled
from .answers import ParsedAnswers, parse_answers
from .coding import code_answers, empty_catalog, extend_catalog
from .columns import OUTCOME_ROLES, Recognised, recognise, with_loose_names
from .concepts import NO_SEPARATOR
from .context import Context
from .formats import Source, as_source, open_table
from .keys import describe_other_keys, version_columns
from .later import parse_later, read_rows, recognise_later
from .layouts import Layout, find_layout
from .metadata import Metadata, add_answer_details, open_metadata
from .outcomes import unanswered
from .question_table import open_question_table
from .repeats import collapse_repeats, describe_repeats
from .reshape import as_answers
from .schema import Schema
from .stacking import open_answers
from .tables import Table, listed, quoted
from .text import Encoding

__all__ = ["Dataset", "read_dataset", "read_rows"]


@dataclass(frozen=True)
class Dataset:
    """All that `fit` reads."""

    log: AnswerLog  # the training answers, and the test rows without their labels
    test_rows: np.ndarray  # the position in `log` of each row of `test_table`
    test_table: pd.DataFrame | None  # the test rows' own columns, as written
    schema: Schema  # how to read this user's later files the same way
    notes: list[str]
    id_columns: list[str]  # the student column, then the question columns, of `test_table` if there is one
    tests_are_blanks: bool = False  # the test rows are the training table's rows with a blank outcome
    is_sheet: bool = False  # the training table had a row for each student


def read_dataset(source: Source, schema: Schema, test: Source | None = None) -> Dataset:
    """Read one table, a folder of tables, or the official Eedi layout.

    The test rows are those of `test`, or else of the folder's test table, or else the rows with a blank outcome.
    """
    layout = find_layout(as_source(source))
    layout = layout if test is None else replace(layout, test=[test])
    (table, *tests), questions, encoding = _open_tables(layout, schema)
    metadata = open_metadata(layout, table, questions, schema, encoding)
    found = recognise(table, metadata.for_answers(schema), required=Schema.model_fields)
    found = with_loose_names(table, found, schema)
    notes = [*table.notes, *found.describe(table), *metadata.notes]
    if (coded := unanswered(table, found, schema)).any():
        notes.append(f"{coded.sum():,} rows hold a code for no answer (--missing) and were left out.")
        table = table.take(np.flatnonzero(~coded))

    train = _parse_training(table, found, schema, metadata)
    if not schema.question and (version := version_columns(table, found, train.student, train.question, train.key)):
        found = replace(found, roles=found.roles | {"question": [*found.roles["question"], *version]})
        train = _parse_training(table, found, schema, metadata)
        notes.append(
            f"The keys show several versions of an exam, so each question is kept apart by its {listed(version)}. "
            "If only the order of the options differs, name the question's own column with --question."
        )
    schema = schema.model_copy(update={"blanks": schema.blanks or table.conventions.blanks})
    schema = _settle(schema, found, train, metadata, encoding)
    empty = empty_catalog("order" if schema.row_order else train.timing.clock, train.categories)
    parsed, id_columns = [train], found.id_columns
    if tests:
        known = extend_catalog(empty, [replace(train, concepts=None)])
        test_found = recognise_later(tests[0], metadata.for_answers(schema), known)
        parsed.append(parse_later(tests[0], test_found.without("correct", "option", "omitted"), schema, known))
        id_columns = test_found.id_columns
    catalog = metadata.catalog(empty, parsed, schema)

    whole = replace(code_answers(train, catalog, schema), row=table.row_numbers - 1)
    log, rows = collapse_repeats(whole, train)
    if not log.labelled.any():
        raise InputError(f"{table.source} has no row with an outcome. Name the outcome column with --correct.")
    log = profiled(log)
    notes += [*describe_repeats(len(whole) - len(log)), *_describe(log, found, schema)]
    notes += metadata.describe_unlisted(train.question)
    notes += describe_other_keys(catalog.other_keys)
    answers = int(log.labelled.sum())
    if tests:
        if blank := len(log) - answers:
            notes.append(f"{blank:,} rows of {table.source} have no outcome, and are not learned from.")
        test_table, asked = tests[0], code_answers(parsed[1], log.catalog, schema, start=len(whole))
        answered = any(role in test_found.roles for role in ("correct", "option"))
        log, test_rows = _add_test_rows(log, *collapse_repeats(asked, parsed[1]), answered)
    else:
        test_table, test_rows = table.take(np.flatnonzero(~whole.labelled)), rows[~whole.labelled]
        log = log.hide(test_rows)
    if not log.labelled.any():
        raise InputError(f"Every answer in {table.source} is also in {test_table.source}. Keep the two apart.")
    if hidden := answers - int(log.labelled.sum()):
        notes.append(f"{hidden:,} training answers are also test rows, so their outcomes are not used.")
    frame = test_table.to_frame() if len(test_table) else None
    return Dataset(log, test_rows, frame, schema, notes, id_columns, not tests, table.conventions.is_sheet)


def _open_tables(layout: Layout, schema: Schema) -> tuple[list[Table], Table | None, Encoding]:
    """The training table and any test table, the table of questions, and how to decode the tables beside them."""
    first = open_answers(layout.train, schema, Encoding(schema.encoding))
    encoding = Encoding(schema.encoding or first.legacy_encoding, forced=bool(schema.encoding))
    questions = open_question_table(layout.questions, first, schema, encoding)
    context = Context.beside(schema, questions)
    train = as_answers(first, context)
    tests = [as_answers(open_answers(source, schema, encoding), context.after(train)) for source in layout.test]
    tables = [train.with_rows(), *([_test_ids(tests)] if layout.official and tests else tests)]
    if layout.answer_details:
        tables = add_answer_details(tables, open_table(layout.answer_details, encoding))
    return tables, questions, encoding


def _test_ids(parts: list[Table]) -> Table:
    """The challenge's test files as one table, without their labels."""
    outcomes = recognise(parts[0], Schema(), wanted=OUTCOME_ROLES).roles.values()
    names = [name for name in parts[0].names if [name] not in outcomes and all(name in part.cells for part in parts)]
    cells = {n: pa.chunked_array([c for part in parts for c in part.cells[n].chunks], pa.string()) for n in names}
    numbers = np.concatenate([part.row_numbers for part in parts])
    return Table(" or ".join(part.source for part in parts), cells, numbers)


def _parse_training(table: Table, found: Recognised, schema: Schema, metadata: Metadata) -> ParsedAnswers:
    answers = parse_answers(table, found, schema)
    if "correct" not in found.roles and not (answers.option and (answers.key or metadata.has_keys)):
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


def _settle(schema: Schema, found: Recognised, train: ParsedAnswers, metadata: Metadata, encoding: Encoding) -> Schema:
    """The schema with everything that was recognised written into it."""
    single = {role: names[0] for role, names in found.roles.items() if role in Schema.model_fields and len(names) == 1}
    if train.timing.clock in ("time", "elapsed"):
        single.pop("order", None)  # naming it would choose it over the time
    elif train.timing.clock == "order":
        single.setdefault("order", single.pop("time", ""))  # a time column that holds a counter is an order
    separators = [lists.separator for lists in (train.concepts, metadata.concepts) if lists and lists.separator]
    settled = {
        "question": found.roles["question"],
        "time": single.get("time"),
        "extra": [*found.extra, *metadata.extra] or None,
        "date_order": train.timing.date_order or schema.date_order,
        "elapsed_unit": train.timing.elapsed_unit,
        "concept_separator": next(iter(separators), schema.concept_separator),
        "encoding": encoding.name,
    }
    return schema.model_copy(update=single | settled)


def _add_test_rows(log: AnswerLog, asked: AnswerLog, rows: np.ndarray, answered: bool) -> tuple[AnswerLog, np.ndarray]:
    """Beside timed answers, a row with no time asks about the future, unless its file shows that it was `answered`."""
    untimed_is_new = log.catalog.clock != "none" and not answered
    merged, positions = merge(log.hide(~log.labelled), asked, untimed_is_new=untimed_is_new)
    return merged.hide(positions), positions[rows]


def _describe(log: AnswerLog, found: Recognised, schema: Schema) -> list[str]:
    notes, time = [], listed(found.roles.get("time", []))
    if schema.concept_separator not in (None, NO_SEPARATOR):
        notes.append(f"Concepts are split at {schema.concept_separator!r}; --concept-separator changes that.")
    if time and log.catalog.clock == "order":
        notes.append(f"{time} is not used as a date, so answers have an order but no time.")
    if log.catalog.clock == "elapsed":
        unit = "milliseconds" if schema.elapsed_unit == "ms" else "seconds"
        notes.append(f"{time} is taken for {unit} since each student's start. --elapsed-unit or --order changes that.")
    if again := count_retries(log, log.labelled & np.isnan(log.time) & (log.answer_id == 0)):
        notes.append(f"{again:,} rows repeat a student and question with no time or id, and count as new attempts.")
    return notes
