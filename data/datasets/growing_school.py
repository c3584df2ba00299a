"""A simulated school that keeps adding questions and students, who learn and forget.

Students come and leave, and questions are released and retired, at steady rates. So after the first few months one
stretch of the calendar is like the next, and a backtest should tell how later forecasts will score.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from ..codes import occurrence
from ..log import UNKNOWN
from .school import DAY

FIRST_DAY = pd.Timestamp("2023-01-02")
DAYS = 365
CONCEPTS = 16
SITTINGS, SITTING_LENGTH = 5, 8  # means: for a student, and in answers
ANSWERS_PER_QUESTION = 30
SHELF_LIFE = 120  # days from a question's release to its retirement
REVIEW_SHARE = 0.25


def draw_growing_school(answers: int, rng: np.random.Generator) -> pd.DataFrame:
    """Exactly `answers` rows over about a year, in order of time. `p_true` is what each outcome was drawn from."""
    rows = _draw_sittings(answers, rng)
    rows["question"] = _set_questions(rows, max(answers / ANSWERS_PER_QUESTION, 200) / DAYS, rng)
    rows = rows.sort_values("day", kind="stable", ignore_index=True).head(answers)
    probability, correct = _answer(rows, rng)
    return pd.DataFrame(
        {
            "student": "s" + rows.student.astype(str),
            "question": "q" + rows.question.astype(str),
            "concept": "c" + (rows.question % CONCEPTS).astype(str),
            "time": FIRST_DAY + pd.to_timedelta((rows.day * DAY).round(), "s"),
            "correct": correct.astype(np.int8),
            "p_true": probability.round(6),
        }
    )


def _draw_sittings(answers: int, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each answer, by student and time: more than `answers`, so that the calendar can be cut short."""
    in_a_year = answers / (SITTINGS * SITTING_LENGTH)
    students = int(1.25 * in_a_year) + 100
    joins = rng.exponential(DAYS / in_a_year, students).cumsum()
    student = np.repeat(np.arange(students), rng.geometric(1 / SITTINGS, students))
    pauses = pd.Series(np.ceil(rng.lognormal(1.2, 0.9, len(student))))
    start = np.floor(joins[student]) + pauses.groupby(student).cumsum() + rng.uniform(8, 20, len(student)) / 24
    sitting = np.repeat(np.arange(len(student)), 1 + rng.poisson(SITTING_LENGTH - 1, len(student)))
    seconds = pd.Series(rng.lognormal(3.5, 0.7, len(sitting)).clip(2, 600)).groupby(sitting).cumsum()
    day = start.to_numpy()[sitting] + seconds / DAY
    return pd.DataFrame({"student": student[sitting], "sitting": sitting, "day": day})


def _set_questions(rows: pd.DataFrame, released_a_day: float, rng: np.random.Generator) -> np.ndarray:
    """A sitting is on one concept and favours recent questions. It also reviews 1, 2 or 4 sittings back."""
    student, sitting = rows.student.to_numpy(), rows.sitting.to_numpy()
    first_row, length = np.unique(sitting, return_index=True, return_counts=True)[1:]
    concept = (student + rng.geometric(0.5, len(length))[sitting]) % CONCEPTS  # each student has a few favourites
    release_day = rows.day.to_numpy() + SHELF_LIFE - rng.triangular(0, 0, SHELF_LIFE, len(rows))
    question = (release_day * released_a_day / CONCEPTS).astype(int) * CONCEPTS + concept

    earlier = (sitting - 2 ** rng.integers(3, size=len(rows))).clip(0)
    source = first_row[earlier] + rng.integers(length[earlier])
    reviews = (rng.random(len(rows)) < REVIEW_SHARE) & (student[source] == student) & (earlier < sitting)
    while (question[source] != question)[reviews].any():  # a review may itself be reviewed
        question[reviews] = question[source[reviews]]
    return question


def retention(days: np.ndarray, stability: np.ndarray | float) -> np.ndarray:
    """Power-law forgetting: the share of a memory that is left after `days`."""
    return (1 + days / stability) ** -0.5


def _answer(rows: pd.DataFrame, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each row's true probability and outcome. A student recalls the answer, or works it out, or guesses; or slips."""
    student, sitting, question, day = (rows[name].to_numpy() for name in ("student", "sitting", "question", "day"))
    students, questions, concept = student.max() + 1, question.max() + 1, question % CONCEPTS
    difficulty = rng.normal(0.3, 1, questions) + rng.normal(0, 0.3, CONCEPTS)[np.arange(questions) % CONCEPTS]
    discrimination, guessing = rng.lognormal(0.15, 0.35, questions), rng.beta(4, 18, questions)
    talent = 0.6 * rng.standard_t(5, (students, 1)) + rng.normal(0, 0.4, (students, CONCEPTS))
    learning_rate, slipping = rng.gamma(3, 0.1, students), rng.beta(2, 40, students)
    form = rng.normal(0, 0.3, sitting.max() + 1)[sitting] - 0.02 * occurrence(sitting)  # good days, and tiring

    previous = rows.index.to_series().groupby([student, question]).shift(fill_value=UNKNOWN).to_numpy()
    practice, practised_on = np.zeros((2, students, CONCEPTS))
    probability, stability, correct = np.zeros(len(rows)), np.ones(len(rows)), np.zeros(len(rows), bool)
    for now in rows.groupby(occurrence(student)).indices.values():  # every student's first answer, then their second
        who, what, skill, last = student[now], question[now], (student[now], concept[now]), previous[now]
        practice[skill] *= retention(day[now] - practised_on[skill], 3.0)
        ability = talent[skill] + learning_rate[who] * np.log1p(practice[skill]) + form[now]
        solves = expit(discrimination[what] * (ability - difficulty[what]))
        days_since = np.where(last == UNKNOWN, np.inf, day[now] - day[last])
        recalls = 0.8 * retention(days_since, stability[last])
        knows = recalls + (1 - recalls) * solves
        probability[now] = knows * (1 - slipping[who]) + (1 - knows) * guessing[what]
        correct[now] = rng.random(len(now)) < probability[now]
        # The spacing effect: a success strengthens a memory the more, the more it had faded. A failure starts anew.
        strengthened = np.where(last == UNKNOWN, 2.0, stability[last] * (1 + 4 * (1 - recalls)))
        stability[now] = np.where(correct[now], strengthened, 0.5)
        practice[skill] += 1
        practised_on[skill] = day[now]
    return probability, correct
