"""Find students who stand twice in a log under different ids, and notice answers that seem to stand twice.

Twins were set much the same questions, and agree on more outcomes than chance could explain. To find them without
comparing every pair, students are sorted several times by a random sample of their answers (a MinHash signature that
favours rare answers), and compared with their neighbours.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import expit, logit

from .codes import combined_codes, pair_codes
from .log import UNKNOWN, AnswerLog

ROUNDS = 48
SIGNATURE_LENGTH = 8
COMPARISONS_PER_ROUND = 100_000  # beyond this, each student is compared with two neighbours only
MIN_OVERLAP = 0.5  # of the longer history; twins who each lost a fifth of their rows have about 0.8
MAX_DISAGREEMENT = 0.02  # a twin that lost one attempt at a question may show the other
MIN_SHARED, MIN_SHARED_ON_EXAM = 15, 50
MARGIN_BITS = 8.0  # by how much the agreement must outweigh the number of pairs that could show it by chance
ECHO_ROWS = 200_000  # these are evidence enough
MIN_ECHOES = 20  # after right answers, and after wrong ones


class Histories(NamedTuple):
    """Answers sorted by student, then item."""

    starts: np.ndarray  # [students + 1]
    item: np.ndarray
    correct: np.ndarray
    option: np.ndarray
    surprise: np.ndarray  # of the outcome, in bits, given the item's and the student's means
    takers: np.ndarray  # [items]: how many students answered it


def find_twins(log: AnswerLog) -> np.ndarray:
    """For each student, the lowest code among the students whom they duplicate, or else their own."""
    original = np.arange(len(log.catalog.students), dtype=np.int32)
    histories = _histories(log, log.question)
    _link_twins(histories, original)
    if log.catalog.clock != "none" and len(histories.item) < 0.8 * log.labelled.sum():
        # Many questions were attempted again, and only their times tell the attempts apart.
        _link_twins(_histories(log, combined_codes(log.question, log.time)), original)
    while (original != original[original]).any():
        original = original[original]
    return original


def repeats_are_echoes(log: AnswerLog) -> bool:
    """Whether the attempts that no time tells apart nearly always repeat the outcome, right or wrong, as copies do."""
    log = log.take(np.flatnonzero(log.labelled)[:ECHO_ROWS])
    _, first, tie = np.unique(combined_codes(pair_codes(log), log.time), return_index=True, return_inverse=True)
    again = first[tie] != np.arange(len(log))
    before, after = log.correct[first[tie]][again], log.correct[again]
    return all(
        (before == outcome).sum() >= MIN_ECHOES and (after[before == outcome] != outcome).mean() <= MAX_DISAGREEMENT
        for outcome in (0, 1)
    )


def _histories(log: AnswerLog, item: np.ndarray) -> Histories:
    """The labelled answers to the items that a student met just once."""
    pairs = log.student.astype(np.int64) << 32 | item
    rows = np.argsort(pairs)
    differs = np.diff(pairs[rows], prepend=-1, append=-1) != 0
    rows = rows[differs[:-1] & differs[1:] & log.labelled[rows]]
    student, item, correct = log.student[rows], item[rows].astype(np.int32), log.correct[rows]

    def mean_logit(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return logit((np.bincount(codes, values) + 1) / (np.bincount(codes) + 2)).astype(np.float32)[codes]

    ease = mean_logit(item, correct)
    odds = ease + mean_logit(student, correct) - mean_logit(student, expit(ease))
    surprise = -np.log2(expit(np.where(correct == 1, odds, -odds)))
    starts = np.searchsorted(student, np.arange(len(log.catalog.students) + 1))
    return Histories(starts, item, correct, log.option[rows], surprise, np.bincount(item))


def _link_twins(histories: Histories, original: np.ndarray) -> None:
    students = np.flatnonzero(np.diff(histories.starts) >= MIN_SHARED)
    if len(students) < 2:
        return
    token = histories.item * 2 + histories.correct
    frequency = np.bincount(token)
    neighbours = max(2, COMPARISONS_PER_ROUND // len(students))
    random = np.random.default_rng(0)
    for _ in range(ROUNDS):
        # An answer that nobody else gave cannot lead to a twin.
        priority = np.where(frequency > 1, random.exponential(size=len(frequency)) * frequency, np.inf)
        signatures = _signatures(histories.starts, students, token, priority)
        order = np.lexsort(signatures.T[::-1])
        _link_neighbours(histories, students[order], signatures[order, 0], neighbours, original)


@njit(cache=True)
def _signatures(starts: np.ndarray, students: np.ndarray, token: np.ndarray, priority: np.ndarray) -> np.ndarray:
    """The lowest priorities among each student's answers, in order."""
    signatures = np.full((len(students), SIGNATURE_LENGTH), np.inf)
    for at, student in enumerate(students):
        lowest = signatures[at]
        for row in range(starts[student], starts[student + 1]):
            value, place = priority[token[row]], SIGNATURE_LENGTH - 1
            if value < lowest[place]:
                while place and value < lowest[place - 1]:
                    lowest[place] = lowest[place - 1]
                    place -= 1
                lowest[place] = value
    return signatures


@njit(cache=True)
def _link_neighbours(
    histories: Histories, students: np.ndarray, bucket: np.ndarray, neighbours: int, original: np.ndarray
) -> None:
    for at in range(len(students)):
        for other in range(at + 1, min(at + 1 + neighbours, len(students))):
            if bucket[other] != bucket[at] or bucket[at] == np.inf:
                break
            a, b = _root(original, students[at]), _root(original, students[other])
            if a != b and _are_twins(histories, students[at], students[other], len(students)):
                original[max(a, b)] = min(a, b)


@njit(cache=True)
def _root(original: np.ndarray, student: int) -> int:
    while original[student] != student:
        student = original[student]
    return student


@njit(cache=True)
def _are_twins(histories: Histories, first: int, second: int, students: int) -> bool:
    starts, item, correct, option, surprise, takers = histories
    a, a_end, b, b_end = starts[first], starts[first + 1], starts[second], starts[second + 1]
    needed = max(MIN_SHARED, MIN_OVERLAP * max(a_end - a, b_end - b))
    tolerated = int(MAX_DISAGREEMENT * min(a_end - a, b_end - b))
    shared, bits, rivals = 0, 0.0, students
    while a < a_end and b < b_end:
        if tolerated < 0 or shared + min(a_end - a, b_end - b) < needed:
            return False
        if item[a] < item[b]:
            a += 1
        elif item[a] > item[b]:
            b += 1
        else:
            if correct[a] == correct[b] and (option[a] == option[b] or min(option[a], option[b]) == UNKNOWN):
                bits += min(surprise[a], surprise[b])
            else:
                tolerated -= 1
                bits += np.log2(MAX_DISAGREEMENT)
            shared, rivals = shared + 1, min(rivals, takers[item[a]])
            a, b = a + 1, b + 1
    if 2 * rivals > students:  # most students were set these very questions
        needed = max(needed, MIN_SHARED_ON_EXAM)
    return tolerated >= 0 and shared >= needed and bits >= np.log2(students * rivals) + MARGIN_BITS
