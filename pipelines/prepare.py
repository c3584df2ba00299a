"""From a data set to the rows that training may see: mode, twins, the sealed holdout and the folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.files import Source
from ..data.log import UNKNOWN
from ..data.reading import Dataset, read_dataset
from ..data.splits import sample_students, sealed_holdout, student_folds
from ..data.timeline import Timeline
from ..data.twins import find_twins
from ..ensemble.folds import Folds, TrainingSet
from ..errors import InputError
from ..features.maker import FeatureMaker
from ..models.base import Inputs
from .budget import within_memory, within_time_limit
from .modes import choose_mode
from .screen import Screen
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


def as_source(data: Source | str) -> Source:
    return data if isinstance(data, pd.DataFrame) else Path(data)


def source_name(source: Source | str) -> str:
    return "The data frame" if isinstance(source, pd.DataFrame) else str(source)


def prepare(data: Source | str, test: Source | str | None, settings: Settings, screen: Screen) -> Problem:
    with screen.stage("reading"):
        source = source_name(data)
        dataset = read_dataset(as_source(data), settings.columns, None if test is None else as_source(test))
        mode = choose_mode(dataset.log, dataset.test_rows, settings, source)
        notes, log = dataset.notes, dataset.log
        if mode == "forecast" and (undated := log.labelled & np.isnan(log.time)).any():
            notes = [*notes, f"{undated.sum():,} answers have no time, so a forecast cannot use them."]
            log = log.hide(undated)
        order = log.timeline_order()
        place = np.empty(len(order), int)
        place[order] = np.arange(len(order))
        timeline = Timeline(log.take(order), mode)
        dataset = replace(dataset, log=timeline.log, test_rows=place[dataset.test_rows])
        del log, order, place
        pa.default_memory_pool().release_unused()  # or Arrow keeps what the files' text took
        original = find_twins(timeline.log)
    for note in notes:
        screen.say(note)

    log, is_copy = timeline.log, original != np.arange(len(original))
    if is_copy.any():
        names, first = log.catalog.students, np.flatnonzero(is_copy)[0]
        screen.say(
            f"{is_copy.sum():,} students duplicate another under a different id ({names[first]} and "
            f"{names[original[first]]}, for one). Only one of each is trained on and scored."
        )
    copies = is_copy[log.student]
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
