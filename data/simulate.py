"""Writes simulated answers with the truth behind them: a challenge in the Eedi layout, or a growing school."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .datasets import eedi_layout as layout
from .datasets.growing_school import draw_growing_school
from .datasets.responses import Answers, draw_answers, draw_minds, draw_questions, true_mastery
from .datasets.school import DAY, DAYS, OPTIONS, Classes, Timetable, draw_classes, draw_curriculum, draw_timetable

FEWEST_ANSWERS = 1_000
MOST_ANSWERS = 15_867_850
MARKER = Path("truth/simulation.json")


def simulate(answers: int, out: Path, seed: int = 0, wrong_keys: int = 0) -> None:
    """Write `answers` training answers and a quarter as many test rows to `out`, and the truth to `out/truth`.

    `wrong_keys` much-answered questions are marked against a wrong option. Planting them changes no student's
    choice. `out` must be new, empty or an earlier simulation, which is replaced.
    """
    with _simulating(answers, out := Path(out), seed):
        _simulate(answers, out, seed, wrong_keys)


def simulate_growing_school(answers: int, out: Path, seed: int = 0) -> None:
    """Write a school that keeps adding questions and students, who learn and forget.

    `out/train.csv` gets its first `answers` answers, and `out/later.csv` the next quarter as many, with their true
    probabilities. `out/truth/answers.parquet` has those of both. `out` is as for `simulate`.
    """
    with _simulating(answers, out := Path(out), seed):
        rows = draw_growing_school(answers + answers // 4, np.random.default_rng(seed))
        _mark(out, {"answers": answers, "seed": seed, "growing": True})
        rows.to_parquet(out / "truth/answers.parquet")
        rows[:answers].drop(columns="p_true").to_csv(out / "train.csv", index=False)
        rows[answers:].to_csv(out / "later.csv", index=False)


@contextmanager
def _simulating(answers: int, out: Path, seed: int) -> Iterator[None]:
    """Refuse what cannot be simulated or written."""
    if not FEWEST_ANSWERS <= answers <= MOST_ANSWERS:
        raise InputError(f"Cannot simulate {answers:,} answers. Ask for {FEWEST_ANSWERS:,} to {MOST_ANSWERS:,}.")
    if seed < 0:
        raise InputError(f"The seed {seed} is negative. Give 0 or more.")
    try:
        if out.exists() and not (out / MARKER).is_file() and (out.is_file() or any(out.iterdir())):
            raise InputError(f"{out} is in use, and is not an earlier simulation. Give --out a new or empty folder.")
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error}. Free some space, or give --out another folder.") from error


def _mark(out: Path, settings: dict[str, int]) -> None:
    """Record what `out` holds. A simulation of the other kind has other files, which a fit would read with ours."""
    marker = out / MARKER
    if marker.is_file() and ("growing" in marker.read_text()) != ("growing" in settings):
        raise InputError(f"{out} holds a simulation of another kind. Give --out a new or empty folder.")
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text(json.dumps(settings) + "\n")


def _simulate(training: int, out: Path, seed: int, wrong_keys: int) -> None:
    rng, key_rng = np.random.default_rng(seed).spawn(2)
    count = training + training // 4
    curriculum, classes = draw_curriculum(count, rng), draw_classes(count, rng)
    timetable = draw_timetable(count, curriculum, classes, rng)
    minds = draw_minds(curriculum, classes, rng)
    questions, answers = draw_answers(curriculum, timetable, minds, draw_questions(curriculum, rng), rng)
    recorded_key, reordered = _spoil_keys(questions.key, timetable, wrong_keys, key_rng)

    user_id = rng.permutation(len(classes.of_student)).astype(np.int32)
    question_id = rng.permutation(len(questions.key)).astype(np.int32)
    subject_id = 3 + rng.permutation(len(curriculum.subjects()))

    _mark(out, {"answers": training, "seed": seed, "wrong_keys": wrong_keys})
    pd.DataFrame(
        {
            "QuestionId": question_id,
            "difficulty": questions.difficulty,
            "discrimination": questions.discrimination,
            "guessing": questions.guessing,
            "key": questions.key + 1,
            "wrong_key": recorded_key != questions.key,
            "reordered": reordered,
        }
    ).to_parquet(out / "truth/questions.parquet")
    mastery = true_mastery(curriculum, timetable, minds, questions, answers)
    pd.DataFrame(
        {"UserId": user_id[mastery.student], "SubjectId": subject_id[mastery.subject], "mastery": mastery.mastery}
    ).to_parquet(out / "truth/mastery.parquet")

    rows = _record(timetable, classes, answers, recorded_key, reordered)
    rows["UserId"], rows["QuestionId"] = user_id[timetable.student], question_id[timetable.question]
    rows["AnswerId"] = rng.permutation(count).astype(np.int32)
    del timetable, answers, minds, mastery  # a gigabyte at full size
    rows = rows.sample(frac=1, random_state=rng, ignore_index=True)
    truth = ["AnswerId", "UserId", "QuestionId", *rows.filter(regex="^p_")]
    rows[truth].to_parquet(out / "truth/answers.parquet")
    layout.write_curriculum(out, curriculum, question_id, subject_id)
    layout.write_students(out, classes, user_id, rng)
    layout.write_answer_metadata(out, rows, rng)
    layout.write_answers(out, rows, training)


def _spoil_keys(
    key: np.ndarray, timetable: Timetable, wrong_keys: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each question's recorded key, and whether its options get reordered, which gives it a second key."""
    by_answers = np.argsort(-np.bincount(timetable.question, minlength=len(key)), kind="stable")
    popular, others = np.split(by_answers, [len(key) // 4])
    if not 0 <= wrong_keys <= len(popular):
        raise InputError(f"Cannot plant {wrong_keys:,} wrong keys. Ask for 0 to {len(popular):,}, or for more answers.")
    planted = rng.choice(popular, wrong_keys, replace=False)
    recorded = key.copy()
    recorded[planted] = (key[planted] + rng.integers(1, OPTIONS, wrong_keys)) % OPTIONS
    return recorded, np.isin(np.arange(len(key)), others[: len(key) // 2_000 + 1])


def _record(
    timetable: Timetable, classes: Classes, answers: Answers, recorded_key: np.ndarray, reordered: np.ndarray
) -> pd.DataFrame:
    """The answers as the platform keeps them. Late on, the options of a reordered question move along by one."""
    moved = reordered[timetable.question] & (answers.seconds > 0.75 * DAYS * DAY)
    key, group = recorded_key[timetable.question], classes.of_student[timetable.student]
    p_option = np.where(moved[:, None], np.roll(answers.p_option, 1, axis=1), answers.p_option)
    return pd.DataFrame(
        {
            "IsCorrect": (answers.option == key).astype(np.int8),
            "CorrectAnswer": (key + moved) % OPTIONS + 1,
            "AnswerValue": (answers.option + moved) % OPTIONS + 1,
            "seconds": answers.seconds,
            "Confidence": answers.confidence,
            "GroupId": group.astype(np.int32),
            "QuizId": timetable.quiz,
            "SchemeOfWorkId": classes.scheme[group].astype(np.float32),
            "p_correct": answers.p_option[np.arange(len(key)), key],
            **{f"p_option_{option + 1}": p_option[:, option] for option in range(OPTIONS)},
        }
    )
