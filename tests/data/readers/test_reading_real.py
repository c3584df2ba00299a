"""The real logs in ../shared/data, against plain pandas."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from answercast.data.merge import merge
from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema
from answercast.errors import InputError

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
OFFICIAL = DATA / "eedi-official-layout"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real logs in ../shared/data are absent")


@pytest.mark.parametrize(
    ("name", "outcome"), [("eedi", "IsCorrect"), ("dbe", "is_correct"), ("junyi", "score"), ("assist09", "score")]
)
def test_benchmark_sets(name, outcome):
    data = read_dataset(DATA / name, Schema())
    log, (student, question) = data.log, data.id_columns
    train, test = (pd.read_csv(DATA / name / f"{part}.csv", dtype=str) for part in ("train", "test"))
    both = pd.concat([train, test])
    assert log.catalog.students[log.student].tolist() == both[student].tolist()
    assert log.catalog.questions[log.question].tolist() == both[question].tolist()
    assert log.correct.tolist() == both[outcome].fillna("-1").astype(int).tolist()
    pd.testing.assert_frame_equal(data.test_table, test)
    labels = read_rows(DATA / "labels" / f"{name}.csv", data.schema, log.catalog)
    assert len(merge(log, labels.log)[0]) == len(log)


def test_official_layout_joins_its_metadata():
    data = read_dataset(OFFICIAL, Schema())
    files = ["data/train_data/train_task_1_2.csv", "starter_kit/submission_templates/submission_task_1_2.csv"]
    details = pd.read_csv(OFFICIAL / "data/metadata/answer_metadata_task_1_2.csv", parse_dates=["DateAnswered"])
    rows = pd.concat([pd.read_csv(OFFICIAL / file) for file in files]).merge(details, on="AnswerId", how="left")
    log = data.log
    np.testing.assert_equal(log.time, (rows.DateAnswered - pd.Timestamp(0)).dt.total_seconds().to_numpy())
    np.testing.assert_equal(log.numbers["confidence"], rows.Confidence.to_numpy())
    assert log.catalog.values["quiz"][log.categories["quiz"]].tolist() == rows.QuizId.astype(str).tolist()
    assert len(log.catalog.students) == 66
    assert list(data.test_table) == ["", "QuestionId", "UserId", "AnswerId"]

    options = read_rows(OFFICIAL / "data/test_data/test_public_answers_task_2.csv", data.schema, log.catalog).log
    merged, positions = merge(log, options)
    assert len(merged) == len(log)
    assert (merged.option[positions] >= 0).all()
    assert not np.isnan(merged.time[positions]).any()


def test_without_the_template_the_test_files_give_ids_only(tmp_path):
    shutil.copytree(OFFICIAL / "data", tmp_path / "data", copy_function=lambda real, link: Path(link).symlink_to(real))
    data = read_dataset(tmp_path, Schema())
    assert (len(data.test_rows), data.log.labelled.sum()) == (3220, 12743)
    assert list(data.test_table) == ["QuestionId", "UserId", "AnswerId"]


def test_assistments_export():
    log = read_dataset(DATA / "formats/assistments-raw.csv", Schema()).log
    assert (len(log), log.catalog.clock, log.numbers) == (1548, "order", {})


def test_datashop_export():
    path = DATA / "formats/datashop-student-step.txt"
    with pytest.raises(InputError, match="--concepts"):
        read_dataset(path, Schema())
    log = read_dataset(path, Schema(concepts="KC (Original)")).log
    assert (len(log), log.correct.sum()) == (230, 142)
    assert pd.Timestamp(log.time.min(), unit="s").month == 2


def test_exam_sheet():
    log = read_dataset(DATA / "formats/exam-wide.csv", Schema()).log
    sheet = pd.read_csv(DATA / "formats/exam-wide.csv", index_col=0)
    assert (len(log), log.omitted.sum()) == (600 * 32, 69)
    assert log.correct.sum() == (sheet.drop("Key") == sheet.loc["Key"]).sum().sum()
