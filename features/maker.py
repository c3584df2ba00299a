"""Joins the feature families: fits their tables, and turns a timeline into a `Features`."""

import json
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax

from ..data.log import UNKNOWN, whole_groups
from ..data.splits import sample_students
from ..data.storage import dump_arrays, load_arrays
from ..data.timeline import Timeline
from ..threads import in_threads
from . import classmates, difficulty, exposure, options, partners, peers, process, sequence
from .arrays import Columns, take_rows
from .base import base_terms, fit_choice, wrong_terms
from .factors import fit_loadings
from .rows import Rows

RANK = 8
CHUNK_ROWS = 12_000
CLASS_ROWS = 50_000
SAMPLE_ROWS = 60_000


@dataclass(frozen=True)
class Features:
    """Everything that a model may know about each row of a timeline, beside the visible history itself."""

    names: list[str]  # "family.feature"
    values: np.ndarray  # float32 [rows, names], NaN where unknown
    chance: np.ndarray  # float32 [rows]: P(correct) for a student of whom nothing is known
    base: np.ndarray  # float32 [rows]: a good first logit of P(correct)
    wrong: np.ndarray  # float32 [rows, options]: a good first log P(option | wrong)
    key: np.ndarray  # float32 [rows, options]: P(option is the key)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.values, self.chance, self.base, self.wrong, self.key

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.names, *(array[rows] for array in self.arrays))


