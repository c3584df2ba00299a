"""Find the rows of one table that are the same answer."""

import numpy as np
import pandas as pd

from ..codes import combined_codes, occurrence, pair_codes
from ..log import UNKNOWN, AnswerLog
from ..profile import DAY, SECOND, precision_of
from .answers import ParsedAnswers

MAX_CLASHES = 0.05
"""If more of the rows that look like one answer differ in outcome, what they share does not identify answers."""


def collapse_repeats(log: AnswerLog, answers: ParsedAnswers) -> tuple[AnswerLog, np.ndarray]:
    """The log with each answer once, and the position in it of each row.

    Rows of one student and question are one answer if they share an answer id or an exact moment, or list one attempt
    once for each concept. No row is merged or kept for its own outcome, which its siblings would then give away.
    """
    pairs = pair_codes(log)
    ordered = np.sort(pairs)
    rows = np.flatnonzero(pd.Index(pairs).isin(ordered[1:][ordered[1:] == ordered[:-1]]))
    original = np.arange(len(log))
    if not len(rows):
        return log, original
    rows = rows[np.lexsort((log.option[rows] == UNKNOWN, ~log.labelled[rows]))]  # the fullest row stands for the rest

    has_id = log.answer_id[rows] != 0
    time, order = (np.where(has_id, np.nan, when[rows]) for when in (answers.timing.time, answers.timing.order))
    tie = combined_codes(pairs[rows], log.answer_id[rows], time, order)
    if np.bincount(tie).max() == 1:
        return log, original

    first = _first_of(rows[has_id], tie[has_id])
    if (clash := _clashes(log, rows[has_id], first)).any():
        answers.student.fail(
            rows[has_id][clash.argmax()],
            f"the answer id of data row {answers.student.row_numbers[first[clash.argmax()]]} comes again with another "
            "outcome. Delete one of the rows, or, if the column does not identify answers, pass it to --ignore.",
        )
    original[rows[has_id]] = first

    def merge_if_alike(chosen: np.ndarray, groups: np.ndarray) -> bool:
        first = _first_of(rows[chosen], groups)
        compared = (first != rows[chosen]) & log.labelled[rows[chosen]]
        if alike := _clashes(log, rows[chosen], first).sum() <= MAX_CLASHES * compared.sum():
            original[rows[chosen]] = first
        return bool(alike)

    exact = ~np.isnan(order) | ((time % DAY > 0) & (precision_of(answers.timing.time) <= SECOND))
    exact &= merge_if_alike(exact, tie[exact])
    if answers.concepts:
        concepts = answers.concepts.codes(rows)
        listed = ~has_id & ~exact & (concepts != UNKNOWN)
        merge_if_alike(listed, _attempts(log, rows[listed], tie[listed], concepts[listed]))

    kept = original == np.arange(len(log))
    return log.take(kept), (np.cumsum(kept) - 1)[original]


def describe_repeats(merged: int) -> list[str]:
    note = f"{merged:,} rows repeat an answer (its id, its exact moment, or another of its concepts) and were merged."
    return [note] if merged else []


def _attempts(log: AnswerLog, rows: np.ndarray, tie: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    """Number the attempts, each of which is listed once under each concept, in whatever order."""
    by_outcome = np.lexsort((log.option[rows], -log.correct[rows]))
    attempt = np.empty(len(rows), np.int64)
    attempt[by_outcome] = occurrence(combined_codes(tie, concepts)[by_outcome])
    return combined_codes(tie, attempt)


def _first_of(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the first of its group."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return rows[first][group]


def _clashes(log: AnswerLog, rows: np.ndarray, first: np.ndarray) -> np.ndarray:
    outcomes = log.correct, log.option
    return np.any([(stated[rows] != stated[first]) & (stated[rows] != UNKNOWN) for stated in outcomes], axis=0)
