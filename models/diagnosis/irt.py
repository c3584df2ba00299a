"""Item response theory: a logistic curve for each question, fitted with the students' abilities integrated out."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from ...data.log import AnswerLog
from ...features.arrays import lookup, mean_over_slots, membership

GRID = np.linspace(-4.7, 4.7, 48, dtype=np.float32)
"""Abilities, in standard deviations of the students."""
POINTS, STEP = len(GRID), GRID[1] - GRID[0]
LOG_PRIOR = -(GRID**2) / 2
POWERS = np.vander(GRID, 3, increasing=True)
MOST_ROUNDS, TOLERANCE = 60, 0.005
WARM_UP_ANSWERS = 2_000
IMAGINED = 5
"""A figure learned from all questions, or from all students, starts from this many imagined standard ones."""
LUCK = 0.7
"""Wrong options are made to tempt, so a student who does not know finds the key this much as often as dice would."""


class Prior(NamedTuple):
    """How far a question is thought to stray from the slope and the easiness that are expected of it."""

    slope_sd: float
    easiness_sd: float
    least_slope: float


POOLED, WEAK = Prior(0.35, 1.0, least_slope=0.1), Prior(0.7, 1.5, least_slope=-np.inf)


class Curves(NamedTuple):
    """P(correct) = floor + (1 - floor) * expit(slope * ability + easiness)."""

    slope: np.ndarray
    easiness: np.ndarray
    variance: np.ndarray  # [questions, 2]: the posterior variance of the slope and of the easiness
    concept_easiness: np.ndarray
    usual: np.ndarray  # the slope and the easiness of a question of which nothing is known
    floor: np.ndarray

    def probabilities(self, concepts: np.ndarray, concept_sd: float = 0.0) -> np.ndarray:
        """[questions, GRID] for a catalog's `question_concepts`. A new question takes after its concepts.

        The curves are over overall ability. Over an ability that strays from it by `concept_sd`, they are steeper.
        """
        slope = lookup(self.slope, np.arange(len(concepts)), self.usual[0])
        fallback = self.usual[1] + mean_over_slots(lookup(self.concept_easiness, concepts), concepts)
        easiness = np.append(self.easiness, fallback[len(self.easiness) :])
        steeper = np.sqrt(1 + np.pi / 8 * (slope * concept_sd) ** 2)
        return logistic_curves(slope * steeper, easiness * steeper, float(self.floor))

    def score(self, question: np.ndarray, correct: np.ndarray, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each answer at its `ability`: the gradient of its log likelihood, and its Fisher information."""
        slope, floor = self.slope.astype(np.float32)[question], np.float32(self.floor)
        knows = _expit(slope * ability + self.easiness.astype(np.float32)[question])
        probability = floor + (1 - floor) * knows
        gain = slope * knows / probability
        return gain * (correct - probability), gain**2 * probability * (1 - probability)


class Posterior(NamedTuple):
    """What an E-step knows of the students."""

    ability: np.ndarray  # [students]: the mean
    variance: np.ndarray  # [students]
    counts: np.ndarray  # [questions, 2, GRID]: the expected number of wrong and of right answers at each ability


