import shutil

import numpy as np
import pandas as pd
import pytest

import answercast
from answercast import InputError


@pytest.fixture(scope="module")
def answers(random_answers):
    return random_answers(5, students=60, rows=3000, questions=40, blank=0).sort_values("time", ignore_index=True)


@pytest.fixture(scope="module")
def upcoming():
    return pd.DataFrame({"student": ["s1", "s2", "stranger"], "question": ["q1", "q2", "q3"]})


@pytest.fixture(scope="module")
def forecast_run(answers, upcoming, brief, tmp_path_factory):
    return answercast.fit(answers, tmp_path_factory.mktemp("forecast"), test=upcoming, **brief)


def chances(table):
    return table.filter(regex="^p_").to_numpy()


def test_the_mode_follows_the_data(fill_run, forecast_run, answers, tmp_path):
    assert (fill_run.mode, forecast_run.mode) == ("fill", "forecast")
    assert answercast.fit(answers, tmp_path, preset="fast", quiet=True).mode == "forecast"
    assert answercast.fit(answers.drop(columns="time"), tmp_path, preset="fast", quiet=True).mode == "fill"


@pytest.mark.parametrize("which", ["fill_run", "forecast_run"])
def test_a_moved_run_repeats_its_own_predictions(request, which, tmp_path):
    moved = answercast.load(shutil.copytree(request.getfixturevalue(which).path, tmp_path / "moved"))
    saved = moved.path / "predictions.csv"
    np.testing.assert_allclose(chances(moved.predict(saved)), chances(pd.read_csv(saved)), atol=1e-5)
    few = pd.read_csv(saved, dtype=str).tail(2)
    np.testing.assert_allclose(chances(moved.predict(few)), chances(few).astype(float), atol=1e-5)


