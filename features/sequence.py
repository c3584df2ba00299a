"""The answers just before and after a row, and the pauses between them."""

import numpy as np

from ..data.log import UNKNOWN, AnswerLog
from ..data.timeline import SITTING_BREAK, Timeline, changes
from .arrays import Columns, lookup, numbered
from .habits import habit_columns

DEPTH = 6


def seconds_since_last(timeline: Timeline) -> np.ndarray:
    """The time from the nearest earlier row that a row sees. A forecast may use this only for earlier rows."""
    time = timeline.log.time
    if timeline.log.catalog.clock != "time":
        return np.full(len(time), np.nan)
    if timeline.forecasts:
        return time - lookup(time, timeline.before(1)[:, 0], np.nan)
    return np.where(changes(timeline.log.student), np.nan, time - np.roll(time, 1))


def fit_pace(timeline: Timeline) -> Columns:
    """The usual log time taken over each question, and its spread."""
    log, taken = timeline.log, _log_time_taken(seconds_since_last(timeline))
    timed, size = ~np.isnan(taken), len(log.catalog.questions)
    question, taken = log.question[timed], taken[timed]

    def mean(values: np.ndarray) -> np.ndarray:
        overall = values.sum() / max(len(values), 1)
        return (np.bincount(question, values, size) + 3 * overall) / (np.bincount(question, None, size) + 3)

    usual = mean(taken)
    return {"usual": usual, "spread": np.sqrt(mean((taken - usual[question]) ** 2) + 0.01)}


def _log_time_taken(seconds: np.ndarray) -> np.ndarray:
    return np.log1p(np.where(seconds < SITTING_BREAK, seconds, np.nan))


def sequence_columns(timeline: Timeline, residual: np.ndarray, topic: np.ndarray) -> Columns:
    if not timeline.ordered:
        return {}
    log, step = timeline.log, timeline.step
    ones = np.ones((len(log), 1))
    columns = {
        "step": np.log1p(step),
        "topic_step": np.log1p(timeline.totals(ones, topic, past_only=True)[:, 0]),
    }
    if "quiz" in log.categories:
        columns["quiz_step"] = timeline.totals(ones, log.categories["quiz"], past_only=True)[:, 0]
    sides = {"before": timeline.before} | ({} if timeline.forecasts else {"after": timeline.after})
    for side, nearest in sides.items():
        anywhere, in_topic, same = nearest(2), nearest(DEPTH, topic), nearest(1, log.question)[:, 0]
        outcomes = lookup(log.correct, in_topic, UNKNOWN)
        columns |= numbered(side, lookup(residual, anywhere, np.nan))
        columns |= numbered(f"topic_{side}", lookup(residual, in_topic[:, :3], np.nan))
        columns |= {
            f"streak_{side}": np.cumprod(outcomes == 1, axis=1).sum(1) - np.cumprod(outcomes == 0, axis=1).sum(1),
            f"topic_steps_{side}": np.log1p(abs(step - lookup(step, in_topic[:, 0], np.nan))),
            f"topic_time_{side}": np.log1p(abs(timeline.moment - lookup(timeline.moment, in_topic[:, 0], np.nan))),
            f"question_{side}": lookup(residual, same, np.nan),
        }
    return columns


def pace_columns(timeline: Timeline, tables: Columns, residual: np.ndarray) -> Columns:
    log = timeline.log
    if log.catalog.clock != "time":
        return {}
    gap = seconds_since_last(timeline)
    slowness = _log_time_taken(gap) - lookup(tables["usual"], log.question, np.nan)
    timed = ~np.isnan(slowness)
    total, count = timeline.totals(np.column_stack([np.nan_to_num(slowness), timed])).T
    columns = {"usual_slowness": total / (count + 1), "date": timeline.moment / 86_400}
    if timeline.forecasts:
        previous = timeline.before(1)[:, 0]
        return columns | {
            "pause": np.log1p(np.where(gap >= SITTING_BREAK, gap, 0)),
            "slowness_before": lookup(slowness, previous, np.nan),
            "gap_before": np.log1p(lookup(gap, previous, np.nan)),
        }
    columns |= {"slowness": slowness} | habit_columns(timeline, "slowness", slowness, residual)
    for name, shift in {"before": -1, "after": 1, "two_after": 2}.items():
        columns[f"gap_{name}"] = np.log1p(_shifted(log, gap, shift))
        columns[f"slowness_{name}"] = _shifted(log, slowness, shift)
    # The pause after an answer holds the time spent on its feedback, beside the time that the next question takes.
    spread = lookup(tables["spread"], log.question, np.nan)
    columns["scaled_after"] = _shifted(log, slowness / spread, 1)
    columns["extra_after"] = np.arcsinh(_shifted(log, gap - gap * np.exp(columns["usual_slowness"] - slowness), 1) / 10)
    columns |= habit_columns(timeline, "after", columns["scaled_after"], residual)
    near = np.column_stack([_shifted(log, slowness, shift) for shift in (-4, -3, -2, -1, 0, 2, 3, 4, 5)])
    columns["local_after"] = columns["slowness_after"] - np.nansum(near, axis=1) / (np.isfinite(near).sum(axis=1) + 1)
    for shift in (-5, 5):
        columns[f"span_{shift}"] = np.log1p(abs(_shifted(log, log.time, shift) - log.time))
    # Rows whose time taken is like this row's: a student who rushes may be guessing, or may know it cold.
    band = np.where(timed, np.digitize(slowness, [-1.2, -0.5, 0.2, 0.9]), 5)
    total, count = timeline.totals(np.column_stack([residual, log.labelled]), band).T
    return columns | {"same_pace": total / (count + 4)}


def _shifted(log: AnswerLog, values: np.ndarray, shift: int) -> np.ndarray:
    """The value `shift` rows later, or NaN beyond the student's rows."""
    other = np.arange(len(log)) + shift
    other = np.where(lookup(log.student, other.clip(UNKNOWN), UNKNOWN) == log.student, other, UNKNOWN)
    return lookup(values, other, np.nan)
