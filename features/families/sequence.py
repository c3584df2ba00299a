"""The answers just before and after a row."""

import numpy as np

from ...data.log import UNKNOWN
from ..arrays import Columns, lookup, numbered
from ..context import Context
from ..family import Family

DEPTH = 6


class Sequence(Family):
    name = "sequence"
    needs = ("order",)

    def transform(self, context: Context) -> Columns:
        timeline, residual, topic = context.timeline, context.residual, context.topic
        log, step = timeline.log, timeline.step
        ones = np.ones((len(log), 1))
        columns = {
            "step": np.log1p(step),
            "topic_step": np.log1p(timeline.totals(ones, topic, past_only=True)[:, 0]),
        }
        if "quiz" in log.categories:
            columns["quiz_step"] = timeline.totals(ones, log.categories["quiz"], past_only=True)[:, 0]
        sides = {"before": timeline.before} | ({} if timeline.forecasts else {"after": timeline.after})
        for side, nearest in sides.items():
            anywhere, in_topic, same = nearest(2), nearest(DEPTH, topic), nearest(1, log.question)[:, 0]
            outcomes = lookup(log.correct, in_topic, UNKNOWN)
            columns |= numbered(side, lookup(residual, anywhere, np.nan))
            columns |= numbered(f"topic_{side}", lookup(residual, in_topic[:, :3], np.nan))
            columns |= {
                f"streak_{side}": np.cumprod(outcomes == 1, axis=1).sum(1) - np.cumprod(outcomes == 0, axis=1).sum(1),
                f"topic_steps_{side}": np.log1p(abs(step - lookup(step, in_topic[:, 0], np.nan))),
                f"topic_time_{side}": np.log1p(abs(timeline.moment - lookup(timeline.moment, in_topic[:, 0], np.nan))),
                f"question_{side}": lookup(residual, same, np.nan),
            }
        return columns
