"""Classical test theory: the statistics that a teacher can check with a spreadsheet."""

import numpy as np
import pandas as pd
from numba import njit
from scipy import sparse

from ...data.log import UNKNOWN, AnswerLog
from .irt import outcome_codes, student_bounds

NEARLY_ALL = 0.9
"""With this share of the students-by-questions grid filled, the log is one exam that everybody sat."""


def first_answers(log: AnswerLog) -> AnswerLog:
    """Each student's first labelled answer to each question, from a log in timeline order."""
    first = _is_first(log.student, log.question, log.labelled, len(log.catalog.questions))
    return log if first.all() else log.take(first)


def outcome_matrix(log: AnswerLog) -> sparse.csr_array:
    """[students, 2 * questions]: a 1 for each answer, in its question's column for wrong or for right."""
    shape = len(log.catalog.students), 2 * len(log.catalog.questions)
    return sparse.csr_array((np.ones(len(log)), outcome_codes(log), student_bounds(log)), shape)


def raw_scores(outcomes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """How many questions each student was set, and how many they got right."""
    return np.diff(outcomes.indptr), (outcomes @ (np.arange(outcomes.shape[1]) % 2.0)).astype(int)


def point_biserials(outcomes: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each question's correlation with its students' share right: on all their questions, and on the others."""
    asked, right = raw_scores(outcomes)
    whole = right / asked.clip(1)
    rest_if_wrong, rest_if_right = ((right - own) / (asked - 1).clip(1) for own in (0, 1))
    scores = np.column_stack([whole, rest_if_wrong, rest_if_right])
    moments = (scores[..., None] ** np.arange(3) * (asked > 1)[:, None, None]).reshape(len(scores), -1)
    sums = (outcomes.T @ moments).reshape(-1, 2, 3, 3)  # by question, outcome, score and power
    return correlation(sums[:, 0, 0], sums[:, 1, 0]), correlation(sums[:, 0, 1], sums[:, 1, 2])


def correlation(wrong: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of a score with being right, from each side's [questions, 3] count, sum and sum of squares. NaN if undefined."""
    count, total, squares = (wrong + right).T
    variance = count * squares - total**2
    both = wrong[:, 0] * right[:, 0] * np.where(variance > 1e-9 * count**2, variance, 0)
    return (count * right[:, 1] - right[:, 0] * total) / np.sqrt(np.where(both > 0, both, np.nan))


def exam_summary(log: AnswerLog) -> pd.Series:
    """The size of a log of first answers and, where everybody sat one exam, its scores and their reliability."""
    outcomes = outcome_matrix(log)
    asked, right = raw_scores(outcomes)
    by_question = outcomes.sum(axis=0).reshape(-1, 2)
    scores, by_question = pd.Series(right[asked > 0]), by_question[by_question.any(axis=1)]
    students, questions, shares = len(scores), len(by_question), scores / asked[asked > 0]
    summary = {"students": students, "questions": questions, "omitted": log.omitted.sum()}
    summary |= {"mean_share_right": shares.mean(), "sd_share_right": shares.std()}
    if len(log) >= NEARLY_ALL * students * questions > 0:
        summary |= scores.agg(["mean", "median", "std", "min", "max"]).rename({"std": "sd"}).to_dict()
        if questions > 1 and scores.nunique() > 1:
            p = by_question[:, 1] / students
            kr20 = questions / (questions - 1) * (1 - p @ (1 - p) / scores.var(ddof=0))
            summary |= {"kr20": kr20, "sem": scores.std() * np.sqrt(np.clip(1 - kr20, 0, 1))}
    return pd.Series(summary, dtype=float, name="value").round(4).rename_axis("statistic")


@njit(cache=True, nogil=True)
def _is_first(student: np.ndarray, question: np.ndarray, labelled: np.ndarray, questions: int) -> np.ndarray:
    first, last_student = labelled.copy(), np.full(questions, UNKNOWN)
    for row in range(len(student)):
        if labelled[row]:
            first[row] = last_student[question[row]] != student[row]
            last_student[question[row]] = student[row]
    return first
