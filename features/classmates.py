"""How the rest of the class did, on the row's question and at large."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.log import UNKNOWN
from ..data.timeline import Timeline
from .arrays import Columns


def has_classmates(timeline: Timeline) -> bool:
    """An order column is no shared clock, so a forecast needs real times to tell which classmates came first."""
    return "group" in timeline.log.categories and (not timeline.forecasts or timeline.log.catalog.clock == "time")


def class_totals(timeline: Timeline, values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Sum `values` over the visible rows of other students of the row's class that have the same key."""
    log, group = timeline.log, timeline.log.categories["group"]
    keys = np.where(group == UNKNOWN, UNKNOWN, keys)
    order = np.lexsort((log.time, group))
    classes = Timeline(replace(log, student=group).take(order), timeline.mode)
    everyone = np.empty(values.shape, np.float32)
    everyone[order] = classes.totals(values[order], keys[order])
    group_and_key = pd.factorize(group.astype(np.int64) << 32 | keys.clip(0))[0]
    return everyone - timeline.totals(values, np.where(keys == UNKNOWN, UNKNOWN, group_and_key))


def classmate_columns(timeline: Timeline, residual: np.ndarray, chance: np.ndarray, topic: np.ndarray) -> Columns:
    log, weight = timeline.log, chance * (1 - chance)
    values = np.column_stack([residual, weight * log.labelled])
    total, mass = class_totals(timeline, values, np.zeros_like(topic)).T
    overall = total / (mass + 1)
    total, mass = class_totals(timeline, values, topic).T
    # On the row's own question its own fold's chance serves, since the classmates' folds have met the row's label.
    right, count = class_totals(timeline, np.column_stack([log.correct == 1, log.labelled]), log.question).T
    return {
        "overall": overall,
        "topic": (total - overall * mass) / (mass + 2),
        "question": (right - count * (chance + overall * weight)) / (count * weight + 2),
    }
