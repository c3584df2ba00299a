import pytest

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema


@pytest.fixture
def read(tmp_path):
    """Read the text as one table, or as train.csv beside the other tables given."""

    def read(text, beside=None, **settings):
        for name, content in {"train": text, **(beside or {})}.items():
            (tmp_path / f"{name}.csv").write_text(content, encoding="utf-8")
        return read_dataset(tmp_path if beside else tmp_path / "train.csv", Schema(**settings))

    return read


@pytest.fixture(scope="session")
def marks():
    """A log as each student's outcomes in order: 1, 0, `-` for an omission and `?` for an unknown one."""

    def by_student(log):
        found = {}
        for student, correct, omitted in zip(log.catalog.students[log.student], log.correct, log.omitted, strict=True):
            found[student] = found.get(student, "") + ("-" if omitted else "01?"[correct])
        return found

    return by_student
