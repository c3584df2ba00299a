"""Which questions a student was set. Platforms set them by level and by outcome, so this says a lot without labels."""

import numpy as np
from scipy import sparse

from ..data.log import UNKNOWN, AnswerLog
from ..data.timeline import Timeline
from .arrays import Columns, lookup, mean_over_slots, unit_rows

WIDTH = 32


def fit_exposure(log: AnswerLog) -> Columns:
    """Label-free tables. `vectors` lie close for questions that are set to the same students."""
    catalog = log.catalog
    shape = (len(catalog.students), len(catalog.questions))
    times_set = np.bincount(log.question, minlength=shape[1])
    scale = (np.bincount(log.student)[log.student] * times_set[log.question]) ** -0.5
    matrix = sparse.csr_array((scale.astype(np.float32), (log.student, log.question)), shape)
    basis = np.random.default_rng(0).standard_normal((shape[1], WIDTH + 8), np.float32)
    for _ in range(6):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    projected = matrix @ basis
    strength, axes = np.linalg.eigh(projected.T @ projected)
    vectors = (basis @ (axes * np.sqrt(strength.clip(0))))[:, ::-1][:, 1 : WIDTH + 1]  # the first axis is popularity
    return {"vectors": unit_rows(vectors) * (times_set > 0)[:, None], "popularity": np.log1p(times_set)}


def student_profiles(student: np.ndarray, question: np.ndarray, students: int, vectors: np.ndarray) -> np.ndarray:
    """For each student, the direction of all the questions that they were set."""
    seen = question < len(vectors)
    was_set = sparse.coo_array((np.ones(seen.sum()), (student[seen], question[seen])), (students, len(vectors)))
    return unit_rows(was_set @ vectors)


def exposure_columns(timeline: Timeline, tables: Columns, question: Columns, topic: np.ndarray) -> Columns:
    log = timeline.log
    concepts = log.catalog.question_concepts[log.question]
    popularity = lookup(tables["popularity"], log.question)
    traits = {"easiness": question["easiness"], "crowd": question["crowd"], "popularity": popularity}
    values = np.column_stack([np.ones(len(log)), *traits.values()])
    overall, in_topic = timeline.totals(values), timeline.totals(values, topic)
    in_concepts = timeline.totals(values[:, :1], concepts)[..., 0]
    columns = {
        "count": np.log1p(overall[:, 0]),
        "topic_count": np.log1p(in_topic[:, 0]),
        "topic_share": (in_topic[:, 0] + 1) / (overall[:, 0] + 1),
        "concept_count": mean_over_slots(np.log1p(in_concepts), concepts),
        "concept_most": np.log1p(in_concepts.max(axis=1)),
        "concepts": (concepts != UNKNOWN).sum(axis=1),
        "repeats": timeline.totals(values[:, :1], log.question)[:, 0],
        "topics": np.log1p(timeline.totals(_topic_shares(timeline, topic, in_topic[:, :1]))[:, 0]),
        "popularity": popularity,
    }
    for place, (name, own) in enumerate(traits.items(), start=1):
        columns[f"mean_{name}"] = (overall[:, place] + own) / (overall[:, 0] + 1)
        columns[f"topic_{name}"] = (in_topic[:, place] - in_topic[:, 0] * own) / (in_topic[:, 0] + 1)
    return columns


def _topic_shares(timeline: Timeline, topic: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Values that add up to 1 over each topic that a student has met."""
    return others == 0 if timeline.forecasts else 1 / (others + 1)
