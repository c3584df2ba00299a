"""What every feature family must do."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pytest

from ..data.log import AnswerLog
from ..data.timeline import Timeline
from ..features.arrays import Columns, take_rows
from ..features.driver import FeatureMaker, select
from ..features.family import Family
from .world import FOLDS, MODES, World, assert_same, changed, school, some_labelled_rows, up_to


@dataclass(frozen=True)
class Subject:
    """One family of a world, with no others but those that it declares to use."""

    world: World
    family: Family
    maker: FeatureMaker

    @classmethod
    def of(cls, world: World, name: str) -> "Subject":
        families, needed = world.maker.families, set(world.maker.families) if name == "base" else {name}
        for own in reversed(families.values()):
            needed.update(own.uses if own.name in needed else ())
        used = {own: family for own, family in families.items() if own in needed}
        return cls(world, families[name], replace(world.maker, families=used))

    @cached_property
    def before(self) -> Columns:
        """Its output for the world's sample, as that is."""
        return self.output(self.world.sample)

    def output(self, log: AnswerLog, asked: np.ndarray | None = None) -> Columns:
        timeline, fold = Timeline(log, self.world.timeline.mode, asked), self.world.fold(log)
        across = self.maker.across_students(timeline, fold, np.ones(len(log), bool), threads=1)
        groups = [np.flatnonzero(fold == own) for own in np.unique(fold)]
        parts = [
            self.maker.context(timeline.take(rows), fold[rows], fold[rows[0]], select(across, rows))[self.family.name]
            for rows in groups
        ]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return take_rows(joined, np.argsort(np.concatenate(groups)))


_subject = cache(Subject.of)
in_each_mode = pytest.mark.parametrize("mode", MODES)


def assert_same_columns(first: Columns, second: Columns) -> None:
    assert first.keys() == second.keys()
    for name in first:
        assert_same(first[name], second[name], f"in the column {name}")


class FamilyTestCase:
    """Give a subclass the fixture `family_class`. A mode that the family does not support is skipped."""

    @pytest.fixture
    def family_class(self) -> type[Family]:
        raise NotImplementedError

    @pytest.fixture
    def subject(self, family_class: Any, mode: str) -> Subject:
        if not family_class().supports(school(mode).timeline):
            pytest.skip(f"{family_class.name} needs {', '.join(family_class.needs)}")
        return _subject(school(mode, family_class), family_class.name)

    @pytest.fixture
    def log(self, subject: Subject) -> AnswerLog:
        return subject.world.sample

    @in_each_mode
    def test_a_rows_own_label_never_reaches_it(self, subject: Subject, log: AnswerLog) -> None:
        for row in some_labelled_rows(log):
            own = np.arange(len(log)) == row
            assert_same_columns(take_rows(subject.output(changed(log, own)), own), take_rows(subject.before, own))

    @pytest.mark.parametrize("mode", ["fill"])
    def test_a_folds_labels_never_reach_its_tables(self, subject: Subject, log: AnswerLog) -> None:
        if not subject.family.overrides("fit"):
            return
        whole, own = subject.world.timeline.log, subject.world.fold(log) == 0
        fold = subject.world.fold(whole)
        maker = subject.maker.refit(Timeline(changed(whole, fold == 0), "fill"), fold, FOLDS)
        after = replace(subject, maker=maker).output(log)
        assert_same_columns(take_rows(after, own), take_rows(subject.before, own))

    @pytest.mark.parametrize("mode", MODES[1:])
    def test_a_forecast_is_blind_to_tied_and_later_rows(self, subject: Subject, log: AnswerLog) -> None:
        times, counts = np.unique(log.time[log.labelled], return_counts=True)
        for now in (times[counts.argmax()], times[len(times) * 2 // 3]):
            so_far, kept, after = log.time <= now, up_to(log, now), subject.output(changed(log, log.time >= now))
            assert_same_columns(take_rows(after, so_far), take_rows(subject.before, so_far))
            assert_same_columns(subject.output(log.take(kept)), take_rows(subject.before, kept))

    @in_each_mode
    def test_a_row_that_is_only_asked_about_is_seen_by_no_other(self, subject: Subject, log: AnswerLog) -> None:
        asked = ~log.labelled
        kept = ~asked | (np.arange(len(log)) % 3 == 0)
        assert_same_columns(subject.output(log.take(kept), asked[kept]), take_rows(subject.output(log, asked), kept))

    @in_each_mode
    def test_chunking_changes_nothing(self, subject: Subject, log: AnswerLog) -> None:
        """It is given one student or one class alone, as its scope allows, and all rows as of one fold."""
        family, maker, everyone = subject.family, subject.maker, np.ones(len(log), bool)
        timeline, fold = Timeline(log, subject.world.timeline.mode), subject.world.fold(log)
        across = maker.across_students(timeline, fold, everyone, threads=1)
        across.pop(family.name, None)

        def output(rows: np.ndarray) -> Columns:
            return maker.context(timeline.take(rows), np.zeros_like(fold[rows]), 0, select(across, rows))[family.name]

        together = output(everyone)
        owner = {"student": log.student, "class": log.categories["group"], "everybody": everyone}[family.scope]
        for own in np.unique(owner)[-3:]:
            assert_same_columns(output(owner == own), take_rows(together, owner == own))

    @in_each_mode
    def test_a_column_declared_free_of_labels_is_so(self, subject: Subject, log: AnswerLog) -> None:
        free = [name for name in subject.before if name[0] != "_" and not subject.family.has("reads_labels", name)]
        own = log.student == np.bincount(log.student).argmax()
        after = subject.output(changed(log, own))
        for name in free:
            assert_same(after[name][own], subject.before[name][own], f"in the column {name}")
