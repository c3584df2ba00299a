import json

import numpy as np
import pandas as pd
import pytest

from answercast.data.datasets.school import FULL_ROWS, draw_classes, draw_curriculum, draw_timetable
from answercast.data.simulate import simulate
from answercast.errors import InputError

ANSWERS = 80_003
P_OPTIONS = [f"p_option_{option}" for option in (1, 2, 3, 4)]
HEADERS = {
    "data/train_data/train_task_1_2.csv": "QuestionId,UserId,AnswerId,IsCorrect,CorrectAnswer,AnswerValue",
    "data/metadata/answer_metadata_task_1_2.csv": "AnswerId,DateAnswered,Confidence,GroupId,QuizId,SchemeOfWorkId",
    "data/metadata/student_metadata_task_1_2.csv": "UserId,Gender,DateOfBirth,PremiumPupil",
    "data/metadata/question_metadata_task_1_2.csv": "QuestionId,SubjectId",
    "data/metadata/subject_metadata.csv": "\ufeffSubjectId,Name,ParentId,Level",
    "data/test_data/test_public_answers_task_1.csv": "QuestionId,UserId,AnswerId,IsCorrect",
    "data/test_data/test_private_answers_task_1.csv": "QuestionId,UserId,AnswerId,IsCorrect",
    "data/test_data/test_public_answers_task_2.csv": "QuestionId,UserId,AnswerId,AnswerValue",
    "data/test_data/test_private_answers_task_2.csv": "QuestionId,UserId,AnswerId,AnswerValue",
    "starter_kit/submission_templates/submission_task_1_2.csv": ",QuestionId,UserId,AnswerId",
}


def read(folder, pattern, **options):
    return pd.concat([pd.read_csv(path, **options) for path in sorted(folder.rglob(pattern))], ignore_index=True)


def truth(folder, name):
    return pd.read_parquet(folder / "truth" / f"{name}.parquet")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulation")
    simulate(ANSWERS, folder, seed=1, wrong_keys=5)
    return folder


@pytest.fixture(scope="module")
def rows(folder):
    """Training and test rows in time order, with their metadata and truth."""
    test = read(folder, "test_*_task_1.csv").merge(read(folder, "test_*_task_2.csv"))
    metadata = read(folder, "answer_metadata*", parse_dates=["DateAnswered"])
    rows = pd.concat([read(folder, "train_task*"), test]).merge(metadata).merge(truth(folder, "answers"))
    return rows.sort_values("DateAnswered")


@pytest.fixture(scope="module")
def tags(folder):
    tags = read(folder, "question_metadata*", converters={"SubjectId": json.loads}).explode("SubjectId")
    return tags.astype(int).merge(read(folder, "subject_metadata*"))


def test_files_have_the_official_names_and_headers(folder):
    headers = {path.as_posix(): data for path, data in contents(folder).items() if path.suffix == ".csv"}
    assert {name: data.decode().split("\r\n")[0] for name, data in headers.items()} == HEADERS


def test_rows_are_counted_exactly_and_join_one_to_one(folder, rows):
    template = read(folder, "submission_task*")
    assert (len(read(folder, "train_task*")), len(template), len(rows)) == (ANSWERS, 20_000, 100_003)
    assert set(template.AnswerId) == set(read(folder, "test_*_task_1.csv").AnswerId)
    assert not rows.duplicated(["UserId", "QuestionId"]).any()


def test_the_official_quirks_are_there(folder, rows, tags):
    metadata = read(folder, "answer_metadata*", dtype=str)
    assert metadata.AnswerId.isna().any()
    assert metadata.AnswerId.dropna().str.fullmatch(r"\d+\.0").all()
    assert metadata.DateAnswered.str.fullmatch(r"20\d\d-\d\d-\d\d \d\d:\d\d:00\.000").all()
    assert abs(rows.AnswerId.corr(rows.DateAnswered.rank())) < 0.02
    assert {"1756", "9999"} < set(read(folder, "student_metadata*").DateOfBirth.str[:4])
    assert (read(folder, "subject_metadata*", keep_default_na=False).ParentId == "NULL").sum() == 2
    assert not tags.groupby("QuestionId").Level.is_monotonic_increasing.all()
    assert 1 <= (rows.groupby("QuestionId").CorrectAnswer.nunique() == 2).sum() <= 3


def test_statistics_are_the_challenges(folder, rows):
    students = read(folder, "student_metadata*")
    sittings = rows.groupby(["UserId", "QuizId"])
    gaps = sittings.DateAnswered.diff().dropna() / pd.Timedelta(minutes=1)
    wrong = rows[rows.IsCorrect == 0].groupby(["QuestionId", "AnswerValue"]).size()
    assert rows.IsCorrect.mean() == pytest.approx(0.64, abs=0.03)  # wrong keys take a little off
    assert wrong.groupby("QuestionId").max().sum() / wrong.sum() == pytest.approx(0.5, abs=0.05)
    assert [(gaps == 0).mean(), (gaps == 1).mean()] == pytest.approx([1 / 2, 1 / 3], abs=0.03)
    assert (sittings.size() == 10).mean() > 0.7
    assert rows.Confidence.isna().mean() == pytest.approx(0.9, abs=0.01)
    assert rows.SchemeOfWorkId.isna().mean() == pytest.approx(0.5, abs=0.15)
    assert list(students[["DateOfBirth", "PremiumPupil"]].isna().mean()) == pytest.approx([0.32, 0.71], abs=0.04)


