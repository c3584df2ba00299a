import time
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.simulate import simulate
from answercast.errors import InputError
from answercast.pipelines.reports.submission import check_template, fill_template, write_submissions

IDS = ["pupil", "item"]
TEST_ROWS = pd.DataFrame({"row_id": ["a", "b", "c"], "pupil": ["007", "=1+1", "NA"], "item": ["7", 'x,"y"', "7"]})
TASK_1 = TEST_ROWS.assign(p_correct=[0.25, 0.5, 0.75])
BOTH_TASKS = TASK_1.assign(p_option_A=[0.1, 0.5, 0.2], p_option_B=[0.6, 0.2, 0.1], p_option_C=[0.3, 0.3, 0.7])


def unzipped(path):
    with ZipFile(path) as archive:
        assert archive.namelist() == [f"{path.stem}.csv"]
        return archive.read(f"{path.stem}.csv").decode().splitlines()


@pytest.fixture
def template(tmp_path):
    """Writes a template from lines that are separated by spaces."""

    def write(lines):
        path = tmp_path / "sample.csv"
        path.write_text(lines.replace(" ", "\n") + "\n")
        return path

    return write


def test_zips_hold_hard_labels_and_ids_as_written(tmp_path):
    first, second = write_submissions(BOTH_TASKS, IDS, tmp_path)
    assert (first.name, second.name) == ("submission_task_1.zip", "submission_task_2.zip")
    assert unzipped(first) == ["UserId,QuestionId,IsCorrect", "007,7,0", '=1+1,"x,""y""",1', "NA,7,1"]
    assert unzipped(second) == ["UserId,QuestionId,AnswerValue", "007,7,B", '=1+1,"x,""y""",A', "NA,7,C"]


def test_without_options_there_is_one_zip(tmp_path):
    assert (
        write_submissions(TASK_1, IDS, tmp_path) == list(tmp_path.glob("*.zip")) == [tmp_path / "submission_task_1.zip"]
    )


def test_a_question_named_by_several_columns_gets_one_id(tmp_path):
    (path,) = write_submissions(TASK_1, [*IDS, "row_id"], tmp_path)
    assert unzipped(path)[1] == "007,7 | a,0"


def test_a_later_rerun_gives_the_same_bytes(tmp_path, monkeypatch):
    before = [path.read_bytes() for path in write_submissions(BOTH_TASKS, IDS, tmp_path)]
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert [path.read_bytes() for path in write_submissions(BOTH_TASKS, IDS, tmp_path)] == before


def test_a_missing_probability_never_becomes_a_label(tmp_path):
    with pytest.raises(ValueError, match="missing values"):
        write_submissions(BOTH_TASKS.assign(p_option_B=np.nan), IDS, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_challenges_scorer_finds_every_row(tmp_path):
    simulate(1_000, tmp_path)
    dataset = read_dataset(tmp_path, Schema())
    truth = pd.read_parquet(tmp_path / "truth/answers.parquet").astype({"AnswerId": str})
    predictions = dataset.test_table.merge(truth.drop(columns=["UserId", "QuestionId"]))
    for task, path in enumerate(write_submissions(predictions, dataset.id_columns, tmp_path), 1):
        answers = pd.concat(map(pd.read_csv, tmp_path.rglob(f"test_*_task_{task}.csv")))
        assert len(answers.merge(pd.read_csv(path), on=["UserId", "QuestionId"])) == len(pd.read_csv(path)) == 250
        assert len(answers.merge(pd.read_csv(path))) > 0.55 * 250


@pytest.mark.parametrize(
    ("sample", "filled"),
    [
        ("row_id,answered_correctly c,0.5 a,0.5 b,0.5", "c,0.75 a,0.25 b,0.5"),
        ("row_id,answered_correctly,group_num c,0.5,9 a,0.5,8 b,0.5,8", "c,0.75,9 a,0.25,8 b,0.5,8"),
        ("Probability,RowId 0,c 0,a 0,b", "0.75,c 0.25,a 0.5,b"),
        ("row_id,is_correct c,0 a,0 b,0", "c,1 a,0 b,1"),
        ("row_id,is_correct c, a, b,", "c,1 a,0 b,1"),
        ("row_id,prediction c,0 a,1 b,0", "c,1 a,0 b,1"),
        ("row_id,prediction c,FALSE a,FALSE b,FALSE", "c,TRUE a,FALSE b,TRUE"),
        ("row_id,prediction c,A a,A b,A", "c,C a,B b,A"),
        ("row_id,user_answer,p_correct c,0,0 a,0,0 b,0,0", "c,C,0.75 a,B,0.25 b,A,0.5"),
        ("row_id,C,A,B c,1,0,0 a,1,0,0 b,1,0,0", "c,0.7,0.2,0.1 a,0.3,0.1,0.6 b,0.3,0.5,0.2"),
        ("row_id,option_a,option_b,option_c a,0,0,0 b,0,0,0 c,0,0,0", "a,0.1,0.6,0.3 b,0.5,0.2,0.3 c,0.2,0.1,0.7"),
        (",pupil,label 0,NA,0 1,=1+1,0 2,007,0", "0,NA,1 1,=1+1,1 2,007,0"),
    ],
)
def test_a_template_keeps_its_form_and_gets_what_it_suggests(template, tmp_path, sample, filled):
    check_template(template(sample), TEST_ROWS)
    fill_template(template(sample), BOTH_TASKS, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == [sample.split()[0], *filled.split()]


def test_repeated_ids_match_in_the_same_order_and_an_outcome_is_no_id(template, tmp_path):
    predictions = pd.DataFrame({"item": ["7", "8", "7"], "correct": ["1", None, "1"], "p_correct": [0.1, 0.2, 0.3]})
    fill_template(template("item,correct 7,0.5 8,0.5 7,0.5"), predictions, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["item,correct", "7,0.1", "8,0.2", "7,0.3"]


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ("id,prediction a,0.5 b,0.5 c,0.5", "shares no id column"),
        ("row_id,prediction a,0.5 b,0.5 z,0.5", "1 rows are not test rows.*'z'"),
        ("row_id,prediction a,0.5 b,0.5", "1 rows of the test data are missing.*'c'"),
        ("row_id,prediction a,0.5 b,0.5 c,0.5 c,0.5", "several rows have the same 'row_id'"),
        ("row_id,prediction a,0 b,0 c,0", "both probabilities and labels"),
        ("row_id a b c", "no column that is clearly for predictions"),
        ("row_id,this,that a,0,0 b,0,0 c,0,0", "among 'this', 'that'"),
        ("row_id,A,B a,0,0 b,0,0 c,0,0", "the training data has 'A', 'B', 'C'"),
        ("row_id,prediction a,3 b,3 c,3", "has the options '3'"),
    ],
)
def test_a_bad_template_fails_before_training_as_it_would_after(template, tmp_path, sample, cause):
    with pytest.raises(InputError, match=f"sample.csv.*{cause}"):
        check_template(template(sample), TEST_ROWS, ["A", "B", "C"])
    with pytest.raises(InputError, match=cause):
        fill_template(template(sample), BOTH_TASKS, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_a_template_of_options_needs_a_log_with_options(template):
    with pytest.raises(InputError, match="--option"):
        check_template(template("row_id,choice a,A b,A c,A"), TEST_ROWS, [])
