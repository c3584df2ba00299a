"""The rows that training may see: the sealed holdout and the folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.log import UNKNOWN
from ..data.readers.reading import Dataset
from ..data.splits import sample_students, sealed_holdout, start_of_validation, student_folds
from ..data.timeline import Timeline
from ..ensemble.folds import Folds, TrainingSet
from ..errors import InputError
from ..features.driver import FeatureMaker
from ..features.registry import choose_families
from ..models.base import Inputs
from .plan import plan
from .runtime.budget import within_memory, within_time_limit
from .settings import Settings

FEWEST_ANSWERS = 30
FEWEST_STUDENTS = 3


@dataclass(frozen=True)
class Problem:
    """What one fit works on. Row positions refer to `timeline`."""

    dataset: Dataset  # its log and test rows are in the timeline's order
    settings: Settings
    timeline: Timeline
    copies: np.ndarray  # a mask of the rows of students who duplicate another
    holdout: np.ndarray  # a mask
    folds: Folds

    @cached_property
    def counts(self) -> dict[str, int]:
        """Of the labelled answers."""
        log = self.timeline.log
        students, questions = (pd.unique(codes[log.labelled]) for codes in (log.student, log.question))
        concepts = np.setdiff1d(log.catalog.question_concepts[questions], UNKNOWN)
        return {
            "answers": int(log.labelled.sum()),
            "students": len(students),
            "questions": len(questions),
            "concepts": len(concepts),
        }

    def without(self, hidden: np.ndarray) -> Timeline:
        """The timeline with no twins, and without the labels of `hidden`. A forecast keeps no unlabelled row."""
        log = self.timeline.log.hide(hidden)
        kept = ~self.copies & (log.labelled | (not self.timeline.forecasts))
        return Timeline(log if kept.all() else log.take(kept), self.timeline.mode)

    def fit_features(self, threads: int) -> FeatureMaker:
        training = self.without(self.holdout)
        families = choose_families(training, self.settings.reads)
        return FeatureMaker.fit(training, self.folds.table_fold(training.log), self.folds.tables, threads, families)

    def training_set(self, maker: FeatureMaker, threads: int, sealed: bool = True) -> TrainingSet:
        """Unless it is `sealed`, it has the holdout's labels too."""
        training = self.without(self.holdout & sealed)
        wanted = sample_students(training, self.settings.max_rows)
        features = maker.transform_all(training, self.folds.table_fold(training.log), wanted, threads)
        inputs = Inputs(training.take(wanted), features)
        return TrainingSet(inputs, self.folds, maker if self.folds.unit == "rows" else None)


def pose(dataset: Dataset, timeline: Timeline, original: np.ndarray, settings: Settings, source: str) -> Problem:
    """`original` is, for each student, the one whom they duplicate, or else themselves."""
    copies = (original != np.arange(len(original)))[timeline.log.student]
    distinct = timeline.hide(copies)
    _check_learnable(distinct, source)
    holdout = _backtest(distinct, settings.holdout_from, source) if settings.holdout_from else sealed_holdout(distinct)
    training = distinct.hide(holdout)
    if not holdout.any():
        raise InputError(f"{source}: every answer has the same time, so there is nothing to forecast. Use --mode fill.")
    log = training.log
    settings = plan(settings, training, len(np.unique(log.student[log.labelled])), source)
    settings = within_memory(timeline.log, within_time_limit(settings, len(log)))
    chosen = settings.model_dump()
    count, unit, seed = chosen["folds"], chosen["fold_unit"], settings.seed
    tables = count * chosen["tables_per_fold"]
    student_fold = student_folds(log, tables, seed, filled=1 if unit == "time" else count)[original]
    valid_from = start_of_validation(training) if unit == "time" else 0.0
    folds = Folds(student_fold, tables, count, chosen["trained_folds"], unit, seed, timeline.by_calendar, valid_from)
    return Problem(dataset, settings, timeline, copies, holdout, folds)


def _backtest(timeline: Timeline, day: str, source: str) -> np.ndarray:
    """A mask of the labelled rows from that day on."""
    if not timeline.by_calendar:
        raise InputError(f"{source}: --holdout-from needs a forecast on a log with dates.")
    if pd.isna(start := pd.to_datetime(day, format="ISO8601", utc=True, errors="coerce")):
        raise InputError(f"--holdout-from {day}: write the date as 2024-01-31.")
    log = timeline.log
    held = log.labelled & (log.time >= start.timestamp())
    if not held.any() or (log.labelled & ~held).sum() < FEWEST_ANSWERS:
        first, last = pd.to_datetime(np.nanquantile(log.time[log.labelled], [0, 1]), unit="s").date
        raise InputError(
            f"--holdout-from {day} needs an answer after it and {FEWEST_ANSWERS} before. {source} runs from {first} "
            f"to {last}."
        )
    return held


def _check_learnable(timeline: Timeline, source: str) -> None:
    log = timeline.log.take(timeline.known)
    students = len(np.unique(log.student))
    if (students < FEWEST_STUDENTS and not timeline.by_calendar) or len(log) < FEWEST_ANSWERS:
        undated = students < FEWEST_STUDENTS and log.catalog.clock != "time"
        raise InputError(
            f"{source} has {len(log):,} answers from {students} student{'s' * (students != 1)}. A fit needs at least "
            f"{FEWEST_ANSWERS} answers. Unless it is a forecast with dates, they must be from {FEWEST_STUDENTS} "
            "students, since it is checked on students that it has not seen."
            + " If it has a column of dates, name it with --time."
            * undated
        )
    if len(np.unique(log.correct)) == 1:
        raise InputError(
            f"{source}: every answer is {'right' if log.correct[0] else 'wrong'}, so there is nothing to learn. "
            "If the outcomes are in another column, name it with --correct."
        )
