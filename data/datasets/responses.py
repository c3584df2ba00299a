"""How simulated students answer: what they know, how they learn, and which wrong option draws them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.special import softmax

from .school import DAY, OPTIONS, PACK, Classes, Curriculum, Timetable

SHARE_CORRECT = 0.64
YEAR = 365 * DAY
MASTERY_BLOCK = 1_000_000  # pairs of student and question in memory at once


@dataclass(frozen=True)
class Questions:
    """A three-parameter logistic curve for each question, and the pull of each of its options."""

    difficulty: np.ndarray
    discrimination: np.ndarray
    guessing: np.ndarray
    key: np.ndarray
    pull: np.ndarray  # [questions, options]
    pull_on_strong: np.ndarray  # [questions, options]: how the pull changes with ability
    misconception: np.ndarray  # [questions, options]: which of the topic's misconceptions leads to the option

    def probability(self, question: np.ndarray, ability: np.ndarray) -> np.ndarray:
        logit = self.discrimination[question] * (ability - self.difficulty[question])
        knows = 0.5 + 0.5 * np.tanh(0.5 * logit)  # the logistic function, several times faster than expit
        return knows + (1 - knows) * self.guessing[question]


@dataclass(frozen=True)
class Minds:
    """What is hidden in each student."""

    ability: np.ndarray  # [students, skills], on the first day
    growth: np.ndarray  # ability gained in a year
    leaning: np.ndarray  # [students, topics, wrong options]: towards each of a topic's misconceptions
    habit: np.ndarray  # [students, options]: towards each letter

    def learned(self, student: np.ndarray, seconds: np.ndarray, practice: np.ndarray) -> np.ndarray:
        """The ability that time, and `practice` earlier answers on a topic, have added."""
        return (self.growth[student] * (seconds / YEAR) + 0.15 * np.log1p(practice / 10)).astype(np.float32)


@dataclass(frozen=True)
class Answers:
    """What happened on each row of a timetable.

    Time and confidence follow the true probability but not the outcome, so reading them cannot beat `p_option`.
    """

    p_option: np.ndarray  # [rows, options]
    option: np.ndarray
    seconds: np.ndarray  # since the first day
    confidence: np.ndarray


def _normal(rng: np.random.Generator, spread: float, *shape: int) -> np.ndarray:
    return spread * rng.standard_normal(shape, dtype=np.float32)


def draw_questions(curriculum: Curriculum, rng: np.random.Generator) -> Questions:
    count = len(curriculum.skills)
    key = rng.integers(OPTIONS, size=count, dtype=np.int8)
    wrong_rank = rng.permuted(np.tile(np.arange(OPTIONS - 1), (count, 1)), axis=1)
    misconception = np.zeros((count, OPTIONS), np.int8)
    misconception[np.arange(OPTIONS) != key[:, None]] = wrong_rank.ravel()
    return Questions(
        difficulty=np.repeat(curriculum.pack_level, PACK).astype(np.float32) + _normal(rng, 0.8, count),
        discrimination=1.3 * np.exp(_normal(rng, 0.3, count)),
        guessing=rng.beta(6, 28, count).astype(np.float32),
        key=key,
        pull=_normal(rng, 0.7, count, OPTIONS),
        pull_on_strong=_normal(rng, 0.25, count, OPTIONS),
        misconception=misconception,
    )


def draw_minds(curriculum: Curriculum, classes: Classes, rng: np.random.Generator) -> Minds:
    group = classes.of_student
    students, groups, topics = len(group), len(classes.level), len(curriculum.topic_area)
    overall = classes.level[group, None].astype(np.float32) + _normal(rng, 0.85, students, 1)
    by_area = overall + _normal(rng, 0.3, students, curriculum.areas)
    teaching = _normal(rng, 0.3, groups, topics)[group]
    by_topic = by_area[:, curriculum.topic_area] + teaching + _normal(rng, 0.3, students, topics)
    taught_leaning = _normal(rng, 0.3, groups, topics, OPTIONS - 1)[group]
    return Minds(
        ability=by_topic[:, curriculum.skill_topic] + _normal(rng, 0.2, students, len(curriculum.skill_topic)),
        growth=0.3 + _normal(rng, 0.25, students),
        leaning=taught_leaning + _normal(rng, 0.7, students, topics, OPTIONS - 1),
        habit=_normal(rng, 0.3, students, OPTIONS),
    )


def draw_answers(
    curriculum: Curriculum, timetable: Timetable, minds: Minds, questions: Questions, rng: np.random.Generator
) -> tuple[Questions, Answers]:
    """Sit every quiz. The questions come back shifted in difficulty, so that 64% of answers are right."""
    student, question = timetable.student, timetable.question
    topic = curriculum.question_topic[question]
    practice = pd.Series(topic).groupby([student, topic]).cumcount().to_numpy()
    form = _normal(rng, 0.4, timetable.sitting[-1] + 1)[timetable.sitting]  # a good or a bad day
    ability = minds.ability[student[:, None], curriculum.skills[question]].mean(axis=1)
    ability += minds.learned(student, timetable.start, practice) + form

    shift = _difficulty_shift(questions, question, ability)
    questions = replace(questions, difficulty=questions.difficulty + np.float32(shift))
    p_correct = questions.probability(question, ability)

    pull = questions.pull[question] + questions.pull_on_strong[question] * ability[:, None] + minds.habit[student]
    pull += minds.leaning[student[:, None], topic[:, None], questions.misconception[question]]
    is_key = np.arange(OPTIONS) == questions.key[question, None]
    pull[is_key] = -np.inf
    p_option = softmax(pull, axis=1) * (1 - p_correct[:, None])
    p_option[is_key] = p_correct
    option = (rng.random((len(student), 1)) > p_option[:, :-1].cumsum(axis=1)).sum(axis=1, dtype=np.int8)
    return questions, Answers(p_option, option, _draw_times(timetable, form, rng), _draw_confidence(p_correct, rng))


def _difficulty_shift(questions: Questions, question: np.ndarray, ability: np.ndarray) -> float:
    sample = slice(None, None, len(question) // 500_000 + 1)
    return brentq(
        lambda by: questions.probability(question[sample], ability[sample] - by).mean() - SHARE_CORRECT, -9, 9
    )


def _draw_times(timetable: Timetable, form: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A student who has a bad day rushes."""
    taken = np.minimum(24 * np.exp(0.8 * form + _normal(rng, 1.3, len(form))), 1800)
    elapsed = pd.Series(taken).groupby(timetable.sitting).cumsum().to_numpy()
    return timetable.start + elapsed.astype(np.int32)


