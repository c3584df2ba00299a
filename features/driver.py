"""Runs the feature families: fits their tables, and turns a timeline into `Features`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..data.log import UNKNOWN, whole_groups
from ..data.splits import sample_students
from ..data.storage import dump_arrays, load_arrays
from ..data.timeline import Timeline
from ..threads import in_threads
from .arrays import Columns, single, take_rows
from .context import Context
from .family import Column, Family
from .registry import choose_families
from .table import Features

CHUNK_ROWS = 12_000
CLASS_ROWS = 50_000
SAMPLE_ROWS = 60_000

Tables = dict[str, Columns]
"""Fitted arrays, or output for some rows, by family."""


class Summary(NamedTuple):
    """What the families that read everybody made of a stored log, so that later rows need not read it again."""

    tables: Tables
    outputs: Tables  # for each stored row, or for the covered ones of another timeline
    covered: np.ndarray  # a mask of a timeline's rows

    def for_timeline(self, stored_rows: np.ndarray, covered: np.ndarray) -> "Summary":
        """For a timeline whose `covered` rows are the `stored_rows`, in the same order."""
        return Summary(self.tables, select(self.outputs, stored_rows), covered)


@dataclass(frozen=True)
class FeatureMaker:
    """The fitted state behind the features. Every method takes `fold`, the table fold of each row's student."""

    families: dict[str, Family]
    shared: Tables  # the same for all folds
    by_fold: list[Tables]  # each without the labels of its own fold
    columns: list[Column]

    @classmethod
    def fit(
        cls,
        timeline: Timeline,
        fold: np.ndarray,
        folds: int,
        threads: int = 1,
        families: dict[str, Family] | None = None,
    ) -> Self:
        families = families or choose_families(timeline, lambda name: True)
        maker = cls(families, {name: {} for name in families}, [{}], [])
        if not timeline.by_calendar:
            unlabelled = maker.context(timeline.hide(timeline.known), fold)
            for name, family in families.items():
                maker.shared[name] |= family.fit_unlabelled(unlabelled)
        maker = maker.refit(timeline, fold, folds, threads)
        sample = maker._calibrate(timeline, fold, threads)

        def varies(name: str, column: str) -> bool:
            return len(np.unique(np.concatenate([part[name][column] for part in sample]))) > 1

        columns = [
            family.describe(column)
            for name, family in families.items()
            for column, values in sample[0][name].items()
            if values.ndim == 1 and not column.startswith("_") and (name == "base" or varies(name, column))
        ]
        return replace(maker, columns=columns)

    def refit(self, timeline: Timeline, fold: np.ndarray, folds: int, threads: int = 1) -> Self:
        """Learn the tables again from more labels. The features keep their meaning, so models still fit."""
        if timeline.by_calendar:
            return self

        def fit_tables(rows: np.ndarray | slice, out_of_fold: bool) -> Tables:
            context, fitted = replace(self, by_fold=[{}]).context(timeline.take(rows), fold[rows]), {}
            for name, family in self.families.items():
                if family.out_of_fold == out_of_fold:
                    fitted[name] = family.fit(context)
                    context.tables[name] |= fitted[name]
            return fitted

        once = fit_tables(slice(None), out_of_fold=False)
        shared = {name: tables | once.get(name, {}) for name, tables in self.shared.items()}
        by_fold = in_threads(lambda own: fit_tables(fold != own, out_of_fold=True), range(folds), threads)
        return replace(self, shared=shared, by_fold=by_fold)

    def _calibrate(self, timeline: Timeline, fold: np.ndarray, threads: int) -> list[Context]:
        """Fit each family's constants in turn. Returns the sample that settled them, a context for each fold."""
        taken = sample_students(timeline, SAMPLE_ROWS)
        parts = [np.flatnonzero(taken & (fold == own)) for own in np.unique(fold[taken])]
        sample = [self.context(timeline.take(rows), fold[rows], fold[rows[0]]) for rows in parts]
        across: Tables = {}
        for name, family in self.families.items():
            self.shared[name] |= (constants := family.calibrate(sample))
            for context in sample:
                context.tables[name] |= constants
            if family.scope != "student":
                across[name] = self._across(family, timeline, fold, taken, across, threads)
                for context, rows in zip(sample, parts, strict=True):
                    context.outputs[name] = take_rows(across[name], rows)
        return sample

    def context(self, timeline: Timeline, fold: np.ndarray, own: int = 0, given: Tables | None = None) -> Context:
        """These rows with the tables of the fold `own`, and the `given` output of the families of wider scope."""
        tables = {name: shared | self.by_fold[own].get(name, {}) for name, shared in self.shared.items()}
        return Context(timeline, self.families, tables, fold, np.ones(len(timeline), bool), given or {})

    @property
    def can_summarise(self) -> bool:
        return all(family.overrides("summarise") for family in self.of_scope("everybody"))

    def of_scope(self, scope: str) -> list[Family]:
        return [family for family in self.families.values() if family.scope == scope]

    def summarise(self, timeline: Timeline) -> Summary:
        context = self.context(timeline, np.zeros(len(timeline), np.int8))
        families = self.of_scope("everybody")
        outputs = {family.name: single(context[family.name]) for family in families}
        return Summary({family.name: family.summarise(context) for family in families}, outputs, timeline.log.labelled)

    def across_students(
        self, timeline: Timeline, fold: np.ndarray, wanted: np.ndarray, threads: int, past: Summary | None = None
    ) -> Tables:
        """The output of the families that read several students at once, for the students of the `wanted` rows."""
        across: Tables = {}
        for name, family in self.families.items():
            if family.scope == "everybody" and past:
                context = replace(self.context(timeline, fold, given=dict(across)), wanted=~past.covered)
                context.tables[name] |= past.tables[name]
                across[name] = {column: np.array(values, np.float32) for column, values in context[name].items()}
                for column, values in across[name].items():
                    values[past.covered] = past.outputs[name][column]
            elif family.scope != "student":
                across[name] = self._across(family, timeline, fold, wanted, across, threads)
        return across

    def _across(
        self, family: Family, timeline: Timeline, fold: np.ndarray, wanted: np.ndarray, given: Tables, threads: int
    ) -> Columns:
        """Each row's output is worked out with its own fold's tables, for all the rows that it reads."""
        output: Columns = {}
        served = np.isin(timeline.log.student, timeline.log.student[wanted]) | (family.scope == "everybody")

        def fill(rows: np.ndarray) -> None:
            part = timeline if len(rows) == len(timeline) else timeline.take(rows)
            for own in np.unique(fold[rows[served[rows]]]):
                mine = fold[rows] == own
                for name, values in self.context(part, fold[rows], own, select(given, rows))[family.name].items():
                    column = output.setdefault(name, np.zeros((len(timeline), *values.shape[1:]), np.float32))
                    column[rows[mine]] = values[mine]

        in_threads(fill, _groups(timeline, family.scope, served), threads)
        return output

    def transform(self, timeline: Timeline, fold: np.ndarray, across: Tables, wanted: np.ndarray) -> Features:
        """The features of some whole students. Rows that are not `wanted` get enough to serve as history.

        Memory is some kilobytes a row, so pass large logs in chunks.
        """
        features = Features.empty(self.columns, timeline.log)
        for own in np.unique(fold):
            rows = slice(None) if (fold == own).all() else np.flatnonzero(fold == own)
            context = self.context(timeline.take(rows), fold[rows], own, select(across, rows))
            features.put(rows, Features.of(self.columns, replace(context, wanted=wanted[rows])))
        return features

    def transform_all(self, timeline: Timeline, fold: np.ndarray, taken: np.ndarray, threads: int) -> Features:
        """The features of the `taken` rows, a mask of whole students. The others still count as other students."""
        across, rows = self.across_students(timeline, fold, taken, threads), np.flatnonzero(taken)
        features, order = Features.empty(self.columns, timeline.log, len(rows)), np.argsort(fold[rows], kind="stable")
        by_fold = timeline.take(rows[order])

        def fill(chunk: slice) -> None:
            own = rows[order[chunk]]
            part = self.transform(by_fold.take(chunk), fold[own], select(across, own), np.ones(len(own), bool))
            features.put(order[chunk], part)

        in_threads(fill, by_fold.chunks(CHUNK_ROWS), threads)
        return features

    def dump(self) -> dict[str, bytes]:
        arrays = {
            f"{place}.{family}.{name}": np.asarray(array)
            for place, tables in enumerate([self.shared, *self.by_fold])
            for family, own in tables.items()
            for name, array in own.items()
        }
        described = {"families": list(self.families), "folds": len(self.by_fold), "columns": self.columns}
        return {"features.json": json.dumps(described).encode(), "tables.safetensors": dump_arrays(arrays)}

    @classmethod
    def restore(cls, files: dict[str, bytes], timeline: Timeline) -> Self:
        """`timeline` is one like that of the fit: it says which of two families of one name is meant."""
        described = json.loads(files["features.json"])
        families = choose_families(timeline, described["families"].__contains__)
        tables: list[Tables] = [{name: {} for name in families} for _ in range(1 + described["folds"])]
        for key, array in load_arrays(files["tables.safetensors"]).items():
            place, family, name = key.split(".", 2)
            tables[int(place)][family][name] = array
        return cls(families, tables[0], tables[1:], [Column(*column) for column in described["columns"]])


def select(outputs: Tables, rows: np.ndarray | slice) -> Tables:
    return {name: take_rows(columns, rows) for name, columns in outputs.items()}


def _groups(timeline: Timeline, scope: str, served: np.ndarray) -> Iterator[np.ndarray]:
    """The rows that a family must be given together: all of them, or whole classes that hold a `served` row."""
    if scope == "everybody":
        yield np.arange(len(timeline))
        return
    group = timeline.log.categories["group"]
    rows = np.flatnonzero(served | np.isin(group, np.setdiff1d(group[served], UNKNOWN)))
    yield from (rows[part] for part in whole_groups(group[rows], CLASS_ROWS))
