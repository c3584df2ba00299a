"""A fitted ensemble: from a timeline to every model's probabilities."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from ..data.timeline import Timeline
from ..features.arrays import take_rows
from ..features.maker import CHUNK_ROWS, FeatureMaker
from ..models.base import Inputs, Model, Prediction
from ..threads import in_threads
from .combiner import Combiner
from .folds import Folds


class Chances(NamedTuple):
    correct: np.ndarray  # [rows]
    option: np.ndarray  # [rows, options]

    @classmethod
    def of(cls, prediction: Prediction, key: np.ndarray) -> "Chances":
        """The chance of a right answer goes to the key, and the rest is shared among the wrong options."""
        correct = expit(prediction.logit.astype(np.float32)).clip(1e-4, 1 - 1e-4)
        return cls(
            correct, correct[:, None] * key + (1 - correct[:, None]) * np.exp(prediction.wrong, dtype=np.float32)
        )

    def take(self, rows: np.ndarray) -> "Chances":
        return Chances(self.correct[rows], self.option[rows])


@dataclass(frozen=True)
class Predictor:
    maker: FeatureMaker
    folds: Folds
    models: dict[str, list[Model]]  # one for each trained fold
    combiner: Combiner
    bagging: bool

    def predict(self, timeline: Timeline, rows: np.ndarray, threads: int) -> dict[str, Chances]:
        """The chances for `rows` (positions, in any order) from each model, from `stack` and from `final`."""
        fold, wanted = self.folds.table_fold(timeline.log), np.zeros(len(timeline), bool)
        wanted[rows] = True
        signs = self.maker.class_signs(timeline, fold, threads)
        # A chunk of one fold's students needs one set of models only, so batches stay large.
        involved = np.flatnonzero(np.isin(timeline.log.student, timeline.log.student[rows]))
        involved = involved[np.argsort(fold[involved] % self.folds.count, kind="stable")]
        students = timeline.take(involved)

        def predict_chunk(chunk: slice) -> dict[str, Chances]:
            part, at = students.take(chunk), involved[chunk]
            inputs = Inputs(part, self.maker.transform(part, fold[at], take_rows(signs, at), wanted[at]))
            return self._predict(inputs, wanted[at])

        size = min(CHUNK_ROWS, max(len(involved) // threads + 1, 1000))
        parts = in_threads(predict_chunk, students.chunks(size), threads)
        place = np.empty(len(timeline), int)
        place[involved[wanted[involved]]] = np.arange(wanted.sum())
        return {
            name: Chances(*map(np.concatenate, zip(*(part.pop(name) for part in parts), strict=True))).take(place[rows])
            for name in list(parts[0])
        }

    def _predict(self, inputs: Inputs, wanted: np.ndarray) -> dict[str, Chances]:
        log, key = inputs.timeline.log, inputs.features.key
        scorers = self.folds.scorers(log, self.bagging) & wanted
        share = scorers / np.maximum(scorers.sum(axis=0), 1)
        totals = {name: Prediction(np.zeros(len(log)), np.zeros(key.shape)) for name in self.models}
        for fold, scored in enumerate(scorers):
            if not scored.any():
                continue
            students, weight = np.isin(log.student, log.student[scored]), share[fold, scored]
            own = inputs if students.all() else inputs.take(students)
            for name, models in self.models.items():
                logit, wrong = models[fold].predict(own, np.flatnonzero(scored[students]))
                totals[name].logit[scored] += weight * logit
                totals[name].wrong[scored] += weight[:, None] * wrong
        members = {
            name: Prediction(logit[wanted], log_softmax(wrong[wanted], axis=1) if key.size else wrong[wanted])
            for name, (logit, wrong) in totals.items()
        }
        members |= self.combiner.predict(members, log.take(wanted))
        return {name: Chances.of(prediction, key[wanted]) for name, prediction in members.items()}
