"""What other students' answers say about a question: a regularised Rasch model and plain rates."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit

from ..data.cells import combined_codes
from ..data.log import UNKNOWN, AnswerLog
from .arrays import Columns, lookup, mean_over_slots, membership

SWEEPS = 12


class Rasch(NamedTuple):
    """logit P(correct) = intercept + concepts + question + student + the student's knack for the topic."""

    tables: Columns
    ability: np.ndarray  # per student
    chance: np.ndarray  # per answer, from ability and easiness alone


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
    designs = [
        membership(catalog.question_concepts[log.question], len(catalog.concepts)),
        membership(log.student, len(catalog.students)),
        membership(log.question, len(catalog.questions)),
        membership(student_topic, len(pairs)),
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
    chance = expit(intercept + designs[0] @ concept + ability[log.student] + question[log.question])
    return Rasch(tables, ability, chance)


def _fit_effects(
    correct: np.ndarray, designs: list[sparse.csr_array], intercept: float
) -> tuple[list[np.ndarray], list[float], list[np.ndarray]]:
    """Crossed random effects by Newton steps and EM. Returns the effects, their prior and posterior variances."""
    effects = [np.zeros(design.shape[1], np.float32) for design in designs]
    spread = [1.0, 0.7, 0.7, 0.3]
    doubt = [np.zeros_like(effect) for effect in effects]
    score = np.full(len(correct), intercept, np.float32)
    for _ in range(SWEEPS):
        for kind, design in enumerate(designs):
            chance = expit(score)
            weight = design.T @ (chance * (1 - chance))
            doubt[kind] = 1 / (weight + 1 / spread[kind])
            move = np.clip((design.T @ (correct - chance) - effects[kind] / spread[kind]) * doubt[kind], -1, 1)
            effects[kind] += move
            score += design @ move
            seen = weight > 0  # five imagined effects keep the estimate sane on tiny logs
            spread[kind] = float((effects[kind] ** 2 + doubt[kind])[seen].sum() + 5 * 0.5) / (int(seen.sum()) + 5)
    return effects, spread, doubt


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
