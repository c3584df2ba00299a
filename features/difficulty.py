"""What other students' answers say about a question: a regularised Rasch model and plain rates."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit
from scipy import sparse
from scipy.special import expit, logit

from ..data.codes import combined_codes
from ..data.log import UNKNOWN, AnswerLog
from .arrays import Columns, lookup, mean_over_slots, membership

SWEEPS = 12


class Rasch(NamedTuple):
    """logit P(correct) = intercept + concepts + question + student + the student's knack for the topic."""

    tables: Columns
    ability: np.ndarray  # per student
    chance: np.ndarray  # per answer, from ability and easiness alone


class Design(NamedTuple):
    """How one kind of effect reaches the answers."""

    group: np.ndarray  # of each answer
    shares: sparse.csr_array  # [groups, effects]

    @classmethod
    def of(cls, codes: np.ndarray, size: int) -> "Design":
        """One effect for each code."""
        return cls(codes.astype(np.int32, copy=False), sparse.eye_array(size, dtype=np.float32, format="csr"))


def topics(log: AnswerLog) -> np.ndarray:
    """A code for each row that is equal where two questions have the same concepts. Valid within this log only."""
    place, questions = pd.factorize(log.question)
    return combined_codes(*log.catalog.question_concepts[questions].T)[place]


def deepest_concepts(concepts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A catalog's `question_concepts` with all but the deepest UNKNOWN. In a tree, every question shares the root."""
    level = lookup(levels, concepts, UNKNOWN)
    return np.where(level == level.max(axis=1, keepdims=True), concepts, UNKNOWN)


def fit_rasch(log: AnswerLog) -> Rasch:
    """Fit on a log whose rows are all labelled. The spread of each kind of effect is learned from the data."""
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
    (concept, ability, question, _), spread, doubt = _fit_effects(correct, designs, intercept)

    answers = np.bincount(log.question, minlength=len(question))
    tables = {
        "intercept": np.array(intercept),
        "spread": np.array(spread),
        "concept": concept,
        "question": question,
        "certainty": 1 - doubt[2] / spread[2],
        "rate": (np.bincount(log.question, correct, len(question)) + 3 * expit(intercept)) / (answers + 3),
        "crowd": np.bincount(log.question, ability[log.student], len(question)) / (answers + 3),
    }
    chance = expit(intercept + (concepts @ concept + question)[log.question] + ability[log.student])
    return Rasch(tables, ability, chance)


def _fit_effects(
    correct: np.ndarray, designs: list[Design], intercept: float
) -> tuple[list[np.ndarray], list[float], list[np.ndarray]]:
    """Crossed random effects by Newton steps and EM. Returns the effects, their prior and posterior variances."""
    effects = [np.zeros(design.shares.shape[1], np.float32) for design in designs]
    spread = [1.0, 0.7, 0.7, 0.3]
    doubt = [np.zeros_like(effect) for effect in effects]
    odds = np.full(len(correct), np.exp(intercept), np.float32)
    for _ in range(SWEEPS):
        for kind, (group, shares) in enumerate(designs):
            residual, weight = (shares.T @ own for own in _group_sums(correct, odds, group, shares.shape[0]))
            doubt[kind] = 1 / (weight + 1 / spread[kind])
            move = np.clip((residual - effects[kind] / spread[kind]) * doubt[kind], -1, 1)
            effects[kind] += move
            _scale(odds, group, np.exp(shares @ move))
            seen = weight > 0  # five imagined effects keep the estimate sane on tiny logs
            spread[kind] = float((effects[kind] ** 2 + doubt[kind])[seen].sum() + 5 * 0.5) / (int(seen.sum()) + 5)
    return effects, spread, doubt


@njit(cache=True, nogil=True, error_model="numpy")
def _group_sums(correct: np.ndarray, odds: np.ndarray, group: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's summed residual, and its variance."""
    residual, weight = np.zeros(groups, np.float32), np.zeros(groups, np.float32)
    for row, own in enumerate(group):
        chance = odds[row] / (np.float32(1) + odds[row])
        residual[own] += correct[row] - chance
        weight[own] += chance - chance * chance
    return residual, weight


@njit(cache=True, nogil=True)
def _scale(odds: np.ndarray, group: np.ndarray, factor: np.ndarray) -> None:
    for row, own in enumerate(group):
        odds[row] *= factor[own]


def question_columns(tables: Columns, log: AnswerLog, fold: np.ndarray) -> Columns:
    """Look each row's question up in its fold's tables. An unseen question falls back on its concepts."""
    concepts = log.catalog.question_concepts[log.question]
    topic = tables["intercept"][fold] + mean_over_slots(lookup(tables["concept"], concepts, fold=fold), concepts)
    return {
        "easiness": topic + lookup(tables["question"], log.question, fold=fold),
        "topic_easiness": topic,
        "certainty": lookup(tables["certainty"], log.question, fold=fold),
        "rate": lookup(tables["rate"], log.question, np.nan, fold),
        "crowd": lookup(tables["crowd"], log.question, fold=fold),
    }
