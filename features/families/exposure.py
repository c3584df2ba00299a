"""Which questions a student was set. Platforms set them by level and by outcome, so this says a lot without labels."""

from typing import ClassVar

import numpy as np

from ...data.log import UNKNOWN
from ..arrays import Columns, mean_over_slots
from ..context import Context
from ..family import Family


class Exposure(Family):
    name = "exposure"
    needs: ClassVar[tuple[str, ...]] = ("folds",)
    reads_labels: ClassVar[tuple[str, ...]] = ()
    question_level = ("topic_easiness", "topic_crowd")

    def transform(self, context: Context) -> Columns:
        timeline, concepts, topic, question = context.timeline, context.concepts, context.topic, context["difficulty"]
        traits = {name.lstrip("_"): question[name] for name in ("easiness", "crowd", "_popularity") if name in question}
        values = np.column_stack([np.ones(len(context)), *traits.values()])
        overall, in_topic = timeline.totals(values), timeline.totals(values, topic)
        in_concepts = timeline.totals(values[:, :1], concepts)[..., 0]
        opens_topic = 1 / (in_topic[:, :1] + 1) if not timeline.forecasts else in_topic[:, :1] == 0
        other_topics = timeline.totals(opens_topic) - timeline.totals(opens_topic, topic)
        columns = {
            "count": np.log1p(overall[:, 0]),
            "topic_count": np.log1p(in_topic[:, 0]),
            "topic_share": (in_topic[:, 0] + 1) / (overall[:, 0] + 1),
            "concept_count": mean_over_slots(np.log1p(in_concepts), concepts),
            "concept_most": np.log1p(in_concepts.max(axis=1)),
            "concepts": (concepts != UNKNOWN).sum(axis=1),
            "repeats": timeline.totals(values[:, :1], context.log.question)[:, 0],
            "topics": np.log1p(other_topics[:, 0].round()),
            "popularity": traits["popularity"],
        }
        for place, (name, own) in enumerate(traits.items(), start=1):
            columns[f"mean_{name}"] = (overall[:, place] + own) / (overall[:, 0] + 1)
            columns[f"topic_{name}"] = (in_topic[:, place] - in_topic[:, 0] * own) / (in_topic[:, 0] + 1)
        return columns


class OnlineExposure(Exposure):
    """By the calendar, a question's easiness has met the student's own earlier answers."""

    needs = ("calendar",)
    reads_labels = ("*_easiness",)
