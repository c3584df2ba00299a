"""Choosing between `fill` and `forecast`, and refusing questions that a mode cannot answer honestly."""

import numpy as np

from ..data.log import AnswerLog
from ..data.readers.columns import recorded_during_answer
from ..data.timeline import Mode
from ..errors import InputError
from .settings import Settings


def mostly_future(log: AnswerLog, rows: np.ndarray) -> bool:
    """Whether most of the unlabelled `rows` come after every labelled answer of their student."""
    if log.catalog.clock == "none" or not len(rows):
        return False
    latest = np.full(len(log.catalog.students), -np.inf)
    np.fmax.at(latest, log.student[log.labelled], log.time[log.labelled])
    return bool((log.time[rows] <= latest[log.student[rows]]).mean() < 0.5)


def choose_mode(log: AnswerLog, test_rows: np.ndarray, settings: Settings, source: str) -> Mode:
    timed, future = log.catalog.clock != "none", mostly_future(log, test_rows)
    mode = settings.mode or ("forecast" if timed and (future or not len(test_rows)) else "fill")
    if mode == "fill" and future:
        raise future_error(source)
    if mode == "forecast":
        if not timed:
            raise InputError(
                f"{source} has no time or order column, which a forecast needs. Name one with --time or --order, "
                "or pass --row-order if the rows stand in the order in which they were answered."
            )
        if leaky := [name for name in settings.columns.extra or [] if recorded_during_answer(name)]:
            raise InputError(
                f"{source}: {leaky[0]!r} is recorded while the student answers, so a forecast cannot know it. "
                "Leave it out of --extra."
            )
        if settings.fold_unit == "rows":
            raise InputError('Folds of rows would train on later answers. A forecast needs fold_unit = "students".')
    return mode


def future_error(source: str) -> InputError:
    return InputError(
        f"{source}: most rows to predict come after their student's last known answer. A fill run relies on later "
        "answers, so it would get them wrong. Fit with --mode forecast."
    )
