"""Random logs, written in random ways, must come back as they were made."""

import csv
import gzip
import io
import random

import pandas as pd
import pytest

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.errors import InputError

IDS = ["007", "7", "NA", "null", "9007199254740993", "José", "a,b", 'say "hi"', "x;y", "<b>x</b>", "#1", "O'Neil"]
CONCEPTS = ["Brüche", "Mean, median", "P(A|B)", "12", "a + b = c"]
HEADERS = [
    ["student", "question", "correct", "option", "timestamp", "skill"],
    ["UserId", "QuestionId", "IsCorrect", "AnswerValue", "DateAnswered", "SubjectId"],
    ["LEARNER ID", "Item", "Outcome", "Choice", "Answered at", "Topic"],
]


def random_answers(rng):
    """(student, question, correct, option, seconds, concepts), each at a time of its own."""
    concepts = {question: tuple(sorted(rng.sample(CONCEPTS, rng.randint(1, 3)))) for question in IDS}
    times = rng.sample(range(1_700_000_000, 1_710_000_000), 40)
    return [
        (rng.choice(IDS), question, rng.randint(0, 1), rng.choice("ABCD"), time, concepts[question])
        for time in times
        for question in [rng.choice(IDS)]
    ]


def spelled_rows(answers, rng):
    words = rng.choice([("0", "1"), ("FALSE", "TRUE"), ("incorrect", "Correct")])
    date = rng.choice(["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S", None])
    cells = rng.choice([list, lambda names: [";".join(names)], lambda names: [str(list(names))]])
    rows = [
        [student, question, words[correct], rng.choice([option, option.lower()]), when, cell]
        for student, question, correct, option, time, concepts in answers
        for when in [pd.Timestamp(time, unit="s").strftime(date) if date else str(time)]
        for cell in cells(concepts)
    ]
    rng.shuffle(rows)
    columns = rng.sample(range(6), 6)
    return [[row[at] for at in columns] for row in [rng.choice(HEADERS), *rows]]


def write(rows, folder, form, rng):
    """The source to read, and the encoding to name."""
    frame, path = pd.DataFrame(rows[1:], columns=rows[0]), folder / f"log [1].{form}"
    if form == "frame":
        return frame.astype(rng.choice([object, "category", "string"])), None
    if form == "parquet":
        frame.to_parquet(path)
        return path, None
    if form == "xlsx":
        frame.to_excel(path, index=False, startrow=rng.randint(0, 3), startcol=rng.randint(0, 2))
        return path, None
    for _ in range(rng.randint(0, 3)):
        rows.insert(rng.randrange(len(rows)), rng.choice([[], [""] * 6]))
    title = rng.choice([[], [["Spring term"], []], [["Exported", "2024-05-01"]]])
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    dialect = {"delimiter": rng.choice(",;\t|"), "lineterminator": rng.choice(["\n", "\r\n"]), "quoting": quoting}
    csv.writer(text, **dialect).writerows(title + rows)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    content = text.getvalue().encode(encoding)
    path.write_bytes(gzip.compress(content) if form.endswith("gz") else content)
    return path, "cp1252" if encoding == "cp1252" else None


def decoded(log):
    catalog = log.catalog
    concepts = [tuple(catalog.concepts[row[row >= 0]]) for row in catalog.question_concepts[log.question]]
    ids = catalog.students[log.student], catalog.questions[log.question]
    return sorted(zip(*ids, log.correct, catalog.options[log.option], log.time, concepts, strict=True))


@pytest.mark.parametrize("seed", range(60))
def test_every_spelling_gives_the_same_log(tmp_path, seed):
    rng = random.Random(seed)
    answers = random_answers(rng)
    form = ["csv", "csv", "tsv", "csv.gz", "parquet", "xlsx", "frame"][seed % 7]
    source, encoding = write(spelled_rows(answers, rng), tmp_path, form, rng)
    log = read_dataset(source, Schema(encoding=encoding)).log
    assert decoded(log) == sorted(answers)
    assert list(log.catalog.students) == sorted({answer[0] for answer in answers})


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path, seed):
    rng = random.Random(seed)
    path, _ = write(
        spelled_rows(random_answers(rng), rng), tmp_path, ["csv", "csv", "csv.gz", "parquet"][seed % 4], rng
    )
    content = bytearray(path.read_bytes())
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content))
        content[at : at + rng.randint(0, 20)] = rng.choice([b"", b'"', b"\n", b",", b"\0", b"\xff", b"9" * 30])
    path.write_bytes(content)
    try:
        outcome = f"{len(read_dataset(path, Schema()).log)} answers in {path.name}"
    except InputError as error:
        outcome = str(error)
    assert path.name in outcome
