"""A later file is read as the first one was, or refused."""

import numpy as np
import pandas as pd
import pytest

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.timeline import Timeline
from answercast.errors import InputError
from answercast.pipelines.requests import join_request

TRAIN = pd.DataFrame({"student": ["a", "a", "b"], "question": ["q", "r", "q"], "correct": [1, 0, 1]})
CHOICES = TRAIN.drop(columns="correct").assign(option=["A", "A", "B"])


@pytest.fixture
def stored(tmp_path):
    """Read training data and the tables beside it. Returns a function that joins a later file to it."""

    def read(train, beside=None, mode="fill", **columns):
        for name, table in {"train": train, **(beside or {})}.items():
            pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
        data = read_dataset(tmp_path, Schema(**columns))
        history = Timeline(data.log.take(data.log.timeline_order()), mode)
        return lambda table, **given: join_request(history, pd.DataFrame(table), data.schema.model_dump(), given, False)

    return read


def keys(catalog):
    return {
        name: catalog.options[key]
        for name, key in zip(catalog.questions, catalog.question_key, strict=True)
        if key >= 0
    }


def test_the_keys_of_the_question_table_grade_later_answers(stored):
    join = stored(CHOICES, {"questions": {"question": ["q", "r", "unseen"], "key": ["A", "B", "C"]}})
    log = join({"student": "c", "question": ["q", "r", "unseen"], "option": ["B", "B", "C"]}).file.log
    assert log.correct.tolist() == [0, 1, 1]
    assert keys(log.catalog) == {"q": "A", "r": "B", "unseen": "C"}


def test_a_key_counts_wherever_it_is_first_stated(stored):
    join = stored(CHOICES.assign(key=["A", "B", "A"]), {"test": {"student": ["a"], "question": "t", "key": "A"}})
    joined = join({"student": "c", "question": ["new", "q", "r"], "key": ["B", "B", None], "option": [None, None, "B"]})
    assert keys(joined.timeline.log.catalog) == {"q": "A", "r": "B", "t": "A", "new": "B"}
    assert joined.file.log.correct.tolist() == [-1, -1, 1]


def test_options_that_cannot_be_graded_are_reported(stored):
    notes = stored(TRAIN.assign(option="A"))(CHOICES.assign(student=["c", "c", "d"])).notes
    assert any(note.startswith("3 rows have an option but no outcome") for note in notes)


def test_a_pass_mark_applies_only_to_its_own_scale(stored):
    join = stored(TRAIN.drop(columns="correct").assign(score=[80, 20, 50]), pass_mark=50)
    later = {"student": "c", "question": ["q", "r"]}
    assert join(later | {"score": [70, 1]}).file.log.correct.tolist() == [1, 0]
    assert join(later | {"correct": [1, 0]}).file.log.correct.tolist() == [1, 0]
    with pytest.raises(InputError, match="--pass-mark"):
        join(later | {"score": [1, 0]})
    assert join(later | {"score": [1, 0]}, pass_mark=1).file.log.correct.tolist() == [1, 0]


@pytest.mark.parametrize("use", ["extra", "member"])
def test_a_column_that_the_run_needs_must_be_there(stored, use):
    train = TRAIN.assign(mine=[0.25, 0.5, 1])
    with pytest.raises(InputError, match=f"no column 'mine'.*--{use}"):
        stored(train, **{use: "mine"})(TRAIN)
    with pytest.raises(InputError, match=r"test\.csv has no column 'mine'"):
        stored(train, {"test": TRAIN}, **{use: "mine"})


def test_a_column_named_for_this_file_must_be_there(stored):
    with pytest.raises(InputError, match="no column 'mark' for --correct"):
        stored(TRAIN)(TRAIN, correct="mark")


def test_members_follow_their_rows_and_are_no_features(stored):
    joined = stored(TRAIN.assign(score=[0.25, 0.5, 1]), member="score")({"student": "a", "item": ["s"], "score": 0.75})
    log = joined.timeline.log
    assert (log.members["score"].tolist(), log.numbers) == ([0.25, 0.5, 0.75], {})


