"""The families that read other students' answers, against plain loops."""

import numpy as np
import pytest
from scipy.special import expit

from answercast.data.log import UNKNOWN
from answercast.data.splits import student_folds
from answercast.data.timeline import Timeline
from answercast.features.arrays import unit_rows
from answercast.features.context import Context
from answercast.features.driver import FeatureMaker
from answercast.features.families import partners, peers


def test_partners_are_the_questions_most_often_set_together(timeline_of, random_answers):
    log = timeline_of(random_answers(0, students=60, rows=1500, questions=50)).log
    was_set = np.zeros((60, 50))
    was_set[log.student, log.question] = 1
    closeness = (was_set.T @ was_set - 0.9) / np.sqrt(was_set.sum(axis=0) + 2)
    np.fill_diagonal(closeness, -np.inf)
    found = np.take_along_axis(closeness, partners.find_partners(log), axis=1)
    assert found == pytest.approx(-np.sort(-closeness)[:, : partners.PARTNERS])


@pytest.mark.parametrize("mode", ["fill", "forecast"])
def test_partner_tallies_equal_a_plain_loop(timeline_of, random_answers, sees, monkeypatch, mode):
    monkeypatch.setattr(partners, "CHUNK_ROWS", 70)
    timeline, random = timeline_of(random_answers(1, questions=6), mode), np.random.default_rng(0)
    log, visible = timeline.log, sees(timeline)
    chance, share = random.uniform(0.2, 0.8, len(log)), random.dirichlet(np.ones(3), 6)
    residual, weight = (log.correct - chance) * log.labelled, chance * (1 - chance) * log.labelled
    table = partners.find_partners(log)
    found = partners.fit_partners(timeline, table, chance, share)
    for question, slot in np.argwhere(table != UNKNOWN):
        seen = visible & (log.question == question)[:, None] & (log.question == table[question, slot])
        own = np.flatnonzero(seen.any(axis=1))
        other = np.array([np.flatnonzero(seen[row])[-1] for row in own], int)
        assert found["together"][question, slot] == timeline.present[own].sum()
        agreement = residual[own] @ residual[other] / (weight[own] @ weight[other] + 1)
        assert found["agreement"][question, slot] == pytest.approx(agreement, abs=1e-5)
        for option in range(3):
            picked = log.option[own[(log.wrong_option[other] == option) & (log.correct[own] == 0)]]
            pull = (np.eye(3)[picked] - share[question]).sum(axis=0) / (len(picked) + 10)
            assert found["option_lift"][question, slot, option] == pytest.approx(pull, abs=1e-5)


def test_peers_are_weighed_as_a_plain_loop_would(timeline_of, random_answers):
    timeline, random = timeline_of(random_answers(2)), np.random.default_rng(0)
    log, times, family = timeline.log, peers.answer_times(timeline), peers.Peers()
    fold, vectors = log.student % 3, random.uniform(-0.3, 1, (15, 5)).astype(np.float32)
    profile = unit_rows(np.array([vectors[log.question[log.student == own]].sum(axis=0) for own in range(12)]))
    ability, easiness = random.normal(size=12).astype(np.float32), random.normal(size=len(log))
    tables = {"profile": {"vectors": vectors}, "difficulty": {"ability": ability}}
    given = {"difficulty": {"easiness": easiness}, "profile": {"_student": profile[log.student]}}
    given["shares"] = {"_share": np.full((len(log), 3), 1 / 3)}
    context = Context(timeline, {"shares": None}, tables, fold, np.ones(len(log), bool), given)
    tables["peers"] = family.fit(context)
    columns = family.transform(context)  # for the fold of the first row
    for row in np.flatnonzero(fold == fold[0]):
        others = np.flatnonzero(log.labelled & (log.question == log.question[row]) & (fold != fold[row]))
        cosine = (profile[log.student[others]] @ profile[log.student[row]]).clip(0.1)
        weeks, pauses = abs(times[others] - times[row]).T
        weights = np.nan_to_num([cosine**4, cosine**32, (1 + weeks) ** -2, (1 + pauses**2) ** -2])
        p = expit(easiness[row] + ability[log.student[others]])
        expected = weights @ (log.correct[others] - p) / (weights @ (p * (1 - p)) + 1)
        assert [columns[kind][row] for kind in peers.KINDS] == pytest.approx(expected, abs=1e-4)
        picks = weights[0] @ (log.wrong_option[others, None] == np.arange(3))
        assert columns["alike_picks"][row] == pytest.approx(np.log((3 * picks + 4) / (picks.sum() + 4)), abs=1e-4)


@pytest.mark.parametrize("mode", ["fill", "forecast"])
def test_classes_taken_a_few_at_a_time_show_the_same(simulated_log, monkeypatch, mode):
    timeline, everyone = Timeline(simulated_log, mode), np.ones(len(simulated_log), bool)
    fold = student_folds(simulated_log, 2, 0)[simulated_log.student] * (mode == "fill")
    maker = FeatureMaker.fit(timeline, fold, 2)
    at_once = maker.across_students(timeline, fold, everyone, 1)["class"]
    monkeypatch.setattr("answercast.features.driver.CLASS_ROWS", 500)
    in_parts = maker.across_students(timeline, fold, everyone, 2)["class"]
    assert in_parts.keys() == at_once.keys() == {"overall", "topic", "question", "picks"}
    for name, expected in at_once.items():
        np.testing.assert_allclose(in_parts[name], expected, atol=1e-6)
