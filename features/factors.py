"""A low-rank model of residuals: which questions, or wrong options, go together beyond ability."""

import numpy as np
from scipy import sparse

MIN_WEIGHT = 3.0
"""Items with less evidence than this keep zero loadings."""


def fit_loadings(
    student: np.ndarray, item: np.ndarray, residual: np.ndarray, weight: np.ndarray, items: int, rank: int
) -> np.ndarray:
    """Loadings [items, rank] such that residual = weight * (student vector . loadings) + noise of variance weight.

    Variational Bayes, so a factor that the data do not support shrinks to nothing.
    """
    loadings = np.zeros((items, rank), np.float32)
    kept = np.flatnonzero(np.bincount(item, weight, items) >= MIN_WEIGHT)
    if len(kept) == 0:
        return loadings
    shape = (student.max() + 1, items)
    residuals = sparse.csr_array((residual.astype(np.float32), (student, item)), shape)[:, kept]
    weights = sparse.csr_array((weight.astype(np.float32), (student, item)), shape)[:, kept]

    mean = _leading_directions(residuals, rank) * 0.15
    square = mean[:, :, None] * mean[:, None, :]
    prior_variance = np.full(rank, 0.05, np.float32)
    for _ in range(8):
        student_mean, student_square = posterior(residuals, weights, mean, square, np.ones(rank, np.float32))
        mean, square = posterior(residuals.T, weights.T, student_mean, student_square, prior_variance)
        prior_variance = np.diagonal(square, axis1=1, axis2=2).mean(axis=0)
    loadings[kept] = mean
    return loadings


def _leading_directions(matrix: sparse.csr_array, rank: int) -> np.ndarray:
    """Power iteration, scaled to entries of about 1."""
    directions = np.random.default_rng(0).standard_normal((matrix.shape[1], rank), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(matrix.T @ (matrix @ directions))[0]
        directions[:, : basis.shape[1]] = basis * np.sqrt(len(basis))
    return directions


def posterior(
    residuals: sparse.sparray, weights: sparse.sparray, mean: np.ndarray, square: np.ndarray, prior_variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first and second moments of each row's vector, given those of the columns' vectors."""
    rank = len(prior_variance)
    row, column = np.triu_indices(rank)  # the moments are symmetric, so half of them will do
    place = np.empty((rank, rank), int)
    place[row, column] = place[column, row] = np.arange(len(row))
    precision = (weights @ square.reshape(len(square), -1).take(row * rank + column, axis=1)).take(place, axis=1)
    covariance = np.linalg.inv(precision + np.diag(1 / prior_variance))
    vectors = np.einsum("nij,nj->ni", covariance, residuals @ mean)
    return vectors, covariance + vectors[:, :, None] * vectors[:, None, :]
