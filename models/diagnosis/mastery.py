"""A student's probability on a typical question of each concept that they have met.

Ability on a concept lies near the student's overall ability. Answers on the concept speak of it directly, and the
others through overall ability. Both are summed on a grid with weights that no label affects, so a right answer can
only raise a mastery. The interval is the posterior's, widened where a backtest on the log finds it too narrow.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import bdtr

from ...data.codes import occurrence
from ...data.log import UNKNOWN, AnswerLog
from ...data.splits import sample_students
from ...data.storage import dump_arrays, load_arrays
from ...data.timeline import SITTING_BREAK, Timeline, changes
from ...features.arrays import membership
from ...threads import in_threads
from .growth import fit_growth, gains
from .irt import GRID, LOG_PRIOR, STEP, Curves, log_likelihoods, outcome_codes

CONCEPT_SDS = (0.2, 0.35, 0.5, 0.6, 0.7, 0.85, 1.0, 1.3)
USUAL_CONCEPT_SD = 0.65
MEMORIES = (np.inf, 60.0, 15.0, 4.0)
SAME_SITTING = 0.04
"""The correlation that a good or a bad day gives to the answers of one sitting."""
BACKTEST_ANSWERS = 20
SAMPLE_ROWS = 30_000
CHUNK_ROWS = 40_000
Z_80 = 1.28
"""An 80% interval reaches this many standard deviations to each side."""


class Evidence(NamedTuple):
    """One line for each pair of student and concept."""

    student: np.ndarray
    concept: np.ndarray
    answers: np.ndarray
    right: np.ndarray
    inside: np.ndarray  # [pairs, GRID]: the likelihood of ability on the concept, from the answers on it
    outside: np.ndarray  # [pairs, GRID]: the posterior of overall ability, from the other answers
    row: np.ndarray  # with `pair`: every row of the timeline, once for each of its concepts
    pair: np.ndarray

    def posterior(self, concept_sd: float) -> np.ndarray:
        return _normalised(self.inside * (self.outside @ _straying(concept_sd)))


@dataclass(frozen=True)
class MasteryModel:
    curves: Curves
    concept_sd: np.ndarray  # how far ability on a concept strays from overall ability
    memory: np.ndarray  # an answer counts half once this many more on its concept have followed
    growth: np.ndarray  # the ability gained by time and by practice
    typical: np.ndarray  # [concepts + 1, GRID]: the mean curve of a concept's questions, and then of all questions
    typical_variance: np.ndarray  # the variance of where each of those curves lies
    widening: np.ndarray  # how many times wider the intervals are than the posterior's

    @classmethod
    def fit(cls, timeline: Timeline, curves: Curves, ability: np.ndarray) -> Self:
        """Choose the concepts' spread and the memory that best predict each student's last answer on each topic."""
        sample = _with_a_concept(timeline.take(sample_students(timeline, SAMPLE_ROWS)))
        log, catalog = sample.log, sample.log.catalog
        probabilities = curves.probabilities(catalog.question_concepts, USUAL_CONCEPT_SD)
        topic = pd.DataFrame(np.column_stack([log.student, catalog.question_concepts[log.question]]))
        last = log.labelled & ~topic.assign(labelled=log.labelled).duplicated(keep="last").to_numpy()
        scores = {}
        for half_life in MEMORIES[: None if sample.ordered else 1]:
            evidence = _weigh(Timeline(log.hide(last), sample.mode), probabilities, half_life)
            rows, pairs = evidence.row[last[evidence.row]], evidence.pair[last[evidence.row]]
            likelihood = np.exp(log_likelihoods(probabilities))[outcome_codes(log)[rows]]
            inside, outside = evidence.inside[pairs], evidence.outside[pairs]
            with_last = inside * likelihood
            for width in CONCEPT_SDS:
                prior = outside @ _straying(width)
                fit = np.log(np.vecdot(prior, with_last) / np.vecdot(prior, inside)).sum()
                log_prior = -40 * np.log(width / USUAL_CONCEPT_SD) ** 2  # it settles a small log
                scores[width, half_life] = fit + log_prior
        concept_sd, memory = map(np.array, max(scores, key=scores.__getitem__))

        asked = np.unique(timeline.log.question)
        member = membership(catalog.question_concepts[asked], len(catalog.concepts)).T > 0
        overall, count = probabilities[asked].mean(axis=0), member.sum(axis=1)[:, None]
        typical = np.where(count, member @ probabilities[asked] / count.clip(1), overall)
        variance = np.append(np.where(count[:, 0], member @ curves.variance[asked, 1] / count[:, 0].clip(1) ** 2, 1), 1)
        variance /= curves.usual[0] ** 2
        typical = np.vstack([typical, overall], dtype=np.float32)
        model = cls(curves, concept_sd, memory, fit_growth(timeline, curves, ability), typical, variance, np.array(1.0))
        return replace(model, widening=model._backtest(sample, probabilities)) if sample.ordered else model

    def table(self, timeline: Timeline, threads: int) -> pd.DataFrame:
        """`student, concept, mastery, low, high, answers, right, gap`, for each concept that a student was set."""
        timeline = _with_a_concept(timeline)
        catalog = timeline.log.catalog
        probabilities = self.curves.probabilities(catalog.question_concepts, USUAL_CONCEPT_SD)
        parts = in_threads(
            lambda own: self._summarise(timeline.take(own), probabilities), timeline.chunks(CHUNK_ROWS), threads
        )
        table = pd.concat(parts, ignore_index=True)
        return table.assign(
            student=pd.Categorical.from_codes(table.student, catalog.students),
            concept=pd.Categorical.from_codes(table.concept, catalog.concepts),
        )

    def _summarise(self, timeline: Timeline, probabilities: np.ndarray) -> pd.DataFrame:
        evidence = _weigh(timeline, probabilities, float(self.memory))
        mastery, bounds = self._estimate(timeline, evidence)
        low, high = _at(self.typical, evidence.concept.clip(max=len(self.typical) - 1), bounds).T
        found = {"mastery": mastery, "low": np.minimum(low, mastery), "high": np.maximum(high, mastery)}
        table = pd.DataFrame({"student": evidence.student, "concept": evidence.concept})
        table = table.assign(**{name: values.astype(float).round(4) for name, values in found.items()})
        return table.assign(answers=evidence.answers, right=evidence.right, gap=_gaps(evidence, mastery))

    def _estimate(self, timeline: Timeline, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's mastery, and [pairs, 2]: the abilities at the ends of its interval."""
        posterior = evidence.posterior(float(self.concept_sd))
        # The answers show the student as they were on average, and they have moved on since.
        since = membership(evidence.pair, len(posterior)).T @ gains(timeline, self.growth)[evidence.row]
        gain, drift = (since / np.bincount(evidence.pair)[:, None]).astype(np.float32).T[..., None]
        centre = (posterior @ GRID)[:, None]
        reach = _quantiles(posterior, (0.1, 0.9)) - centre
        concept = evidence.concept.clip(max=len(self.typical) - 1)
        mastery = np.vecdot(posterior, _at(self.typical, concept, GRID + gain) if gain.any() else self.typical[concept])
        reach = self.widening * np.sqrt(reach**2 + Z_80**2 * (drift**2 + self.typical_variance[concept, None]))
        return mastery, centre + gain + reach * [-1, 1]

    def _backtest(self, sample: Timeline, probabilities: np.ndarray) -> np.ndarray:
        """The widening that the answers after the middle of each history call for.

        Two later answers on a concept both miss their predictions by the error of its mastery, so the mean product of
        their misses is the squared error. Answers of one sitting share more than that, and are not paired.
        """
        log = sample.log.take(sample.known)
        past_middle = occurrence(log.student) - (np.bincount(log.student)[log.student] + 1) // 2
        log, later = log.take(past_middle < BACKTEST_ANSWERS), past_middle[past_middle < BACKTEST_ANSWERS] >= 0
        earlier = Timeline(log.hide(later), sample.mode)
        evidence = _weigh(earlier, probabilities, float(self.memory))
        tested = later[evidence.row] & (evidence.answers[evidence.pair] > 0)
        rows, pairs = evidence.row[tested], evidence.pair[tested]
        bounds = self._estimate(earlier, evidence)[1][pairs]
        low, middle, high = _at(probabilities, log.question[rows], bounds @ [[1, 0.5, 0], [0, 0.5, 1]]).T
        misses = pd.DataFrame({"found": log.correct[rows] - middle, "claimed": (high - low) / (2 * Z_80)})
        by_sitting = misses.groupby([pairs, sittings(log)[rows]]).sum()
        products = by_sitting.groupby(level=0).sum() ** 2 - (by_sitting**2).groupby(level=0).sum()
        found, claimed = products.div(np.bincount(pairs)[products.index], axis=0).to_numpy().T
        # The excess of squared error, shrunk by its own noise under a prior standard deviation of a half.
        excess = (found - claimed).sum() * claimed.sum() / (claimed.sum() ** 2 + 4 * found @ found + 1e-9)
        return np.array(np.sqrt(1 + max(excess, 0)))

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


