"""A Gaussian process over each student's residuals, and the residuals pooled by each kind of similarity.

A residual is the outcome minus the probability for an average student, so its weight does not depend on any label of
that student, and leaving one row out has an exact closed form.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import nnls

from ..data.log import UNKNOWN
from ..data.timeline import Timeline
from .arrays import Columns

WINDOW = 192
KINDS = (
    "overall", "concepts", "topic", "question", "quiz", "set_with", "always_set_with", "factors", "easiness",
    "next_to", "nearby", "concepts_nearby", "minutes", "day", "month",
)  # fmt: skip
KIND_COUNT = len(KINDS)


class KernelInputs(NamedTuple):
    """Per-row arrays: what two answers can have in common, then how each turned out."""

    concepts: np.ndarray  # int32 [rows, slots]
    concept_weights: np.ndarray  # float32 [rows, slots], of unit length
    labels: np.ndarray  # int32 [rows, 3]: topic, question, quiz
    set_with: np.ndarray  # float32 [rows, width]: unit vectors, close for questions that are set together
    factors: np.ndarray  # float32 [rows, rank]
    places: np.ndarray  # float64 [rows, 3]: easiness, step, moment
    residual: np.ndarray  # float64, 0 where there is no label
    weight: np.ndarray  # float64: the variance of the outcome


def fit_kernel(parts: list[tuple[Timeline, KernelInputs]]) -> np.ndarray:
    """How much each kind of similarity counts: products of residuals regressed on the similarities of their rows."""
    sums = [_pair_moments(*timeline.windows(WINDOW), timeline.known, inputs) for timeline, inputs in parts]
    gram, moments = (np.sum(own, axis=0) for own in zip(*sums, strict=True))
    root = np.linalg.cholesky(gram + np.eye(KIND_COUNT) * (10 + 1e-6 * np.diag(gram)))
    return nnls(root.T, np.linalg.solve(root, moments))[0]


def posterior_columns(timeline: Timeline, inputs: KernelInputs, kernel: np.ndarray, wanted: np.ndarray) -> Columns:
    windows = timeline.windows(WINDOW)
    found = _posterior(*windows, timeline.known, timeline.horizon, wanted, inputs, kernel.astype(np.float32))
    names = ["mean", "variance", *KINDS, *(f"{kind}_weight" for kind in KINDS)]
    return dict(zip(names, found.round(6).T, strict=True))  # rounding drops the arithmetic's trace of the own label


@njit(cache=True, nogil=True)
def _gather(inputs: KernelInputs, rows: np.ndarray) -> tuple:
    """The arrays of a window's labelled rows, transposed so that loops over the rows are vectorised."""
    return (
        np.ascontiguousarray(inputs.concepts[rows].T),
        np.ascontiguousarray(inputs.concept_weights[rows].T),
        np.ascontiguousarray(inputs.labels[rows].T),
        np.ascontiguousarray(inputs.set_with[rows].T),
        np.ascontiguousarray(inputs.factors[rows].T),
        np.ascontiguousarray(inputs.places[rows].T),
    )


@njit(cache=True, nogil=True, inline="always", error_model="numpy")
def _closeness(distance: float, scale: float) -> float | np.float32:
    ratio = np.float32(scale) / (np.float32(scale) + np.float32(abs(distance)))
    return ratio * ratio if ratio > 0 else 0.0  # NaN, an unknown place, is close to nothing


@njit(cache=True, nogil=True, error_model="numpy")
def _compare(inputs: KernelInputs, row: int, others: tuple, out: np.ndarray) -> None:
    """Fill `out` [KINDS, others] with the similarities of `row` to the others. Each kind is a valid kernel."""
    concepts, concept_weights, labels, set_with, factors, places = others
    count = out.shape[1]
    out[:] = 0.0
    for own_slot, concept in enumerate(inputs.concepts[row]):
        own_weight = inputs.concept_weights[row, own_slot]
        for slot in range(len(concepts) if concept != UNKNOWN else 0):
            for j in range(count):
                out[1, j] += own_weight * concept_weights[slot, j] if concepts[slot, j] == concept else np.float32(0)
    for kind, label in enumerate(inputs.labels[row]):
        for j in range(count if label != UNKNOWN else 0):
            out[2 + kind, j] = labels[kind, j] == label
    for axis, value in enumerate(inputs.set_with[row]):
        for j in range(count):
            out[5, j] += value * set_with[axis, j]
    for axis, value in enumerate(inputs.factors[row]):
        for j in range(count):
            out[7, j] += value * factors[axis, j]
    easiness, step, moment = inputs.places[row]
    for j in range(count):
        out[0, j] = 1.0
        out[5, j] = out[5, j] ** 2
        out[6, j] = out[5, j] ** 8
        out[8, j] = _closeness(easiness - places[0, j], 2.0)
    for j in range(0 if np.isnan(step) else count):
        out[9, j] = _closeness(step - places[1, j], 3.0)
        out[10, j] = _closeness(step - places[1, j], 30.0)
        out[11, j] = _closeness(step - places[1, j], 8.0) * out[1, j]
    for j in range(0 if np.isnan(moment) else count):
        out[12, j] = _closeness(moment - places[2, j], 900.0)
        out[13, j] = _closeness(moment - places[2, j], 86_400.0)
        out[14, j] = _closeness(moment - places[2, j], 30 * 86_400.0)


