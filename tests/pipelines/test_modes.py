"""The mode suits the data, and no way of listing answers leaks or loses one."""

import re

import numpy as np
import pandas as pd
import pytest

import answercast
from answercast.data.readers.reading import read_dataset
from answercast.pipelines.modes import choose_mode, mostly_future
from answercast.pipelines.settings import Settings


def chosen(frame, test=None, **options):
    settings = Settings.gather(None, options)
    return choose_mode(read_dataset(frame, settings.columns, test), settings, "the log")


def test_a_few_blanks_are_skips_and_many_are_a_test_set(random_answers):
    mode, reason = chosen(random_answers(0, rows=1000, blank=0.03))
    assert (mode, "skipped questions" in reason) == ("forecast", True)
    assert chosen(random_answers(0, rows=1000, blank=0.03), mode="fill")[0] == "fill"
    assert chosen(random_answers(0, rows=1000, blank=0.15))[0] == "fill"


def test_a_test_table_is_a_test_set_however_small(random_answers):
    frame = random_answers(0, rows=1000, blank=0)
    assert chosen(frame[10:], test=frame[:10])[0] == "fill"


@pytest.mark.parametrize("own_time", [False, True])
def test_an_exam_with_one_date_for_each_student_is_filled(random_answers, own_time):
    frame = random_answers(0, blank=0)
    frame["time"] = frame.groupby("student").time.transform("first") if own_time else "2024-03-01"
    mode, reason = chosen(frame)
    assert (mode, "no history" in reason) == ("fill", True)
    data = read_dataset(frame, Settings().columns, test=frame[["student", "question"]][:9].assign(question="new"))
    assert not mostly_future(data.log, data.test_rows)


def test_an_exam_after_a_few_practice_answers_is_filled(random_answers):
    frame = random_answers(0, rows=1000, blank=0)
    frame["time"] = np.where(frame.student.duplicated(), "2024-03-08", "2024-03-01")
    mode, reason = chosen(frame)
    assert (mode, "same time" in reason) == ("fill", True)
    assert chosen(frame, test=frame[:9].assign(time="2024-03-15"))[0] == "forecast"


def test_a_forecast_may_use_what_was_known_before_the_answer(random_answers, tmp_path):
    frame = random_answers(0, blank=0).assign(prior_question_elapsed_time=1)
    frame.to_csv(tmp_path / "train.csv", index=False)
    frame[["question"]].drop_duplicates().assign(duration=60).to_csv(tmp_path / "questions.csv", index=False)
    assert chosen(tmp_path, extra=["prior_question_elapsed_time", "duration"])[0] == "forecast"


def coin_flips(random, clock, blank, per_concept, rows=8000):
    """Many attempts at few questions, on few days."""
    frame = pd.DataFrame(
        {name: random.integers(n, size=rows) for name, n in {"student": rows // 40, "item": 6}.items()}
    )
    frame["correct"] = np.where(random.random(rows) < blank, np.nan, random.integers(2, size=rows))
    moment = pd.Timestamp("2024-03-01 10:00:07") + pd.to_timedelta(random.integers(3, size=rows), "D")
    if clock == "order":
        frame["order"] = moment.day
    elif clock:
        frame["time"] = moment.floor(clock)
    return pd.concat([frame.assign(skill=name) for name in "xy"]) if per_concept else frame


@pytest.mark.parametrize(
    ("seed", "clock", "blank", "mode"),
    [
        (0, "D", 0, "fill"),
        (1, "min", 0.15, None),
        (2, "s", 0.02, "fill"),
        (3, "order", 0.02, None),
        (4, None, 0.15, None),
    ],
)
def test_coin_flips_score_no_better_than_chance(tmp_path, capsys, seed, clock, blank, mode):
    frame = coin_flips(np.random.default_rng(seed), clock, blank, per_concept=seed % 2)
    run = answercast.fit(frame, tmp_path, mode=mode, preset="fast", workers=1)
    assert run.metrics["data"]["answers"] == frame.correct.count() / (1 + seed % 2)
    assert run.metrics["holdout"]["final"]["task1"]["auc"] < 0.57  # 3.5 standard errors
    assert f"The mode is {run.mode}, because" in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(30))
def test_every_row_is_read_or_reported_as_left_out(tmp_path, seed):
    random = np.random.default_rng(seed)
    clock = [None, "D", "min", "s", "order"][seed % 5]
    frame = coin_flips(random, clock, random.choice([0, 0.03, 0.2]), per_concept=seed % 2, rows=200)
    frame.loc[random.random(len(frame)) < 0.05, "correct"] = 99
    frame["note"] = random.choice(["", '"open', '"Hamlet" act 1', "ok"], len(frame))
    lines = [",".join(frame), *(",".join(map(str, row)) for row in frame.astype(object).fillna("").to_numpy())]
    (tmp_path / "log.csv").write_text("\n".join(lines))
    test = frame[["student", "item"]][:20] if seed % 3 == 0 else None
    data = read_dataset(tmp_path / "log.csv", Settings.gather(None, {"missing": 99}).columns, test)
    reports = [re.match(r"(\d+) rows .*(left out|merged|not learned from)\.$", note) for note in data.notes]
    hidden = [re.match(r"(\d+) training answers are also test rows", note) for note in data.notes]
    left_out = sum(int(report[1]) for report in (reports if test is None else reports + hidden) if report)
    assert (len(data.log) if test is None else data.log.labelled.sum()) + left_out == len(frame)


def test_a_sheet_is_filled_even_if_everybody_sat_it_twice():
    sheet = pd.DataFrame({"student": list("abcabc"), "date": ["2024-03-01"] * 3 + ["2024-03-08"] * 3, "Q1": 1, "Q2": 0})
    assert chosen(sheet)[0] == "fill"
    assert chosen(sheet, mode="forecast")[0] == "forecast"
