"""A file given to a finished run, joined to the stored answers that bear on it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.codes import pair_codes
from ..data.log import UNKNOWN, AnswerLog
from ..data.merge import merge_copies
from ..data.readers.formats import Source
from ..data.readers.later import LaterFile, read_rows
from ..data.readers.schema import Schema
from ..data.timeline import Timeline
from ..errors import InputError
from ..features.driver import Summary
from .modes import before_last_answer
from .prepare import source_name
from .settings import check


class Joined(NamedTuple):
    """A file's rows among the stored history that bears on them."""

    file: LaterFile
    timeline: Timeline
    rows: np.ndarray  # the position in the timeline of each row of the file's log
    adds_rows: bool
    name: str
    notes: list[str]  # the columns that were used, what was left out, and what is new
    new_student: np.ndarray  # for each row of the file's table: the run has no answer by its student
    new_question: np.ndarray  # the same, to its question
    past: Summary | None  # of the stored rows that the timeline leaves out


class Everybody(NamedTuple):
    """For a run whose features read every student's rows."""

    last_time: float  # of the stored answers
    summary: Callable[[], Summary] | None  # stands for them, if a request's rows all come later


def join_request(
    history: Timeline,
    source: Source,
    saved: dict[str, Any],
    given: dict[str, Any],
    hide: bool,
    everybody: Everybody | None = None,
) -> Joined:
    """`saved` is how the run read its first file, and `given` the column options of this call."""
    name = source_name(source)
    file = read_rows(source, check(Schema, saved | given, "The options"), history.log.catalog, given)
    file = replace(file, log=_within_options(file.log, history.log.catalog.options))
    related, summary = _related(history, file.log), everybody and everybody.summary
    if everybody and not (summary and _comes_later(file.log, history.log.take(related), everybody.last_time)):
        related, summary = np.arange(len(history)), None
    stored = history.log.take(related)
    log, rows, has_copy = merge_copies(stored, file.log, untimed_is_new=history.forecasts)
    if history.forecasts and np.isnan(log.time[rows][log.labelled[rows]]).any():
        raise InputError(
            f"{name} has answers without a time, and a forecast must know which came first. "
            f"Fill them in, or name the column with --{'time' if history.log.catalog.counts_seconds else 'order'}."
        )
    new_student = ~np.isin(file.log.student, stored.student[stored.labelled])
    new_question = ~np.isin(file.log.question, history.log.catalog.answered_questions)
    notes = [*file.notes, _describe_new(file.log, new_student, new_question)]
    kept = log.labelled[: len(log) - len(file.log)]
    if restated := int(stored.labelled.sum() - kept.sum()):
        notes.append(f"{restated:,} rows are answers that the run has stored, and stand in their place.")
    if not stored.catalog.has_retries:
        notes += _describe_retries(stored, log.take(rows[~has_copy]))
    if history.forecasts and not history.by_calendar:
        notes += _describe_restart(stored, log.take(rows[~has_copy]))
    # A row that stands for a stored one was really set. The others might never be.
    asked = np.zeros(len(log), bool)
    asked[rows] = ~has_copy
    if hide:
        log = log.hide(rows)
    order = log.timeline_order()
    timeline, rows = Timeline(log, history.mode, asked & ~log.labelled).take(order), np.argsort(order)[rows]
    past = None
    if everybody and summary:
        covered = timeline.log.labelled & (timeline.log.time <= everybody.last_time)
        past = summary().for_timeline(related[stored.labelled], covered)
    marks = new_student[file.rows], new_question[file.rows]
    return Joined(file, timeline, rows, not has_copy.all(), name, notes, *marks, past)


def _comes_later(log: AnswerLog, stored: AnswerLog, last_time: float) -> bool:
    """Whether every row comes after the stored answers, and so is none of them."""
    later = (log.time >= last_time + stored.catalog.precision) | (np.isnan(log.time) & ~log.labelled)
    return bool(later.all()) and not np.isin(log.answer_id[log.answer_id != 0], stored.answer_id).any()


def _describe_new(log: AnswerLog, new_student: np.ndarray, new_question: np.ndarray) -> str:
    students, questions = (
        f"{len(np.unique(codes[new])):,} of {len(np.unique(codes)):,}"
        for codes, new in ((log.student, new_student), (log.question, new_question))
    )
    return f"New to the run: {students} students and {questions} questions."


def _describe_retries(stored: AnswerLog, added: AnswerLog) -> list[str]:
    again = pd.Index(pair_codes(added)[added.labelled]).isin(pair_codes(stored)[stored.labelled])
    note = (
        f"{again.sum():,} answers are further attempts at questions that their students answered before. A "
        "diagnosis counts both in mastery, and this file's in scores."
    )
    return [note] if again.any() else []


def _describe_restart(stored: AnswerLog, added: AnswerLog) -> list[str]:
    """A file that numbers its rows afresh puts them before the history that they should follow."""
    early = before_last_answer(stored, added)
    note = (
        f"{early.sum():,} of {len(early):,} new rows are placed among their student's stored answers, and do not see "
        "the later ones. If they came afterwards, their order or time must go on from the stored one."
    )
    return [note] if 2 * early.sum() > len(early) else []


def _related(history: Timeline, asked: AnswerLog) -> np.ndarray:
    """The stored rows of the students in `asked`, and of their classes."""
    stored = history.log
    students = np.unique(asked.student)
    first, stop = np.searchsorted(stored.student, students), np.searchsorted(stored.student, students, "right")
    rows = np.repeat(stop - np.cumsum(stop - first), stop - first) + np.arange((stop - first).sum())
    if history.has_classmates:
        group = stored.categories["group"]
        classes = np.setdiff1d(np.append(group[rows], asked.categories["group"]), UNKNOWN)
        rows = np.union1d(rows, np.flatnonzero(np.isin(group, classes)))
    return rows


def _within_options(log: AnswerLog, options: pd.Index) -> AnswerLog:
    """An option that the fit never met has no probability, so its rows count by their outcome alone."""
    option, key, question_key = (
        np.where(codes < len(options), codes, np.int8(UNKNOWN))
        for codes in (log.option, log.key, log.catalog.question_key)
    )
    catalog = replace(log.catalog, options=options, question_key=question_key)
    return replace(log, catalog=catalog, option=option, key=key)
