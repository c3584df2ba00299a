"""A student's latent traits from their visible answers, with the question parameters fixed."""

import numpy as np
from numba import njit

from ..data.log import UNKNOWN
from ..data.timeline import Timeline, as_slots


def estimate_traits(
    timeline: Timeline, offset: np.ndarray, slots: np.ndarray, loads: np.ndarray, prior_variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the mean and variance of the traits in its `slots`, given only the rows that it sees.

    The model is logit P(correct) = offset + sum(loads * trait[slots]), with trait k ~ N(0, prior_variance[k]).
    One Bayesian filter runs forwards and, in fill mode, another backwards. Neither has met the row itself when they
    are joined at it, so unlike an iterated leave-one-out the estimate holds no trace of the row's own label.
    """
    prior_variance = prior_variance.astype(float)
    arrays = (timeline.log.correct, offset.astype(np.float32), as_slots(slots), loads.astype(np.float32))

    def run(bounds: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        correct, offset, slots, loads = (np.ascontiguousarray(array[::step]) for array in arrays)
        return _filter(bounds, timeline.earlier, correct, offset, slots, loads, prior_variance)

    shift, precision = run(timeline.bounds, 1)
    if not timeline.forecasts:
        late_shift, late_precision = run(len(timeline) - timeline.bounds[::-1], -1)
        shift += late_shift[::-1]
        precision += late_precision[::-1] - (1 / prior_variance).astype(np.float32)[slots]
    return shift / precision, 1 / precision


@njit(cache=True, nogil=True)
def _filter(
    bounds: np.ndarray,
    earlier: np.ndarray,
    correct: np.ndarray,
    offset: np.ndarray,
    slots: np.ndarray,
    loads: np.ndarray,
    prior_variance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Assumed-density filtering with independent traits. Returns mean / variance and 1 / variance at each row."""
    mean, variance = np.zeros(len(prior_variance)), prior_variance.copy()
    shift, precision = np.empty(slots.shape, np.float32), np.empty(slots.shape, np.float32)
    for student in range(len(bounds) - 1):
        added = bounds[student]
        for row in range(bounds[student], bounds[student + 1]):
            while added < earlier[row]:
                if correct[added] != UNKNOWN:
                    _observe(mean, variance, correct[added], offset[added], slots[added], loads[added])
                added += 1
            for place, slot in enumerate(slots[row]):
                shift[row, place], precision[row, place] = mean[slot] / variance[slot], 1 / variance[slot]
        for row in range(bounds[student], added):
            for slot in slots[row]:
                mean[slot], variance[slot] = 0.0, prior_variance[slot]
    return shift, precision


@njit(cache=True, nogil=True, inline="always")
def _observe(
    mean: np.ndarray, variance: np.ndarray, correct: int, offset: float, slots: np.ndarray, loads: np.ndarray
) -> None:
    score, total_variance = float(offset), 0.0
    for place, slot in enumerate(slots):
        score += loads[place] * mean[slot]
        total_variance += loads[place] ** 2 * variance[slot]
    damping = 1 / np.sqrt(1 + np.pi / 8 * total_variance)
    p = 1 / (1 + np.exp(-damping * score))
    for place, slot in enumerate(slots):
        gain = damping * loads[place] * variance[slot]
        mean[slot] += gain * (correct - p)
        variance[slot] -= gain**2 * p * (1 - p)
