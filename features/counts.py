"""Plain counts of a student's right and wrong answers, in the row's topic and quiz."""

import numpy as np

from ..data.timeline import Timeline
from .arrays import Columns


def count_columns(timeline: Timeline, topic: np.ndarray) -> Columns:
    log = timeline.log
    outcomes = np.column_stack([log.correct == 1, log.correct == 0])
    groups = {"topic": topic} | ({"quiz": log.categories["quiz"]} if "quiz" in log.categories else {})
    columns: Columns = {}
    for name, keys in groups.items():
        right, wrong = timeline.totals(outcomes, keys).T
        columns |= {f"{name}_right": np.log1p(right), f"{name}_wrong": np.log1p(wrong)}
    return columns
