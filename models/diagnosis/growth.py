"""How much ability students gain, on the whole, as time passes and as they practise a topic."""

import numpy as np

from ...data.timeline import Timeline
from ...features.concepts import topics
from .irt import Curves

YEAR = 365 * 86_400
PRIOR, PRIOR_PRECISION = np.array([0.25, 0.0]), np.diag([0.15**-2, 0.3**-2])
DRIFT = 0.3
"""How far one student's gain in a year strays from the usual."""


def fit_growth(timeline: Timeline, curves: Curves, ability: np.ndarray) -> np.ndarray:
    """The gain for each unit of `_progress`: how far students' later answers beat their earlier ones."""
    known = timeline.take(timeline.known)
    log, progress = known.log, _progress(known)[0]
    surprise, weight = curves.score(log.question, log.correct, ability[log.student])
    sums = np.column_stack([np.bincount(log.student, weight * column) for column in progress.T])
    centred = progress - (sums / (np.bincount(log.student, weight)[:, None] + 1e-9))[log.student]
    precision = centred.T * weight @ centred + PRIOR_PRECISION
    return np.linalg.solve(precision, centred.T @ surprise + PRIOR_PRECISION @ PRIOR).clip(0)


def gains(timeline: Timeline, growth: np.ndarray) -> np.ndarray:
    """[rows, 2]: the ability gained between each row and its student's last answer, and its standard deviation."""
    progress, final = _progress(timeline)
    return (final - progress).clip(0) @ np.column_stack([growth, [DRIFT, growth[1]]])


def _progress(timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """[rows, 2]: the date and the practice on the row's topic, at the row and at its student's last answer."""
    log, topic = timeline.log, topics(timeline.log)
    progress, final = np.zeros((2, len(log), 2))
    if log.catalog.clock == "time":
        last = np.fmax.reduceat(np.where(log.labelled, log.time, np.nan), timeline.bounds[:-1])
        final[:, 0] = np.nan_to_num(np.repeat(last, np.diff(timeline.bounds)) / YEAR)
        progress[:, 0] = np.where(np.isnan(log.time), final[:, 0], log.time / YEAR)
    if timeline.ordered:
        everything, answered = Timeline(log, "fill"), log.labelled[:, None]
        progress[:, 1] = np.log1p(everything.totals(answered, topic, past_only=True)[:, 0])
        final[:, 1] = np.log1p(everything.totals(answered, topic)[:, 0] + log.labelled)
    return progress, final
