from dataclasses import replace

import numpy as np
import pytest

from answercast.data.log import whole_groups
from answercast.data.splits import fold_of_rows, row_folds, sample_students, sealed_holdout, student_folds
from answercast.data.timeline import Timeline

SEEDS = range(5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", ["fill", "forecast"])
def test_the_holdout_is_a_tenth_whatever_the_labels_or_the_file_order(timeline_of, random_answers, seed, mode):
    frame = random_answers(seed, students=60, rows=2000)
    timeline = timeline_of(frame, mode)
    held, log = sealed_holdout(timeline), timeline.log
    assert log.labelled[held].all()
    assert held.sum() / log.labelled.sum() == pytest.approx(0.1, abs=0.03)
    flipped = replace(log, correct=np.where(log.labelled, 1 - log.correct, log.correct))
    assert (sealed_holdout(Timeline(flipped, mode)) == held).all()
    shuffled = timeline_of(frame.sample(frac=1, random_state=seed), mode)
    assert set(shuffled.log.answer_id[sealed_holdout(shuffled)]) == set(log.answer_id[held])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_forecast_holds_out_the_last_stretch_of_the_calendar(timeline_of, random_answers, seed):
    timeline = timeline_of(random_answers(seed, students=60, rows=2000), "forecast")
    held, log = sealed_holdout(timeline), timeline.log
    assert log.time[log.labelled & ~held].max() < log.time[held].min()


@pytest.mark.parametrize("seed", SEEDS)
def test_with_an_order_only_it_holds_out_whole_students(timeline_of, random_answers, seed):
    timeline = timeline_of(random_answers(seed, students=400, rows=4000, blank=0), "forecast", row_order=True)
    held, student = sealed_holdout(timeline), timeline.log.student
    assert held.mean() == pytest.approx(0.1, abs=0.04)
    assert not set(student[held]) & set(student[~held])


@pytest.mark.parametrize(("mode", "row_order"), [("fill", None), ("forecast", True)])
def test_one_more_student_moves_nobody_else(timeline_of, random_answers, mode, row_order):
    frame, splits = random_answers(0, students=60, rows=2000, blank=0), []
    for rows in (frame, frame[frame.student != "s1"]):
        timeline = timeline_of(rows, mode, row_order=row_order)
        log = timeline.log
        places = sealed_holdout(timeline), student_folds(log, 15, 0, 5)[log.student], row_folds(log, 5, 0)
        splits.append(set(zip(log.answer_id, *places, strict=True)))
    assert splits[1] < splits[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_folds_are_about_even_and_follow_the_seed(timeline_of, random_answers, seed):
    log = timeline_of(random_answers(0, students=1000, rows=6000)).log
    fold = student_folds(log, 5, seed)
    for own in (fold[log.student], row_folds(log, 5, seed)):
        assert np.bincount(own) / len(log) == pytest.approx(0.2, abs=0.05)
    assert (fold != student_folds(log, 5, seed + 1)).mean() > 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_among_a_few_students_no_fold_is_empty(timeline_of, random_answers, seed):
    assert set(student_folds(timeline_of(random_answers(0, students=4)).log, 9, seed, 3) % 3) == {0, 1, 2}


def test_a_new_students_fold_depends_on_their_id_alone(simulated_log):
    fold = fold_of_rows(simulated_log, np.zeros(1, np.int8), 5)
    some = simulated_log.student % 3 == 0
    assert (fold_of_rows(simulated_log.take(some), np.zeros(1, np.int8), 5) == fold[some]).all()
    assert set(fold) == set(range(5))


def test_a_sample_takes_whole_students(simulated_log):
    taken = sample_students(Timeline(simulated_log, "fill"), 2000)
    assert 2000 <= taken.sum() < 2000 + np.bincount(simulated_log.student).max()
    assert not set(simulated_log.student[taken]) & set(simulated_log.student[~taken])


def test_a_capped_holdout_is_a_tenth_of_some_students(timeline_of, random_answers, monkeypatch):
    monkeypatch.setattr("answercast.data.splits.HOLDOUT_CAP", 200)
    timeline = timeline_of(random_answers(0, students=200, rows=10_000, blank=0))
    held, student = sealed_holdout(timeline), timeline.log.student
    assert held.sum() == pytest.approx(200, rel=0.3)
    involved = np.isin(student, student[held])
    assert 1400 < involved.sum() < 2600
    assert sample_students(timeline, 2000)[involved].mean() < 0.5  # not just those that models learn from


@pytest.mark.parametrize("seed", SEEDS)
def test_whole_groups_part_the_rows_without_splitting_a_code(seed):
    codes = np.random.default_rng(seed).geometric(0.1, 500) - 2
    parts = whole_groups(codes, 40)
    assert len(parts) > 5
    for part in parts:
        assert part.tolist() == np.flatnonzero((codes >= codes[part].min()) & (codes <= codes[part].max())).tolist()
    assert np.concatenate([np.sort(codes[part]) for part in parts]).tolist() == sorted(codes)