@dataclass(frozen=True)
class FeatureMaker:
    """The fitted state behind the features.

    Whatever comes from other students' labels is fitted once for each fold of students, without that fold.
    Every method takes `fold`, the fold of each row's student.
    """

    tables: dict[str, Columns]
    names: list[str]

    @classmethod
    def fit(cls, timeline: Timeline, fold: np.ndarray, folds: int, threads: int = 1) -> Self:
        tables = {"exposure": exposure.fit_exposure(timeline.log), "pace": sequence.fit_pace(timeline)}
        tables["exposure"]["partners"] = partners.find_partners(timeline.log)
        maker = cls(tables, []).refit(timeline, fold, folds, threads)

        # The kernel and the blends have a few weights each, so a sample of the students settles them.
        rows = sample_students(timeline, SAMPLE_ROWS)
        sample, tables = Rows(maker.tables, timeline.take(rows), fold[rows]), maker.tables
        tables["weights"] = {"spread": tables["questions"]["spread"].mean(axis=0)[[1, 3]]}
        tables["weights"]["kernel"] = process.fit_kernel(sample.timeline, sample.answers)
        columns, pulls = sample.columns(sample.class_signs(), np.ones(rows.sum(), bool))
        log = sample.timeline.log
        tables["weights"]["base"] = fit_choice(base_terms(columns)[log.labelled], log.correct[log.labelled])
        if pulls:
            wrong = log.wrong_option != UNKNOWN
            tables["weights"]["wrong"] = fit_choice(wrong_terms(pulls)[wrong], log.option[wrong])
        varied = [name for name, column in columns.items() if len(np.unique(column)) > 1]
        return cls(tables, ["base.logit", *varied])

    def refit(self, timeline: Timeline, fold: np.ndarray, folds: int, threads: int = 1) -> Self:
        """Learn the question tables again from more labels. The features keep their meaning, so models still fit."""
        partner_table = self.tables["exposure"]["partners"]
        parts = in_threads(lambda own: _fit_fold(timeline.take(fold != own), partner_table), range(folds), threads)
        tables = dict(self.tables)
        for family, first in parts[0].items():
            tables[family] = {name: np.stack([part[family][name] for part in parts], dtype="f4") for name in first}
        log, known_fold = timeline.log.take(timeline.known), fold[timeline.known]
        if len(log.catalog.options):
            tables["key_changes"] = options.fit_key_changes(log, known_fold)
        if not timeline.forecasts:
            asked, vectors = timeline.log, tables["exposure"]["vectors"]
            profile = exposure.student_profiles(asked.student, asked.question, len(log.catalog.students), vectors)
            tables["peers"] = peers.fit_peers(log, known_fold, profile, peers.answer_times(timeline)[timeline.known])
        return replace(self, tables=tables)

    def class_signs(self, timeline: Timeline, fold: np.ndarray, threads: int) -> Columns:
        """What classmates show about each row. `timeline` must hold whole classes, which `transform` does not need."""
        if not classmates.has_classmates(timeline):
            return {}
        signs: Columns = {}

        def fill(rows: np.ndarray) -> None:
            for name, own in Rows(self.tables, timeline.take(rows), fold[rows]).class_signs().items():
                signs.setdefault(name, np.empty((len(timeline), *own.shape[1:]), np.float32))[rows] = own

        in_threads(fill, whole_groups(timeline.log.categories["group"], CLASS_ROWS), threads)
        return signs

    def transform(self, timeline: Timeline, fold: np.ndarray, class_signs: Columns, wanted: np.ndarray) -> Features:
        """The features of some whole students. Rows that are not `wanted` get enough to serve as history.

        Memory is some kilobytes a row, so pass large logs in chunks.
        """
        rows, weights = Rows(self.tables, timeline, fold), self.tables["weights"]
        columns, pulls = rows.columns(class_signs, wanted)
        columns["base.logit"] = base_terms(columns)[:, 1] @ weights["base"]
        wrong = key = np.empty((len(timeline), 0))
        if pulls:
            wrong, key = log_softmax(wrong_terms(pulls) @ weights["wrong"], axis=1), rows.key
        values = np.array([columns[name] for name in self.names], np.float32).T
        arrays = (values, rows.chance, columns["base.logit"], wrong, key)
        return Features(self.names, *(np.ascontiguousarray(array, np.float32) for array in arrays))

    def transform_all(self, timeline: Timeline, fold: np.ndarray, taken: np.ndarray, threads: int) -> Features:
        """The features of the `taken` rows, a mask of whole students. Other students serve as classmates."""
        signs, rows, chosen = self.class_signs(timeline, fold, threads), np.flatnonzero(taken), timeline.take(taken)
        options = len(timeline.log.catalog.options)
        arrays = [
            np.empty((len(rows), *shape), np.float32) for shape in ([len(self.names)], [], [], [options], [options])
        ]

        def fill(chunk: slice) -> None:
            own = rows[chunk]
            part = self.transform(chosen.take(chunk), fold[own], take_rows(signs, own), np.ones(len(own), bool))
            for array, values in zip(arrays, part.arrays, strict=True):
                array[chunk] = values

        in_threads(fill, chosen.chunks(CHUNK_ROWS), threads)
        return Features(self.names, *arrays)

    def dump(self) -> dict[str, bytes]:
        tables = {f"{family}.{name}": array for family, found in self.tables.items() for name, array in found.items()}
        return {"names.json": json.dumps(self.names).encode(), "tables.safetensors": dump_arrays(tables)}

    @classmethod
    def restore(cls, files: dict[str, bytes]) -> Self:
        tables: dict[str, Columns] = {}
        for name, array in load_arrays(files["tables.safetensors"]).items():
            family, _, table = name.partition(".")
            tables.setdefault(family, {})[table] = array
        return cls(tables, json.loads(files["names.json"]))


def _fit_fold(timeline: Timeline, partner_table: np.ndarray) -> dict[str, Columns]:
    """The tables that one fold reads, from the rows of the others."""
    known, log = timeline.known, timeline.log.take(timeline.known)
    rasch = difficulty.fit_rasch(log)
    residual, weight = log.correct - rasch.chance, rasch.chance * (1 - rasch.chance)
    loadings = fit_loadings(log.student, log.question, residual, weight, len(log.catalog.questions), RANK)
    tables = {"questions": rasch.tables | {"loadings": loadings}, "students": {"ability": rasch.ability}}
    chance, share = np.zeros(len(timeline), np.float32), np.empty((len(partner_table), 0))
    chance[known] = rasch.chance
    if len(log.catalog.options):
        tables["options"] = options.fit_options(log, rasch)
        share = tables["options"]["share"]
    return tables | {"pairs": partners.fit_partners(timeline, partner_table, chance, share)}
