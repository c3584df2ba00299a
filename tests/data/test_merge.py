"""New rows replace their stored copies, and nothing else."""

import numpy as np
import pandas as pd
import pytest

from answercast.data.merge import merge
from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema

HISTORY = pd.DataFrame(
    {
        "student": "a",
        "question": ["q", "q", "r"],
        "correct": [0, 1, 1],
        "option": ["A", "B", "C"],
        "answer_id": [1, 2, 3],
        "time": pd.to_datetime(["2024-01-01 10:00:07", "2024-01-02 10:00:08", "2024-01-03 10:00:09"]),
        "quiz": ["x", "y", "z"],
    }
)


def merged(stored, new, untimed_is_new=False, **settings):
    data = read_dataset(stored, Schema(**settings))
    rows = read_rows(new, data.schema, data.log.catalog)
    log, positions = merge(data.log, rows.log, untimed_is_new=untimed_is_new)
    return log, positions[rows.rows]


@pytest.mark.parametrize("stored_lacks", [[], ["answer_id"], ["time"], ["answer_id", "time"]])
@pytest.mark.parametrize("new_lacks", [[], ["answer_id"], ["time"], ["answer_id", "time"]])
def test_a_cumulative_export_leaves_no_copy(stored_lacks, new_lacks):
    log, positions = merged(HISTORY[:2].drop(columns=stored_lacks), HISTORY.drop(columns=new_lacks))
    assert len(log) == 3
    assert log.correct[positions].tolist() == [0, 1, 1]


@pytest.mark.parametrize("precision", ["min", "D"])
def test_times_that_lost_their_precision_still_match(precision):
    log, positions = merged(HISTORY, HISTORY.drop(columns="answer_id").assign(time=HISTORY.time.dt.floor(precision)))
    assert len(log) == 3
    assert (log.time[positions] % 60).tolist() == [7, 8, 9]


def test_a_new_row_keeps_what_it_lacks():
    log, (row,) = merged(HISTORY, HISTORY.loc[[1], ["student", "question", "answer_id"]])
    assert (len(log), log.correct[row], log.option[row], log.categories["quiz"][row]) == (3, 1, 1, 1)
    assert log.time[row] == HISTORY.time[1].timestamp()


def test_a_corrected_outcome_does_not_keep_the_old_option():
    log, (row,) = merged(HISTORY, HISTORY[2:].drop(columns="option").assign(correct=0))
    assert (log.correct[row], log.option[row]) == (0, -1)


def test_a_second_attempt_is_another_answer():
    assert len(merged(HISTORY, HISTORY[2:].assign(answer_id=4))[0]) == 4
    seconds_later = HISTORY[2:].drop(columns="answer_id").assign(time="2024-01-03 10:00:20")
    assert len(merged(HISTORY, seconds_later)[0]) == 4


@pytest.mark.parametrize("row_order", [None, True])
@pytest.mark.parametrize("correct", [None, 0, 1])
def test_without_times_a_repeated_question_keeps_its_history(row_order, correct):
    stored = pd.DataFrame({"student": "a", "question": ["q", "q", "q", "r"], "correct": [1, 0, 1, 1]})
    for question in "qr":
        log, _ = merged(stored, stored[:1].assign(question=question, correct=correct), row_order=row_order)
        assert log.correct.tolist() == [1, 0, 1, 1, -1 if correct is None else correct]


def test_where_nobody_retries_a_student_and_question_name_an_answer():
    stored = HISTORY.loc[1:, ["student", "question", "correct"]]
    assert len(merged(stored, stored[:1])[0]) == 2


def test_a_second_sitting_of_an_exam_is_no_copy_of_the_first():
    first = pd.DataFrame({"student": np.repeat(range(10), 10), "question": list(range(10)) * 10})
    sittings = [first.assign(correct=np.random.default_rng(seed).integers(2, size=100)) for seed in (0, 1)]
    assert len(merged(*sittings)[0]) == 200


def test_a_later_attempt_on_the_same_day_is_another_answer():
    stored = HISTORY[["student", "question", "correct"]].assign(date="2024-01-01")
    assert len(merged(stored, stored[:1])[0]) == 4
    assert len(merged(stored, pd.concat([stored, stored[:1]]))[0]) == 4


def test_an_untimed_question_can_be_about_the_future():
    asked = HISTORY.loc[[2], ["student", "question"]]
    log, (row,) = merged(HISTORY, asked, untimed_is_new=True)
    assert (len(log), log.correct[row]) == (4, -1)
    assert len(merged(HISTORY, HISTORY[[*asked, "correct"]], untimed_is_new=True)[0]) == 3


def test_in_row_order_new_rows_come_last_and_copies_keep_their_place():
    stored = pd.DataFrame({"student": "a", "question": ["q", "r", "q"], "correct": [0, None, 1]})
    more = pd.DataFrame({"student": "a", "question": ["s", "q"], "correct": [1, None]})
    log, positions = merged(stored, pd.concat([stored, more]), untimed_is_new=True, row_order=True)
    assert len(log) == 5
    assert (np.diff(log.time[positions]) > 0).all()
    log, positions = merged(stored, more, untimed_is_new=True, row_order=True)
    assert log.time[positions].min() > 2


@pytest.mark.parametrize("seed", range(25))
def test_no_answer_is_lost_and_no_identified_one_stands_twice(seed):
    """Each answer carries its own serial number, which no rule of matching looks at."""
    rng = np.random.default_rng(seed)
    serial = np.arange(60)
    truth = pd.DataFrame({name: rng.integers(n, size=60) for name, n in (("student", 4), ("item", 6), ("score", 2))})
    truth = truth.assign(answer_id=serial, timestamp=1_700_000_000 + 61 * serial, serial=serial)

    def export():
        rows = truth[rng.random(60) < 0.6].sample(frac=1, random_state=rng)
        gaps = {name: rows[name].mask(rng.random(len(rows)) < rng.choice([0, 0, 1])) for name in rows.columns[3:5]}
        return rows.assign(**gaps)

    stored, new = export(), export()
    log, positions = merged(stored, new, extra=["serial"])
    assert log.numbers["serial"][positions].tolist() == new.serial.tolist()
    assert len(log) >= len({*stored.serial, *new.serial})
    if any(stored[name].notna().all() and new[name].notna().all() for name in ("answer_id", "timestamp")):
        assert sorted(log.numbers["serial"]) == sorted({*stored.serial, *new.serial})
