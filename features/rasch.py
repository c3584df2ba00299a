"""A regularised Rasch model: logit P(correct) = intercept + concepts + question + student + student by topic."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit
from scipy import sparse
from scipy.special import expit, logit

from ..data.log import AnswerLog
from .arrays import Columns, membership, single
from .concepts import topics

SWEEPS = 12


class Design(NamedTuple):
    """How one kind of effect reaches the answers."""

    group: np.ndarray  # of each answer
    shares: sparse.csr_array  # [groups, effects]

    @classmethod
    def of(cls, codes: np.ndarray, size: int) -> "Design":
        """One effect for each code."""
        return cls(codes.astype(np.int32, copy=False), sparse.eye_array(size, dtype=np.float32, format="csr"))


def fit_rasch(log: AnswerLog) -> Columns:
    """Fit on a log whose rows are all labelled. The prior variance of each kind of effect is learned from the data."""
    catalog, correct = log.catalog, log.correct.astype(np.float32)
    student_topic, pairs = pd.factorize(log.student.astype(np.int64) << 32 | topics(log))
    concepts = membership(catalog.question_concepts, len(catalog.concepts))
    designs = [
        Design(log.question, concepts),
        Design.of(log.student, len(catalog.students)),
        Design.of(log.question, len(catalog.questions)),
        Design.of(student_topic, len(pairs)),
    ]
    intercept = float(logit((correct.sum() + 1) / (len(log) + 2)))
    (concept, ability, question, _), prior_variance, variance = fit_effects(
        correct, designs, intercept, [1.0, 0.7, 0.7, 0.3]
    )

    answers = np.bincount(log.question, minlength=len(question))
    return single(
        {
            "intercept": np.array(intercept),
            "prior_variance": np.array(prior_variance),  # of a concept, a student, a question, a student on a topic
            "concept": concept,
            "question": question,
            "ability": ability,
            "variance": variance[2],
            "rate": (np.bincount(log.question, correct, len(question)) + 3 * expit(intercept)) / (answers + 3),
            "crowd": np.bincount(log.question, ability[log.student], len(question)) / (answers + 3),
        }
    )


def fit_effects(
    correct: np.ndarray, designs: list[Design], offset: np.ndarray | float, first: list[float], sweeps: int = SWEEPS
) -> tuple[list[np.ndarray], list[float], list[np.ndarray]]:
    """Crossed random effects by Newton steps and EM, from `first` prior variances.

    Returns the effects, their prior variances and their posterior variances.
    """
    effects, prior_variance = [np.zeros(design.shares.shape[1], np.float32) for design in designs], list(first)
    variance, correct = [np.zeros_like(effect) for effect in effects], correct.astype(np.float32, copy=False)
    odds = np.full(len(correct), np.exp(offset), np.float32)
    for _ in range(sweeps):
        for kind, (group, shares) in enumerate(designs):
            residual, weight = (shares.T @ own for own in _group_sums(correct, odds, group, shares.shape[0]))
            variance[kind] = 1 / (weight + 1 / prior_variance[kind])
            move = np.clip((residual - effects[kind] / prior_variance[kind]) * variance[kind], -1, 1)
            effects[kind] += move
            _scale(odds, group, np.exp(shares @ move))
            seen = weight > 0  # five imagined effects keep the estimate sane on tiny logs
            prior_variance[kind] = float((effects[kind] ** 2 + variance[kind])[seen].sum() + 5 * 0.5) / (
                int(seen.sum()) + 5
            )
    return effects, prior_variance, variance


@njit(cache=True, nogil=True, error_model="numpy")
def _group_sums(correct: np.ndarray, odds: np.ndarray, group: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's summed residual, and its variance."""
    residual, weight = np.zeros(groups, np.float32), np.zeros(groups, np.float32)
    for row, own in enumerate(group):
        p = odds[row] / (np.float32(1) + odds[row])
        residual[own] += correct[row] - p
        weight[own] += p - p * p
    return residual, weight


@njit(cache=True, nogil=True)
def _scale(odds: np.ndarray, group: np.ndarray, factor: np.ndarray) -> None:
    for row, own in enumerate(group):
        odds[row] *= factor[own]
