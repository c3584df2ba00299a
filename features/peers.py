"""How similar students fared on the row's question: those set the same questions, answering at the same time, or
pausing as long afterwards.

Fill mode only, and only students of other folds.
"""

import numpy as np
from numba import njit

from ..data.log import UNKNOWN, AnswerLog
from ..data.timeline import Timeline
from .arrays import Columns, lookup
from .sequence import seconds_since_last

MOST_PEERS = 384
KINDS = ("alike", "very_alike", "same_week", "same_pause")
KIND_COUNT = len(KINDS)


def answer_times(timeline: Timeline) -> np.ndarray:
    """[rows, 2]: the date and the pause that follows, each in units within which two answers count as close."""
    pause = np.append(seconds_since_last(timeline)[1:], np.nan)
    return np.column_stack([timeline.moment / (7 * 86_400), np.log1p(pause) / 0.4]).astype(np.float32)


def fit_peers(log: AnswerLog, fold: np.ndarray, profile: np.ndarray, times: np.ndarray) -> Columns:
    """A sample of each question's labelled answers, and the profile of each student."""
    shuffled = np.random.default_rng(0).permutation(len(log))
    rows = shuffled[np.argsort(log.question[shuffled], kind="stable")]
    counts = np.bincount(log.question, minlength=len(log.catalog.questions))
    rows = rows[np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts) < MOST_PEERS]
    return {
        "bounds": np.append(0, np.cumsum(np.minimum(counts, MOST_PEERS))),
        "student": log.student[rows],
        "fold": fold[rows],
        "correct": log.correct[rows],
        "wrong_option": log.wrong_option[rows],
        "times": times[rows],
        "profile": profile,
    }


def peer_columns(
    tables: Columns,
    ability: np.ndarray,
    timeline: Timeline,
    fold: np.ndarray,
    easiness: np.ndarray,
    profile: np.ndarray,
    wanted: np.ndarray,
) -> tuple[Columns, np.ndarray]:
    """The peers' residuals, and their weighted counts of wrong options [rows, KINDS, options]."""
    log, times = timeline.log, answer_times(timeline)
    sums = np.zeros((len(log), KIND_COUNT, 4 + len(log.catalog.options)), np.float32)
    question = np.where(wanted, log.question, UNKNOWN)
    first, stop = lookup(tables["bounds"][:-1], question, 0), lookup(tables["bounds"][1:], question, 0)
    peers = tuple(tables[name] for name in ("student", "fold", "correct", "wrong_option", "times", "profile"))
    odds = np.exp(-ability).astype(np.float32)
    _weigh(first, stop, fold, np.exp(-easiness).astype(np.float32), times, profile, peers, odds, ability, sums)
    columns: Columns = {}
    for place, kind in enumerate(KINDS):
        mass, residual, weight, able = sums[:, place, :4].T
        columns |= {kind: residual / (weight + 1), f"{kind}_ability": able / (mass + 1), f"{kind}_mass": np.log1p(mass)}
    return columns, sums[:, :, 4:]


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _weigh(
    first: np.ndarray,
    stop: np.ndarray,
    fold: np.ndarray,
    question_odds: np.ndarray,
    times: np.ndarray,
    profile: np.ndarray,
    peers: tuple,
    student_odds: np.ndarray,
    ability: np.ndarray,
    sums: np.ndarray,
) -> None:
    student, peer_fold, correct, wrong_option, peer_times, peer_profile = peers
    for row in range(len(first)):
        for peer in range(first[row], stop[row]):
            if peer_fold[peer] == fold[row]:
                continue
            who, cosine = student[peer], np.float32(0)
            for axis in range(profile.shape[1]):
                cosine += profile[row, axis] * peer_profile[who, axis]
            alike = max(float(cosine), 0.1) ** 4
            weeks, pauses = abs(times[row, 0] - peer_times[peer, 0]), abs(times[row, 1] - peer_times[peer, 1])
            same_week = 1 / (1 + weeks) ** 2 if weeks >= 0 else 0.0
            same_pause = 1 / (1 + pauses**2) ** 2 if pauses >= 0 else 0.0
            chance = 1 / (1 + question_odds[row] * student_odds[fold[row], who])
            for kind, weight in enumerate((alike, alike**8, same_week, same_pause)):
                sums[row, kind, 0] += weight
                sums[row, kind, 1] += weight * (correct[peer] - chance)
                sums[row, kind, 2] += weight * chance * (1 - chance)
                sums[row, kind, 3] += weight * ability[fold[row], who]
                if wrong_option[peer] != UNKNOWN:
                    sums[row, kind, 4 + wrong_option[peer]] += weight
