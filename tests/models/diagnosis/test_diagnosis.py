from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.simulate import simulate
from answercast.data.timeline import Timeline
from answercast.models.diagnosis.mastery import MasteryModel
from answercast.pipelines.reports.diagnosis import diagnose, fit_diagnosis


def simulated(folder, **how):
    simulate(out=folder, **how)
    log = read_dataset(folder, Schema()).log
    timeline = Timeline(log.take(log.timeline_order()), "fill")
    return timeline, fit_diagnosis(timeline)


def check_against_truth(table):
    """`table` has the mastery, its `truth`, and the `share` of right answers."""
    for rows in (table, table[table.groupby("student").answers.transform("max") < 15]):
        ranks = rows[["truth", "mastery", "share"]].corr("spearman").truth
        assert ranks.mastery > ranks.share + 0.03
    assert 0.72 < table.truth.between(table.low, table.high).mean() < 0.88


@pytest.mark.parametrize(("answers", "seed"), [(20_000, 0), (50_000, 1), (20_000, 2)])
def test_mastery_beats_the_share_of_right_answers_and_covers_the_simulators_truth(tmp_path, answers, seed):
    timeline, stage = simulated(tmp_path, answers=answers, seed=seed)
    log = timeline.log
    # A third of the students keep ten answers, and the truth is that of their last.
    from_end = pd.Series(log.labelled[::-1]).groupby(log.student[::-1]).cumsum().to_numpy()[::-1]
    log = log.take(log.labelled & ((log.student % 3 > 0) | (from_end <= 10)))
    concepts = [log.catalog.concepts[own[own >= 0]] for own in log.catalog.question_concepts[log.question]]
    rows = pd.DataFrame({"student": log.catalog.students[log.student], "concept": concepts, "share": log.correct})
    shares = rows.explode("concept").groupby(["student", "concept"], as_index=False).mean()
    truth = pd.read_parquet(tmp_path / "truth/mastery.parquet").set_axis(["student", "concept", "truth"], axis=1)
    mastery = diagnose(stage, Timeline(log, "fill")).mastery
    check_against_truth(mastery.merge(shares).merge(truth.astype({"student": str, "concept": str})))


