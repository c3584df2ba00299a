"""A convex blend of the models' logits: hard to overfit, and the stacker's fallback."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from ..data.log import UNKNOWN
from ..models.base import Outcomes, Prediction
from .objective import metric_loss

LEAST_WEIGHT = 0.08
"""A model with less is not worth the time that its predictions take."""
SEARCH_ROWS = 200_000
LEAST_STEP = 0.1
"""AUC and accuracy are noisy, so a step must gain this much over the root of the number of rows."""


class Blend(NamedTuple):
    """Weights of the models, for the outcome and for the wrong options. Each set adds up to 1."""

    outcome: np.ndarray
    wrong: np.ndarray

    def predict(self, members: list[Prediction]) -> Prediction:
        logits, wrong = side_by_side(members)
        mixed = wrong @ self.wrong
        return Prediction(logits @ self.outcome, log_softmax(mixed, axis=1) if mixed.size else mixed)


def side_by_side(members: list[Prediction]) -> Prediction:
    """The members' predictions along a new last axis."""
    return Prediction(*(np.stack(parts, axis=-1) for parts in zip(*members, strict=True)))


def fit_blend(members: list[Prediction], outcomes: Outcomes, metric: str = "log_loss") -> Blend:
    logits, wrong = (part.astype(float) for part in side_by_side(members))
    correct, rows = outcomes.correct, np.flatnonzero(outcomes.wrong_option != UNKNOWN)
    wrong, picked = wrong[rows], wrong[rows, outcomes.option[rows]]

    def outcome_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        score = logits @ weights
        return (np.logaddexp(0, score) - correct * score).mean(), (expit(score) - correct) @ logits / len(score)

    def wrong_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        shares = log_softmax(wrong @ weights, axis=1)
        slope = np.einsum("no,nom->m", np.exp(shares), wrong) - picked.sum(axis=0)
        return -shares[np.arange(len(rows)), outcomes.option[rows]].mean(), slope / len(rows)

    outcome = _convex_weights(outcome_loss, len(members), len(correct))
    if metric != "log_loss":
        sample = np.arange(0, len(correct), 1 + len(correct) // SEARCH_ROWS)
        outcome = _climb(outcome, logits[sample], outcomes.take(sample), metric)
    return Blend(outcome, _convex_weights(wrong_loss, len(members), len(rows)) if len(rows) else outcome)


def _climb(weights: np.ndarray, logits: np.ndarray, outcomes: Outcomes, metric: str) -> np.ndarray:
    """Hill climbing, for a metric with no gradient: move weight to one model for as long as that clearly gains."""

    def loss(weights: np.ndarray) -> float:
        return metric_loss(metric, Prediction(logits @ weights, np.empty(0)), outcomes)

    while True:
        moves = (weights + step * (alone - weights) for alone in np.eye(len(weights)) for step in (0.2, 0.5, 1))
        if loss(weights) - loss(best := min(moves, key=loss)) <= LEAST_STEP / np.sqrt(len(logits)):
            return weights
        weights = best


def _convex_weights(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int, rows: int) -> np.ndarray:
    even, adds_to_one = np.full(size, 1 / size), {"type": "eq", "fun": lambda weights: weights.sum() - 1}

    def with_prior(weights: np.ndarray) -> tuple[float, np.ndarray]:
        """On few rows, the weights stay near even."""
        (value, slope), lead = loss(weights), weights - even
        return value + lead @ lead / rows, slope + 2 * lead / rows

    bounds = [(0, 1)] * size
    weights = minimize(with_prior, even, jac=True, method="SLSQP", bounds=bounds, constraints=adds_to_one, tol=1e-8).x
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()
