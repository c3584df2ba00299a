"""How the rest of the class did, on the row's question and at large."""

import numpy as np

from ...data.log import UNKNOWN
from ...data.timeline import Timeline
from ..arrays import Columns
from ..context import Context
from ..family import Family
from .shares import lift, wrong_picks


class Classmates(Family):
    name = "class"
    needs = ("classes",)
    uses = ("difficulty", "shares")
    scope = "class"
    unsafe_for_trees = ("overall", "topic")
    in_baseline = ("question",)

    def transform(self, context: Context) -> Columns:
        timeline, log, prior = context.timeline, context.log, context.prior
        weight = prior * (1 - prior)
        values = np.column_stack([context.residual, weight * log.labelled])
        total, mass = class_totals(timeline, values, np.zeros_like(context.topic)).T
        overall = total / (mass + 1)
        total, mass = class_totals(timeline, values, context.topic).T
        on_question = class_totals(
            timeline, np.column_stack([log.correct == 1, log.labelled, wrong_picks(log)]), log.question
        )
        right, count = on_question[:, :2].T
        columns = {
            "overall": overall,
            "topic": (total - overall * mass) / (mass + 2),
            "question": (right - count * (prior + overall * weight)) / (count * weight + 2),
        }
        if "shares" in context.families:
            columns["picks"] = lift(on_question[:, 2:], context["shares"]["_share"])
        return columns


def class_totals(timeline: Timeline, values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Sum `values` over the visible rows of other students of the row's class that have the same key."""
    keys = np.where(timeline.log.categories["group"] == UNKNOWN, UNKNOWN, keys)
    return timeline.classes.totals(values, keys) - timeline.members.totals(values, keys)
