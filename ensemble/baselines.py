"""Simple predictors to judge the models against. They see the labels that the models may see, and no others."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from ..data.log import UNKNOWN
from ..data.timeline import Timeline, changes
from .predictor import Probabilities

QUESTION_MEAN, ELO = "question mean", "online elo"
ELO_STEP, ELO_DECAY = 0.5, 0.05
"""A rating that has had n updates moves by ELO_STEP / (1 + ELO_DECAY * n) of the next error."""


class Replay(NamedTuple):
    """A log in an order in which each row may see the rows of all earlier batches."""

    order: np.ndarray  # positions in the timeline
    bounds: np.ndarray  # each batch's first place in `order`, and then its length
    shared: np.ndarray  # for each place: whether other students' predictions may learn from it

    @classmethod
    def of(cls, timeline: Timeline, scored: np.ndarray) -> Self:
        """`scored` is a mask. In fill mode those rows' labels must be hidden."""
        log, shared = timeline.log, timeline.log.labelled
        if timeline.by_calendar:
            order = np.argsort(log.time, kind="stable")
            opens = changes(log.time[order])
        elif timeline.forecasts:  # without a shared clock, the rows from a student's first scored one serve them alone
            first_scored = np.full(len(log.catalog.students), np.inf)
            np.fmin.at(first_scored, log.student[scored], log.time[scored])
            private = scored | (log.time >= first_scored[log.student])
            order, shared = np.append(_by_time(log.time, ~private), np.flatnonzero(private)), shared & ~private
            opens = changes(log.student[order]) | changes(log.time[order])
        else:
            order = np.append(np.random.default_rng(0).permutation(timeline.known), np.flatnonzero(scored))
            opens = changes(scored[order])
        return cls(order, np.append(np.flatnonzero(opens), len(order)), shared[order])


def _by_time(time: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask)[np.argsort(time[mask], kind="stable")]


def baselines(timeline: Timeline, rows: np.ndarray) -> dict[str, Probabilities]:
    """The question mean's and Elo's probabilities for `rows`, which are distinct positions. Elo has no options."""
    log, slot = timeline.log, np.full(len(timeline), UNKNOWN, np.int32)
    slot[rows] = np.arange(len(rows))
    order, bounds, shared = Replay.of(timeline, slot != UNKNOWN)
    student, question, correct, slot = log.student[order], log.question[order], log.correct[order], slot[order]

    def shares(outcome: np.ndarray, kinds: int) -> np.ndarray:
        return _running_shares(bounds, slot, question, np.where(shared, outcome, np.int8(UNKNOWN)), kinds)

    options, no_options = len(log.catalog.options), np.empty((len(rows), 0))
    option_shares = shares(log.option[order], options) if options else no_options
    return {
        QUESTION_MEAN: Probabilities(shares(correct, 2)[:, 1], option_shares),
        ELO: Probabilities(_elo(bounds, slot, student, question, correct, shared), no_options),
    }


@njit(cache=True, nogil=True)
def _running_shares(
    bounds: np.ndarray, slot: np.ndarray, question: np.ndarray, outcome: np.ndarray, kinds: int
) -> np.ndarray:
    """Each outcome's share of the question's answers so far, with one average answer added."""
    counts, overall = np.zeros((question.max() + 1, kinds)), np.full(kinds, 1 / kinds)
    shares = np.empty((slot.max() + 1, kinds))
    for batch in range(len(bounds) - 1):
        for row in range(bounds[batch], bounds[batch + 1]):
            if slot[row] != UNKNOWN:
                own = counts[question[row]]
                answers, all_answers = own.sum(), overall.sum()
                for kind in range(kinds):
                    shares[slot[row], kind] = (own[kind] + overall[kind] / all_answers) / (answers + 1)
        for row in range(bounds[batch], bounds[batch + 1]):
            if outcome[row] != UNKNOWN:
                counts[question[row], outcome[row]] += 1
                overall[outcome[row]] += 1
    return shares


@njit(cache=True, nogil=True)
def _elo(
    bounds: np.ndarray,
    slot: np.ndarray,
    student: np.ndarray,
    question: np.ndarray,
    correct: np.ndarray,
    shared: np.ndarray,
) -> np.ndarray:
    """The logit is the sum of three ratings: the student's, the question's, and one that all answers have."""
    first_question = student.max() + 1
    overall = first_question + question.max() + 1
    rating, updates, predicted = np.zeros(overall + 1), np.zeros(overall + 1), np.empty(slot.max() + 1)

    def probability(row: int) -> float:
        return 1 / (1 + np.exp(-rating[student[row]] - rating[first_question + question[row]] - rating[overall]))

    def update(term: int, error: float) -> None:
        rating[term] += ELO_STEP * error / (1 + ELO_DECAY * updates[term])
        updates[term] += 1

    for batch in range(len(bounds) - 1):
        for row in range(bounds[batch], bounds[batch + 1]):
            if slot[row] != UNKNOWN:
                predicted[slot[row]] = probability(row)
        for row in range(bounds[batch], bounds[batch + 1]):
            if correct[row] != UNKNOWN:
                error = correct[row] - probability(row)
                update(student[row], error)
                if shared[row]:
                    update(first_question + question[row], error)
                    update(overall, error)
    return predicted
