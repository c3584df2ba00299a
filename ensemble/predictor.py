"""A fitted ensemble: from a timeline to every model's probabilities."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import expit, log_softmax

from ..data.timeline import Timeline
from ..features.driver import CHUNK_ROWS, FeatureMaker, Summary, select
from ..models.base import Inputs, Model, Prediction
from ..threads import in_threads
from .combiner import Combiner, outside_members
from .folds import Folds

LONGEST_WAIT = 365 * 86_400
HEDGE = 1 / 3
"""Without an order, a row that is only asked about may be a missing answer or the student's next. The models read what
was set after an answer, which a next one lacks, so they move this far back to the baseline logit, which does not."""
Part = TypeVar("Part")


class Probabilities(NamedTuple):
    correct: np.ndarray  # [rows]
    option: np.ndarray  # [rows, options]

    @classmethod
    def of(cls, prediction: Prediction, key: np.ndarray) -> "Probabilities":
        """The chance of a right answer goes to the key, and the rest is shared among the wrong options."""
        correct = expit(prediction.logit.astype(np.float32)).clip(1e-4, 1 - 1e-4)
        return cls(
            correct, correct[:, None] * key + (1 - correct[:, None]) * np.exp(prediction.wrong, dtype=np.float32)
        )

    def take(self, rows: np.ndarray) -> "Probabilities":
        return Probabilities(self.correct[rows], self.option[rows])


@dataclass(frozen=True)
class Predictor:
    maker: FeatureMaker
    folds: Folds
    models: dict[str, list[Model]]  # one for each trained fold
    combiner: Combiner
    bagging: bool
    last_time: float = -np.inf  # of the stored answers

    def predict(
        self, timeline: Timeline, rows: np.ndarray, threads: int, past: Summary | None = None, final_only: bool = False
    ) -> dict[str, Probabilities]:
        """The probabilities for `rows` (positions, in any order) from each model, from `stack` and from `final`.

        With `final_only`, the models that `final` does not read are skipped.
        """
        names = [name for name in self.models if not final_only or name in self.combiner.needed]
        parts, order = self._map(partial(self._predict, names=names), timeline, rows, threads, past)
        return {
            name: Probabilities(*map(np.concatenate, zip(*(part.pop(name) for part in parts), strict=True))).take(order)
            for name in list(parts[0])
        }

    def features(self, timeline: Timeline, rows: np.ndarray, threads: int, past: Summary | None = None) -> np.ndarray:
        """[rows, the maker's columns]: what the models are given for `rows`."""
        parts, order = self._map(lambda inputs, wanted: inputs.features.values[wanted], timeline, rows, threads, past)
        return np.concatenate(parts)[order]

    def _map(
        self,
        work: Callable[[Inputs, np.ndarray], Part],
        timeline: Timeline,
        rows: np.ndarray,
        threads: int,
        past: Summary | None,
    ) -> tuple[list[Part], np.ndarray]:
        """`work` on each chunk of students and its mask of `rows`; and each row's place in the joined results."""
        timeline = timed_now(timeline, self.last_time)
        fold, wanted = self.folds.table_fold(timeline.log), np.zeros(len(timeline), bool)
        wanted[rows] = True
        across = self.maker.across_students(timeline, fold, wanted, threads, past)
        # A chunk of one fold's students needs one set of tables and models only, so batches stay large.
        involved = np.flatnonzero(np.isin(timeline.log.student, timeline.log.student[rows]))
        involved = involved[np.lexsort((fold[involved], fold[involved] % self.folds.count))]
        students = timeline.take(involved)

        def work_on(chunk: slice) -> Part:
            part, at = students.take(chunk), involved[chunk]
            return work(Inputs(part, self.maker.transform(part, fold[at], select(across, at), wanted[at])), wanted[at])

        size = min(CHUNK_ROWS, max(len(involved) // threads + 1, 1000))
        place = np.empty(len(timeline), int)
        place[involved[wanted[involved]]] = np.arange(wanted.sum())
        return in_threads(work_on, students.chunks(size), threads), place[rows]

    def _predict(self, inputs: Inputs, wanted: np.ndarray, names: list[str]) -> dict[str, Probabilities]:
        log, key = inputs.timeline.log, inputs.features.key
        scorers = self.folds.scorers(log, self.bagging) & wanted
        share = scorers / np.maximum(scorers.sum(axis=0), 1)
        totals = {name: Prediction(np.zeros(len(log)), np.zeros(key.shape)) for name in names}
        for fold, scored in enumerate(scorers):
            if not scored.any():
                continue
            students, weight = np.isin(log.student, log.student[scored]), share[fold, scored]
            own = inputs if students.all() else inputs.take(students)
            for name in names:
                logit, wrong = self.models[name][fold].predict(own, np.flatnonzero(scored[students]))
                totals[name].logit[scored] += weight * logit
                totals[name].wrong[scored] += weight[:, None] * wrong
        if inputs.timeline.asked is not None and not inputs.timeline.ordered:
            for logit, _ in totals.values():
                logit += HEDGE * inputs.timeline.asked * (inputs.features.base - logit)
        members = {
            name: Prediction(logit[wanted], log_softmax(wrong[wanted], axis=1) if key.size else wrong[wanted])
            for name, (logit, wrong) in totals.items()
        }
        members |= outside_members(inputs, wanted)
        members |= self.combiner.predict(members, log.take(wanted))
        return {name: Probabilities.of(prediction, key[wanted]) for name, prediction in members.items()}


def timed_now(timeline: Timeline, last_time: float) -> Timeline:
    """On a shared clock, a row without a time is forecast for now, but at most a year after the last answer."""
    log = timeline.log
    if not timeline.by_calendar or not (untimed := np.isnan(log.time)).any():
        return timeline
    last_time = log.time[log.labelled].max(initial=last_time)
    now = np.clip(time.time(), last_time + 1, last_time + LONGEST_WAIT)
    return replace(timeline, log=replace(log, time=np.where(untimed, now, log.time)))
