"""The simulated school that the behaviour tests run in."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..data.log import AnswerLog
from ..data.readers.reading import read_dataset
from ..data.readers.schema import Schema
from ..data.simulate import simulate
from ..data.splits import fold_of_rows, student_folds
from ..data.timeline import Timeline
from ..features.driver import FeatureMaker
from ..features.family import Family
from ..features.registry import ADDED_FAMILIES, FAMILIES
from ..models.base import Examples, Inputs, Outcomes

FOLDS = 4
MODES = ("fill", "forecast", "forecast without a calendar")


@dataclass(frozen=True, eq=False)
class World:
    """A log, with features whose tables are frozen."""

    timeline: Timeline
    added: tuple[type[Family], ...] = ()

    @cached_property
    def maker(self) -> FeatureMaker:
        token = ADDED_FAMILIES.set(self.added)
        try:
            return FeatureMaker.fit(self.timeline, self.fold(self.timeline.log), FOLDS)
        finally:
            ADDED_FAMILIES.reset(token)

    @cached_property
    def sample(self) -> AnswerLog:
        """The rows of the students of two classes."""
        log = self.timeline.log
        return log.take(np.isin(log.student, log.student[np.isin(log.categories["group"], [0, 1])]))

    @cached_property
    def examples(self) -> tuple[Examples, Examples]:
        """Those to train on, and those to stop on."""
        log = self.timeline.log
        inputs, held = self.inputs(log), self._student_fold[log.student] == 0
        train, valid = (Examples(own, Outcomes.of(own.timeline.log)) for own in map(inputs.take, (~held, held)))
        return train, valid

    @cached_property
    def _student_fold(self) -> np.ndarray:
        return student_folds(self.timeline.log, FOLDS, 0)

    def fold(self, log: AnswerLog) -> np.ndarray:
        return fold_of_rows(log, self._student_fold, FOLDS) * (not self.timeline.by_calendar)

    def inputs(self, log: AnswerLog) -> Inputs:
        timeline, everyone = Timeline(log, self.timeline.mode), np.ones(len(log), bool)
        return Inputs(timeline, self.maker.transform_all(timeline, self.fold(log), everyone, threads=1))


@cache
def simulated_log() -> AnswerLog:
    with tempfile.TemporaryDirectory() as folder:
        simulate(6_000, Path(folder), seed=3)
        log = read_dataset(Path(folder), Schema()).log
    return log.take(log.timeline_order())


def school(mode: str, family: type[Family] | None = None) -> World:
    """For one of `MODES`, with the built-in families and this one."""
    return _school(mode, () if family is None or family in FAMILIES or family.name == "base" else (family,))


@cache
def _school(mode: str, added: tuple[type[Family], ...]) -> World:
    log = simulated_log()
    if mode == MODES[2]:
        log = replace(log, catalog=replace(log.catalog, clock="elapsed"))
    return World(Timeline(log, "fill" if mode == "fill" else "forecast"), added)


def changed(log: AnswerLog, rows: np.ndarray) -> AnswerLog:
    """The log with other outcomes and options on the labelled `rows`, a mask."""
    rows = rows & log.labelled
    option = np.where(rows, (log.option + 1) % len(log.catalog.options), log.option)
    return replace(log, correct=np.where(rows, 1 - log.correct, log.correct), option=option)


def some_labelled_rows(log: AnswerLog) -> np.ndarray:
    return np.random.default_rng(0).choice(np.flatnonzero(log.labelled), 4)


def up_to(log: AnswerLog, now: float) -> np.ndarray:
    """A mask of the rows before `now`, and of one row at that time."""
    return (log.time < now) | (np.arange(len(log)) == np.flatnonzero(log.time == now)[-1])


def assert_same(first: np.ndarray, second: np.ndarray, what: str = "") -> None:
    np.testing.assert_allclose(first, second, rtol=1e-6, atol=2e-4, err_msg=what)
