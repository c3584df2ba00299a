"""Each question's partners: the few questions that are most often set along with it.

That a partner was set can give the outcome away, as when a platform follows a wrong answer with easier steps.
How the partner went, and which wrong option it drew, say more than any other single answer does.
"""

import numpy as np
from numba import njit
from scipy import sparse

from ..data.log import UNKNOWN, AnswerLog
from ..data.timeline import Timeline
from .arrays import Columns, lookup, membership

PARTNERS = 32
OPTION_PAIRS = 320
"""Pairs of options kept for each question. They go to its closest partners."""
SAMPLED_STUDENTS = 300


def find_partners(log: AnswerLog) -> np.ndarray:
    """[questions, PARTNERS], closest first, padded with UNKNOWN. No label is read."""
    shape = (len(log.catalog.students), len(log.catalog.questions))
    was_set = sparse.csr_array((np.ones(len(log), bool), (log.student, log.question)), shape)
    takers = was_set.tocsc()
    return _closest(*(a.astype(np.int64) for a in (was_set.indptr, was_set.indices, takers.indptr, takers.indices)))


@njit(cache=True, nogil=True)
def _closest(student_bounds: np.ndarray, questions: np.ndarray, bounds: np.ndarray, students: np.ndarray) -> np.ndarray:
    size = len(bounds) - 1
    partners = np.full((size, PARTNERS), UNKNOWN, np.int32)
    together, met = np.zeros(size), np.empty(size, np.int64)
    rarity = 1 / np.sqrt(bounds[1:] - bounds[:-1] + 2)
    for question in range(size):
        takers, count = students[bounds[question] : bounds[question + 1]], 0
        for student in takers[:: 1 + len(takers) // SAMPLED_STUDENTS]:
            for other in questions[student_bounds[student] : student_bounds[student + 1]]:
                if other != question:
                    met[count] = other
                    count += together[other] == 0
                    together[other] += 1
        others = met[:count]
        best = others[np.argsort((0.9 - together[others]) * rarity[others])[:PARTNERS]]
        partners[question, : len(best)] = best
        together[others] = 0
    return partners


def fit_partners(timeline: Timeline, partners: np.ndarray, chance: np.ndarray, pull: np.ndarray) -> Columns:
    """Tallies for each question and partner.

    `chance` is each row's expected outcome, and `pull` [rows, options] its wrong option less the expected shares.
    """
    log, (size, options) = timeline.log, (len(partners), pull.shape[1])
    residual, weight = np.where(log.labelled, log.correct - chance, 0), chance * (1 - chance) * log.labelled
    values = np.column_stack([timeline.present, residual, weight]).astype(np.float32)
    sums = np.zeros((5, *partners.shape), np.float32)
    closest = _option_partners(options)
    picks = np.zeros((size * closest * options, options + 1), np.float32)
    for chunk in timeline.chunks(200_000):
        part, own = timeline.take(chunk), values[chunk]
        rows, questions = part.find(lookup(partners, part.log.question, UNKNOWN)), part.log.question
        by_question, other = membership(np.where(questions < size, questions, UNKNOWN), size).T, lookup(own, rows)
        for total, (mine, theirs) in zip(sums, [(0, 0), (1, 0), (2, 0), (1, 1), (2, 2)], strict=True):
            total += by_question @ (own[:, mine, None] * other[..., theirs])
        picked = lookup(part.log.wrong_option, rows[:, :closest], UNKNOWN)
        row, slot = np.nonzero((picked != UNKNOWN) & (part.log.wrong_option != UNKNOWN)[:, None])
        cell = (questions[row].astype(np.int64) * closest + slot) * options + picked[row, slot]
        picks += membership(cell, len(picks)).T @ np.column_stack([pull[chunk][row], np.ones(len(row), np.float32)])

    count, total, mass = (np.bincount(log.question, column, size)[:size] for column in values.T)
    return {
        "count": count,
        "together": sums[0],
        "effect": (sums[1] - sums[2] * (total / (mass + 0.2))[:, None]) / (sums[2] + 1),
        "agreement": sums[3] / (sums[4] + 1),
        "pull": (picks[:, :-1] / (picks[:, -1:] + 10)).reshape(size, closest, options, options),
    }


def _option_partners(options: int) -> int:
    return min(OPTION_PAIRS // options**2, PARTNERS) if options else 0


def partner_columns(
    timeline: Timeline, partners: np.ndarray, tables: Columns, fold: np.ndarray, residual: np.ndarray
) -> tuple[Columns, np.ndarray]:
    """The columns, and the partners' pull [rows, options] on the wrong options. `residual` is the student's own."""
    log, count = timeline.log, tables["count"]
    others = lookup(partners, log.question, UNKNOWN)
    rows = timeline.find(others)
    together, effect, agreement = (
        lookup(tables[name], log.question, fold=fold) for name in ("together", "effect", "agreement")
    )
    needs = together / (lookup(count, others, fold=fold) + 2)  # P(this question is set | the partner is)
    brings = together / (lookup(count, log.question, fold=fold)[:, None] + 2)  # and the other way round
    was_set = rows != UNKNOWN
    needs, missing, brings = needs * was_set, brings * ~was_set, brings * was_set
    outcome, close = lookup(residual, rows), (needs * brings) ** 2 * lookup(log.labelled, rows, False)
    columns = {
        "needs": needs.max(axis=1),
        "brings": brings.max(axis=1),
        "follow_up": (needs * (1 - brings)).max(axis=1),
        "lead_in": (brings * (1 - needs)).max(axis=1),
        "missing": missing.max(axis=1),
        "closeness": (needs**2).sum(axis=1),
        "set": was_set.sum(axis=1),
        "effect": (effect * needs**2).sum(axis=1),
        "broad_effect": (effect * was_set).sum(axis=1),
        "outcome": (outcome * close).sum(axis=1) / (close.sum(axis=1) + 0.05),
        "agreement": (outcome * agreement).sum(axis=1),
    }
    theirs = lookup(log.wrong_option, rows[:, : tables["pull"].shape[2]], UNKNOWN)
    row, slot = np.nonzero(theirs != UNKNOWN)
    pull = np.zeros((len(log), tables["pull"].shape[-1]), np.float32)
    np.add.at(pull, row, tables["pull"][fold[row], log.question[row], slot, theirs[row, slot]])
    return columns, pull / np.sqrt(np.bincount(row, minlength=len(log)) + 2)[:, None]
