"""The tables for a teacher: each student's mastery, and how each question behaves."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ...data.timeline import Timeline
from ...files import check_replaceable
from ...models.diagnosis.curves import GRID, fit_curves
from ...models.diagnosis.mastery import MasteryModel
from ...models.diagnosis.questions import question_table
from ..store.folder import Files
from ..store.stages import dump_table, restore_table
from .table_files import write_table


class Diagnosis(NamedTuple):
    mastery: pd.DataFrame
    questions: pd.DataFrame

    def write(self, folder: Path | str) -> list[Path]:
        """As mastery.csv and questions.csv."""
        paths = [Path(folder, f"{name}.csv") for name in self._fields]
        check_replaceable(paths)
        for table, path in zip(self, paths, strict=True):
            write_table(table, path)
        return paths


def fit_diagnosis(timeline: Timeline) -> Files:
    """Nothing in it is random, so it is the same for every seed and preset."""
    log = timeline.log.take(timeline.known)
    curves, posterior = fit_curves(log)
    model = MasteryModel.fit(timeline, curves, posterior @ GRID)
    return model.dump() | dump_table(question_table(log, curves, posterior))


def diagnose(stage: Files, timeline: Timeline, threads: int = 1) -> Diagnosis:
    """The mastery of the timeline's students, with the question parameters as they were fitted."""
    return Diagnosis(MasteryModel.restore(stage).table(timeline, threads), restore_table(stage))
