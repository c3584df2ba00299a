"""What a log's own answers show about its clock and its repeats. Later files are judged by it."""

from dataclasses import replace

import numpy as np

from .codes import pair_codes
from .log import AnswerLog

DAY = 86_400
SECOND = 1.0
"""On a clock of this precision or finer, a time is an exact moment."""

RETRY_SHARE = 0.01  # fewer repeats than this are accidents of an export
HISTORY_SHARE = 0.25


def profiled(log: AnswerLog) -> AnswerLog:
    """The log with its catalog's `precision`, `has_retries`, `has_history` and `answered_questions` derived."""
    time, student = log.time[log.labelled], log.student[log.labelled]
    start = np.full(len(log.catalog.students), np.inf)
    np.fmin.at(start, student, time)
    catalog = replace(
        log.catalog,
        precision=precision_of(log.time) if log.catalog.counts_seconds else 0.0,
        has_retries=bool(count_retries(log, log.labelled) > RETRY_SHARE * len(time)),
        has_history=bool((time > start[student]).sum() >= HISTORY_SHARE * len(time)),
        answered_questions=np.flatnonzero(np.bincount(log.question[log.labelled])).astype(np.int32),
    )
    return replace(log, catalog=catalog)


def precision_of(seconds: np.ndarray) -> float:
    """The largest of a day, an hour, a minute and a second that divides every time, or else a millisecond."""
    tick = np.gcd.reduce(np.round(seconds[~np.isnan(seconds)] * 1000).astype(np.int64))
    return float(next((unit for unit in (DAY, 3600, 60, SECOND) if tick % (unit * 1000) == 0), 0.001))


def count_retries(log: AnswerLog, rows: np.ndarray) -> int:
    """How many of `rows` repeat the student and question of another."""
    pairs = np.sort(pair_codes(log)[rows])
    return int((pairs[1:] == pairs[:-1]).sum())
