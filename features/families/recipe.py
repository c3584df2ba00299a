"""The numeric features of the 2020 recipe, where the log has them, and the user's extra numbers.

The recipe's list of subjects and its per-subject history are vectors: the networks build them batch by batch.
Here the history is the student's accuracy so far on the question's broadest and narrowest subject.
"""

import numpy as np

from ...data.log import UNKNOWN
from ..arrays import Columns
from ..context import Context
from ..family import Family

HALF_YEAR = 365.25 * 86_400 / 2


class Recipe(Family):
    name = "recipe"
    uses = ()
    reads_labels = ("*subject_history",)
    fill_only = ("answer_time", "given_confidence")
    unsafe_for_trees = ("broad_subject_history",)
    of_answer = ("given_*",)

    def transform(self, context: Context) -> Columns:
        timeline, log, concepts = context.timeline, context.log, context.concepts
        outcomes = np.column_stack([log.correct == 1, log.labelled])
        right, answered = timeline.totals(outcomes, concepts, past_only=timeline.ordered).transpose(2, 0, 1)
        accuracy = np.divide(right, answered, out=np.full(right.shape, np.nan), where=answered > 0)
        narrowest = ((concepts != UNKNOWN).sum(axis=1) - 1).clip(0)
        birth, dated = log.catalog.birth[log.student], log.catalog.clock == "time"
        return {
            "hour": timeline.moment // 3600 % 24 if dated else np.full(len(log), np.nan),
            "age": (timeline.moment - birth) // HALF_YEAR if dated else -birth // HALF_YEAR,
            "broad_subject_history": accuracy[:, 0],
            "subject_history": accuracy[np.arange(len(log)), narrowest],
            "answer_time": np.log1p(timeline.gap),
        } | {f"given_{name}": values for name, values in log.numbers.items()}
