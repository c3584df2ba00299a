"""Find the tables that DATA stands for: one table, a folder with a train table, or the official Eedi layout."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ...errors import InputError
from .formats import TABLE_SUFFIXES, Source
from .tables import listed


@dataclass(frozen=True)
class Layout:
    train: Source
    test: list[Source] = field(default_factory=list)  # read one after another
    questions: Path | None = None
    students: Path | None = None
    subjects: Path | None = None
    answer_details: Path | None = None  # more columns for the training and test rows, by answer id
    official: bool = False


def find_layout(source: Path | pd.DataFrame) -> Layout:
    if isinstance(source, pd.DataFrame) or not (folder := source).is_dir():
        return Layout(source)
    if train := _table_in(folder, "train"):
        test, questions, students, subjects = (
            _table_in(folder, name) for name in ("test", "questions", "students", "subjects")
        )
        return Layout(train, [test] if test else [], questions, students, subjects)
    for data in (folder / "data", folder):
        if train := _table_in(data / "train_data", "train_task_1_2"):
            return _official_layout(data, train)
    raise InputError(
        f"{folder} holds neither train.csv nor the Eedi challenge's data/train_data/train_task_1_2.csv. "
        "Give a folder with one of them, or the path of a table."
    )


def _official_layout(data: Path, train: Path) -> Layout:
    kits = (folder / "starter_kit" / "submission_templates" for folder in (data, data.absolute().parent))
    templates = [path for kit in kits if (path := _table_in(kit, "submission_task_1_2"))]
    answers = [_table_in(data / "test_data", f"test_{part}_answers_task_1") for part in ("public", "private")]
    metadata = data / "metadata"
    return Layout(
        train,
        test=[path for path in templates[:1] or answers if path],
        questions=_table_in(metadata, "question_metadata_task_1_2"),
        students=_table_in(metadata, "student_metadata_task_1_2"),
        subjects=_table_in(metadata, "subject_metadata"),
        answer_details=_table_in(metadata, "answer_metadata_task_1_2"),
        official=True,
    )


def _table_in(folder: Path, stem: str) -> Path | None:
    names = {stem + suffix for suffix in TABLE_SUFFIXES}
    found = sorted(path for path in folder.glob("*") if path.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder} holds {listed(path.name for path in found)}. Keep one of them there.")
    return found[0] if found else None
