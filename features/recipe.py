"""The 17 features of the 2020 recipe, where the log has them, and the user's extra columns.

The recipe's list of subjects and its per-subject history are vectors: the networks build them batch by batch.
Here they appear as the question's narrowest subject, and the student's accuracy so far on the question's subjects.
"""

import numpy as np

from ..data.log import UNKNOWN, AnswerLog
from ..data.timeline import Timeline
from .arrays import Columns, lookup
from .sequence import seconds_since_last

LEVELS = 4
HALF_YEAR = 365.25 * 86_400 / 2


def code_sizes(log: AnswerLog) -> dict[str, int]:
    """How many values each categorical feature has."""
    catalog = log.catalog
    sizes = {"student": len(catalog.students), "question": len(catalog.questions)}
    if len(catalog.concepts):
        sizes["subject"] = len(catalog.concepts)
    if catalog.concept_level.any():
        sizes |= {f"subject_level_{level}": len(catalog.concepts) for level in range(LEVELS)}
    return sizes | {name: len(catalog.values[name]) for name in (*catalog.traits, *log.categories)}


def code_columns(log: AnswerLog) -> Columns:
    """The categorical features."""
    catalog = log.catalog
    concepts, rows = catalog.question_concepts[log.question], np.arange(len(log))
    levels = lookup(catalog.concept_level, concepts, UNKNOWN)
    columns = {"student": log.student, "question": log.question}
    columns["subject"] = concepts[rows, ((concepts != UNKNOWN).sum(axis=1) - 1).clip(0)]
    for level in range(LEVELS):
        matches = levels == level
        columns[f"subject_level_{level}"] = np.where(matches.any(axis=1), concepts[rows, matches.argmax(1)], UNKNOWN)
    return columns | {name: trait[log.student] for name, trait in catalog.traits.items()} | log.categories


def given_numbers(timeline: Timeline) -> Columns:
    """Confidence is stated while answering, so a forecast cannot know it."""
    return {
        name: values for name, values in timeline.log.numbers.items() if name != "confidence" or not timeline.forecasts
    }


def recipe_columns(timeline: Timeline) -> Columns:
    """The numeric features."""
    log = timeline.log
    concepts = log.catalog.question_concepts[log.question]
    outcomes = np.column_stack([log.correct == 1, log.labelled])
    right, answered = timeline.totals(outcomes, concepts, past_only=timeline.ordered).transpose(2, 0, 1)
    accuracy = np.divide(right, answered, out=np.full(right.shape, np.nan), where=answered > 0)
    narrowest = ((concepts != UNKNOWN).sum(axis=1) - 1).clip(0)
    birth = log.catalog.birth[log.student]
    columns = {
        "hour": timeline.moment // 3600 % 24,
        "age": (timeline.moment - birth) // HALF_YEAR if log.catalog.clock == "time" else -birth // HALF_YEAR,
        "broad_subject_history": accuracy[:, 0],
        "subject_history": accuracy[np.arange(len(log)), narrowest],
    }
    if not timeline.forecasts:
        columns["answer_time"] = np.log1p(seconds_since_last(timeline))
    return columns | {f"given_{name}": values for name, values in given_numbers(timeline).items()}
