"""Joins the feature families: fits their tables, and turns a timeline into a `Features`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax

from ..data.log import UNKNOWN, AnswerLog
from ..data.timeline import Timeline
from . import difficulty, exposure, options, partners, peers, process, sequence
from .arrays import Columns
from .base import base_terms, fit_choice, wrong_terms
from .factors import fit_loadings
from .rows import Rows

RANK = 8
CHUNK_ROWS = 30_000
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

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.names, *(a[rows] for a in (self.values, self.chance, self.base, self.wrong, self.key)))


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
        share = SAMPLE_ROWS / len(timeline)
        rows = (np.random.default_rng(0).random(len(timeline)) < share)[timeline.first] | (timeline.first == 0)
        sample, tables = Rows(maker.tables, timeline.take(rows), fold[rows]), maker.tables
        tables["weights"] = {"spread": tables["questions"]["spread"].mean(axis=0)[[1, 3]]}
        tables["weights"]["kernel"] = process.fit_kernel(sample.timeline, sample.answers)
        columns, pulls = sample.columns(*sample.class_signs())
        log = sample.timeline.log
        tables["weights"]["base"] = fit_choice(base_terms(columns)[log.labelled], log.correct[log.labelled])
        if pulls:
            wrong = log.wrong_option != UNKNOWN
            tables["weights"]["wrong"] = fit_choice(wrong_terms(pulls)[wrong], log.option[wrong])
        varied = [name for name, column in columns.items() if len(np.unique(column)) > 1]
        return cls(tables, ["base.logit", *varied])

    def refit(self, timeline: Timeline, fold: np.ndarray, folds: int, threads: int = 1) -> Self:
        """Learn the question tables again from more labels. The features keep their meaning, so models still fit."""
        log, known_fold = timeline.log.take(timeline.known), fold[timeline.known]
        partner_table = self.tables["exposure"]["partners"]
        with ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(lambda own: _fit_fold(timeline.take(fold != own), partner_table), range(folds)))
        tables = dict(self.tables)
        for family, first in parts[0].items():
            tables[family] = {name: np.stack([part[family][name] for part in parts], dtype="f4") for name in first}
        if len(log.catalog.options):
            tables["key_changes"] = options.fit_key_changes(log, known_fold)
        if not timeline.forecasts:
            asked, vectors = timeline.log, tables["exposure"]["vectors"]
            profile = exposure.student_profiles(asked.student, asked.question, len(log.catalog.students), vectors)
            tables["peers"] = peers.fit_peers(log, known_fold, profile)
        return replace(self, tables=tables)

    def transform(self, timeline: Timeline, fold: np.ndarray, wanted: np.ndarray, threads: int = 1) -> Features:
        """The features of the `wanted` rows, a mask of whole students. Other students serve as classmates."""
        class_columns, class_picks = Rows(self.tables, timeline, fold).class_signs()
        rows = np.flatnonzero(wanted)
        chosen, size = timeline.take(rows), len(timeline.log.catalog.options)
        shapes = [(len(rows), len(self.names)), len(rows), len(rows), (len(rows), size), (len(rows), size)]
        out = Features(self.names, *(np.empty(shape, np.float32) for shape in shapes))

        def fill(chunk: slice) -> None:
            part, at = Rows(self.tables, chosen.take(chunk), fold[rows[chunk]]), rows[chunk]
            columns, pulls = part.columns({name: c[at] for name, c in class_columns.items()}, class_picks[at])
            weights = self.tables["weights"]
            columns["base.logit"] = out.base[chunk] = base_terms(columns)[:, 1] @ weights["base"]
            out.values[chunk] = np.array([columns[name] for name in self.names], np.float32).T
            out.chance[chunk] = part.chance
            if pulls:
                out.wrong[chunk] = log_softmax(wrong_terms(pulls) @ weights["wrong"], axis=1)
                out.key[chunk] = part.key

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, chosen.chunks(min(CHUNK_ROWS, max(len(rows) // (2 * threads), 2000)))))
        return out


def _fit_fold(timeline: Timeline, partner_table: np.ndarray) -> dict[str, Columns]:
    """The tables that one fold reads, from the rows of the others."""
    known, log = timeline.known, timeline.log.take(timeline.known)
    rasch = difficulty.fit_rasch(log)
    residual, weight = log.correct - rasch.chance, rasch.chance * (1 - rasch.chance)
    loadings = fit_loadings(log.student, log.question, residual, weight, len(log.catalog.questions), RANK)
    tables = {"questions": rasch.tables | {"loadings": loadings}, "students": {"ability": rasch.ability}}
    chance, pull = np.zeros(len(timeline), np.float32), options.wrong_picks(timeline.log)
    chance[known] = rasch.chance
    if len(log.catalog.options):
        tables["options"] = options.fit_options(log, rasch)
        pull -= tables["options"]["share"][timeline.log.question]
    return tables | {"pairs": partners.fit_partners(timeline, partner_table, chance, pull)}
