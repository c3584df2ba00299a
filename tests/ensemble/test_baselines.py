from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from answercast.ensemble.baselines import baselines

CLOCKS = ["calendar", "order", "fill"]


@pytest.fixture
def problem(random_answers, timeline_of):
    """A timeline, its scored rows, and [scored, rows]: which labels each of them may see."""

    def make(clock):
        frame = random_answers(1, rows=160, students=8, questions=4)
        if clock == "order":
            frame = frame.dropna().assign(order=frame.time.rank(method="dense")).drop(columns="time")
        timeline = timeline_of(frame, "fill" if clock == "fill" else "forecast")
        log = timeline.log
        scored = log.labelled & (log.student < 3) & (log.time >= np.median(log.time))
        rows = np.flatnonzero(scored)[::-1]
        earlier, own = log.time < log.time[rows, None], log.student == log.student[rows, None]
        visible = {"calendar": earlier, "order": np.where(own, earlier, ~scored), "fill": np.ones_like(own)}[clock]
        timeline = timeline.hide(rows) if clock == "fill" else timeline
        return timeline, rows, visible & timeline.log.labelled

    return make


@pytest.mark.parametrize("clock", CLOCKS)
def test_elo_reads_every_label_that_it_may_see_and_neither_baseline_reads_another(problem, clock):
    timeline, rows, visible = problem(clock)
    before = baselines(timeline, rows)
    for flipped in timeline.known:
        correct = timeline.log.correct.copy()
        correct[flipped] ^= 1
        after = baselines(replace(timeline, log=replace(timeline.log, correct=correct)), rows)
        moved = {name: after[name].correct != before[name].correct for name in before}
        np.testing.assert_array_equal(moved["online elo"], visible[:, flipped])
        assert not moved["question mean"][~visible[:, flipped]].any()


@pytest.mark.parametrize("clock", ["calendar", "fill"])
def test_the_question_mean_is_that_of_the_visible_answers_and_one_average_answer(problem, clock):
    timeline, rows, visible = problem(clock)
    log, means = timeline.log, baselines(timeline, rows)["question mean"]
    outcomes = np.column_stack([log.correct == 1, log.option[:, None] == np.arange(3)]).astype(float)
    same = visible & (log.question == log.question[rows, None])
    average = visible @ outcomes / visible.sum(axis=1, keepdims=True)
    expected = (same @ outcomes + average) / (same.sum(axis=1, keepdims=True) + 1)
    np.testing.assert_allclose(np.column_stack(means), expected, atol=0.002)


def test_elo_on_a_worked_example(timeline_of):
    days = ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-03"]
    frame = pd.DataFrame({"student": list("aabc"), "question": list("xyxz"), "correct": [1, 0, 1, 1], "time": days})
    first, second = 0.5 * (1 - 0.5), 0.5 / 1.05 * (0 - expit(0.5))  # how far those answers move the overall rating
    expected = expit([0, 2 * first, 2 * first + second, first + second])
    np.testing.assert_allclose(baselines(timeline_of(frame, "forecast"), np.arange(4))["online elo"].correct, expected)
