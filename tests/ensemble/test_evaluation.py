import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from answercast.ensemble.evaluation import Breakdown, evaluate, hard_subsets
from answercast.ensemble.metrics import calibration_curve, calibration_error, cluster_bootstrap
from answercast.ensemble.predictor import Probabilities


def judge(log, subsets=None, **models):
    probabilities = {name: Probabilities(p, np.empty((len(p), 0))) for name, p in models.items()}
    return evaluate(probabilities, log, subsets or {})


@pytest.mark.parametrize("students", [100, 1000])
def test_intervals_resample_students_not_rows(students):
    per_student = np.random.default_rng(0).normal(size=students)
    draws = cluster_bootstrap(per_student.repeat(30)[:, None], np.arange(students).repeat(30))
    assert draws.shape == (400, 1)
    assert draws.std() == pytest.approx(per_student.std() / students**0.5, rel=0.15)


def test_the_calibration_of_a_worked_example():
    curve = calibration_curve(np.array([0.25] * 4 + [0.9, 1.0]), np.array([1, 0, 0, 0, 1, 0]))
    np.testing.assert_allclose(curve.reset_index(), [[0.2, 4, 0.25, 0.25], [0.9, 2, 0.95, 0.5]])
    assert calibration_error(curve) == pytest.approx(0.45 / 3)


def test_a_paired_interval_tells_close_models_apart_and_matches_the_standard_error(timeline_of):
    random, student = np.random.default_rng(0), np.arange(300).repeat(20)
    logit = random.normal(0, 2, 300)[student]
    frame = pd.DataFrame({"student": student, "question": np.arange(6000) % 20})
    log = timeline_of(frame.assign(correct=random.random(6000) < expit(logit))).log
    logit = logit[log.row]
    table = judge(log, final=expit(logit), rival=expit(logit + 0.4)).subsets.loc["all answers"]
    final, rival = table.loc["final"], table.loc["rival"]
    assert rival.log_loss == pytest.approx(log_loss(log.correct, expit(logit + 0.4)))
    assert rival.low < final.high
    assert 0 < rival.difference_low < rival.difference == pytest.approx(rival.log_loss - final.log_loss)
    gaps = np.logaddexp(0, logit + 0.4) - np.logaddexp(0, logit) - 0.4 * log.correct
    standard_error = pd.Series(gaps).groupby(log.student).mean().sem()
    assert rival.difference_high - rival.difference_low == pytest.approx(3.92 * standard_error, rel=0.15)


@pytest.mark.parametrize(
    ("last_day", "periods"),
    [
        ("2024-02-20", {"week of 2024-01-01": 3, "week of 2024-01-08": 1, "week of 2024-02-19": 1}),
        ("2024-08-20", {"2024-01": 4, "2024-08": 1}),
    ],
)
def test_subsets_and_periods_of_a_worked_example(timeline_of, last_day, periods):
    times = ["01-02 09:00", "01-02 09:20", "01-07 23:00", "01-07 23:10", "01-08 00:10"]
    frame = pd.DataFrame({"student": list("aaaaab"), "question": list("xyxzzx"), "correct": [1, 0, 1, 1, 0, 1]})
    timeline = timeline_of(frame.assign(time=[*(f"2024-{time}" for time in times), f"{last_day} 12:00"]), "forecast")
    rows = np.arange(1, 6)
    subsets = hard_subsets(timeline, rows, timeline.log.take([0]))
    assert {name: rows[mask].tolist() for name, mask in subsets.items()} == {
        "new students": [5],
        "new questions": [1, 3, 4],
        "first of a sitting": [2, 4, 5],
    }
    evaluation = judge(timeline.log.take(rows), subsets, final=np.array([0.1, 0.9, 0.6, 0.8, 0.5]))
    new = evaluation.subsets.loc["new questions"].loc["final"]
    assert new["answers":"log_loss"].tolist() == pytest.approx([3, 1, 1 / 3, 0.5, -np.log(0.9 * 0.6 * 0.2) / 3])
    assert evaluation.subsets.low.isna().all()  # two students are too few to resample
    assert evaluation.periods.answers.droplevel("model").to_dict() == periods

    stored = Breakdown.from_json(json.loads(json.dumps(evaluation.breakdown.to_json(), allow_nan=False)))
    for table, original in zip(stored, evaluation.breakdown, strict=True):
        pd.testing.assert_frame_equal(table, original)
