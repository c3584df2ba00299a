"""Parse the recognised columns of one table of answers. Ids stay text until `coding` gives them their codes."""

from dataclasses import dataclass

import numpy as np

from ..log import UNKNOWN, Clock
from . import cells
from .columns import CATEGORY_ROLES, Recognised, require
from .concepts import ConceptLists, choose_separator, read_concept_lists
from .keys import OtherKeys, split_keys
from .outcomes import RIGHT, read_outcomes
from .schema import Schema
from .tables import Column, Table
from .timing import Timing, read_timing


@dataclass(frozen=True)
class ParsedAnswers:
    """One entry for each row of a table."""

    student: Column
    question: Column
    correct: np.ndarray
    option: Column | None
    key: Column | None
    timing: Timing
    answer_id: np.ndarray
    concepts: ConceptLists | None
    categories: dict[str, Column]
    numbers: dict[str, np.ndarray]
    members: dict[str, np.ndarray]
    omitted: np.ndarray
    other_keys: OtherKeys


def parse_answers(
    table: Table, found: Recognised, schema: Schema, numeric: set[str] | None = None, clock: Clock | None = None
) -> ParsedAnswers:
    """For a later file, `numeric` names the extra columns that held numbers in training, and `clock` is the run's."""
    roles, layout = found.roles, table.conventions
    question, student = (cells.read_ids(table, require(table, roles, role)) for role in ("question", "student"))
    several = ("student", "question", "answer_id")
    column = {role: table.column(names[0]) for role, names in roles.items() if role not in several}

    correct = np.full(len(table), UNKNOWN, np.int8)
    if "correct" in column:
        correct = read_outcomes(column["correct"], schema)
    option = cells.read_options(column["option"], schema.missing) if "option" in column else None
    key = cells.read_options(column["key"], schema.missing) if "key" in column else None
    key, other_keys = split_keys(question, key, option)
    omitted = np.zeros(len(table), bool)
    if "omitted" in column:
        omitted = column["omitted"].matches(RIGHT) & (correct != 1) & (option.blank if option else True)
        correct[omitted] = 0

    categories = {role: cells.read_categories(column[role]) for role in CATEGORY_ROLES if role in column}
    numbers = {}
    if "confidence" in column:
        numbers["confidence"] = cells.read_numbers(column["confidence"], "Correct it, or pass the column to --ignore.")
    for name, own in found.extra.items():
        extra = table.column(own)
        if cells.is_numeric(extra) if numeric is None else name in numeric:
            numbers[name] = cells.read_numbers(extra, "The column held numbers in the training data.")
        else:
            categories[name] = cells.read_categories(extra)

    concepts = None
    if "concepts" in column:
        separator = schema.concept_separator or layout.concept_separator or choose_separator(column["concepts"])
        concepts = read_concept_lists(column["concepts"], separator)

    answer_id = np.zeros(len(table), np.uint64)
    if "answer_id" in roles:
        answer_id = cells.read_answer_ids(table, roles["answer_id"])
    timing = read_timing(student, column, schema, layout, clock)
    return ParsedAnswers(
        student, question, correct, option, key, timing, answer_id, concepts, categories,
        numbers={name: values.astype(np.float32) for name, values in numbers.items()},
        members={name: cells.read_probabilities(table.column(own)) for name, own in found.members.items()},
        omitted=omitted, other_keys=other_keys,
    )  # fmt: skip
