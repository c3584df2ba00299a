"""Read whether each answer was right, and find the rows that hold no answer."""

import numpy as np

from ..log import UNKNOWN
from . import cells
from .columns import Recognised
from .schema import Schema
from .tables import Column, Table, matching

ONE = r"1([.,]0*)?(e[+-]?0+)?"
ZERO = r"[+-]?0([.,]0*)?(e[+-]?\d+)?"
RIGHT = rf"true|t|yes|y|correct|right|pass(ed)?|{ONE}"
WRONG = rf"false|f|no|n|incorrect|wrong|fail(ed)?|hint|{ZERO}"
HIGH_CODES = (7, 8, 9, 77, 88, 96, 97, 98, 99, 777, 888, 997, 998, 999, 9999)  # as surveys and tests mark an omission
NO_CODES = "none"
PASS_MARK_ADVICE = "For partial credit, give the lowest score that counts as right with --pass-mark."


def read_outcomes(column: Column, schema: Schema, partial: str = PASS_MARK_ADVICE) -> np.ndarray:
    """1, 0 or UNKNOWN for each row. `partial` is the advice for a score that is neither."""
    column = cells.without_missing(column, schema.missing)
    right, wrong = matching(column.values, RIGHT), matching(column.values, WRONG)
    if schema.pass_mark is not None or not (right | wrong).all():
        scores = cells.number_values(column)
        is_score = ~np.isnan(scores)
        column.refuse(
            ~(right | wrong | is_score),
            "is neither right nor wrong. Write 1/0, true/false or correct/incorrect, or name another column with "
            "--correct. If this one holds the right option, name it with --key. If the cell means that there was no "
            "answer, pass it to --missing.",
        )
        if NO_CODES not in (schema.missing or []):
            _refuse_codes(column, scores, schema)
        if schema.pass_mark is None:
            column.refuse(
                ~(right | wrong),
                f"is neither 0 nor 1. {partial} List any codes that mean no answer with --missing.",
            )
        else:
            right = np.where(is_score, scores >= schema.pass_mark, right)
    return column.spread(right.astype(np.int8), UNKNOWN)


def _refuse_codes(column: Column, scores: np.ndarray, schema: Schema) -> None:
    """Stop at numbers that lie far outside the scale of the others."""
    high, low = np.isin(scores, HIGH_CODES), scores < 0
    scale = scores[~high & (scores >= 0)]
    if len(scale) < 2 or (schema.pass_mark or 0) > scale.max():
        return
    codes = (high & (scores > 4 * scale.max())) | (low & (low.sum() < 3) & (schema.pass_mark is None))
    named = ",".join([*(schema.missing or []), *(f"{code:g}" for code in np.sort(scores[codes]))])
    column.refuse(
        codes,
        f"looks like a code for no answer. If it is, pass --missing={named}. "
        f"If it is a score, pass --missing={NO_CODES}.",
    )


def unanswered(table: Table, found: Recognised, schema: Schema) -> np.ndarray:
    """The rows with a code for no answer as their outcome, or as their option where they have no outcome."""
    coded, undecided = np.zeros(len(table), bool), np.ones(len(table), bool)
    for role in ("correct", "option"):
        if schema.missing and role in found.roles:
            column = table.column(found.roles[role][0])
            coded |= undecided & column.spread(cells.among(column, schema.missing), False)
            undecided &= cells.without_missing(column).blank
    return coded
