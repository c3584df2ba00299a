"""The simulated school: its subjects, questions and classes, and who sits which quiz when."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FULL_ROWS = 19_834_813  # the challenge's training and test rows together
OPTIONS = 4
PACK = 12  # questions come in packs on one topic, and a quiz draws on one pack
MOST_QUIZZES = 320  # for one class
DAY = 86_400
DAYS = 600
ROOTS = ["Mathematics", "Sciences"]
AREAS = ["Counting", "Equations", "Shapes", "Chance", "Curves", "Proof", "Measuring", "Networks", "Logic", "Forces"]


def scaled(full: int, rows: int, power: float, least: int) -> int:
    """One of the challenge's counts at a smaller size. A power near 1 keeps the answers per item high."""
    return max(least, round(full * (rows / FULL_ROWS) ** power))


@dataclass(frozen=True)
class Curriculum:
    """A tree of roots, areas, topics and skills, and the questions on it."""

    topic_area: np.ndarray
    skill_topic: np.ndarray
    skills: np.ndarray  # [questions, 2]: most questions have the same skill twice
    pack_level: np.ndarray  # how hard each pack is

    @property
    def question_topic(self) -> np.ndarray:
        return self.skill_topic[self.skills[:, 0]]

    @property
    def areas(self) -> int:
        return int(self.topic_area.max()) + 1

    def subjects(self) -> pd.DataFrame:
        """The tree as a table whose index numbers the subjects. The last area has a root to itself."""
        tree: list[tuple[str, int | None, int]] = [(name, None, 0) for name in ROOTS]
        first_area = len(tree)
        tree += [(AREAS[area], int(area == self.areas - 1), 1) for area in range(self.areas)]
        first_topic = len(tree)
        tree += [(f"{AREAS[area]}, unit {n + 1}", first_area + area, 2) for n, area in enumerate(self.topic_area)]
        for n, topic in enumerate(first_topic + self.skill_topic):
            tree.append((f"{tree[topic][0]}, skill {n + 1}", topic, 3))
        return pd.DataFrame(tree, columns=["name", "parent", "level"]).astype({"parent": "Int64"})

    def tags(self) -> pd.DataFrame:
        """One row for each question and each subject that it belongs to, at every level."""
        parent = self.subjects()["parent"].to_numpy(int, na_value=-1)
        levels = list(len(parent) - len(self.skill_topic) + self.skills.T)
        for _ in range(3):
            levels.append(parent[levels[-1]])
        question = np.tile(np.arange(len(self.skills)), len(levels))
        return pd.DataFrame({"question": question, "subject": np.concatenate(levels)}).drop_duplicates()


@dataclass(frozen=True)
class Classes:
    """Who is taught together. A stronger class is older, and is set harder quizzes."""

    of_student: np.ndarray
    level: np.ndarray
    scheme: np.ndarray  # NaN for a class that follows no scheme of work


@dataclass(frozen=True)
class Timetable:
    """One row per answer, by student and then in the order set. No student meets a question twice."""

    student: np.ndarray
    question: np.ndarray
    quiz: np.ndarray
    sitting: np.ndarray  # numbers one student's go at one quiz
    start: np.ndarray  # when the sitting began, in seconds since the first day


