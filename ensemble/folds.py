"""Out-of-fold training: which rows each fold's model learns from, and which rows it scores."""

import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..data.log import UNKNOWN, AnswerLog
from ..data.splits import fold_of_rows, row_folds, sample_students
from ..data.timeline import Timeline
from ..features.driver import FeatureMaker
from ..models.base import Examples, Inputs, Model, ModelSettings, Outcomes, Prediction, Runtime
from .objective import metric_loss

Unit = Literal["students", "rows", "time"]


@dataclass(frozen=True)
class Folds:
    """Students are dealt into table folds, for the features. Several table folds make up one model fold.

    With the unit "rows", model folds are of rows instead, so that a model may keep a parameter per student.
    With the unit "time", fold 0 is the rows from `valid_from` on, and the only one that is trained for.
    """

    student_fold: np.ndarray  # the table fold of each student of the fit
    tables: int
    count: int
    trained: int  # only the first `trained` model folds get a model
    unit: Unit
    seed: int
    by_calendar: bool = False  # then features are as of each row's time, and need no table folds
    valid_from: float = 0.0

    def describe(self) -> str:
        if self.unit == "time":
            return f"checked on the answers from {np.datetime64(int(self.valid_from), 's')} on"
        return f"on {self.trained} of {self.count} folds of {self.unit}"

    def table_fold(self, log: AnswerLog) -> np.ndarray:
        return np.zeros(len(log), np.int8) if self.by_calendar else self._of_students(log)

    def model_fold(self, log: AnswerLog) -> np.ndarray:
        if self.unit == "time":
            return (log.time < self.valid_from).astype(np.int8)
        return row_folds(log, self.count, self.seed) if self.unit == "rows" else self._of_students(log) % self.count

    def _of_students(self, log: AnswerLog) -> np.ndarray:
        return fold_of_rows(log, self.student_fold, self.tables, self.seed)

    def scorers(self, log: AnswerLog, bagging: bool) -> np.ndarray:
        """[trained, rows]: whether each fold's model scores each row. That is the one that never learned from it.

        Where the row's fold has no model, any one does. With `bagging`, all of them score every row.
        """
        return (self.model_fold(log) % self.trained == np.arange(self.trained)[:, None]) | bagging


class TrainingSet(NamedTuple):
    """What every task needs. An executor sends it to its workers once."""

    inputs: Inputs
    folds: Folds
    maker: FeatureMaker | None  # only folds of rows compute features again


class Task(NamedTuple):
    model: str
    kind: type[Model]  # a worker could not find a plug-in by its name
    settings: ModelSettings
    fold: int
    runtime: Runtime
    trial: int = 0  # of tuning
    share: float = 1.0  # of the training students, on an early rung of tuning
    metric: str = "log_loss"  # that tuning goes by
    files: dict[str, bytes] | None = None  # of a fitted model to extend

    @property
    def uses_torch(self) -> bool:
        return self.kind.USES_TORCH


class FoldFit(NamedTuple):
    """One model fitted on one fold."""

    files: dict[str, bytes]
    out_of_fold: Prediction  # for the fold's labelled rows, in order
    curve: list[float]
    importance: dict[str, float]
    seconds: float


def fit_fold(data: TrainingSet, task: Task) -> FoldFit:
    began = time.perf_counter()
    model, _, out_of_fold = _fit(data, task)
    return FoldFit(model.dump(), out_of_fold, model.curve, model.importance(), time.perf_counter() - began)


def extend_model(data: TrainingSet, task: Task) -> dict[str, bytes]:
    """The files of a fitted model, once it has learned from every row."""
    model = task.kind(task.settings, task.runtime)
    model.restore(task.files or {})
    model.extend(Examples(data.inputs, Outcomes.of(data.inputs.timeline.log)))
    return model.dump()


def fold_loss(data: TrainingSet, task: Task) -> float:
    _, outcomes, out_of_fold = _fit(data, task)
    return metric_loss(task.metric, out_of_fold, outcomes)


def _fit(data: TrainingSet, task: Task) -> tuple[Model, Outcomes, Prediction]:
    model = task.kind(task.settings, task.runtime)
    train, valid = split(data, task.fold)
    if task.share < 1:
        rows = np.flatnonzero(sample_students(train.inputs.timeline, task.share * len(train.inputs.timeline)))
        train = Examples(train.inputs.take(rows), train.outcomes.take(rows))
    model.fit(train, valid)
    out_of_fold = model.predict(valid.inputs, valid.outcomes.rows)
    if not all(np.isfinite(part).all() for part in out_of_fold):
        raise FloatingPointError("its predictions are not finite")
    return model, valid.outcomes.take(valid.outcomes.rows), out_of_fold


def split(data: TrainingSet, fold: int) -> tuple[Examples, Examples]:
    """The examples to learn from, and the fold's own, whose labels the former do not hold."""
    timeline, log = data.inputs.timeline, data.inputs.timeline.log
    inside = data.folds.model_fold(log) == fold
    if data.folds.unit == "time":  # the later rows keep the earlier ones as their history
        train, involved = data.inputs.take(~inside), np.isin(log.student, log.student[inside])
        own = Outcomes(np.where(inside, log.correct, UNKNOWN), log.option).take(involved)
        return Examples(train, Outcomes.of(train.timeline.log)), Examples(data.inputs.take(involved), own)
    if data.maker is None:
        train, valid = data.inputs.take(~inside), data.inputs.take(inside)
        return Examples(train, Outcomes.of(train.timeline.log)), Examples(valid, Outcomes.of(valid.timeline.log))
    hidden = Timeline(log.hide(inside), timeline.mode)
    features = data.maker.transform_all(hidden, data.folds.table_fold(log), np.ones(len(log), bool), threads=1)
    inputs, own = Inputs(hidden, features), Outcomes(np.where(inside, log.correct, UNKNOWN), log.option)
    return Examples(inputs, Outcomes.of(hidden.log)), Examples(inputs, own)


def out_of_fold_rows(data: TrainingSet) -> np.ndarray:
    """The rows that the folds' `out_of_fold` predictions are for, fold after fold."""
    log = data.inputs.timeline.log
    fold = data.folds.model_fold(log)
    return np.concatenate([np.flatnonzero((fold == own) & log.labelled) for own in range(data.folds.trained)])
