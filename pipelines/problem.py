"""The rows that training may see: the sealed holdout and the folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.log import UNKNOWN
from ..data.readers.reading import Dataset
from ..data.splits import sample_students, sealed_holdout, student_folds
from ..data.timeline import Timeline
from ..ensemble.folds import Folds, TrainingSet
from ..errors import InputError
from ..features.maker import FeatureMaker
from ..models.base import Inputs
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
        return FeatureMaker.fit(training, self.folds.table_fold(training.log), self.folds.tables, threads)

    def training_set(self, maker: FeatureMaker, threads: int) -> TrainingSet:
        training = self.without(self.holdout)
        wanted = sample_students(training, self.settings.max_rows)
        features = maker.transform_all(training, self.folds.table_fold(training.log), wanted, threads)
        return TrainingSet(
            Inputs(training.take(wanted), features), self.folds, maker if self.folds.unit == "rows" else None
        )


def pose(dataset: Dataset, timeline: Timeline, original: np.ndarray, settings: Settings, source: str) -> Problem:
    """`original` is, for each student, the one whom they duplicate, or else themselves."""
    log, mode = timeline.log, timeline.mode
    copies = (original != np.arange(len(original)))[log.student]
    distinct = Timeline(log.hide(copies), mode)
    _check_learnable(distinct, source)
    holdout = sealed_holdout(distinct)
    training = distinct.log.hide(holdout)
    settings = settings.for_data(mode, int(log.labelled.sum()), len(np.unique(log.student[training.labelled])))
    if settings.folds == 1:
        raise InputError(f"{source}: one student has nearly all the answers. A fit needs answers from several.")
    settings = within_memory(log, within_time_limit(settings, len(log)))
    plan = settings.model_dump()
    tables = plan["folds"] * plan["tables_per_fold"]
    student_fold = student_folds(training, tables, settings.seed)[original]
    folds = Folds(student_fold, tables, plan["folds"], plan["trained_folds"], plan["fold_unit"], settings.seed)
    return Problem(dataset, settings, timeline, copies, holdout, folds)


def _check_learnable(timeline: Timeline, source: str) -> None:
    log = timeline.log.take(timeline.known)
    students = len(np.unique(log.student))
    if students < FEWEST_STUDENTS or len(log) < FEWEST_ANSWERS:
        raise InputError(
            f"{source} has {len(log):,} answers from {students} student{'s' * (students != 1)}. A fit needs at least "
            f"{FEWEST_ANSWERS} answers from {FEWEST_STUDENTS} students, since it is checked on students that it has "
            "not seen. To predict for one student, fit on a larger log and pass their answers to `predict`."
        )
    if len(np.unique(log.correct)) == 1:
        raise InputError(
            f"{source}: every answer is {'right' if log.correct[0] else 'wrong'}, so there is nothing to learn. "
            "If the outcomes are in another column, name it with --correct."
        )
