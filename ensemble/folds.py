"""Out-of-fold training: which rows each fold's model learns from, and which rows it scores."""

import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..data.log import UNKNOWN, AnswerLog
from ..data.splits import fold_of_rows, row_folds
from ..data.timeline import Timeline
from ..features.maker import FeatureMaker
from ..models import model_class
from ..models.base import Examples, Inputs, Model, ModelSettings, Outcomes, Prediction, Runtime

Unit = Literal["students", "rows"]


@dataclass(frozen=True)
class Folds:
    """Students are dealt into table folds, for the features. Several table folds make up one model fold.

    With the unit "rows", model folds are of rows instead, so that a model may keep a parameter per student.
    """

    student_fold: np.ndarray  # the table fold of each student of the fit
    tables: int
    count: int
    trained: int  # only the first `trained` model folds get a model
    unit: Unit
    seed: int

    def table_fold(self, log: AnswerLog) -> np.ndarray:
        return fold_of_rows(log, self.student_fold, self.tables)

    def model_fold(self, log: AnswerLog) -> np.ndarray:
        return row_folds(log, self.count, self.seed) if self.unit == "rows" else self.table_fold(log) % self.count

    def scorers(self, log: AnswerLog, bagging: bool) -> np.ndarray:
        """[trained, rows]: whether each fold's model scores each row. That is the one that never learned from it.

        With `bagging`, all of them score a student who came after the fit.
        """
        own = self.model_fold(log) % self.trained == np.arange(self.trained)[:, None]
        return own | (bagging & (log.student >= len(self.student_fold)))


class TrainingSet(NamedTuple):
    """What every task needs. An executor sends it to its workers once."""

    inputs: Inputs
    folds: Folds
    maker: FeatureMaker | None  # only folds of rows compute features again


class Task(NamedTuple):
    model: str
    settings: ModelSettings
    fold: int
    runtime: Runtime
    trial: int = 0  # of tuning

    @property
    def uses_torch(self) -> bool:
        return model_class(self.model).USES_TORCH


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


def fold_loss(data: TrainingSet, task: Task) -> float:
    _, outcomes, out_of_fold = _fit(data, task)
    return outcomes.loss(out_of_fold)


def _fit(data: TrainingSet, task: Task) -> tuple[Model, Outcomes, Prediction]:
    model = model_class(task.model)(task.settings, task.runtime)
    train, valid = split(data, task.fold)
    model.fit(train, valid)
    out_of_fold = model.predict(valid.inputs, valid.outcomes.rows)
    if not all(np.isfinite(part).all() for part in out_of_fold):
        raise FloatingPointError("its predictions are not finite")
    return model, valid.outcomes.take(valid.outcomes.rows), out_of_fold


def split(data: TrainingSet, fold: int) -> tuple[Examples, Examples]:
    """The examples to learn from, and the fold's own, whose labels the former do not hold."""
    timeline, log = data.inputs.timeline, data.inputs.timeline.log
    inside = data.folds.model_fold(log) == fold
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
