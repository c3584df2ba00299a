"""Finding wrong keys by weight of evidence.

Each thing that students chose is tried as the true key: it should then follow a rising curve that is plausible for
this log, while the other choices share the rest in any fixed way. Bayes factors compare those accounts.
"""

import numpy as np
from scipy.special import expit, gammaln, logit, softmax

from .irt import LUCK

WRONG_KEYS, IMAGINED_QUESTIONS = 0.06, 100
"""The share of keys that are wrong is learned from the log, starting from this share of so many questions."""
FEWEST_STUDENTS = 10
MOST_STUDENTS = 300
"""More students count as this many. Beyond it, the evidence would measure the model's faults and not the key's."""
SLOPES, SLOPE_PRIOR = np.array([[0.0, 0.3, 0.6, 1.0, 1.5, 2.2], [0.02, 0.1, 0.25, 0.33, 0.2, 0.1]])
FLOORS, FLOOR_PRIOR = np.array([[0.0, LUCK], [0.15, 0.85]])
EASINESS, EASINESS_SD = np.arange(-4, 5.1, 0.3), 1.3


def key_probabilities(right: np.ndarray, wrong: np.ndarray, abilities: np.ndarray) -> np.ndarray:
    """[questions, options]: the probability that an option marked wrong is the true key.

    `right` [questions, bands] and `wrong` [questions, options, bands] count students by band. A band's ability is
    relative to the question's students, and comes from their other answers.
    """
    found, options = np.zeros(wrong.shape[:2]), wrong.shape[1]
    students = right.sum(axis=1) + wrong.sum(axis=(1, 2))
    judged = students >= FEWEST_STUDENTS
    if options < 2 or not judged.any():
        return found
    counts = np.concatenate([wrong[judged], right[judged, None]], axis=1)
    counts = counts * np.minimum(1, MOST_STUDENTS / students[judged, None, None])
    chosen = counts.sum(axis=2)
    curves, prior = _plausible_curves(abilities, (chosen[:, -1].sum() + 1) / (chosen.sum() + 2), options)
    question, choice = np.nonzero((chosen > 0) | (np.arange(options + 1) == options))
    own, everybody = counts[question, choice], counts.sum(axis=1)[question]
    fit = (own @ np.log(curves) + (everybody - own) @ np.log1p(-curves) + prior).astype(np.float32)
    best, evidence = fit.max(axis=1, keepdims=True), np.full((*chosen.shape, len(FLOORS)), -np.inf)
    by_floor = np.exp((fit - best).clip(-30)).reshape(len(fit), len(FLOORS), -1).sum(axis=2)
    evidence[question, choice] = best + np.log(by_floor)
    found[judged] = _posterior(evidence + _any_split(chosen)[..., None])[:, :-1]
    return found


def _posterior(evidence: np.ndarray) -> np.ndarray:
    """From log evidence [questions, choices, floors] to each choice's probability. The stated key is the last choice.

    How often keys are wrong, and how often guessing pays, are learned from the log by EM.
    """
    questions, rivals = len(evidence), evidence.shape[1] - 1
    share, floors = WRONG_KEYS, FLOOR_PRIOR
    for _ in range(10):
        prior = np.outer([*[share / (rivals - 1)] * rivals, 1 - share], floors)
        posterior = softmax(evidence + np.log(prior), axis=(1, 2))
        share = (posterior[:, :-1].sum() + WRONG_KEYS * IMAGINED_QUESTIONS) / (questions + IMAGINED_QUESTIONS)
        floors = (posterior.sum(axis=(0, 1)) + FLOOR_PRIOR) / (questions + 1)
    return posterior.sum(axis=2)


def _plausible_curves(abilities: np.ndarray, share_right: float, options: int) -> tuple[np.ndarray, np.ndarray]:
    """[bands, curves]: the probabilities of choosing a true key. Also each curve's log prior, given its floor."""
    floor, slope, easiness = np.meshgrid(FLOORS / options, SLOPES, EASINESS, indexing="ij")
    usual = logit(np.clip((share_right - floor) / (1 - floor), 0.05, 0.95))
    prior = np.log(SLOPE_PRIOR)[:, None] - ((easiness - usual) / EASINESS_SD) ** 2 / 2
    curves = floor + (1 - floor) * expit(np.multiply.outer(abilities, slope) + easiness)
    return curves.reshape(len(abilities), -1), prior.ravel()


def _any_split(chosen: np.ndarray) -> np.ndarray:
    """For each choice as the key: the log marginal likelihood of the other choices, under a flat Dirichlet prior."""
    options = chosen.shape[1] - 1
    distractors = np.maximum((chosen > 0).sum(axis=1, keepdims=True), min(options, 4)) - 1
    return -gammaln(chosen + 1) - gammaln(chosen.sum(axis=1, keepdims=True) - chosen + distractors)
