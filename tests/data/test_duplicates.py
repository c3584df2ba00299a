"""Planted duplicates are found, and students who merely agree are not."""

import numpy as np
import pandas as pd
import pytest

from answercast.data.duplicates import find_twins, repeats_are_echoes
from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema


def simulate(students, questions, each, attempts=1):
    rng = np.random.default_rng(0)
    student = np.repeat(np.arange(students), each * attempts)
    question = np.concatenate([np.tile(rng.permutation(questions)[:each], attempts) for _ in range(students)])
    logit = rng.normal(size=students)[student] + rng.normal(size=questions)[question]
    correct = rng.logistic(size=len(student)) < logit
    return pd.DataFrame({"student": student, "question": question, "correct": correct.astype(float)})


def twins_in(frame):
    log = read_dataset(frame, Schema()).log
    ids = log.catalog.students.astype(int)
    return {frozenset((ids[own], ids[original])) for own, original in enumerate(find_twins(log)) if own != original}


@pytest.mark.parametrize(("questions", "each", "attempts"), [(3000, 120, 1), (150, 150, 1), (20, 20, 10)])
def test_twins_are_found_although_each_lacks_a_fifth(questions, each, attempts):
    frame = simulate(400, questions, each, attempts)
    frame["order"] = frame.groupby("student").cumcount()
    frame = pd.concat([frame, frame[frame.student < 30].assign(student=lambda rows: rows.student + 1000)])
    chance = np.random.default_rng(1).random(len(frame))
    frame = frame.assign(correct=frame.correct.mask(chance < 0.1))[chance < 0.9]
    found = twins_in(frame)
    assert found <= {frozenset((student, student + 1000)) for student in range(30)}
    assert len(found) >= 27  # a student who is nearly always right, or wrong, leaves too little evidence


def test_equal_answers_on_a_short_exam_are_not_twins():
    frame = simulate(300, 30, 30)
    assert not twins_in(pd.concat([frame, frame.assign(student=frame.student + 1000)]))


def test_students_who_are_always_right_are_not_twins():
    frame = simulate(100, 200, 200)
    assert not twins_in(frame.assign(correct=frame.correct.mask(frame.student < 10, 1)))


def test_one_answer():
    assert not twins_in(simulate(1, 1, 1))


@pytest.mark.parametrize("clock", [{}, {"date": "2024-03-01"}])
def test_a_file_pasted_twice_is_noticed_and_real_retries_are_not(clock):
    def echoes(frame):
        return repeats_are_echoes(read_dataset(frame.assign(**clock), Schema()).log)

    once = simulate(40, 20, 10)
    assert echoes(pd.concat([once, once[:100]]))
    assert not echoes(once)
    assert not echoes(simulate(40, 20, 10, attempts=2))
    assert not echoes(pd.concat([once, once[once.correct == 1]]))
