"""A student's chance on a typical question of each concept that they have met.

Ability on a concept lies near the student's overall ability. Answers on the concept speak of it directly, and the
others through overall ability. Both are summed on a grid with weights that no label affects, so a right answer can
only raise a mastery, and the interval is a true posterior interval.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...data.log import UNKNOWN, AnswerLog
from ...data.splits import sample_students
from ...data.storage import dump_arrays, load_arrays
from ...data.timeline import SITTING_BREAK, Timeline, changes
from ...features.arrays import membership
from ...threads import in_threads
from .curves import GRID, STEP, Curves, outcome_likelihoods, tally
from .growth import fit_growth, gains

SPREADS = (0.2, 0.35, 0.5, 0.6, 0.7, 0.85, 1.0, 1.3)
USUAL_SPREAD = 0.75
MEMORIES = (np.inf, 60.0, 15.0, 4.0)
SAME_SITTING = 0.04
"""The correlation that a good or a bad day gives to the answers of one sitting."""
SAMPLE_ROWS = 30_000
CHUNK_ROWS = 100_000


class Evidence(NamedTuple):
    """One line for each pair of student and concept."""

    student: np.ndarray
    concept: np.ndarray
    answers: np.ndarray
    inside: np.ndarray  # [pairs, GRID]: the log likelihood of ability on the concept, from the answers on it
    outside: np.ndarray  # [pairs, GRID]: the posterior of overall ability, from the other answers
    row: np.ndarray  # with `pair`: every row of the timeline, once for each of its concepts
    pair: np.ndarray

    def posterior(self, spread: float, pairs: np.ndarray | slice) -> np.ndarray:
        near = softmax(-(((GRID[:, None] - GRID) / spread) ** 2) / 2, axis=1)
        return softmax(self.inside[pairs] + np.log(self.outside[pairs] @ near + 1e-30), axis=1)


@dataclass(frozen=True)
class MasteryModel:
    curves: Curves
    spread: np.ndarray  # how far ability on a concept strays from overall ability
    memory: np.ndarray  # an answer counts half once this many more on its concept have followed
    growth: np.ndarray  # the ability gained by time and by practice
    typical: np.ndarray  # [concepts + 1, GRID]: the mean chance on a concept's questions, and then on all questions
    typical_doubt: np.ndarray  # the variance of where each of those curves lies

    @classmethod
    def fit(cls, timeline: Timeline, curves: Curves, ability: np.ndarray) -> Self:
        """Choose the spread and the memory that best predict each student's last answer on each topic."""
        sample = _with_a_concept(timeline.take(sample_students(timeline, SAMPLE_ROWS)))
        log, catalog = sample.log, sample.log.catalog
        chances = curves.chances(catalog.question_concepts, USUAL_SPREAD)
        topic = pd.DataFrame(np.column_stack([log.student, catalog.question_concepts[log.question]]))
        last = log.labelled & ~topic.assign(labelled=log.labelled).duplicated(keep="last").to_numpy()
        scores = {}
        for half_life in MEMORIES[: None if sample.ordered else 1]:
            evidence = _weigh(Timeline(log.hide(last), sample.mode), chances, half_life)
            rows, pairs = evidence.row[last[evidence.row]], evidence.pair[last[evidence.row]]
            likelihood = np.exp(outcome_likelihoods(chances))[2 * log.question[rows] + log.correct[rows]]
            for width in SPREADS:
                fit = np.log((evidence.posterior(width, pairs) * likelihood).sum(axis=1)).sum()
                scores[width, half_life] = fit - 40 * np.log(width / USUAL_SPREAD) ** 2  # the prior settles a small log
        spread, memory = map(np.array, max(scores, key=scores.__getitem__))

        asked = np.unique(timeline.log.question)
        member = membership(catalog.question_concepts[asked], len(catalog.concepts)).T > 0
        overall, count = chances[asked].mean(axis=0), member.sum(axis=1)[:, None]
        typical = np.where(count, member @ chances[asked] / count.clip(1), overall)
        doubt = np.append(np.where(count[:, 0], member @ curves.doubt[asked] / count[:, 0].clip(1) ** 2, 1), 1)
        doubt /= curves.usual[0] ** 2
        typical = np.vstack([typical, overall], dtype=np.float32)
        return cls(curves, spread, memory, fit_growth(timeline, curves, ability), typical, doubt)

    def table(self, timeline: Timeline, threads: int) -> pd.DataFrame:
        """`student, concept, mastery, low, high, answers`, for each concept of the questions that a student was set."""
        timeline = _with_a_concept(timeline)
        catalog = timeline.log.catalog
        chances = self.curves.chances(catalog.question_concepts, USUAL_SPREAD)
        parts = in_threads(
            lambda own: self._summarise(timeline.take(own), chances), timeline.chunks(CHUNK_ROWS), threads
        )
        table = pd.concat(parts, ignore_index=True)
        return table.assign(
            student=pd.Categorical.from_codes(table.student, catalog.students),
            concept=pd.Categorical.from_codes(table.concept, catalog.concepts),
        )

    def _summarise(self, timeline: Timeline, chances: np.ndarray) -> pd.DataFrame:
        evidence = _weigh(timeline, chances, float(self.memory))
        posterior = evidence.posterior(float(self.spread), slice(None))
        # The answers show the student as they were on average, and they have moved on since.
        since = membership(evidence.pair, len(posterior)).T @ gains(timeline, self.growth)[evidence.row]
        gain, drift = (since / np.bincount(evidence.pair)[:, None]).astype(np.float32).T[..., None]
        centre = (posterior @ GRID)[:, None]
        reach = np.column_stack([_quantile(posterior, share) for share in (0.1, 0.9)]) - centre
        concept = evidence.concept.clip(max=len(self.typical) - 1)
        mastery = (posterior * _at(self.typical, concept, GRID + gain)).sum(axis=1)
        reach = np.sqrt(reach**2 + 1.28**2 * (drift**2 + self.typical_doubt[concept, None]))
        low, high = _at(self.typical, concept, centre + gain + reach * [-1, 1]).T
        found = {"mastery": mastery, "low": np.minimum(low, mastery), "high": np.maximum(high, mastery)}
        rounded = {name: values.astype(float).round(4) for name, values in found.items()}
        return pd.DataFrame(
            {"student": evidence.student, "concept": evidence.concept, **rounded, "answers": evidence.answers}
        )

    def dump(self) -> dict[str, bytes]:
        own = {name: value for name, value in vars(self).items() if name != "curves"}
        return {"curves.safetensors": dump_arrays(self.curves._asdict()), "mastery.safetensors": dump_arrays(own)}

    @classmethod
    def restore(cls, files: dict[str, bytes]) -> Self:
        return cls(Curves(**load_arrays(files["curves.safetensors"])), **load_arrays(files["mastery.safetensors"]))