@njit(cache=True, nogil=True, fastmath=True)
def _dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    total = 0.0
    for j in range(count):
        total += left[j] * right[j]
    return total


@njit(cache=True, nogil=True)
def _pair_moments(
    start: np.ndarray, stop: np.ndarray, low: np.ndarray, high: np.ndarray, known: np.ndarray, inputs: KernelInputs
) -> tuple[np.ndarray, np.ndarray]:
    gram, moments = np.zeros((KIND_COUNT, KIND_COUNT)), np.zeros(KIND_COUNT)
    for window in range(len(start)):
        rows = known[low[window] : high[window]]
        others, similar = _gather(inputs, rows), np.empty((KIND_COUNT, len(rows)), np.float32)
        for own in range(1, len(rows), 1 + len(rows) // 24):  # a long history's pairs say much the same
            _compare(inputs, rows[own], others, similar)
            for j in range(own):
                weight = inputs.weight[rows[own]] * inputs.weight[rows[j]]
                product = inputs.residual[rows[own]] * inputs.residual[rows[j]]
                for kind in range(KIND_COUNT):
                    moments[kind] += similar[kind, j] * product
                    for other in range(KIND_COUNT):
                        gram[kind, other] += similar[kind, j] * similar[other, j] * weight
    return gram, moments


@njit(cache=True, nogil=True, error_model="numpy")
def _posterior(
    start: np.ndarray,
    stop: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    known: np.ndarray,
    horizon: np.ndarray,
    wanted: np.ndarray,
    inputs: KernelInputs,
    kernel: np.ndarray,
) -> np.ndarray:
    found = np.zeros((len(horizon), 2 + 2 * KIND_COUNT))
    itself = np.empty((KIND_COUNT, 1), np.float32)
    for window in range(len(start)):
        asked = start[window] + np.flatnonzero(wanted[start[window] : stop[window]])
        if not len(asked):
            continue
        rows = known[low[window] : high[window]]
        count = len(rows)
        others, similar = _gather(inputs, rows), np.empty((KIND_COUNT, count), np.float32)
        residual, weight = inputs.residual[rows], inputs.weight[rows]
        covariance = np.zeros((count, count))
        targets = np.zeros((stop[window] - start[window], count))
        for row in asked:
            _compare(inputs, row, others, similar)
            _mix(kernel, similar, targets[row - start[window]])
            visible = (rows < horizon[row]) & (rows != row)
            _pool(similar, residual * visible, weight * visible, found[row, 2:])
        for j, row in enumerate(rows):
            if start[window] <= row < stop[window] and wanted[row]:
                covariance[j] = targets[row - start[window]]
            else:
                _compare(inputs, row, others, similar)
                _mix(kernel, similar, covariance[j])
            covariance[j, j] += 1 / weight[j]

        # The leading block of a Cholesky factor is the factor of the leading rows, which serves every forecast.
        root = np.linalg.cholesky(covariance) if count else covariance
        whitened, solved = np.empty(count), np.empty(count)
        _forward(root, residual / weight, whitened, 0, count)
        for row in asked:
            seen, own = int(np.searchsorted(rows, horizon[row])), int(np.searchsorted(rows, row))
            if own < seen and rows[own] == row:
                unit = np.zeros(count)
                unit[own] = 1.0
                _forward(root, unit, solved, own, count)
                precision = _dot(solved[own:], solved[own:], count - own)
                found[row, 0] = (
                    residual[own] / weight[own] - _dot(solved[own:], whitened[own:], count - own) / precision
                )
                found[row, 1] = 1 / precision - 1 / weight[own]
            else:
                _forward(root, targets[row - start[window]], solved, 0, seen)
                _compare(inputs, row, _gather(inputs, np.full(1, row)), itself)
                _mix(kernel, itself, found[row, 1:2])
                found[row, 0] = _dot(solved, whitened, seen)
                found[row, 1] -= _dot(solved, solved, seen)
    return found


@njit(cache=True, nogil=True)
def _mix(kernel: np.ndarray, similar: np.ndarray, out: np.ndarray) -> None:
    for kind in range(KIND_COUNT):
        for j in range(len(out)):
            out[j] += kernel[kind] * similar[kind, j]


@njit(cache=True, nogil=True, fastmath=True)
def _pool(similar: np.ndarray, residual: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """The shrunken mean residual by each kind of similarity, beyond the overall one, and the weight behind it."""
    for kind in range(KIND_COUNT):
        total, signed, mass = 0.0, 0.0, 0.0
        for j in range(len(residual)):
            total += similar[kind, j] * residual[j]
            signed += similar[kind, j] * weight[j]
            mass += abs(similar[kind, j]) * weight[j]
        out[kind] = (total - out[0] * signed) / (mass + 1)  # out[0] is still 0 for the overall kind itself
        out[KIND_COUNT + kind] = np.log1p(mass)


@njit(cache=True, nogil=True)
def _forward(root: np.ndarray, values: np.ndarray, out: np.ndarray, first: int, stop: int) -> None:
    """Solve root @ out = values for the places first:stop, where values before `first` are 0."""
    for j in range(first, stop):
        out[j] = (values[j] - _dot(root[j, first:], out[first:], j - first)) / root[j, j]
