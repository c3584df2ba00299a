"""The sealed holdout, and the folds that keep a student away from the model that scores them.

Splits follow from hashes of ids or from the calendar, never from labels, so one more student moves nobody else.
"""

from itertools import count

import numpy as np
import pandas as pd

from .codes import occurrence, pair_codes
from .log import AnswerLog
from .timeline import Timeline

HOLDOUT_SHARE = 0.1
HOLDOUT_CAP = 200_000
VALID_SHARE, VALID_CAP = 0.15, 300_000
"""By the calendar, the last of the training rows stop the models and fit the stack."""


def unit_hash(ids: pd.Index, salt: str) -> np.ndarray:
    """A repeatable number in [0, 1) for each text id."""
    return _unit(_hashes(ids, salt))


def _hashes(ids: pd.Index, salt: str) -> np.ndarray:
    return pd.util.hash_array(np.asarray(ids, object), hash_key=salt.rjust(16)[-16:], categorize=False)


def _unit(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(11)) / 2.0**53


def _pair_hashes(log: AnswerLog, salt: str) -> np.ndarray:
    student, question = _hashes(log.catalog.students, salt), _hashes(log.catalog.questions, salt)
    return pd.util.hash_array(student[log.student] * np.uint64(3) + question[log.question])


def sealed_holdout(timeline: Timeline, share: float = HOLDOUT_SHARE, salt: str = "holdout") -> np.ndarray:
    """A mask of labelled rows to score on, which stand for the rows that the run will be asked about.

    In fill mode they are scattered rows. A forecast holds out the last stretch of the calendar or, with no shared
    clock, whole students. It never goes by where a history ends, since platforms stop on success.
    """
    log, held = timeline.log.take(timeline.known), np.zeros(len(timeline), bool)
    capped = min(share, HOLDOUT_CAP / len(log))
    if timeline.by_calendar:
        held[timeline.known] = log.time >= start_of_last(log.time, capped)
        return held
    draw = unit_hash(log.catalog.students, salt)[log.student] / capped
    if not timeline.forecasts:
        # Past the cap the rows are those of some students, since scoring a row costs its student's whole history.
        rows = np.flatnonzero(draw * share < 1)
        some = log.take(rows)
        attempt = occurrence(pair_codes(some)).astype(np.uint64)
        draw = np.full(len(log), np.inf)
        draw[rows] = _unit(pd.util.hash_array(_pair_hashes(some, salt) + attempt)) / share
    held[timeline.known] = draw <= max(draw.min(), 1) if draw.max() > 1 else draw == draw.min()
    return held


def start_of_last(times: np.ndarray, share: float) -> float:
    """The time from which about the last `share` of the rows lie. Tied rows stay together, and some are left before.

    The nearest share is judged by ratio, or a few stragglers after a busy day would be the whole stretch.
    """
    distinct, counts = np.unique(times, return_counts=True)
    ratio = np.cumsum(counts[::-1])[::-1] / (share * len(times))
    return float(distinct[1 + abs(np.log(ratio[1:])).argmin()]) if len(distinct) > 1 else np.inf


def start_of_validation(training: Timeline) -> float:
    """By the calendar, models learn from the rows before this time."""
    times = training.log.time[training.known]
    return start_of_last(times, min(VALID_SHARE, VALID_CAP / len(times)))


def student_folds(log: AnswerLog, folds: int, seed: int, filled: int = 1) -> np.ndarray:
    """A fold for each student of the catalog, from their id.

    Among very few students, ids are hashed again until no fold, counted modulo `filled`, is left without answers.
    """
    answered = np.unique(log.student[log.labelled])
    draws = ((unit_hash(log.catalog.students, f"{seed} {draw}") * folds).astype(np.int8) for draw in count())
    return next(fold for fold in draws if len(np.unique(fold[answered] % filled)) == min(filled, len(answered)))


def fold_of_rows(log: AnswerLog, student_fold: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """Each row's fold. A student who came after the fit gets the one that a fit would give them."""
    new = log.student >= len(student_fold)
    fold = student_fold[np.where(new, 0, log.student)]
    students, place = np.unique(log.student[new], return_inverse=True)
    fold[new] = (unit_hash(log.catalog.students[students], f"{seed} 0") * folds).astype(np.int8)[place]
    return fold


def row_folds(log: AnswerLog, folds: int, seed: int) -> np.ndarray:
    """A fold for each pair of student and question, for models that keep a parameter per student."""
    return (_unit(_pair_hashes(log, f"rows {seed}")) * folds).astype(np.int8)


def sample_students(timeline: Timeline, rows: float, seed: int = 0) -> np.ndarray:
    """A mask of whole students with about `rows` rows in all, or of everybody if there are no more than that."""
    sizes = np.diff(timeline.bounds)
    students = timeline.log.catalog.students[timeline.log.student[timeline.bounds[:-1]]]
    order, taken = np.argsort(unit_hash(students, f"sample {seed}")), np.empty(len(sizes), bool)
    taken[order] = np.cumsum(sizes[order]) - sizes[order] < rows
    return np.repeat(taken, sizes)
