"""A number that comes with each answer, such as confidence or time taken, read against the student's own habits."""

import numpy as np

from ...data.timeline import Timeline
from ..arrays import Columns
from ..context import Context
from ..family import Family


class Habits(Family):
    name = "habits"
    fill_only = ("*_confidence", "confidence_*")

    def transform(self, context: Context) -> Columns:
        columns: Columns = {}
        for name, values in context.log.numbers.items():
            columns |= habit_columns(context.timeline, name, values, context.residual)
        return columns


def habit_columns(timeline: Timeline, name: str, values: np.ndarray, residual: np.ndarray) -> Columns:
    """The student's usual value, how far this one is from that of their right answers, and what that has meant."""
    log, given = timeline.log, ~np.isnan(values)
    filled, right, known = np.nan_to_num(values), given & (log.correct == 1), given & log.labelled
    parts = [given, filled, filled**2, right, filled * right, residual * given, residual * filled, known]
    count, total, squares, rights, total_right, surprise, product, knowns = timeline.totals(np.column_stack(parts)).T
    usual = (total + filled) / (count + given).clip(1)
    deviation = np.sqrt(((squares + filled**2) / (count + given).clip(1) - usual**2).clip(1e-3 * usual**2 + 1e-6))
    lead = (values - usual) / deviation
    return {
        f"usual_{name}": np.where(count + given, usual, np.nan),
        f"unusual_{name}": lead,
        f"{name}_over_right": values - (total_right + 3 * usual) / (rights + 3),
        f"{name}_effect": lead * (product - usual * surprise) / deviation / (knowns + 20),
    }
