from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp, softmax

from answercast.data.log import UNKNOWN
from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.timeline import Timeline
from answercast.models.diagnosis.questions import analyse_items
from answercast.pipelines.reports.diagnosis import diagnose, fit_diagnosis


def as_rows(**sheets):
    """From [students, questions] arrays, or ones that spread to that shape, to a row for each answer."""
    columns = np.broadcast_arrays(*sheets.values())
    student, question = np.indices(columns[0].shape).reshape(2, -1)
    cells = {name: column.ravel() for name, column in zip(sheets, columns, strict=True)}
    return pd.DataFrame({"student": student, "question": question, **cells})


def diagnosed(source):
    log = read_dataset(source, Schema()).log
    if len(log.catalog.options):
        log = replace(log, omitted=log.option == UNKNOWN)
    timeline = Timeline(log.take(log.timeline_order()), "fill")
    return diagnose(fit_diagnosis(timeline), timeline)


def test_the_classical_statistics_of_a_worked_example():
    """Scores of 3, 2, 1 and 0 have variance 1.25, and p(1 - p) sums to 0.625: KR-20 is 3/2 * (1 - 0.625/1.25)."""
    options = np.array([["A", "B", "C"], ["A", "B", "A"], ["A", "C", None], ["B", "C", None]])
    key = np.array(["A", "B", "C"])
    found = diagnosed(as_rows(option=options, key=key, correct=options == key))
    summary = {"mean": 1.5, "sd": (5 / 3) ** 0.5, "median": 1.5, "kr20": 0.75, "sem": (5 / 12) ** 0.5, "omitted": 2}
    assert found.summary[list(summary)].to_dict() == pytest.approx(summary, abs=1e-4)
    assert found.students[["right", "omitted"]].to_numpy().tolist() == [[3, 0], [2, 0], [1, 1], [0, 1]]
    counts = found.questions[["chose_A", "chose_B", "chose_C", "omitted", "right"]]
    assert counts.to_numpy().tolist() == [[3, 1, 0, 0, 3], [0, 2, 2, 0, 2], [1, 0, 1, 2, 1]]
    # (the mean score if right - the mean if wrong) / sd * sqrt(pq)
    assert found.questions.point_biserial[1] == pytest.approx((2.5 - 0.5) / 1.25**0.5 * 0.5, abs=1e-4)
    mastery, questions = found
    assert (mastery is found.mastery, questions is found.questions) == (True, True)


def test_classical_statistics_count_first_answers_as_pandas_does(random_answers):
    frame = random_answers(0, students=40, rows=700, blank=0).astype({"correct": int})
    frame["time"] += pd.to_timedelta(frame.answer_id, "s")
    found, first = diagnosed(frame), frame.sort_values("time").drop_duplicates(["student", "question"])
    own = first.groupby("student").correct
    first["total"], first["rest"] = (
        own.transform("mean"),
        (own.transform("sum") - first.correct) / (own.transform("size") - 1),
    )
    assert found.students.set_index("student").right.to_dict() == own.sum().to_dict()
    assert found.questions.question.tolist() == [f"q{number}" for number in range(15)]
    assert "kr20" not in found.summary  # they were set different questions
    for row in found.questions.itertuples():
        rows = first[first.question == row.question]
        assert (row.answers, row.students) == ((frame.question == row.question).sum(), len(rows))
        assert [row.point_biserial, row.point_biserial_rest] == pytest.approx(
            rows[["total", "rest"]].corrwith(rows.correct).tolist(), abs=1e-4
        )


def test_a_small_class_shows_a_question_that_is_a_coin_flip(timeline_of):
    random, tables = np.random.default_rng(0), []
    for _ in range(20):
        right = random.logistic(size=(30, 25)) < 1.3 * random.normal(size=(30, 1))
        right[:, 0], right[:, 1] = random.random(30) < 0.5, True
        tables.append(analyse_items(timeline_of(as_rows(correct=right)).log).table)
    means = pd.concat(tables).groupby(level=0)[["discrimination", "point_biserial_rest"]].mean()
    assert (means.loc[0] < 0.45 * means.loc[2:].mean()).all()
    assert means.loc[1].isna().all()  # everybody got it right


def reference_2pl(right):
    """Marginal maximum likelihood by a general optimiser: slopes, intercepts and abilities."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)

    def joint(parameters):
        logits = parameters.reshape(2, -1).T @ [nodes, np.ones(41)]
        return logits, right @ log_expit(logits) + (1 - right) @ log_expit(-logits) + np.log(weights)

    def loss(parameters):
        logits, both = joint(parameters)
        misses = right.T @ softmax(both, axis=1) - expit(logits) * softmax(both, axis=1).sum(axis=0)
        return -logsumexp(both, axis=1).sum(), -np.append(misses @ nodes, misses.sum(axis=1))

    best = minimize(loss, np.ones(2 * right.shape[1]), jac=True, method="L-BFGS-B").x
    return *best.reshape(2, -1), softmax(joint(best)[1], axis=1) @ nodes


def test_sat12_agrees_with_a_reference_2pl_and_shows_its_known_wrong_key(shared):
    path = shared / "data/formats/exam-wide.csv"
    sheet, found = pd.read_csv(path, index_col=0), diagnosed(path)
    slope, intercept, ability = reference_2pl((sheet.iloc[1:] == sheet.iloc[0]).to_numpy(int))
    assert np.corrcoef(found.questions.irt_difficulty, (-intercept / slope).clip(-6, 6))[0, 1] > 0.99
    assert np.corrcoef(found.students.ability, ability)[0, 1] > 0.99
    assert found.questions.set_index("question").likely_key.dropna().to_dict() == {"Q32": "3"}


def test_a_large_exam_recovers_its_parameters(timeline_of):
    random = np.random.default_rng(0)
    slope, difficulty = random.lognormal(0, 0.3, 12), random.normal(size=12)
    right = random.logistic(size=(10_000, 12)) < slope * (random.normal(size=(10_000, 1)) - difficulty)
    table = analyse_items(timeline_of(as_rows(correct=right)).log).table
    assert table.discrimination.to_numpy() == pytest.approx(slope, abs=0.15)
    assert table.irt_difficulty.to_numpy() == pytest.approx(difficulty, abs=0.2)


def assert_true_to_scale(questions, truth):
    for name in ("difficulty", "irt_difficulty"):
        assert 0.8 < np.polyfit(truth, questions[name], 1)[0] < 1.2


def test_difficulty_keeps_its_scale_on_a_staircase_test():
    """A right answer leads to a harder question, so about half of every question's answers are right."""
    random, truth, rows = np.random.default_rng(0), np.linspace(-2.5, 2.5, 50), []
    for student, ability in enumerate(random.normal(size=600)):
        level, unused = 0.0, np.ones(50, bool)
        for step in range(15):
            question = np.where(unused, abs(truth - level), np.inf).argmin()
            right, unused[question] = random.logistic() < ability - truth[question], False
            level += (right - 0.5) * 4 / (step + 4)
            rows.append((student, question, right))
    questions = diagnosed(pd.DataFrame(rows, columns=["student", "question", "correct"])).questions
    assert_true_to_scale(questions, truth[questions.question.astype(int)])


def test_difficulty_keeps_its_scale_on_the_adaptive_case(shared):
    questions = diagnosed(shared / "cases/adaptive-test.csv").questions
    assert_true_to_scale(questions, -2.5 + 5 * questions.question.str[1:].astype(int) / 54)
