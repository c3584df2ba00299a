"""The sealed holdout, and the folds that keep a student away from the model that scores them."""

import numpy as np
import pandas as pd

from .log import AnswerLog
from .timeline import Timeline

HOLDOUT_SHARE = 0.1
HOLDOUT_CAP = 200_000


def scramble(ids: pd.Index | np.ndarray, salt: str) -> np.ndarray:
    """A repeatable number in [0, 1) for each text id."""
    hashes = pd.util.hash_array(np.asarray(ids, object), hash_key=salt.rjust(16)[-16:], categorize=False)
    return (hashes >> np.uint64(11)) / 2.0**53


def sealed_holdout(timeline: Timeline, share: float = HOLDOUT_SHARE, draw: int = 0) -> np.ndarray:
    """A mask of labelled rows to score on. It follows from the rows alone, never from their labels or the seed.

    Fill mode takes random rows. Forecast mode takes half as whole students and half as the last answers of others.
    Past the cap it comes from a sample of the students, since scoring a row costs its student's whole history.
    """
    known, random = timeline.known, np.random.default_rng(draw)
    wanted = min(max(round(share * len(known)), 1), HOLDOUT_CAP)
    if wanted == HOLDOUT_CAP:  # with a seed of its own, or these would be the students that models learn from
        known = known[sample_students(timeline.take(known), wanted / share, seed=draw + 1)]
    held = np.zeros(len(timeline), bool)
    if not timeline.forecasts:
        held[random.choice(known, wanted, replace=False)] = True
        return held

    labelled = timeline.take(known)
    sizes = np.diff(labelled.bounds)
    shuffled = random.permutation(np.flatnonzero(sizes <= wanted / 2))[: len(sizes) // 4]
    whole = np.zeros(len(sizes), bool)
    whole[shuffled[np.cumsum(sizes[shuffled]) <= wanted / 2]] = True
    tail_share = (wanted - sizes[whole].sum()) / sizes[~whole].sum()
    tails = np.where(whole, sizes, np.floor(sizes * tail_share + random.random(len(sizes))))
    # Answers with one time stay together, so that no training row is as late as its student's held-out ones.
    held[known] = labelled.earlier >= np.repeat(labelled.bounds[1:] - tails, sizes)
    return held


def student_folds(log: AnswerLog, folds: int, seed: int) -> np.ndarray:
    """A fold for each student of the catalog, dealt so that the folds hold about as many answers."""
    answers = np.bincount(log.student[log.labelled], minlength=len(log.catalog.students))
    busiest_first = np.lexsort((scramble(log.catalog.students, f"folds {seed}"), -np.log2(answers + 1).round()))
    fold = np.empty(len(answers), np.int8)
    fold[busiest_first] = np.arange(len(answers)) % folds
    return fold


def fold_of_rows(log: AnswerLog, student_fold: np.ndarray, folds: int) -> np.ndarray:
    """Each row's fold. A student who came after the fit gets one from their id."""
    new = log.student >= len(student_fold)
    fold = student_fold[np.where(new, 0, log.student)]
    students, place = np.unique(log.student[new], return_inverse=True)
    fold[new] = (scramble(log.catalog.students[students], "new students") * folds).astype(np.int8)[place]
    return fold


def row_folds(log: AnswerLog, folds: int, seed: int) -> np.ndarray:
    """A fold for each pair of student and question, for models that keep a parameter per student."""
    pair = (log.student.astype(np.uint64) << np.uint64(32)) | log.question.astype(np.uint64)
    return (pd.util.hash_array(pd.util.hash_array(pair) + np.uint64(seed)) % np.uint64(folds)).astype(np.int8)


def sample_students(timeline: Timeline, rows: float, seed: int = 0) -> np.ndarray:
    """A mask of whole students with about `rows` rows in all, or of everybody if there are no more than that."""
    sizes = np.diff(timeline.bounds)
    order = np.random.default_rng(seed).permutation(len(sizes))
    taken = np.empty(len(sizes), bool)
    taken[order] = np.cumsum(sizes[order]) - sizes[order] < rows
    return np.repeat(taken, sizes)
