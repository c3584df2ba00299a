"""Find the tables that DATA stands for: one table, a folder of tables, or the official Eedi layout."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ...errors import InputError
from .formats import TABLE_SUFFIXES, Source
from .tables import listed

QUESTION_STEMS = ("items", "key", "keys", "answer_key", "answer-key", "q", "qmatrix", "q_matrix", "q-matrix")
"""Tables that together stand in for questions.csv."""
NOT_ANSWERS = {"test", "questions", "students", "subjects", "readme", "license", *QUESTION_STEMS}


@dataclass(frozen=True)
class Layout:
    train: Source  # a folder stands for its `answer_files`
    test: list[Source] = field(default_factory=list)  # read one after another
    questions: list[Path] = field(default_factory=list)
    students: Path | None = None
    subjects: Path | None = None
    answer_details: Path | None = None  # more columns for the training and test rows, by answer id
    official: bool = False


def find_layout(source: Path | pd.DataFrame) -> Layout:
    if isinstance(source, pd.DataFrame) or not (folder := source).is_dir():
        return Layout(source)
    tables = _tables_in(folder)
    train = _only(tables, "train")
    for data in () if train else (folder / "data", folder):
        if official := _table_in(data / "train_data", "train_task_1_2"):
            return _official_layout(data, official)
    train = train or next((own for own in (folder, folder / "KT1") if answer_files(own)), None)
    if not train:
        raise InputError(
            f"{folder} holds neither train.csv, nor other tables of answers, nor the Eedi challenge's "
            "data/train_data/train_task_1_2.csv. Give a folder with one of them, or the path of a table."
        )
    test, students, subjects = (_only(tables, stem) for stem in ("test", "students", "subjects"))
    return Layout(train, [test] if test else [], _question_tables(tables, train), students, subjects)


def answer_files(folder: Path) -> list[Path]:
    return [path for stem, paths in _tables_in(folder).items() if stem not in NOT_ANSWERS for path in paths]


def stem_of(path: Path) -> str:
    """The name without its suffix, be that `.csv` or `.csv.gz`."""
    return (path.stem if path.suffix.lower() == ".gz" else path.name).rsplit(".", 1)[0]


def _question_tables(tables: dict[str, list[Path]], train: Path) -> list[Path]:
    if path := _only(tables, "questions"):
        return [path]
    # EdNet keeps its questions in a folder beside that of its students.
    if train.name == "KT1" and (path := _table_in(train.parent / "contents", "questions")):
        return [path]
    return [path for stem in QUESTION_STEMS if (path := _only(tables, stem))]


def _official_layout(data: Path, train: Path) -> Layout:
    kits = (folder / "starter_kit" / "submission_templates" for folder in (data, data.absolute().parent))
    templates = [path for kit in kits if (path := _table_in(kit, "submission_task_1_2"))]
    answers = [_table_in(data / "test_data", f"test_{part}_answers_task_1") for part in ("public", "private")]
    metadata = data / "metadata"
    return Layout(
        train,
        test=[path for path in templates[:1] or answers if path],
        questions=[path] if (path := _table_in(metadata, "question_metadata_task_1_2")) else [],
        students=_table_in(metadata, "student_metadata_task_1_2"),
        subjects=_table_in(metadata, "subject_metadata"),
        answer_details=_table_in(metadata, "answer_metadata_task_1_2"),
        official=True,
    )


def _tables_in(folder: Path) -> dict[str, list[Path]]:
    """By stem in lower case. Hidden files and Excel's lock files are no tables."""
    tables: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*"), key=str):
        if path.name.lower().endswith(TABLE_SUFFIXES) and not path.name.startswith((".", "~$")):
            tables.setdefault(stem_of(path).lower(), []).append(path)
    return tables


def _table_in(folder: Path, stem: str) -> Path | None:
    return _only(_tables_in(folder), stem)


def _only(tables: dict[str, list[Path]], stem: str) -> Path | None:
    found = tables.get(stem, [])
    if len(found) > 1:
        raise InputError(f"{found[0].parent} holds {listed(path.name for path in found)}. Keep one of them there.")
    return found[0] if found else None