@pytest.mark.slow
def test_the_full_size_timetable_has_the_challenges_quartiles():
    rng = np.random.default_rng(0)
    timetable = draw_timetable(FULL_ROWS, draw_curriculum(FULL_ROWS, rng), draw_classes(FULL_ROWS, rng), rng)
    for column, quartiles in [(timetable.student, [57, 88, 159]), (timetable.question, [109, 281, 850])]:
        assert 0.8 * np.percentile(np.bincount(column), [25, 50, 75]) == pytest.approx(quartiles, rel=0.15)


def test_true_probabilities_are_calibrated(rows):
    assert rows[P_OPTIONS].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)
    events = {"p_correct": rows.IsCorrect} | {name: rows.AnswerValue == n for n, name in enumerate(P_OPTIONS, 1)}
    for name, happened in events.items():
        surprise = (happened - rows[name]).groupby(pd.qcut(rows[name], 10), observed=True)
        assert (surprise.mean().abs() < 4 * surprise.sem()).all(), name


def test_marks_and_true_probabilities_follow_the_recorded_key(rows):
    train = rows.dropna(subset="CorrectAnswer")
    assert (train.IsCorrect == (train.AnswerValue == train.CorrectAnswer)).all()
    assert (train.p_correct == np.choose(train.CorrectAnswer.astype(int) - 1, train[P_OPTIONS].to_numpy().T)).all()


def test_confidence_tells_nothing_beyond_the_true_probability(rows):
    assert rows.Confidence.corr(rows.p_correct) > 0.4
    assert abs(rows.Confidence.corr(rows.IsCorrect - rows.p_correct)) < 0.03


def test_wrong_keys_are_planted_on_much_answered_questions(folder, rows):
    seen = rows.groupby("QuestionId").agg(recorded=("CorrectAnswer", "max"), answers=("UserId", "size"))
    questions = truth(folder, "questions").join(seen.dropna(), on="QuestionId", how="inner").query("not reordered")
    assert questions.wrong_key.sum() == 5
    assert (questions.wrong_key == (questions.recorded != questions.key)).all()
    assert questions[questions.wrong_key].answers.min() > questions.answers.median()


def test_students_learn(rows):
    beyond_question = rows.p_correct - rows.groupby("QuestionId").p_correct.transform("mean")
    late = rows.groupby("UserId").DateAnswered.rank(pct=True) > 0.5
    assert beyond_question[late].mean() - beyond_question[~late].mean() > 0.015


def test_classmates_sit_a_quiz_together(rows):
    dates = rows.groupby(["GroupId", "QuizId"]).agg(students=("UserId", "nunique"), days=("DateAnswered", np.ptp))
    assert dates.students.median() >= 5
    assert dates.days.median() < pd.Timedelta(days=7)


def test_mastery_is_the_probability_on_a_subjects_questions(folder, rows, tags):
    set_so_far = rows.merge(tags).groupby(["UserId", "SubjectId"]).p_correct.agg(["mean", "size"])
    mastery = truth(folder, "mastery").set_index(["UserId", "SubjectId"]).mastery.sort_index()
    assert list(mastery.index) == list(set_so_far.index)
    well_known = set_so_far["size"] >= 30
    assert mastery[well_known].corr(set_so_far["mean"][well_known]) > 0.85
    assert mastery[well_known].mean() == pytest.approx(set_so_far["mean"][well_known].mean(), abs=0.06)


def test_a_seed_decides_everything_and_a_simulation_can_be_replaced(tmp_path):
    simulate(1_000, tmp_path, seed=1)
    first = contents(tmp_path)
    simulate(1_000, tmp_path, seed=2)
    assert all(data != first[path] for path, data in contents(tmp_path).items())
    simulate(1_000, tmp_path, seed=1)
    assert contents(tmp_path) == first


@pytest.mark.parametrize("out", [".", "notes.txt", "notes.txt/below"])
def test_the_users_files_are_left_alone(tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--out"):
        simulate(1_000, tmp_path / out)
    assert list(contents(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(
    "setting", [{"answers": 999}, {"answers": 10**9}, {"wrong_keys": 500}, {"wrong_keys": -1}, {"seed": -1}]
)
def test_silly_settings_are_refused_before_anything_is_written(tmp_path, setting):
    with pytest.raises(InputError):
        simulate(**{"answers": 1_000, "out": tmp_path} | setting)
    assert not contents(tmp_path)
