"""Linear blends of a few strong features: the predictions that models start from and improve on."""

import numpy as np
from scipy.special import log_softmax, softmax

from .arrays import Columns


def base_terms(columns: Columns) -> np.ndarray:
    """Terms [rows, 2, terms] for the choice between a wrong and a right answer."""
    easiness, mean = columns["difficulty.easiness"], columns["process.mean"]
    terms = [np.ones_like(mean), easiness, mean, mean * easiness, mean * abs(mean), mean**2, columns["ability.rasch"]]
    terms += [easiness * columns["process.variance"], columns.get("class.question", np.zeros_like(mean))]
    right = np.column_stack(terms)
    return np.stack([np.zeros_like(right), right], axis=1)


def wrong_terms(pulls: Columns) -> np.ndarray:
    """Terms [rows, options, terms] for the choice among wrong options."""
    return np.stack(list(pulls.values()), axis=2)


def fit_choice(terms: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The weights of a conditional logit over `terms` [rows, choices, terms], by damped Newton steps on a ridge."""
    terms, rows = terms.astype(float), np.arange(len(terms))
    weights = np.zeros(terms.shape[2])

    def loss(weights: np.ndarray) -> float:
        return weights @ weights / 2 - log_softmax(terms @ weights, axis=1)[rows, chosen].sum()

    for _ in range(12):
        chance = softmax(terms @ weights, axis=1)
        centred = terms - np.einsum("nc,nct->nt", chance, terms)[:, None]
        scaled = (centred * np.sqrt(chance)[..., None]).reshape(-1, len(weights))
        step = np.linalg.solve(scaled.T @ scaled + np.eye(len(weights)), centred[rows, chosen].sum(axis=0) - weights)
        current = loss(weights)
        while loss(weights + step) > current and abs(step).max() > 1e-3:
            step /= 2
        weights += step
        if abs(step).max() < 1e-2:
            break
    return weights
