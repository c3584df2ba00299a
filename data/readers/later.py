"""Read a later file, or a test table, as the training data was read."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ...errors import InputError
from ..log import UNKNOWN, AnswerLog, Catalog
from ..merge import LATER
from . import cells
from .answers import ParsedAnswers, parse_answers
from .coding import add_keys, code_answers, extend_catalog, number_names, rekeyed_questions, spelled_as
from .columns import CATEGORY_ROLES, USUAL_NAMES, Recognised, find, recognise
from .context import Context
from .formats import Source, as_source
from .repeats import collapse_repeats, describe_repeats
from .reshape import as_answers
from .schema import Schema
from .stacking import open_answers
from .tables import Table, listed, quoted
from .text import Encoding


@dataclass(frozen=True)
class LaterFile:
    """A file given to a fitted run."""

    log: AnswerLog  # each answer once, with the run's catalog extended
    rows: np.ndarray  # the position in `log` of each row of `table`
    table: pd.DataFrame
    id_columns: list[str]  # the student column, then the question columns
    notes: list[str] = field(default_factory=list)


def read_rows(source: Source, schema: Schema, catalog: Catalog, given: Collection[str] = ()) -> LaterFile:
    """Read a file for a fitted run. Outcomes and times are optional.

    The run's `schema` is a preference, but for the fields that were `given` for this very file.
    """
    source = as_source(source)
    opened = open_answers(source, schema, Encoding(schema.encoding, forced="encoding" in given))
    table = as_answers(opened, Context.of_run(schema, catalog)).with_rows()
    found = recognise_later(table, schema, catalog, given)
    schema, scale_notes = (schema, []) if "pass_mark" in given else _fit_pass_mark(table, found, schema)
    answers = parse_later(table, found, schema, catalog)
    if not len(catalog.options):
        graded = code_answers(answers, extend_catalog(catalog, [answers]), schema) if answers.key else answers
        answers = replace(answers, correct=graded.correct, option=None, key=None)
    catalog = add_keys(extend_catalog(catalog, [answers]), answers.question, answers.key)
    log, rows = collapse_repeats(code_answers(answers, catalog, schema, start=LATER), answers)

    notes = [*table.notes, *found.describe(table), *scale_notes, *_describe_lacking(found, schema, catalog)]
    notes += describe_repeats(len(table) - len(log))
    if len(rekeyed := rekeyed_questions(catalog, answers.question, answers.key)):
        notes.append(
            f"The key of {listed(rekeyed)} is not the run's. This file's rows go by its own key, but the stored "
            "answers and the table of questions go by the run's. If the key was corrected, fit again."
        )
    if "option" in found.roles:
        chosen = ~cells.read_options(table.column(found.roles["option"][0]), schema.missing).blank
        if ungraded := int((chosen & ~log.labelled[rows]).sum()):
            notes.append(f"{ungraded:,} rows have an option but no outcome or key, so they do not count as answers.")
    if table.cells is opened.cells and isinstance(source, pd.DataFrame):
        labels = dict(zip(table.names, source.columns, strict=True))
        return LaterFile(log, rows, source.copy(), [labels[name] for name in found.id_columns], notes)
    return LaterFile(log, rows, table.to_frame(), found.id_columns, notes)


def recognise_later(table: Table, schema: Schema, catalog: Catalog, given: Collection[str] = ()) -> Recognised:
    """Recognise the columns, leaving out the roles that the training data lacked."""
    in_use = _optional_roles(schema, catalog)
    wanted = tuple(role for role in USUAL_NAMES if in_use.get(role, True))
    found = recognise(table, schema, required=[*given, "member"], wanted=wanted)
    looked_up = {*catalog.question_extras, *catalog.student_extras, *(schema.ignore or [])}
    if lacking := [name for name in schema.extra or [] if name not in looked_up and not find(table, name)]:
        raise InputError(
            f"{table.source} has no column {listed(lacking)}, which the run takes as a feature (--extra). "
            "Add it, with blank cells where it is not known."
        )
    return found


def parse_later(table: Table, found: Recognised, schema: Schema, catalog: Catalog) -> ParsedAnswers:
    """The table's answers on the catalog's clock, and with the catalog's spelling of the ids that it knows."""
    answers = parse_answers(table, found, schema, set(number_names(schema, catalog)), catalog.clock)
    return replace(
        answers,
        student=spelled_as(catalog.students, answers.student),
        question=spelled_as(catalog.questions, answers.question),
        option=answers.option and spelled_as(catalog.options, answers.option),
        key=answers.key and spelled_as(catalog.options, answers.key),
        categories={name: spelled_as(catalog.values[name], own) for name, own in answers.categories.items()},
    )


def _optional_roles(schema: Schema, catalog: Catalog) -> dict[str, bool]:
    """Whether the training data had each of them."""
    in_use = {role: role in catalog.values for role in CATEGORY_ROLES}
    return in_use | {"confidence": bool(schema.confidence), "time": bool(schema.time)}


def _describe_lacking(found: Recognised, schema: Schema, catalog: Catalog) -> list[str]:
    in_use = _optional_roles(schema, catalog) | {"order": bool(schema.order)}
    lacking = [role for role, used in in_use.items() if used and role not in found.roles]
    return [f"The training data had columns that this file lacks: {', '.join(lacking)}."] if lacking else []


def _fit_pass_mark(table: Table, found: Recognised, schema: Schema) -> tuple[Schema, list[str]]:
    """The schema without the run's pass mark, if the file's outcomes are not scores on the same scale."""
    mark = schema.pass_mark
    if mark is None or 0 < mark <= 1 or "correct" not in found.roles:
        return schema, []
    column = cells.without_missing(table.column(found.roles["correct"][0]), schema.missing)
    scores = cells.number_values(column)
    if not len(scores) or not ((scores >= 0) & (scores <= 1)).all():
        return schema, []
    same_column = column.name == find(table, schema.correct or "")
    if not same_column and np.isin(scores, (0, 1)).all():
        note = f"{quoted(column.name)} holds only 1 and 0, so the run's pass mark of {mark:g} does not apply to it."
        return schema.model_copy(update={"pass_mark": None}), [note]
    # On a scale of a few points, a handful of low scores is no surprise.
    if scores.any() and (not same_column or mark > 5 or (column.codes != UNKNOWN).sum() >= 20):
        raise InputError(
            f"{table.source}, column {quoted(column.name)}: every score is from 0 to 1, and the run's pass mark is "
            f"{mark:g}. Give this file's own with --pass-mark, which is 1 if 1 means right."
        )
    return schema, []
