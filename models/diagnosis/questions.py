"""The question table: how hard each question is, whom its options draw, and whether it looks faulty."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit

from ...data.log import UNKNOWN, AnswerLog, Catalog
from .classical import correlation, first_answers, outcome_matrix, point_biserials
from .irt import GRID, Curves, Posterior, fit_2pl, fit_pooled, outcome_codes
from .keys import key_probabilities

BAND = 0.3
BANDS = BAND * (np.arange(-10, 10) + 0.5)
"""The middle of each band of ability, relative to a question's students."""
CLEAR = 2.5
"""Strong students fail a question more if the trend is this many standard errors."""
WORTH_A_LOOK = 0.2
"""A key is flagged if it is wrong with this probability: a look costs less than marking a class wrongly."""
LEAST_SLOPE, FARTHEST = 0.1, 6.0


class ItemAnalysis(NamedTuple):
    table: pd.DataFrame  # a row for each question
    pooled: Curves  # fitted to all answers
    two_pl: Curves  # fitted to first answers
    pooled_ability: np.ndarray


def analyse_items(log: AnswerLog) -> ItemAnalysis:
    """Of a labelled log in timeline order."""
    pooled, posterior = fit_pooled(log)
    first = first_answers(log)
    two_pl, students = fit_2pl(first, pooled)
    return ItemAnalysis(_table(log, pooled, first, two_pl, students), pooled, two_pl, posterior.ability)


def _table(log: AnswerLog, pooled: Curves, first: AnswerLog, curves: Curves, students: Posterior) -> pd.DataFrame:
    catalog = log.catalog
    wrong, right = np.bincount(outcome_codes(log), minlength=2 * len(catalog.questions)).reshape(-1, 2).T
    by_band = _choices_by_band(first, curves, students)
    failed, passed = by_band[:, :-1].sum(axis=1), by_band[:, -1]
    asked, powers = (failed + passed).sum(axis=1), np.vander(BANDS, 3, increasing=True)
    varied = np.where(failed.any(axis=1) & passed.any(axis=1), 1, np.nan)  # or nothing tells strong from weak
    with_total, with_rest = point_biserials(outcome_matrix(first))
    columns = {
        "question": catalog.questions,
        "concepts": _concept_lists(catalog),
        "answers": wrong + right,
        "share_right": right / (wrong + right).clip(1),
        "difficulty": -pooled.easiness,
        "discrimination": curves.slope.clip(LEAST_SLOPE) * varied,
        "discrimination_se": np.sqrt(curves.variance[:, 0]) * varied,
        "irt_difficulty": (-curves.easiness / curves.slope.clip(LEAST_SLOPE)).clip(-FARTHEST, FARTHEST),
        "students": asked,
        "right": passed.sum(axis=1),
        "omitted": np.bincount(first.question[first.omitted], minlength=len(asked)),
        "point_biserial": with_total,
        "point_biserial_rest": with_rest,
        "strong_fail_more": correlation(failed @ powers, passed @ powers) * np.sqrt(asked) < -CLEAR,
    }
    if len(catalog.options):
        columns |= _option_columns(first, by_band)
    return pd.DataFrame(columns)[asked > 0].round(4).sort_values("question", key=naturally, ignore_index=True)


def naturally(labels: pd.Series) -> pd.Series:
    """A sort key that puts Q2 before Q10."""
    padded = labels.astype(str).str.replace(r"([0-9]+)", "0" * 18 + r"\1", regex=True)
    return padded.str.replace(r"0*([0-9]{19})", r"\1", regex=True).str.lower()


def _option_columns(log: AnswerLog, by_band: np.ndarray) -> dict[str, np.ndarray]:
    options, wrong = log.catalog.options, by_band[:, 1:-1]
    labels = np.array([*options, None])  # UNKNOWN picks the last
    keys = _count_options(log, np.where((log.key == UNKNOWN) & (log.correct == 1), log.option, log.key))
    rivals = key_probabilities(by_band[:, -1], wrong, BANDS)
    suspect = rivals.sum(axis=1) > WORTH_A_LOOK
    columns = {
        "key": labels[np.where(keys.any(axis=1), keys.argmax(axis=1), UNKNOWN)],
        "key_looks_wrong": suspect,
        "likely_key": labels[np.where(suspect, rivals.argmax(axis=1), UNKNOWN)],
        "p_key_wrong": rivals.sum(axis=1),
    }
    columns |= dict(zip("chose_" + options, _count_options(log, log.option).T, strict=True))
    picks = {
        name: wrong[..., side].sum(axis=2) / by_band[..., side].sum(axis=(1, 2)).clip(1)[:, None]
        for name, side in {"weak": BANDS < 0, "strong": BANDS > 0}.items()
    }
    return columns | {f"{name}_pick_{label}": picks[name][:, at] for at, label in enumerate(options) for name in picks}


def _count_options(log: AnswerLog, option: np.ndarray) -> np.ndarray:
    """[questions, options]: how many rows have each `option`."""
    questions, width = len(log.catalog.questions), len(log.catalog.options) + 1
    return np.bincount(log.question * width + option + 1, minlength=questions * width).reshape(-1, width)[:, 1:]


def _choices_by_band(log: AnswerLog, curves: Curves, students: Posterior) -> np.ndarray:
    """[questions, choices, BANDS] counts. The choices are: wrong without an option, each wrong option, and right."""
    takers = students.counts.sum(axis=1)
    questions = np.column_stack([curves.slope, curves.easiness, takers @ GRID / takers.sum(axis=1).clip(1)])
    counts = np.zeros((len(questions), len(log.catalog.options) + 2, len(BANDS)), np.int32)
    _count_choices(log.student, log.question, log.correct, log.option, students[:2], questions, counts)
    return counts


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _count_choices(
    student: np.ndarray,
    question: np.ndarray,
    correct: np.ndarray,
    option: np.ndarray,
    students: tuple,
    questions: np.ndarray,
    counts: np.ndarray,
) -> None:
    """An answer is taken out of its student's ability by a Newton step. Left in, it would vouch for its own key."""
    for row, own in enumerate(question):
        ability, variance = students[0][student[row]], students[1][student[row]]
        slope, easiness, usual_ability = questions[own, 0], questions[own, 1], questions[own, 2]
        p = 1 / (1 + np.exp(np.float32(-slope * ability - easiness)))
        ability -= slope * (correct[row] - p) * variance / max(1 - variance * slope**2 * p * (1 - p), 0.3)
        band = min(max(int((ability - usual_ability) / BAND + len(BANDS) / 2), 0), len(BANDS) - 1)
        counts[own, -1 if correct[row] else option[row] + 1, band] += 1


def _concept_lists(catalog: Catalog) -> list[str]:
    names = catalog.concepts.tolist()
    return [";".join(names[code] for code in own if code != UNKNOWN) for own in catalog.question_concepts.tolist()]