def logistic_curves(slope: np.ndarray, easiness: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """[curves, GRID]: the probability of a right answer."""
    knows = _expit(np.column_stack([easiness, slope]).astype(np.float32) @ POWERS[:, :2].T)
    return floor + (1 - floor) * knows


def log_likelihoods(probabilities: np.ndarray) -> np.ndarray:
    """[2 * questions, GRID]: of a wrong answer and then of a right one, question by question."""
    return np.log(np.stack([1 - probabilities, probabilities], axis=1)).reshape(-1, POINTS)


def outcome_codes(log: AnswerLog) -> np.ndarray:
    """For each labelled row, its line in `log_likelihoods`."""
    return 2 * log.question + log.correct


def student_bounds(log: AnswerLog) -> np.ndarray:
    """In a log sorted by student: where the rows of each student of the catalog begin, and then its length."""
    return np.searchsorted(log.student, np.arange(len(log.catalog.students) + 1, dtype=log.student.dtype))


def fit_pooled(log: AnswerLog) -> tuple[Curves, Posterior]:
    """The curves that mastery rests on, from a labelled log sorted by student.

    They have a floor for lucky guesses, and their slopes lean on one another. Every slope is positive, so a right
    answer never counts against a student.
    """
    options, ones = len(log.catalog.options), np.ones(len(log.catalog.questions))
    floor = np.array(LUCK / options if options > 1 else 0.0)
    curves = Curves(ones, 0 * ones, np.ones((len(ones), 2)), np.zeros(len(log.catalog.concepts)), np.eye(2)[0], floor)
    if (stride := len(log) // (len(ones) * WARM_UP_ANSWERS)) > 3:  # a sample of the students gets most of the way
        curves, _ = _em(log.take(np.flatnonzero(log.student % stride == 0)), curves, POOLED)
    return _em(log, curves, POOLED)


def fit_2pl(log: AnswerLog, start: Curves) -> tuple[Curves, Posterior]:
    """The textbook two-parameter model. Each slope speaks for its own question, and may be negative."""
    return _em(log, start._replace(floor=np.array(0.0)), WEAK)


def infer_abilities(log: AnswerLog, curves: Curves) -> Posterior:
    """The E-step, on a labelled log sorted by student."""
    likelihoods = log_likelihoods(curves.probabilities(log.catalog.question_concepts))
    ability, variance, counts = _posterior(student_bounds(log), outcome_codes(log), likelihoods)
    return Posterior(ability, variance, counts.reshape(-1, 2, POINTS))


def _em(log: AnswerLog, curves: Curves, prior: Prior) -> tuple[Curves, Posterior]:
    """Bock and Aitkin's EM. Putting the abilities back on the standard scale each round saves most of the rounds."""
    concepts = membership(log.catalog.question_concepts, len(log.catalog.concepts))
    answered = np.diff(student_bounds(log)) > 0
    for _ in range(MOST_ROUNDS):
        posterior, before = infer_abilities(log, curves), curves
        curves = _scoring_step(curves, posterior.counts, concepts, prior)
        ability, students = posterior.ability[answered], answered.sum() + IMAGINED
        mean = ability.sum() / students
        sd = np.sqrt((np.sum((ability - mean) ** 2 + posterior.variance[answered]) + IMAGINED) / students)
        curves = curves._replace(slope=curves.slope * sd, easiness=curves.easiness + curves.slope * mean)
        moved = (curves.slope - before.slope) ** 2 + (curves.easiness - before.easiness) ** 2
        if moved @ np.einsum("qog->q", posterior.counts) <= TOLERANCE**2 * len(log):
            break
    return curves, posterior


def _scoring_step(curves: Curves, counts: np.ndarray, concepts: sparse.csr_array, prior: Prior) -> Curves:
    """The M-step: learn what is usual, then move each question's two parameters by Fisher scoring."""
    right, total, floor = counts[:, 1], counts[:, 0] + counts[:, 1], float(curves.floor)
    answers, ability_sum = (total @ POWERS[:, :2]).T
    asked = answers > 0
    usual_slope = max((curves.slope[asked].sum() + IMAGINED) / (asked.sum() + IMAGINED), 0.2)
    usual = np.array([usual_slope, curves.easiness @ asked / max(asked.sum(), 1)])

    # Easiness is expected from a question's concepts, and from who was set it: adaptive tests aim at their students.
    unexpected, takers = (curves.easiness - usual[1]) * asked, ability_sum / (answers + 1)
    takers = (takers - takers.sum() / max(asked.sum(), 1)) * asked
    unexpected -= takers * (takers @ unexpected) / (takers @ takers + 1)
    concept_easiness = concepts.T @ unexpected / (concepts.T @ asked + 1)
    unexpected = np.where(asked, unexpected, curves.easiness - usual[1]) - concepts @ concept_easiness

    probability = logistic_curves(curves.slope, curves.easiness, floor)
    gain = (1 - floor / probability) / (1 - floor)
    by_easiness, by_slope = ((gain * (right - total * probability)) @ POWERS[:, :2]).T
    by_easiness = by_easiness - unexpected / prior.easiness_sd**2
    by_slope = by_slope - (curves.slope - usual_slope) / prior.slope_sd**2
    # As if lucky guesses were known for what they are. The true information would overshoot near the floor.
    information = (total * gain * probability * (1 - probability)) @ POWERS / (1 - floor)
    of_easiness, of_both, of_slope = (information + np.array([prior.easiness_sd**-2, 0, prior.slope_sd**-2])).T
    determinant = of_easiness * of_slope - of_both**2
    slope = curves.slope + ((of_easiness * by_slope - of_both * by_easiness) / determinant).clip(-1, 1)
    easiness = curves.easiness + ((of_slope * by_easiness - of_both * by_slope) / determinant).clip(-1, 1)
    variance = np.column_stack([of_easiness, of_slope]) / determinant[:, None]
    return Curves(slope.clip(prior.least_slope), easiness, variance, concept_easiness, usual, curves.floor)


def _expit(logits: np.ndarray) -> np.ndarray:
    """Several times quicker than scipy's, and never quite 0 or 1."""
    return 0.5 + 0.49999 * np.tanh(0.5 * logits)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _posterior(bounds: np.ndarray, outcomes: np.ndarray, likelihoods: np.ndarray) -> tuple:
    ability, variance = np.zeros(len(bounds) - 1, np.float32), np.ones(len(bounds) - 1, np.float32)
    counts, points = np.zeros_like(likelihoods), range(likelihoods.shape[1])
    for student in np.flatnonzero(np.diff(bounds)):
        own, belief = outcomes[bounds[student] : bounds[student + 1]], LOG_PRIOR.copy()
        for outcome in own:
            for point in points:
                belief[point] += likelihoods[outcome, point]
        top, mass, first, second = belief.max(), 0.0, 0.0, 0.0
        for point in points:
            belief[point] = weight = np.exp(belief[point] - top) if belief[point] > top - 16 else 0  # no denormals
            mass, first, second = mass + weight, first + weight * GRID[point], second + weight * GRID[point] ** 2
        ability[student], variance[student] = first / mass, max(second / mass - (first / mass) ** 2, 0)
        belief *= np.float32(1 / mass)
        for outcome in own:
            for point in points:
                counts[outcome, point] += belief[point]
    return ability, variance, counts