def test_extras_come_from_the_tables_of_questions_and_students(stored):
    beside = {
        "questions": {"question": ["q", "r", "unseen"], "words": [10, 20, 30]},
        "students": {"student": ["a", "b"], "school": ["north", "south"]},
    }
    join = stored(TRAIN, beside, extra=["words", "school"])
    log = join({"student": ["b", "a", "new"], "question": ["unseen", "r", "new"]}).file.log
    np.testing.assert_equal(log.numbers["words"], [30, 20, np.nan])
    assert (list(log.catalog.values["school"]), log.categories["school"].tolist()) == (["north", "south"], [1, 0, -1])
    assert join({"student": "a", "question": ["new"], "words": 5}).file.log.numbers["words"].tolist() == [5]


@pytest.mark.parametrize(("first", "later"), [("12", "12.0"), ("12.0", "12"), ("=ana", "'=ana"), ("-x", "'-x")])
def test_ids_saved_another_way_are_no_strangers(stored, first, later):
    joined = stored(TRAIN.assign(student=[first, first, "b"]))({"student": [later], "question": "s"})
    assert joined.timeline.log.catalog.students[joined.file.log.student[0]] == first
    assert len(joined.timeline) == 3


def test_a_retry_seconds_after_a_full_minute_is_another_answer(stored):
    join = stored(TRAIN.assign(time=["2024-01-01 10:00:00", "2024-01-01 10:05:00", "2024-01-01 10:00:17"]))
    assert len(join(TRAIN[:1].assign(time="2024-01-01 10:00:40")).timeline) == 3
    assert len(join(TRAIN[:1].assign(time="2024-01-01 10:00:00")).timeline) == 2


def test_times_on_another_clock_are_refused(stored):
    with pytest.raises(InputError, match="as the training data's times were"):
        stored(TRAIN.assign(timestamp="2024-01-01"))(TRAIN.assign(timestamp=[1, 2, 3]))


def test_a_request_says_what_it_used_and_what_is_new(stored):
    join = stored(TRAIN, {"questions": {"question": ["q", "r", "unseen"], "skill": "x"}})
    joined = join({"user": ["a", "c", "c"], "item": ["unseen", "q", "r"], "colour": "red"})
    assert (joined.new_student.tolist(), joined.new_question.tolist()) == ([False, True, True], [True, False, False])
    assert joined.notes == [
        "the data frame: student = 'user'; question = 'item'.",
        "Ignored columns: 'colour'.",
        "New to the run: 1 of 2 students and 1 of 3 questions.",
    ]


@pytest.mark.parametrize(("order", "noted"), [([1, 2], True), ([3, 4], False)])
def test_an_order_that_starts_again_is_noted(stored, order, noted):
    join = stored(TRAIN.assign(order=[1, 2, 1]), mode="forecast")
    notes = join({"student": "a", "question": ["s", "t"], "order": order}).notes
    assert any("2 of 2 new rows are placed among" in note for note in notes) == noted


def test_a_key_that_differs_from_the_runs_is_named(stored):
    join = stored(CHOICES.assign(key="A"))
    joined = join({"student": "c", "question": ["q", "r", "new"], "option": "B", "key": ["B", "A", "B"]})
    assert joined.file.log.correct.tolist() == [1, 0, 1]
    assert [note[:31] for note in joined.notes if "key of" in note] == ["The key of 'q' is not the run's"]


def test_a_second_sitting_is_noted_and_a_restated_one_is_not(stored):
    first = pd.DataFrame({"student": list("abcdef"), "question": "q", "correct": [0, 0, 0, 0, 0, 1]})
    join = stored(first)
    assert any(note.startswith("6 answers are further attempts") for note in join(first.assign(correct=1)).notes)
    assert not any("further attempts" in note for note in join(first).notes)
