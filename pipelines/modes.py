"""Choosing between `fill` and `forecast`, and refusing questions that a mode cannot answer honestly."""

import numpy as np

from ..data.log import AnswerLog
from ..data.readers.columns import recorded_during_answer
from ..data.readers.reading import Dataset
from ..data.timeline import Mode
from ..errors import InputError
from .settings import Settings

SKIP_SHARE = 0.08
"""Fewer blank outcomes than this are skipped questions, and say nothing of the task."""
ONE_SITTING_SHARE = 0.75
"""If more of the answers have one and the same time, the log is an exam with a few other rows."""


def mostly_future(log: AnswerLog, rows: np.ndarray) -> bool:
    """Whether most of the unlabelled `rows` come after every labelled answer of their student."""
    if log.catalog.clock == "none" or not log.catalog.has_history or not len(rows):
        return False
    return bool(before_last_answer(log, log.take(rows)).mean() < 0.5)


def before_last_answer(history: AnswerLog, asked: AnswerLog) -> np.ndarray:
    """For each row of `asked`, whether it is no later than its student's last answer in `history`."""
    latest = np.full(len(asked.catalog.students), -np.inf)
    np.fmax.at(latest, history.student[history.labelled], history.time[history.labelled])
    return asked.time <= latest[asked.student]


def choose_mode(dataset: Dataset, settings: Settings, source: str) -> tuple[Mode, str]:
    """The mode, and a sentence that says why."""
    mode, reason = (settings.mode, "you asked for it") if settings.mode else _suited_mode(dataset)
    if mode == "forecast":
        _check_forecast(dataset.log, settings, source)
    elif mostly_future(dataset.log, dataset.test_rows):
        raise future_error(source)
    return mode, f"The mode is {mode}, because {reason}."


def _suited_mode(dataset: Dataset) -> tuple[Mode, str]:
    log, rows = dataset.log, dataset.test_rows
    if log.catalog.clock == "none":
        return "fill", "the answers have no time or order"
    if not log.catalog.has_history:
        return "fill", "few answers come later than their student's first, so a forecast would have no history"
    future = mostly_future(log, rows)
    if dataset.is_sheet and not future:
        return "fill", "a sheet does not say in which order a student's answers were given"
    if _mostly_at_one_time(log) and not future:
        return "fill", "most answers have one and the same time, so a forecast would have little history"
    if not len(rows):
        return "forecast", "the answers are in order and there are no test rows"
    if future:
        return "forecast", "most rows to predict come after their student's last answer"
    if dataset.tests_are_blanks and len(rows) < SKIP_SHARE * len(log):
        return "forecast", (
            f"the answers are in order and only {len(rows):,} outcomes are blank, which are taken for skipped "
            "questions. If they are a test set, pass --mode fill"
        )
    skips = ". If the blanks are skipped questions, pass --mode forecast" * dataset.tests_are_blanks
    return "fill", f"most of the {len(rows):,} rows to predict lie among their student's answers{skips}"


def _mostly_at_one_time(log: AnswerLog) -> bool:
    times = log.time[log.labelled & ~np.isnan(log.time)]
    return bool(len(times) and (times == np.median(times)).mean() > ONE_SITTING_SHARE)


def _check_forecast(log: AnswerLog, settings: Settings, source: str) -> None:
    catalog = log.catalog
    if catalog.clock == "none":
        raise InputError(
            f"{source} has no time or order column, which a forecast needs. Name one with --time or --order, "
            "or pass --row-order if the rows stand in the order in which they were answered."
        )
    looked_up = {*catalog.question_extras, *catalog.student_extras}  # known before any answer
    per_answer = [name for name in settings.columns.extra or [] if name not in looked_up]
    if leaky := [name for name in per_answer if recorded_during_answer(name)]:
        raise InputError(
            f"{source}: {leaky[0]!r} is recorded while the student answers, so a forecast cannot know it. "
            "Leave it out of --extra. If it describes the answer before, begin its name with 'prior'."
        )
    if settings.fold_unit == "rows":
        raise InputError('Folds of rows would train on later answers. A forecast needs fold_unit = "students".')


def future_error(source: str) -> InputError:
    return InputError(
        f"{source}: most rows to predict come after their student's last known answer. A fill run relies on later "
        "answers, so it would get them wrong. Fit with --mode forecast."
    )
