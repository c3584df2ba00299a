"""Plain counts of a student's right and wrong answers, in the row's topic and quiz."""

import numpy as np

from ..arrays import Columns
from ..context import Context
from ..family import Family


class Counts(Family):
    name = "counts"
    uses = ()

    def transform(self, context: Context) -> Columns:
        log = context.log
        columns: Columns = {}
        outcomes = np.column_stack([log.correct == 1, log.correct == 0])
        groups = {"topic": context.topic} | ({"quiz": log.categories["quiz"]} if "quiz" in log.categories else {})
        for name, keys in groups.items():
            right, wrong = context.timeline.totals(outcomes, keys).T
            columns |= {f"{name}_right": np.log1p(right), f"{name}_wrong": np.log1p(wrong)}
        return columns