def _weigh(timeline: Timeline, probabilities: np.ndarray, memory: float) -> Evidence:
    log, outcomes, likelihoods = timeline.log, outcome_codes(timeline.log), log_likelihoods(probabilities)
    concepts, size = log.catalog.question_concepts[log.question], len(log.catalog.concepts)
    row, slot = np.nonzero(concepts != UNKNOWN)
    pair, pairs = pd.factorize(log.student[row].astype(np.int64) * size + concepts[row, slot], sort=True)
    student, concept = np.divmod(pairs, size)
    known = log.labelled[row]
    own, rows, weight = pair[known], row[known], _sitting_weights(log)
    later = pd.Series(own).groupby(own).cumcount(ascending=False).to_numpy()

    def total(rows: np.ndarray, owner: np.ndarray, owners: int, recency: np.ndarray | int = 1) -> np.ndarray:
        cells = (weight[rows] * recency).astype(np.float32), (owner, outcomes[rows])
        return sparse.coo_array(cells, (owners, len(likelihoods))).tocsr() @ likelihoods

    place, students = pd.factorize(log.student, sort=True)
    everything = total(timeline.known, place[timeline.known], len(students))[np.searchsorted(students, student)]
    inside = total(rows, own, len(pairs))
    outside = _softmax(everything - inside + LOG_PRIOR)
    if np.isfinite(memory):
        inside = total(rows, own, len(pairs), memory / (memory + later))
    answers, right = (np.bincount(codes, minlength=len(pairs)) for codes in (own, own[log.correct[rows] == 1]))
    return Evidence(student, concept, answers, right, _softmax(inside), outside, row, pair)


