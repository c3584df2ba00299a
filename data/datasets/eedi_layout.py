"""Writes simulated tables with the official Eedi layout's file names, spelling and quirks."""

from pathlib import Path

import numpy as np
import pandas as pd

from .school import Classes, Curriculum

FIRST_DAY = np.datetime64("2018-09-01T00:00:00")
ROW_IDS = ["QuestionId", "UserId", "AnswerId"]


def write_answers(out: Path, rows: pd.DataFrame, training: int) -> None:
    """The first `training` rows, then the rest as the private and public test files and the template."""
    train, test = rows.iloc[:training], rows.iloc[training:].reset_index(drop=True)
    labels = ["IsCorrect", "CorrectAnswer", "AnswerValue"]
    _write(train[[*ROW_IDS, *labels]], out / "data/train_data/train_task_1_2.csv")
    _write(test[ROW_IDS], out / "starter_kit/submission_templates/submission_task_1_2.csv", index=True)
    for name, half in {"private": test.iloc[: len(test) // 2], "public": test.iloc[len(test) // 2 :]}.items():
        for task, label in {1: "IsCorrect", 2: "AnswerValue"}.items():
            _write(half[[*ROW_IDS, label]], out / f"data/test_data/test_{name}_answers_task_{task}.csv")


def write_answer_metadata(out: Path, rows: pd.DataFrame, rng: np.random.Generator) -> None:
    """Training and test rows in an order of their own, with float ids, and a few more rows that have no id."""
    picked = rng.permutation(len(rows) + 3)
    table = rows[["AnswerId", "seconds", "Confidence", "GroupId", "QuizId", "SchemeOfWorkId"]].take(picked % len(rows))
    table["AnswerId"] = np.where(picked < len(rows), table["AnswerId"], np.nan)
    codes, minutes = pd.factorize(table.pop("seconds") // 60)
    table.insert(1, "DateAnswered", pd.Categorical.from_codes(codes, _spell(FIRST_DAY + 60 * minutes.to_numpy())))
    _write(table, out / "data/metadata/answer_metadata_task_1_2.csv")


def write_students(out: Path, classes: Classes, user_id: np.ndarray, rng: np.random.Generator) -> None:
    count = len(user_id)
    months_older = np.round(24 * classes.level[classes.of_student] + rng.uniform(-6, 6, count)).astype(int)
    birth = np.datetime64("2005-09") - months_older
    birth[:2] = np.array(["1756-01", "9999-01"], "datetime64[M]")
    known = (rng.random(count) > 0.32) | (np.arange(count) < 2)
    table = pd.DataFrame(
        {
            "UserId": user_id,
            "Gender": rng.choice(4, count, p=[0.235, 0.394, 0.37, 0.001]),
            "DateOfBirth": np.where(known, _spell(birth), ""),
            "PremiumPupil": rng.choice([np.nan, 0, 1], count, p=[0.71, 0.215, 0.075]),
        }
    )
    _write(table.sample(frac=1, random_state=rng), out / "data/metadata/student_metadata_task_1_2.csv")


def write_curriculum(out: Path, curriculum: Curriculum, question_id: np.ndarray, subject_id: np.ndarray) -> None:
    """Subject ids are shuffled, so a question's list, which is sorted by id, is not in tree order."""
    tree = curriculum.subjects()
    parent_id = tree["parent"].map(dict(enumerate(subject_id))).astype("Int64")
    subjects = pd.DataFrame({"SubjectId": subject_id, "Name": tree.name, "ParentId": parent_id, "Level": tree.level})
    path = out / "data/metadata/subject_metadata.csv"
    _write(subjects.sort_values("SubjectId"), path, na_rep="NULL", encoding="utf-8-sig")

    tags = curriculum.tags()
    lists = pd.Series(subject_id[tags["subject"]]).groupby(question_id[tags["question"]]).agg(sorted)
    questions = pd.DataFrame({"QuestionId": lists.index, "SubjectId": lists.to_numpy()})
    _write(questions, out / "data/metadata/question_metadata_task_1_2.csv")


def _spell(dates: np.ndarray) -> pd.Index:
    return pd.Index(np.datetime_as_string(dates, unit="ms")).str.replace("T", " ")


def _write(table: pd.DataFrame, path: Path, index: bool = False, na_rep: str = "", encoding: str = "utf-8") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=index, na_rep=na_rep, encoding=encoding, lineterminator="\r\n")
