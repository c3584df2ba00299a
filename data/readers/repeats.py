"""Find the rows of one table that are the same answer."""

import numpy as np
import pandas as pd

from ..codes import combined_codes, occurrence, pair_codes
from ..log import UNKNOWN, AnswerLog
from .answers import Answers


def collapse_repeats(log: AnswerLog, answers: Answers) -> tuple[AnswerLog, np.ndarray]:
    """The log with each answer once, and the position in it of each row.

    Rows of one student and question are one answer if they share an answer id, or else a time, an order and an
    outcome. Where nothing of the kind is stated, only rows that name different concepts are one answer.
    """
    pairs = pair_codes(log)
    ordered = np.sort(pairs)
    rows = np.flatnonzero(pd.Index(pairs).isin(ordered[1:][ordered[1:] == ordered[:-1]]))
    everyone = np.arange(len(log))
    if not len(rows):
        return log, everyone
    rows = rows[np.lexsort((log.option[rows] == UNKNOWN, ~log.labelled[rows]))]  # the fullest row stands for the rest

    has_id = log.answer_id[rows] != 0
    time, order = (np.where(has_id, np.nan, when[rows]) for when in (answers.timing.time, answers.timing.order))
    identified = has_id | ~np.isnan(time) | ~np.isnan(order)
    group = combined_codes(pairs[rows], log.answer_id[rows], time, order)
    first = _first_of(group)

    outcome = []
    for stated in (log.correct[rows], log.option[rows]):
        filled = np.where(identified & (stated == UNKNOWN), stated[first], stated)
        if (clash := has_id & (filled != filled[first])).any():
            other = answers.student.row_numbers[rows[first[clash.argmax()]]]
            answers.student.fail(
                rows[clash.argmax()],
                f"the answer id of data row {other} comes again with another outcome. Delete one of the rows, or, if "
                "the column does not identify answers, pass it to --ignore.",
            )
        outcome.append(filled)
    group = combined_codes(group, *outcome)
    attempt = np.where(identified, 0, occurrence(combined_codes(group, answers.concept_cell[rows])))

    original = everyone.copy()
    original[rows] = rows[_first_of(combined_codes(group, attempt))]
    kept = original == everyone
    return log.take(kept), (np.cumsum(kept) - 1)[original]


def _first_of(codes: np.ndarray) -> np.ndarray:
    """For each of the codes 0, 1, 2..., where it first stands."""
    return np.unique(codes, return_index=True)[1][codes]
