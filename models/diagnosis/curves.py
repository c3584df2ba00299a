"""Each question's logistic curve, fitted with the students' abilities integrated out."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from ...data.log import AnswerLog
from ...features.arrays import lookup, mean_over_slots, membership

GRID = np.linspace(-4.5, 4.5, 46, dtype=np.float32)
"""Abilities, in standard deviations of the students."""
STEP = GRID[1] - GRID[0]
ROUNDS = 30
PRIOR_PRECISION = np.array([0.35, 1.0]) ** -2
"""How far a question is thought to stray from the usual slope, and from the easiness of its concepts."""
LUCK = 0.7
"""Wrong options are made to tempt, so a student who does not know finds the key this much as often as dice would."""


class Curves(NamedTuple):
    """P(correct) = floor + (1 - floor) * expit(slope * ability + easiness).

    Every slope is positive, so a right answer never counts against a student.
    """

    slope: np.ndarray
    easiness: np.ndarray
    doubt: np.ndarray  # the variance of each easiness
    concept_easiness: np.ndarray
    usual: np.ndarray  # the slope and the easiness of a question of which nothing is known
    floor: np.ndarray

    def chances(self, concepts: np.ndarray, spread: float = 0.0) -> np.ndarray:
        """[questions, GRID] for a catalog's `question_concepts`. A new question takes after its concepts.

        The curves are over overall ability. Over an ability that strays from it by `spread`, they are steeper.
        """
        slope = lookup(self.slope, np.arange(len(concepts)), self.usual[0])
        fallback = self.usual[1] + mean_over_slots(lookup(self.concept_easiness, concepts), concepts)
        logits = slope[:, None] * GRID + np.append(self.easiness, fallback[len(self.easiness) :])[:, None]
        knows = expit(logits * np.sqrt(1 + np.pi / 8 * (slope[:, None] * spread) ** 2)).clip(1e-5, 1 - 1e-5)
        return (self.floor + (1 - self.floor) * knows).astype(np.float32)

    def evidence(self, log: AnswerLog, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each labelled row at its `ability`: the slope of its log likelihood, and its information."""
        slope = self.slope.astype(np.float32)[log.question]
        knows = expit(slope * ability + self.easiness.astype(np.float32)[log.question])
        chance = np.float32(self.floor) + np.float32(1 - self.floor) * knows
        gain = slope * knows / chance
        return gain * (log.correct - chance), gain**2 * chance * (1 - chance)


def outcome_likelihoods(chances: np.ndarray) -> np.ndarray:
    """[2 * questions, GRID]: the log chance of a wrong answer and then of a right one, question by question."""
    return np.log(np.stack([1 - chances, chances], axis=1)).reshape(-1, len(GRID))


def tally(log: AnswerLog, owner: np.ndarray, owners: int, weight: np.ndarray) -> sparse.csr_array:
    """[owners, 2 * questions]: the weight of each owner's answers, laid out like `outcome_likelihoods`."""
    cells = (owner, 2 * log.question + log.correct)
    return sparse.csr_array((weight.astype(np.float32), cells), (owners, 2 * len(log.catalog.questions)))


def fit_curves(log: AnswerLog) -> tuple[Curves, np.ndarray]:
    """Bock and Aitkin's EM on a labelled log. Also gives each student's posterior over the grid."""
    concepts, options = log.catalog.question_concepts, len(log.catalog.options)
    answers = tally(log, log.student, len(log.catalog.students), np.ones(len(log)))
    asked = np.bincount(log.question, minlength=len(concepts)) > 0
    member, basis = membership(concepts, len(log.catalog.concepts)), np.stack([GRID, np.ones_like(GRID)], axis=1)
    floor, ones = np.array(LUCK / options if options > 1 else 0.0), np.ones(len(concepts))
    curves = Curves(ones, 0 * ones, ones, np.zeros(member.shape[1]), np.array([1.0, 0.0]), floor)
    for _ in range(ROUNDS):
        chance = curves.chances(concepts)
        posterior = softmax(answers @ outcome_likelihoods(chance) - GRID**2 / 2, axis=1)
        wrong, right = (answers.T @ posterior).reshape(-1, 2, len(GRID)).transpose(1, 0, 2)
        gain = (chance - floor) / (1 - floor) / chance
        residual, weight = gain * (right - (right + wrong) * chance), (right + wrong) * gain**2 * chance * (1 - chance)

        # One scoring step on each question's pair of parameters.
        now = np.column_stack([curves.slope, curves.easiness])
        prior = np.column_stack([0 * ones, member @ curves.concept_easiness]) + curves.usual
        doubt = np.linalg.inv(np.tensordot(weight, basis[:, :, None] * basis[:, None], 1) + np.diag(PRIOR_PRECISION))
        step = np.einsum("qij,qj->qi", doubt, residual @ basis - (now - prior) * PRIOR_PRECISION)
        slope, easiness = (now + step.clip(-1, 1)).T
        usual = np.array([slope[asked].mean().clip(0.2), easiness[asked].mean()])
        by_concept = member.T @ ((easiness - usual[1]) * asked) / (member.T @ asked + 1)
        curves = Curves(slope.clip(0.1), easiness, doubt[:, 1, 1], by_concept, usual, floor)
    return curves, posterior