def _draw_confidence(p_correct: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    confidence = 25 * np.round(4 * np.clip(p_correct + 0.12 + _normal(rng, 0.25, len(p_correct)), 0, 1))
    return np.where(rng.random(len(p_correct)) < 0.1, confidence, np.nan)


def true_mastery(
    curriculum: Curriculum, timetable: Timetable, minds: Minds, questions: Questions, answers: Answers
) -> pd.DataFrame:
    """For each subject that a student was set: their mean probability on all its questions, after their last answer.

    It is the probability of choosing the true key on a day that is neither good nor bad.
    """
    tags = curriculum.tags()
    tagged = csr_array((np.ones(len(tags), np.float32), (tags["subject"], tags["question"])))
    students, every_question = len(minds.growth), np.arange(len(questions.key))[:, None]
    was_set = csr_array(
        (np.ones(len(timetable.student), np.float32), (timetable.student, timetable.question)),
        shape=(students, len(every_question)),
    )
    last = np.zeros(students, answers.seconds.dtype)
    np.maximum.at(last, timetable.student, answers.seconds)
    practice = np.zeros((students, len(curriculum.topic_area)), np.int32)
    np.add.at(practice, (timetable.student, curriculum.question_topic[timetable.question]), 1)
    gained = minds.learned(np.arange(students)[:, None], last[:, None], practice)
    final_ability = minds.ability + gained[:, curriculum.skill_topic]

    def total_probability(ability: np.ndarray) -> np.ndarray:
        first, second = (ability.T.copy()[skill] for skill in curriculum.skills.T)
        return (tagged @ questions.probability(every_question, (first + second) / 2)).T

    blocks = np.array_split(final_ability, students * len(every_question) // MASTERY_BLOCK + 1)
    mastery = np.concatenate([total_probability(block) for block in blocks]) / tagged.sum(axis=1)
    student, subject = (was_set @ tagged.T).nonzero()
    return pd.DataFrame({"student": student, "subject": subject, "mastery": mastery[student, subject]})
