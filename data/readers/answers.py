"""Parse the recognised columns of one table of answers. Ids stay text until `coding` gives them their codes."""

from dataclasses import dataclass

import numpy as np

from ..log import UNKNOWN, Clock
from . import cells, dates
from .columns import CATEGORY_ROLES, Recognised, plain, require
from .concepts import choose_separator, concepts_by_question
from .schema import DateOrder, Schema
from .tables import Column, Table


@dataclass(frozen=True)
class Timing:
    """When each row was answered, as far as its table says. What it does not say is NaN."""

    clock: Clock
    time: np.ndarray
    order: np.ndarray
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class Answers:
    """One entry for each row of a table."""

    student: Column
    question: Column
    correct: np.ndarray
    option: Column | None
    key: Column | None
    timing: Timing
    answer_id: np.ndarray
    concept_cell: np.ndarray  # equal for rows that state the same concepts
    concepts: dict[str, set[str]]  # of each question
    concept_separator: str | None
    categories: dict[str, Column]
    numbers: dict[str, np.ndarray]


def parse_answers(table: Table, found: Recognised, schema: Schema, numeric: set[str] | None = None) -> Answers:
    """`numeric` names the extra columns that hold numbers. Without it, their cells decide."""
    roles = found.roles
    student, question = (cells.read_ids(table, require(table, roles, role)) for role in ("student", "question"))
    several = ("student", "question", "answer_id")
    column = {role: table.column(names[0]) for role, names in roles.items() if role not in several}

    option, key = (cells.read_options(column[role]) if role in column else None for role in ("option", "key"))
    correct = np.full(len(table), UNKNOWN, np.int8)
    if "correct" in column:
        correct = cells.read_outcomes(column["correct"], schema.pass_mark)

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

    concepts, separator, concept_cell = {}, None, np.zeros(len(table), np.int8)
    if "concepts" in column:
        separator = schema.concept_separator or found.export.concept_separator or choose_separator(column["concepts"])
        concepts = concepts_by_question(question, column["concepts"], separator)
        concept_cell = column["concepts"].codes

    answer_id = np.zeros(len(table), np.uint64)
    if "answer_id" in roles:
        answer_id = cells.read_answer_ids(table, roles["answer_id"])
    timing = _read_timing(len(table), column, schema, schema.date_order or found.export.date_order)
    return Answers(
        student, question, correct, option, key, timing, answer_id, concept_cell, concepts, separator, categories,
        {name: values.astype(np.float32) for name, values in numbers.items()},
    )  # fmt: skip


def _read_timing(rows: int, column: dict[str, Column], schema: Schema, date_order: DateOrder | None) -> Timing:
    order = nothing = np.broadcast_to(np.nan, rows)
    if "order" in column:
        order = cells.read_numbers(column["order"], "Name a column of dates with --time, or pass this one to --ignore.")
    untimed = Timing("none" if np.isnan(order).all() else "order", nothing, order)
    if "time" not in column or not len((time := cells.without_missing(column["time"])).values):
        return untimed

    if not dates.holds_numbers(time):
        date_order = dates.choose_date_order(time, date_order)
        seconds = dates.date_values(time.values, date_order)
        time.refuse(np.isnan(seconds), "is not a date. Write it as 2024-01-31 14:30, or pass the column to --ignore.")
        return Timing("time", time.spread(seconds, np.nan), order, date_order)
    if (epochs := dates.epoch_values(time)) is not None:
        return Timing("time", time.spread(epochs, np.nan), order)
    # Small numbers count from some start of their own, or else they say how long each answer took.
    if "timestamp" not in plain(time.name) and time.name != schema.time:
        time.refuse(
            np.ones(len(time.values), bool),
            "is not a date or an epoch time. If the column puts answers in order, name it with --order. "
            "If it is the time taken, pass it to --ignore.",
        )
    return untimed if untimed.clock == "order" else Timing("order", nothing, cells.read_numbers(time, ""))
