"""The tables for a teacher: each student's scores and mastery, and how each question behaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...data.log import AnswerLog
from ...data.storage import dump_arrays, load_arrays
from ...data.timeline import Timeline
from ...files import check_replaceable
from ...models.diagnosis.classical import exam_summary, first_answers
from ...models.diagnosis.irt import Curves
from ...models.diagnosis.mastery import MasteryModel
from ...models.diagnosis.questions import analyse_items
from ...models.diagnosis.students import student_table
from ..store.folder import Files
from ..store.stages import dump_table, restore_table
from .table_files import write_table

DIAGNOSIS_VERSION = 1
"""Raise it when the stage changes, so that saved runs make it again."""
DIAGNOSIS_FILES = ("mastery.csv", "questions.csv", "scores.csv", "summary.csv")


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """It unpacks as `mastery, questions`."""

    mastery: pd.DataFrame
    questions: pd.DataFrame
    students: pd.DataFrame
    summary: pd.Series

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter((self.mastery, self.questions))

    def __getitem__(self, place: int) -> pd.DataFrame:
        return tuple(self)[place]

    def write(self, folder: Path | str) -> list[Path]:
        """As CSV files. The students go to scores.csv, since students.csv is a name for input."""
        paths = [Path(folder, name) for name in DIAGNOSIS_FILES]
        check_replaceable(paths)
        for table, path in zip([*self, self.students, self.summary.reset_index()], paths, strict=True):
            write_table(table, path)
        return paths


def fit_diagnosis(timeline: Timeline) -> Files:
    """Nothing in it is random, so it is the same for every seed and preset."""
    labelled = timeline.log.labelled
    items = analyse_items(timeline.log if labelled.all() else timeline.log.take(labelled))
    model = MasteryModel.fit(timeline, items.pooled, items.pooled_ability)
    return model.dump() | dump_table(items.table) | {"2pl.safetensors": dump_arrays(items.two_pl._asdict())}


def diagnose(stage: Files, timeline: Timeline, threads: int = 1, scored: AnswerLog | None = None) -> Diagnosis:
    """The timeline's students, by the fitted question parameters. Scores count the `scored` answers, or all."""
    first, two_pl = first_answers(scored or timeline.log), Curves(**load_arrays(stage["2pl.safetensors"]))
    mastery = MasteryModel.restore(stage).table(timeline, threads)
    return Diagnosis(mastery, restore_table(stage), student_table(first, two_pl), exam_summary(first))