def _with_a_concept(timeline: Timeline) -> Timeline:
    """A log without concepts has one, named "overall"."""
    catalog = timeline.log.catalog
    if len(catalog.concepts):
        return timeline
    one = np.zeros((len(catalog.questions), 1), np.int32)
    catalog = replace(
        catalog, concepts=pd.Index(["overall"]), question_concepts=one, concept_level=np.zeros(1, np.int8)
    )
    return Timeline(replace(timeline.log, catalog=catalog), timeline.mode)


def _weigh(timeline: Timeline, chances: np.ndarray, memory: float) -> Evidence:
    log, likelihoods = timeline.log, outcome_likelihoods(chances)
    concepts, size = log.catalog.question_concepts[log.question], len(log.catalog.concepts)
    row, slot = np.nonzero(concepts != UNKNOWN)
    pair, pairs = pd.factorize(log.student[row].astype(np.int64) * size + concepts[row, slot], sort=True)
    student, concept = np.divmod(pairs, size)
    known = log.labelled[row]
    own, rows, weight = pair[known], row[known], _sitting_weights(log)
    later = pd.Series(own).groupby(own).cumcount(ascending=False).to_numpy()

    def total(rows: np.ndarray, owner: np.ndarray, owners: int, recency: np.ndarray | int = 1) -> np.ndarray:
        return tally(log.take(rows), owner, owners, weight[rows] * recency) @ likelihoods

    place, students = pd.factorize(log.student, sort=True)
    everything = total(timeline.known, place[timeline.known], len(students))[np.searchsorted(students, student)]
    inside = total(rows, own, len(pairs))
    outside = softmax(everything - inside - GRID**2 / 2, axis=1)
    if np.isfinite(memory):
        inside = total(rows, own, len(pairs), memory / (memory + later))
    return Evidence(student, concept, np.bincount(own, minlength=len(pairs)), inside, outside, row, pair)


def _sitting_weights(log: AnswerLog) -> np.ndarray:
    """Answers of one sitting tell less than as many from different days."""
    if log.catalog.clock != "time":
        return np.ones(len(log))
    sitting = np.cumsum(changes(log.student) | ~(np.diff(log.time, prepend=np.nan) < SITTING_BREAK))
    return 1 / (1 + SAME_SITTING * (np.bincount(sitting, log.labelled)[sitting] - 1).clip(0, 20))


def _quantile(posterior: np.ndarray, share: float) -> np.ndarray:
    """The ability below which `share` of each line lies, interpolated between grid points."""
    below, line = posterior.cumsum(axis=1) - posterior / 2, np.arange(len(posterior))
    lower = (below < share).sum(axis=1).clip(1, len(GRID) - 1) - 1
    part = (share - below[line, lower]) / (below[line, lower + 1] - below[line, lower]).clip(1e-9)
    return GRID[lower] + STEP * part.clip(0, 1)


def _at(curves: np.ndarray, which: np.ndarray, ability: np.ndarray) -> np.ndarray:
    """`curves[which]` read at `ability` [pairs, any], between the grid points too."""
    place = ((ability - GRID[0]) / STEP).clip(0, len(GRID) - 1.001)
    lower = place.astype(np.int32)
    cell, part = lower + which[:, None] * len(GRID), place % 1
    return curves.take(cell) * (1 - part) + curves.take(cell + 1) * part
