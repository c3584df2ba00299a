"""Each question's partners: the few questions that are most often set along with it.

That a partner was set can give the outcome away, as when a platform follows a wrong answer with easier steps.
How the partner went, and which wrong option it drew, say more than any other single answer does.
"""

import numpy as np
from numba import njit
from scipy import sparse

from ...data.log import UNKNOWN, AnswerLog
from ...data.timeline import Timeline
from ..arrays import Columns, lookup, single
from ..context import Context
from ..family import Family
from .difficulty import fitted_probability

PARTNERS = 32
OPTION_PAIRS = 320
"""Pairs of options kept for each question. They go to its closest partners."""
SAMPLED_STUDENTS = 300
CHUNK_ROWS = 10_000


class Partners(Family):
    name = "partners"
    needs = ("folds",)
    uses = ("difficulty", "shares")
    reads_labels = ("outcome", "agreement", "picks")

    def fit_unlabelled(self, context: Context) -> Columns:
        return {"partners": find_partners(context.log)}

    def fit(self, context: Context) -> Columns:
        partners, options = context.tables[self.name]["partners"], len(context.log.catalog.options)
        share = np.zeros((len(partners), options), np.float32)
        if options:
            share[context.log.question] = context["shares"]["_share"]
        return single(fit_partners(context.timeline, partners, fitted_probability(context), share))

    def transform(self, context: Context) -> Columns:
        timeline, tables, residual = context.timeline, context.tables[self.name], context.residual
        log, count = timeline.log, tables["count"]
        others = lookup(tables["partners"], log.question, UNKNOWN)
        rows = timeline.find(others)
        together, effect, agreement = (
            lookup(tables[name], log.question) for name in ("together", "effect", "agreement")
        )
        needs = together / (lookup(count, others) + 2)  # P(this question is set | the partner is)
        brings = together / (lookup(count, log.question)[:, None] + 2)  # and the other way round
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
        if "shares" not in context.families:
            return columns
        theirs = lookup(log.wrong_option, rows[:, : tables["option_lift"].shape[1]], UNKNOWN)
        row, slot = np.nonzero((theirs != UNKNOWN) & (log.question < len(tables["option_lift"]))[:, None])
        option_lift = np.zeros((len(log), tables["option_lift"].shape[-1]), np.float32)
        np.add.at(option_lift, row, tables["option_lift"][log.question[row], slot, theirs[row, slot]])
        return columns | {"picks": option_lift / np.sqrt(np.bincount(row, minlength=len(log)) + 2)[:, None]}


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
        distance = (0.9 - together[others]) * rarity[others]
        near = distance <= (np.partition(distance, PARTNERS)[PARTNERS] if count > PARTNERS else np.inf)
        best = others[near][np.argsort(distance[near], kind="mergesort")[:PARTNERS]]
        partners[question, : len(best)] = best
        together[others] = 0
    return partners


def fit_partners(timeline: Timeline, partners: np.ndarray, p_correct: np.ndarray, share: np.ndarray) -> Columns:
    """Tallies for each question and partner.

    `p_correct` is each row's expected outcome, and `share` [questions, options] how wrong answers usually fall.
    """
    size, options = len(partners), share.shape[1]
    alone, pairs = np.zeros((size, 3)), np.zeros((size, PARTNERS, 5), np.float32)
    picks = np.zeros((size, _option_partners(options), options, options), np.float32)
    for chunk in timeline.chunks(CHUNK_ROWS):
        part, expected = timeline.take(chunk), p_correct[chunk]
        log = part.log
        values = [part.present, (log.correct - expected) * log.labelled, expected * (1 - expected) * log.labelled]
        rows = part.find(lookup(partners, log.question, UNKNOWN))
        _tally(log.question, log.wrong_option, np.column_stack(values).astype(np.float32), rows, alone, pairs, picks)

    count, total, mass = alone.T
    together, residual, weight, product, both_weights = pairs.transpose(2, 0, 1)
    both_wrong = picks.sum(axis=3, keepdims=True)
    return {
        "count": count,
        "together": together,
        "effect": (residual - weight * (total / (mass + 0.2))[:, None]) / (weight + 1),
        "agreement": product / (both_weights + 1),
        "option_lift": (picks - both_wrong * share[:size, None, None].astype(np.float32)) / (both_wrong + 10),
    }


@njit(cache=True, nogil=True)
def _tally(
    questions: np.ndarray,
    wrong_option: np.ndarray,
    values: np.ndarray,
    partner_rows: np.ndarray,
    alone: np.ndarray,
    pairs: np.ndarray,
    picks: np.ndarray,
) -> None:
    """Add up each row's presence, residual and weight: alone, and where a partner was set. Count pairs of options."""
    for row, question in enumerate(questions):
        if question >= len(alone):
            continue
        present, residual, weight = values[row, 0], values[row, 1], values[row, 2]
        for kind, value in enumerate((present, residual, weight)):
            alone[question, kind] += value
        for slot, other in enumerate(partner_rows[row]):
            if other == UNKNOWN:
                continue
            pairs[question, slot, 0] += present
            pairs[question, slot, 1] += residual
            pairs[question, slot, 2] += weight
            pairs[question, slot, 3] += residual * values[other, 1]
            pairs[question, slot, 4] += weight * values[other, 2]
            if slot < picks.shape[1] and UNKNOWN not in (wrong_option[row], wrong_option[other]):
                picks[question, slot, wrong_option[other], wrong_option[row]] += 1


def _option_partners(options: int) -> int:
    return min(OPTION_PAIRS // options**2, PARTNERS) if options else 0