@pytest.mark.parametrize("spread", [0.4, 1.2])
def test_the_same_holds_for_plain_irt_students_however_uneven(timeline_of, spread):
    random = np.random.default_rng(0)
    ability = random.normal(size=(800, 1)) + spread * random.normal(size=(800, 6))
    chance = expit(np.repeat(ability, 15, axis=1) - random.normal(size=90))
    student, question = np.nonzero(random.random(chance.shape) < random.uniform(0.05, 0.8, (800, 1)))
    right = random.random(len(student)) < chance[student, question]
    frame = pd.DataFrame({"student": student, "question": question, "concept": question // 15, "correct": right})
    table = diagnose(fit_diagnosis(timeline := timeline_of(frame)), timeline).mastery
    table = table.astype({"student": int, "concept": int})
    table["truth"] = chance.reshape(800, 6, 15).mean(axis=2)[table.student, table.concept]
    check_against_truth(table.merge(frame.groupby(["student", "concept"]).correct.mean().rename("share").reset_index()))


def test_a_right_answer_never_lowers_any_mastery(simulated_log):
    model = MasteryModel.restore(fit_diagnosis(Timeline(simulated_log, "fill")))
    log = simulated_log.take(simulated_log.student < 10)

    def mastery(correct):
        return model.table(Timeline(replace(log, correct=correct), "fill"), threads=1).mastery

    before = mastery(log.correct)
    for row in np.random.default_rng(0).choice(np.flatnonzero(log.correct == 0), 40):
        assert (mastery(np.where(np.arange(len(log)) == row, 1, log.correct)) >= before).all()
    assert (mastery(np.where(log.labelled, 1, -1)) > mastery(np.where(log.labelled, 0, -1))).all()


def test_mastery_is_as_of_the_last_answer(timeline_of):
    random = np.random.default_rng(0)
    student, step = np.divmod(np.arange(200 * 60), 60)
    rising = student % 2 == 0
    right = random.random(len(step)) < expit(
        random.normal(size=200)[student] + np.where((step >= 30) == rising, 1.5, -1.5)
    )
    frame = pd.DataFrame({"student": student, "question": random.integers(20, size=len(step)), "order": step})
    timeline = timeline_of(frame.assign(correct=right))
    table = diagnose(fit_diagnosis(timeline), timeline).mastery
    assert (set(table.concept), set(table.answers)) == ({"overall"}, {60})
    falling, rising = table.groupby(table.student.astype(int) % 2 == 0).mastery.mean()
    assert rising > falling + 0.15


def test_intervals_widen_where_students_wander_more_than_the_model_allows(timeline_of):
    """Ability on each concept is a random walk, for which the posterior alone is 1.7 times too narrow."""
    random = np.random.default_rng(0)
    ability = random.normal(size=(500, 1, 1)) + np.cumsum(0.3 * random.normal(size=(500, 30, 2)), axis=1)
    student, step, concept = np.indices(ability.shape).reshape(3, -1)
    frame = pd.DataFrame({"student": student, "question": 10 * concept + random.integers(10, size=len(step))})
    frame = frame.assign(
        concept=concept, order=2 * step + concept, correct=random.logistic(size=len(step)) < ability.ravel()
    )
    table = diagnose(fit_diagnosis(timeline := timeline_of(frame)), timeline).mastery
    truth = expit(ability[table.student.astype(int), -1, table.concept.astype(int)])
    claimed = (table.high - table.low) / (2 * 1.28)
    assert np.sqrt(np.mean((table.mastery - truth) ** 2) / np.mean(claimed**2)) == pytest.approx(1, abs=0.2)


def test_a_strong_student_with_none_right_on_a_concept_has_a_gap(timeline_of):
    random = np.random.default_rng(0)
    right = random.logistic(size=(30, 25)) < random.normal(1, 1, (30, 1))
    right[0] = np.arange(25) >= 5
    student, question = np.indices(right.shape).reshape(2, -1)
    frame = pd.DataFrame({"student": student, "question": question, "concept": question // 5, "correct": right.ravel()})
    table = diagnose(fit_diagnosis(timeline := timeline_of(frame)), timeline).mastery
    table = table.astype({"student": int, "concept": int}).set_index(["student", "concept"]).sort_index()
    assert table.right.tolist() == right.reshape(-1, 5).sum(axis=1).tolist()
    assert table.gap[0].tolist() == [True, False, False, False, False]
    assert table.gap.mean() < 0.05


def test_planted_wrong_keys_are_flagged_and_sound_questions_are_not(tmp_path):
    timeline, stage = simulated(tmp_path, answers=60_000, seed=1, wrong_keys=8)
    truth = pd.read_parquet(tmp_path / "truth/questions.parquet").astype({"QuestionId": str, "key": str})
    table = diagnose(stage, timeline).questions.merge(truth, left_on="question", right_on="QuestionId")
    planted, sound = table[table.wrong_key], table[~table.wrong_key]
    assert planted.key_looks_wrong.all()
    assert (planted.likely_key == planted.key_y).all()
    assert (sound.key_looks_wrong | sound.strong_fail_more).mean() < 0.02
    assert sound.difficulty_x.corr(sound.difficulty_y, "spearman") > 0.75


def test_the_question_table_of_a_worked_exam(timeline_of):
    """Twenty strong and twenty weak students. On the last question the strong ones all pick C."""
    rows = [
        (student, f"q{question}", "A" if student < 20 else "B", "A") for student in range(40) for question in range(9)
    ]
    rows += [(student, "trap", "C" if student < 20 else "AB"[student % 2], "A") for student in range(40)]
    timeline = timeline_of(pd.DataFrame(rows, columns=["student", "question", "option", "key"]))
    table = diagnose(fit_diagnosis(timeline), timeline).questions.set_index("question")
    assert table.loc["q0", ["share_right", "weak_pick_B", "strong_pick_B"]].tolist() == [0.5, 1, 0]
    assert table.loc["trap", ["share_right", "weak_pick_B", "strong_pick_C", "likely_key"]].tolist() == [
        0.25,
        0.5,
        1,
        "C",
    ]
    assert table.index[table.strong_fail_more].tolist() == table.index[table.key_looks_wrong].tolist() == ["trap"]
