"""How similar students fared on the row's question: those set the same questions, answering at the same time, or
pausing as long afterwards.

Only students of other folds count.
"""

import numpy as np
from numba import njit
from scipy import sparse

from ...data.log import UNKNOWN
from ...data.timeline import Timeline
from ..arrays import Columns, lookup, unit_rows
from ..context import Context
from ..family import Family
from .shares import lift

MOST_PEERS = 384
KINDS = ("alike", "very_alike", "same_week", "same_pause")
KIND_COUNT = len(KINDS)
ZERO, ONE = np.float32(0), np.float32(1)

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


class Peers(Family):
    name = "peers"
    needs = ("fill",)
    uses = ("difficulty", "shares", "profile")
    reads_labels = ()
    question_level = ("*",)
    out_of_fold = False  # one sample of answers serves all folds

    def fit(self, context: Context) -> Columns:
        """A sample of each question's labelled answers, and the profile of each student."""
        log, timeline = context.log, context.timeline
        shuffled = np.random.default_rng(0).permutation(timeline.known)
        rows = shuffled[np.argsort(log.question[shuffled], kind="stable")]
        counts = np.bincount(log.question[rows], minlength=len(log.catalog.questions))
        rows = rows[np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts) < MOST_PEERS]
        was_set = sparse.coo_array(
            (np.ones(len(log), np.float32), (log.student, log.question)), (len(log.catalog.students), len(counts))
        )
        return {
            "bounds": np.append(0, np.cumsum(np.minimum(counts, MOST_PEERS))),
            "student": log.student[rows],
            "fold": context.fold[rows].astype(np.int8),
            "correct": log.correct[rows],
            "wrong_option": log.wrong_option[rows],
            "times": answer_times(timeline)[rows],
            "profile": unit_rows(was_set @ context.tables["profile"]["vectors"]),
        }

    def transform(self, context: Context) -> Columns:
        log, tables, ability = context.log, context.tables[self.name], context.tables["difficulty"]["ability"]
        sums = np.zeros((len(log), KIND_COUNT, 4 + len(log.catalog.options)), np.float32)
        question = np.where(context.wanted, log.question, UNKNOWN)
        first, stop = lookup(tables["bounds"][:-1], question, 0), lookup(tables["bounds"][1:], question, 0)
        peers = tuple(tables[name] for name in ("student", "fold", "correct", "wrong_option", "times", "profile"))
        odds, times = np.exp(-context.easiness).astype(np.float32), answer_times(context.timeline)
        profile = context["profile"]["_student"]
        _weigh(first, stop, int(context.fold[0]), odds, times, profile, peers, np.exp(-ability), ability, sums)
        columns: Columns = {}
        for kind, own in zip(KINDS, sums.transpose(1, 0, 2), strict=True):
            mass, residual, weight, able = own[:, :4].T
            columns |= {
                kind: residual / (weight + 1),
                f"{kind}_ability": able / (mass + 1),
                f"{kind}_mass": np.log1p(mass),
            }
            if "shares" in context.families:
                columns[f"{kind}_picks"] = lift(own[:, 4:], context["shares"]["_share"])
        return columns


def answer_times(timeline: Timeline) -> np.ndarray:
    """[rows, 2]: the date and the pause that follows, each in units within which two answers count as close."""
    times = np.full((len(timeline), 2), np.nan, np.float32)
    if timeline.log.catalog.counts_seconds:
        pause = lookup(timeline.log.time, timeline.neighbour(1), np.nan) - timeline.log.time
        times[:, 0], times[:, 1] = timeline.moment / (7 * 86_400), np.log1p(pause) / 0.4
    return times


@kernel
def _weigh(
    first: np.ndarray,
    stop: np.ndarray,
    fold: int,
    question_odds: np.ndarray,
    times: np.ndarray,
    profile: np.ndarray,
    peers: tuple,
    student_odds: np.ndarray,
    ability: np.ndarray,
    sums: np.ndarray,
) -> None:
    student, peer_fold, correct, wrong_option, peer_times, peer_profile = peers
    weights, values = np.empty((KIND_COUNT, MOST_PEERS), np.float32), np.ones((sums.shape[2], MOST_PEERS), np.float32)
    cosine, odds = np.empty((2, MOST_PEERS), np.float32)
    for row in range(len(first)):
        if first[row] == stop[row]:
            continue
        # Each step is a loop of its own, so that the arithmetic is vectorised.
        own, count = slice(first[row], stop[row]), stop[row] - first[row]
        for peer, who in enumerate(student[own]):
            odds[peer], values[3, peer] = student_odds[who], ability[who]
            cosine[peer] = _dot(profile, row, peer_profile, who, profile.shape[1])
        _resemblance(cosine, times[row], peer_times[own], peer_fold[own] != fold, weights)
        _outcomes(question_odds[row], odds, correct[own], wrong_option[own], values)
        for kind in range(KIND_COUNT):
            for column in range(len(values)):
                sums[row, kind, column] = _dot(weights, kind, values, column, count)


@kernel
def _resemblance(cosine: np.ndarray, time: np.ndarray, times: np.ndarray, usable: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` [KINDS, peers] with the peers' weights. An unknown time is close to nothing."""
    for peer in range(len(usable)):
        alike = _square(_square(max(cosine[peer], np.float32(0.1)))) if usable[peer] else ZERO
        out[0, peer], out[1, peer] = alike, _square(_square(_square(alike)))
    for peer in range(len(usable)):
        weeks, pauses = abs(time[0] - times[peer, 0]), _square(time[1] - times[peer, 1])
        out[2, peer] = ONE / _square(ONE + weeks) if usable[peer] & (weeks >= 0) else ZERO
        out[3, peer] = ONE / _square(ONE + pauses) if usable[peer] & (pauses >= 0) else ZERO


@kernel
def _outcomes(question_odds: float, odds: np.ndarray, correct: np.ndarray, picked: np.ndarray, out: np.ndarray) -> None:
    """Fill in the peers' residuals, the variances of those, and their wrong options."""
    for peer in range(len(correct)):
        p = ONE / (ONE + question_odds * odds[peer])
        out[1, peer], out[2, peer] = correct[peer] - p, p * (ONE - p)
    for option in range(len(out) - 4):
        for peer in range(len(picked)):
            out[4 + option, peer] = picked[peer] == option


@njit(inline="always")
def _dot(left: np.ndarray, line: int, right: np.ndarray, other_line: int, count: int) -> np.float32:
    total = ZERO
    for place in range(count):
        total += left[line, place] * right[other_line, place]
    return total


@kernel
def _square(value: np.float32) -> np.float32:
    """`**` would leave float32."""
    return value * value