def test_predict_keeps_the_callers_frame_and_its_rows(forecast_run, upcoming):
    frame = upcoming.assign(note=["=1+1", None, "x"]).set_axis([7, 7, 3])
    before = frame.copy(deep=True)
    predictions = forecast_run.predict(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(predictions[before.columns], before)
    assert (predictions.new_student.tolist(), predictions.new_question.any()) == ([False, False, True], False)
    assert list(predictions.columns[5:]) == ["p_correct", "p_option_A", "p_option_B", "p_option_C"]


def test_a_new_students_answers_count_without_retraining(forecast_run):
    times = pd.date_range("2025-01-01", periods=13, freq="min")
    history = pd.DataFrame({"student": "new", "question": [f"q{code}" for code in range(13)], "time": times})
    strong, weak = (forecast_run.predict(history.assign(correct=[value] * 12 + [None])).p_correct for value in (1, 0))
    assert strong[0] == weak[0]
    assert strong[12] > weak[12] + 0.3


def test_an_unseen_question_falls_back_on_its_concepts(answers, tmp_path):
    hard = answers.question.isin([f"q{code}" for code in range(20)])
    right = np.random.default_rng(0).random(len(answers)) < np.where(hard, 0.2, 0.85)
    frame = answers.drop(columns="option").assign(concepts=np.where(hard, "hard", "easy"), correct=right)
    run = answercast.fit(frame, tmp_path, preset="fast", quiet=True)
    asked = pd.DataFrame({"student": "new", "question": ["x", "y"], "concepts": ["hard", "easy"]})
    assert run.predict(asked).p_correct.to_numpy() == pytest.approx([0.2, 0.85], abs=0.15)


@pytest.mark.parametrize("mode", ["fill", "forecast"])
@pytest.mark.parametrize("dropped", [[], ["answer_id"]])
def test_a_cumulative_export_gives_no_row_its_own_label(answers, tmp_path, mode, dropped):
    frame = answers.drop(columns="option").drop_duplicates(["student", "question"], ignore_index=True)
    run, export = answercast.fit(frame, tmp_path, mode=mode, preset="fast", quiet=True), frame.drop(columns=dropped)
    once, row = run.predict(export).p_correct, 900
    assert run.predict(export.loc[[row]]).p_correct[row] == pytest.approx(once[row], abs=1e-6)
    export.loc[row, "correct"] = 1 - export.correct[row]
    assert run.predict(export).p_correct[row] == pytest.approx(once[row], abs=1e-6)


def test_evaluating_a_fill_run_hides_all_of_the_files_labels(fill_run, challenge):
    predictions = pd.read_csv(fill_run.path / "predictions.csv")
    for task, name in ((1, "IsCorrect"), (2, "AnswerValue")):
        path = challenge / f"data/test_data/test_public_answers_task_{task}.csv"
        rows = pd.read_csv(path).merge(predictions)
        if task == 1:
            given = np.where(rows[name], rows.p_correct, 1 - rows.p_correct)
        else:
            given = rows.filter(like="p_option_").to_numpy()[np.arange(len(rows)), rows[name] - 1]
        scores = fill_run.evaluate(path)["final"]
        assert list(scores) == [f"task{task}"]
        assert scores[f"task{task}"]["log_loss"] == pytest.approx(-np.log(given).mean(), abs=1e-5)


def test_evaluating_a_forecast_scores_what_predict_gives(forecast_run, answers):
    frame = answers.head(300).assign(student=lambda rows: "new " + rows.student)
    chance = forecast_run.predict(frame).p_correct
    expected = -np.log(np.where(frame.correct == 1, chance, 1 - chance)).mean()
    assert forecast_run.evaluate(frame)["final"]["task1"]["log_loss"] == pytest.approx(expected, abs=1e-5)


def test_a_fill_run_refuses_the_future(fill_run, answers, upcoming, tmp_path):
    future = pd.read_csv(fill_run.path / "predictions.csv")[["UserId", "QuestionId"]].assign(DateAnswered="2031-01-01")
    with pytest.raises(InputError, match="--mode forecast"):
        fill_run.predict(future)
    with pytest.raises(InputError, match="--mode forecast"):
        answercast.fit(answers, tmp_path, test=upcoming, mode="fill", quiet=True)


def test_a_forecast_refuses_what_it_cannot_know(forecast_run, answers, tmp_path):
    with pytest.raises(InputError, match="no time or order column"):
        answercast.fit(answers.drop(columns="time"), tmp_path, mode="forecast", quiet=True)
    with pytest.raises(InputError, match="'hint_count' is recorded while"):
        answercast.fit(answers.assign(hint_count=1), tmp_path, extra="hint_count", quiet=True)
    with pytest.raises(InputError, match="answers without a time"):
        forecast_run.predict(pd.DataFrame({"student": "new", "question": ["q1", "q2"], "correct": [1, 0]}))


def test_a_named_extra_column_is_used_and_others_are_not(answers, tmp_path):
    frame = answers.assign(mood=np.where(answers.correct == 1, "sunny", "grey"))
    plain, named = (answercast.fit(frame, tmp_path, preset="fast", extra=extra, quiet=True) for extra in (None, "mood"))
    assert plain.metrics["holdout"]["final"]["task1"]["auc"] < 0.9
    assert named.metrics["holdout"]["final"]["task1"]["auc"] > 0.99


def test_an_option_that_the_fit_never_met_counts_by_its_outcome(forecast_run, answers):
    frame = answers.head(20).assign(student="new", option="Z", correct=0)
    assert list(forecast_run.evaluate(frame)["final"]) == ["task1"]


def test_in_a_fill_run_a_prediction_does_not_move_with_the_other_rows_asked_about(fill_run):
    questions = pd.read_csv(fill_run.path / "questions.csv").question[:40]
    asked = pd.DataFrame({"UserId": pd.read_csv(fill_run.path / "predictions.csv").UserId[0], "QuestionId": questions})
    asked["DateAnswered"] = pd.Timestamp(fill_run._history.log.time.min(), unit="s") + pd.to_timedelta(range(40), "min")
    together = chances(fill_run.predict(asked))
    for row in (0, 17, 39):
        np.testing.assert_allclose(chances(fill_run.predict(asked[row : row + 1]))[0], together[row], atol=1e-5)


def test_a_resit_is_scored_on_its_own_answers(answers, tmp_path):
    exam = answers.drop_duplicates(["student", "question"])[["student", "question", "correct"]]
    run, resit = answercast.fit(exam, tmp_path, preset="fast", quiet=True), exam[exam.student < "s2"].assign(correct=1)
    assert (run.diagnose(resit).students.share_right == 1).all()


@pytest.mark.parametrize("mode", ["fill", "forecast"])
def test_a_lone_three_option_question_gets_next_to_nothing_on_a_fourth(tmp_path, mode):
    random = np.random.default_rng(0)
    student, question = np.divmod(np.arange(1600), 20)
    right, options = random.random(1600) < 0.6, np.where(question == 0, 3, 4)
    frame = pd.DataFrame(
        {"student": student, "question": question, "correct": right, "timestamp": 1.7e9 + 60 * np.arange(1600)}
    )
    frame["option"] = (question + ~right * random.integers(1, options)) % options
    run = answercast.fit(frame, tmp_path, mode=mode, preset="fast", quiet=True)
    fourth = run.predict(frame[-20:]).p_option_3.to_numpy()
    assert fourth[0] < 0.01 < 0.07 < fourth[1]


def test_without_an_order_a_missing_follow_up_is_weaker_evidence_for_a_row_only_asked_about(tmp_path):
    right = np.random.default_rng(0).integers(2, size=1500)
    rows = [(student, "main", own) for student, own in enumerate(right)]
    rows += [(student, "step", student % 2) for student in np.flatnonzero(right == 0)]
    rows += [(student, "other", student // 2 % 2) for student in range(1502)]
    frame, asked = pd.DataFrame(rows, columns=["student", "question", "correct"]), {"question": "main"}
    run = answercast.fit(frame, tmp_path, test=[asked | {"student": 1500}], preset="fast", quiet=True)
    was_set, may_be_next = run.predict([asked | {"student": student} for student in (1500, 1501)]).p_correct
    assert was_set > 0.85
    assert 0.7 < may_be_next < was_set - 0.03
