"""The question table: how hard each question is, whom its options draw, and whether it looks faulty."""

import numpy as np
import pandas as pd

from ...data.log import UNKNOWN, AnswerLog
from ...features.options import observed_keys
from .curves import GRID, Curves

CLEAR = 2.5
"""A flag needs a trend of this many standard errors."""


def question_table(log: AnswerLog, curves: Curves, posterior: np.ndarray) -> pd.DataFrame:
    """A row for each question of a labelled log. `posterior` is each student's, from `fit_curves`."""
    catalog, size = log.catalog, len(log.catalog.questions)
    answers = np.bincount(log.question, minlength=size)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(log.question, values, size) / answers.clip(1)

    ability = _ability_from_other_answers(log, curves, posterior)
    lead = ability - mean(ability)[log.question]
    variance = mean(lead**2)

    def trend(chosen: np.ndarray) -> np.ndarray:
        """How much stronger the students who did this are than the question's others, in standard errors."""
        share = mean(chosen)
        return mean(chosen * lead) * np.sqrt(answers / (share * (1 - share) * variance + 1e-9))

    right, strong = log.correct == 1, lead > 0
    right_trend, right_and_strong = trend(right), mean(right & strong)
    table = pd.DataFrame(
        {
            "question": catalog.questions,
            "concepts": [";".join(catalog.concepts[own[own != UNKNOWN]]) for own in catalog.question_concepts],
            "answers": answers,
            "share_right": mean(right),
            "difficulty": -curves.easiness,
            "discrimination": curves.slope,
            "strong_fail_more": right_trend < -CLEAR,
        }
    )
    if len(catalog.options):
        labels = np.array([*catalog.options, None])  # UNKNOWN picks the last
        keys, wrong_option, options = observed_keys(log), log.wrong_option, range(len(catalog.options))
        as_key = np.column_stack([mean(keys == option) for option in options])
        trends = np.column_stack([trend(wrong_option == option) for option in options])
        weak_picks, strong_picks = (
            np.column_stack([mean(side & (wrong_option == option)) for option in options]) for side in (~strong, strong)
        )
        # A wrong key: strong students prefer one other option to the key, and the more so the stronger they are.
        rival, best = trends.argmax(axis=1), trends.max(axis=1)
        preferred = strong_picks[np.arange(size), rival] > right_and_strong
        suspect = preferred & (best > 1) & (right_trend < 1) & ((best - right_trend) / np.sqrt(2) > 0.8 * CLEAR)
        table["key"] = labels[np.where(as_key.any(axis=1), as_key.argmax(axis=1), UNKNOWN)]
        table["key_looks_wrong"] = suspect
        table["likely_key"] = labels[np.where(suspect, rival, UNKNOWN)]
        strong_share = mean(strong)
        for option, label in enumerate(catalog.options):
            table[f"weak_pick_{label}"] = weak_picks[:, option] / (1 - strong_share).clip(1e-9)
            table[f"strong_pick_{label}"] = strong_picks[:, option] / strong_share.clip(1e-9)
    return table[answers > 0].round(4).reset_index(drop=True)


def _ability_from_other_answers(log: AnswerLog, curves: Curves, posterior: np.ndarray) -> np.ndarray:
    """For each row, its student's ability without it. Left in, a right answer would vouch for its own key."""
    mean = posterior @ GRID
    ability, doubt = mean[log.student], (posterior @ GRID**2 - mean**2)[log.student]
    surprise, information = curves.evidence(log, ability)
    return ability - surprise * doubt / (1 - doubt * information).clip(0.3)
