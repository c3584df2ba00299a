"""Forecasts on a shared clock, in use."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import answercast

FAST = {"preset": "fast", "quiet": True, "workers": 1}


@pytest.fixture(scope="module")
def answers(random_answers):
    frame = random_answers(5, students=60, rows=3000, questions=40, blank=0)
    return frame.assign(group=frame.student.str[-1]).sort_values("time", ignore_index=True)


@pytest.fixture(scope="module")
def run(answers, brief, tmp_path_factory):
    return answercast.fit(answers[answers.time < answers.time[2500]], tmp_path_factory.mktemp("run"), **brief)


def probabilities(table):
    return table.filter(regex="^p_").to_numpy()


def test_other_students_earlier_answers_move_a_new_questions_forecast_and_later_ones_do_not(run):
    def forecast(correct, day):
        crowd = pd.DataFrame({"student": [f"n{n}" for n in range(200)], "correct": correct, "time": day})
        asked = pd.DataFrame({"student": [f"s{n}" for n in range(10)], "time": "2024-04-02 10:00:00"})
        return run.predict(pd.concat([asked, crowd]).assign(question="new")).p_correct.iloc[:10].mean()

    assert forecast(1, "2024-04-01 10:00:00") > 0.8
    assert forecast(0, "2024-04-01 10:00:00") < 0.2
    for day in ("2024-04-02 10:00:00", "2024-04-03 10:00:00"):
        assert forecast(1, day) == pytest.approx(forecast(0, day), abs=1e-6)


def test_going_on_from_the_summary_equals_reading_the_whole_log(run, answers):
    later = answers[(answers.time >= answers.time[2500]) & (answers.group < "4")].replace(
        {"q1": "new", "s1": "stranger"}
    )
    restated = pd.concat([answers.head(1), later])  # a stored answer among them has the whole log read again
    np.testing.assert_allclose(probabilities(run.predict(later)), probabilities(run.predict(restated))[1:], atol=1e-4)


def test_a_new_questions_stated_key_gets_the_probability_of_a_right_answer(run):
    row = run.predict(pd.DataFrame({"student": ["s1"], "question": "new", "key": "C"})).iloc[0]
    assert row.p_option_C == pytest.approx(row.p_correct, abs=0.005)
    assert (row.new_student, row.new_question) == (False, True)


def test_a_backtest_holds_out_all_from_that_day_and_trains_before_it(answers, tmp_path):
    frame = answers.assign(time=pd.Timestamp("2024-03-01") + pd.to_timedelta(answers.index * 10, "min"))
    answercast.fit(frame, tmp_path, holdout_from="2024-03-15", **FAST)
    assert len(pd.read_parquet(tmp_path / "holdout.parquet")) == (frame.time >= "2024-03-15").sum()
    before = pd.read_parquet(tmp_path / "oof.parquet")
    flipped = frame.assign(correct=frame.correct.mask(frame.time >= "2024-03-15", 1 - frame.correct))
    answercast.fit(flipped, tmp_path, holdout_from="2024-03-15", **FAST)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "oof.parquet"), before)
    for day, words in {"2031-01-01": "runs from 2024-03-01 to 2024-03-21", "03/04/2024": "2024-01-31"}.items():
        with pytest.raises(answercast.InputError, match=words):
            answercast.fit(frame, tmp_path, holdout_from=day, **FAST)


def test_one_learners_flashcards_fade_and_a_row_without_a_time_is_for_now(tmp_path):
    random, today = np.random.default_rng(0), pd.Timestamp.now("UTC").tz_localize(None).floor("s")
    hours = np.sort(random.uniform(24 * 60, 24 * 400, 3000))[::-1]
    cards = pd.DataFrame({"student": "me", "question": random.zipf(1.3, 3000) % 150})
    cards["time"] = (today - pd.to_timedelta(hours, "h")).floor("s")
    days = cards.groupby("question").time.diff().dt.total_seconds().fillna(1e8) / 86_400
    run = answercast.fit(cards.assign(correct=random.random(3000) < expit(3 - 1.2 * np.log1p(days))), tmp_path, **FAST)
    last = cards.tail(1)
    soon, now = (
        run.predict(last.assign(time=when)).p_correct.item() for when in (last.time + pd.Timedelta("2h"), today)
    )
    assert soon > now + 0.3
    assert run.predict(last.drop(columns="time")).p_correct.item() == pytest.approx(now, abs=0.03)


def test_times_from_each_students_own_start_are_no_shared_clock(answers, tmp_path):
    since = (answers.time - answers.groupby("student").time.transform("min")).dt.total_seconds() * 1000
    run = answercast.fit(answers.drop(columns="time").assign(timestamp=since), tmp_path, **FAST)
    assert (run.mode, run.settings.fold_unit) == ("forecast", "students")
    rows = pd.DataFrame({"student": [f"n{n}" for n in range(30)], "question": "q1", "timestamp": [0] * 29 + [10**7]})
    right, wrong = (run.predict(rows.assign(correct=value)).p_correct.iloc[-1] for value in (1, 0))
    assert right == wrong


def on_days(answers, *counts):
    """The first answers, with so many on each of a few dates."""
    days = np.repeat(np.arange(len(counts)), counts)
    return answers.head(len(days)).assign(time=pd.Timestamp("2024-03-01") + pd.to_timedelta(days, "D"))


def test_a_few_stragglers_are_not_the_whole_holdout(answers):
    parts = answercast.folds(on_days(answers, 300, 300, 300, 300, 5), **FAST).part
    assert (parts == "holdout").tolist() == [False] * 900 + [True] * 305


@pytest.mark.parametrize("first_day", [1, 40])
def test_a_nearly_empty_first_date_is_not_all_that_models_learn_from(answers, tmp_path, first_day):
    run = answercast.fit(on_days(answers, first_day, 500, 500), tmp_path, **FAST)
    assert (run.mode, run.settings.fold_unit, run.metrics["failed"]) == ("forecast", "students", {})


def test_two_dates_cannot_be_split_by_time_twice(answers, tmp_path):
    with pytest.raises(answercast.InputError, match="before the last two dates"):
        answercast.fit(on_days(answers, 500, 500), tmp_path, fold_unit="time", **FAST)


def test_one_learner_needs_three_dates(answers, tmp_path):
    cards = answers[["question", "correct"]].assign(student="me")
    with pytest.raises(answercast.InputError, match="add a column 'student'"):
        answercast.fit(on_days(cards.drop(columns="student"), 100, 100), tmp_path, **FAST)
    with pytest.raises(answercast.InputError, match="name it with --time"):
        answercast.fit(on_days(cards, 100, 100).rename(columns={"time": "reviewed"}), tmp_path, **FAST)
    with pytest.raises(answercast.InputError, match="needs three dates"):
        answercast.fit(on_days(cards, 100, 100), tmp_path, **FAST)
    assert answercast.fit(on_days(cards, 15, 100, 100), tmp_path, **FAST).settings.fold_unit == "time"


def test_a_row_that_states_another_key_goes_by_it(run):
    usual, changed = (
        run.predict(pd.DataFrame({"student": ["s1"], "question": "q0", "key": key})).iloc[0] for key in "AB"
    )
    assert (usual.p_option_A, changed.p_option_B) == pytest.approx((usual.p_correct, changed.p_correct), abs=0.01)
