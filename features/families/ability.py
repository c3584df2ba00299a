"""Overall ability, and the knack for the row's topic, from the whole visible history."""

import numpy as np

from ..arrays import Columns, soften
from ..context import Context
from ..family import Family
from ..traits import estimate_traits


class Ability(Family):
    name = "ability"
    needs = ("fill",)
    unsafe_for_trees = ("overall",)
    in_baseline = complete_logit = ("rasch",)

    def transform(self, context: Context) -> Columns:
        topic, easiness = context.topic, context.easiness
        overall, by_topic = context.tables["difficulty"]["student_variance"]
        slots = np.column_stack([np.zeros_like(topic), topic + 1])
        prior = np.append(overall, np.full(topic.max() + 1, by_topic))
        mean, variance = estimate_traits(context.timeline, easiness, slots, np.ones(slots.shape), prior)
        return {
            "overall": mean[:, 0],
            "topic": mean[:, 1],
            "variance": variance.sum(axis=1),
            "rasch": soften(easiness + mean.sum(axis=1), variance.sum(axis=1)),
        }