def draw_curriculum(rows: int, rng: np.random.Generator) -> Curriculum:
    packs = scaled(27_613 // PACK, rows, 0.7, least=8)
    topics = scaled(69, rows, 0.3, least=4)
    skills_per_topic = scaled(308, rows, 0.35, least=2 * topics) / topics
    topic_area = np.arange(topics) * scaled(len(AREAS), rows, 0.17, least=2) // topics
    skill_topic = np.arange(round(skills_per_topic * topics)) // skills_per_topic
    skill_topic = skill_topic.astype(int)

    topic = np.repeat(np.arange(packs) % topics, PACK)
    first_skill, choices = np.searchsorted(skill_topic, topic), np.bincount(skill_topic)[topic]
    turn = np.arange(len(topic))  # taking turns leaves no skill without a question
    has_second_skill = rng.random(len(topic)) < 0.09
    skills = np.column_stack([first_skill + turn % choices, first_skill + (turn + has_second_skill) % choices])
    return Curriculum(topic_area, skill_topic, skills, pack_level=rng.normal(0, 0.5, packs))


def draw_classes(rows: int, rng: np.random.Generator) -> Classes:
    students, classes = scaled(118_971, rows, 0.85, least=30), scaled(11_844, rows, 0.85, least=4)
    of_student = rng.choice(classes, students, p=rng.dirichlet(np.full(classes, 3.0)))
    scheme = rng.integers(scaled(58, rows, 0.4, least=2), size=classes).astype(float)
    scheme[::2] = np.nan
    return Classes(of_student, level=rng.normal(0, 0.5, classes), scheme=scheme)


def draw_timetable(rows: int, curriculum: Curriculum, classes: Classes, rng: np.random.Generator) -> Timetable:
    """Exactly `rows` answers. Nothing here depends on an outcome."""
    packs = len(curriculum.pack_level)
    quizzes = scaled(17_305, rows, 0.8, least=packs)
    quiz_length = np.where(rng.random(quizzes) < 0.8, 10, rng.integers(5, PACK + 1, quizzes))
    quiz_questions = rng.permuted(np.arange(packs * PACK).reshape(packs, PACK)[np.arange(quizzes) % packs], axis=1)

    students = pd.DataFrame({"student": np.arange(len(classes.of_student)), "group": classes.of_student})
    homework = _set_homework(rows, curriculum, classes, quiz_length, rng)
    sittings = _turn_up(rows, students.merge(homework, on="group"), rng)

    sitting = np.repeat(np.arange(len(sittings), dtype=np.int32), sittings["length"])
    position = np.arange(rows) - np.searchsorted(sitting, sitting)
    student, quiz, start = (sittings[name].to_numpy(np.int32)[sitting] for name in ("student", "quiz", "start"))
    return Timetable(student, quiz_questions[quiz, position].astype(np.int32), quiz, sitting, start)


def _set_homework(
    rows: int, curriculum: Curriculum, classes: Classes, quiz_length: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """The quizzes that each class is set, from different packs, and the day of each: more than will be done."""
    packs, groups = len(curriculum.pack_level), len(classes.level)
    class_size = np.bincount(classes.of_student, minlength=groups)
    popularity = 1.5 * np.minimum(rng.normal(size=packs), 1.2)
    mismatch = np.abs(classes.level[:, None] - curriculum.pack_level)
    preferred = np.argsort(mismatch - popularity - rng.gumbel(size=mismatch.shape), axis=1)
    versions = (len(quiz_length) - 1 - preferred) // packs + 1
    quiz = preferred + packs * rng.integers(versions)

    workload = 0.1 * np.exp(0.6 * rng.normal(size=groups) + rng.exponential(0.45, groups))
    answers_so_far = quiz_length[quiz].cumsum(axis=1)
    while True:
        load = np.minimum(np.ceil(workload), min(packs, MOST_QUIZZES)).astype(int)
        if class_size @ answers_so_far[np.arange(groups), load - 1] >= 1.3 * rows:
            break
        workload *= 1.02

    group, rank = np.nonzero(np.arange(packs) < load[:, None])
    first_day = rng.integers(DAYS // 2, size=groups)
    quiz = quiz[group, rank]
    day = rng.integers(first_day[group], DAYS)
    return pd.DataFrame({"group": group, "quiz": quiz, "length": quiz_length[quiz], "day": day})


def _turn_up(rows: int, homework: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The homework that gets done, keenest first until there are `rows` answers, and when each sitting starts."""
    diligence = rng.lognormal(0, 0.4, homework["student"].max() + 1)
    done = homework.iloc[np.argsort(rng.random(len(homework)) / diligence[homework["student"]])]
    room = rows - done["length"].cumsum().shift(fill_value=0)
    done = done.assign(length=np.minimum(done["length"], room))[room > 0]
    days_late = rng.geometric(0.5, len(done)) - 1
    start = (done["day"] + days_late) * DAY + rng.integers(8 * 3600, 21 * 3600, len(done))
    return done.assign(start=start).sort_values(["student", "start"])