def _gaps(evidence: Evidence, mastery: np.ndarray) -> np.ndarray:
    """Where under half the answers were right, and the mastery makes so few unlikely."""
    gap = 2 * evidence.right < evidence.answers
    gap[gap] = bdtr(evidence.right[gap], evidence.answers[gap], mastery[gap]) < 0.05
    return gap


def sittings(log: AnswerLog) -> np.ndarray:
    """A number for each row's sitting. Without times, every answer is a sitting of its own."""
    if log.catalog.clock != "time":
        return np.arange(len(log))
    return np.cumsum(changes(log.student) | ~(np.diff(log.time, prepend=np.nan) < SITTING_BREAK))


def _sitting_weights(log: AnswerLog) -> np.ndarray:
    """Answers of one sitting tell less than as many from different days."""
    sitting = sittings(log)
    return 1 / (1 + SAME_SITTING * (np.bincount(sitting, log.labelled)[sitting] - 1).clip(0, 20))


def _straying(concept_sd: float) -> np.ndarray:
    """[GRID, GRID]: from overall ability to ability on a concept."""
    return _softmax(-(((GRID[:, None] - GRID) / concept_sd) ** 2) / 2)


def _softmax(logits: np.ndarray) -> np.ndarray:
    """Of each line. The floor keeps products of these clear of denormal numbers, which are very slow."""
    top = np.take_along_axis(logits, logits.argmax(axis=1)[:, None], axis=1)  # quicker than max, on short lines
    return _normalised(np.exp(np.maximum(logits - top, -35)))


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights /= np.einsum("pg->p", weights)[:, None]
    return weights


def _quantiles(posterior: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """[lines, shares]: the ability below which each share of a line lies, interpolated between grid points."""
    below = posterior @ ((np.sign(GRID - GRID[:, None]) + 1) / 2)
    lower = np.column_stack([(below >= share).argmax(axis=1) for share in shares]).clip(1) - 1
    lower[below[:, -1:] < shares] = len(GRID) - 2
    start, stop = (np.take_along_axis(below, lower + step, axis=1) for step in (0, 1))
    return GRID[lower] + STEP * ((shares - start) / (stop - start).clip(1e-9)).clip(0, 1)


def _at(curves: np.ndarray, which: np.ndarray, ability: np.ndarray) -> np.ndarray:
    """`curves[which]` read at `ability` [pairs, any], between the grid points too."""
    place = ((ability - GRID[0]) / STEP).clip(0, len(GRID) - 1.001)
    lower = np.floor(place)
    cell, part = lower.astype(np.intp) + which[:, None] * len(GRID), place - lower
    return curves.take(cell) * (1 - part) + curves.take(cell + 1) * part
