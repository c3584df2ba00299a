from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from answercast.data.splits import student_folds
from answercast.data.timeline import Timeline
from answercast.features import kernels
from answercast.features.driver import FeatureMaker
from answercast.features.factors import fit_loadings
from answercast.features.families.baseline import fit_conditional_logit
from answercast.features.families.classmates import class_totals
from answercast.features.ids import id_sizes, is_fine
from answercast.features.rasch import fit_rasch
from answercast.features.traits import estimate_traits

MODES = ["fill", "forecast"]


def fitted(timeline, folds=3):
    fold = student_folds(timeline.log, folds, 0, folds)[timeline.log.student] * (not timeline.by_calendar)
    return FeatureMaker.fit(timeline, fold, folds), fold


def table(maker, timeline, fold):
    features = maker.transform_all(timeline, fold, np.ones(len(timeline), bool), threads=1)
    return pd.DataFrame(features.values, columns=features.names), features


def test_the_closed_form_process_equals_one_solve_per_row(timeline_of, random_answers, sees):
    timeline = timeline_of(random_answers(0))
    maker, fold = fitted(timeline)
    answers = maker.families["process"].inputs(maker.context(timeline, fold))
    weights = {"overall": 0.5, "question": 0.3, "concepts": 0.2, "nearby": 0.4}
    mix = np.array([weights.get(kind, 0) for kind in kernels.KINDS])
    found = kernels.posterior_columns(timeline, answers, mix, np.ones(len(timeline), bool))

    question, concepts = timeline.log.question, answers.concepts
    shared = (concepts[:, None, :, None] == concepts[None, :, None, :]).sum(axis=(2, 3)) / 2
    nearby = (30 / (30 + abs(timeline.step[:, None] - timeline.step))) ** 2
    kernel = 0.5 + 0.3 * (question[:, None] == question) + 0.2 * shared + 0.4 * nearby
    for row, seen in enumerate(sees(timeline) & timeline.log.labelled):
        solved = np.linalg.solve(kernel[np.ix_(seen, seen)] + np.diag(1 / answers.weight[seen]), kernel[row, seen])
        assert found["mean"][row] == pytest.approx(solved @ (answers.residual / answers.weight)[seen], abs=1e-4)
        assert found["variance"][row] == pytest.approx(kernel[row, row] - solved @ kernel[row, seen], abs=1e-4)


@pytest.mark.parametrize("mode", MODES)
def test_the_filter_is_close_to_the_exact_posterior(timeline_of, random_answers, sees, mode):
    timeline = timeline_of(random_answers(1), mode)
    log, ones = timeline.log, np.ones((len(timeline), 1))
    easiness = np.random.default_rng(0).normal(size=15)[log.question]
    mean, variance = estimate_traits(timeline, easiness, 0 * ones.astype(int), ones, np.ones(1))
    grid = np.linspace(-5, 5, 201)
    likelihood = np.log(expit((easiness[:, None] + grid) * (2 * log.correct[:, None] - 1)))
    posterior = softmax((sees(timeline) & log.labelled) @ likelihood - grid**2 / 2, axis=1)
    assert abs(mean[:, 0] - posterior @ grid).mean() < 0.05
    assert variance[:, 0] == pytest.approx(posterior @ grid**2 - (posterior @ grid) ** 2, rel=0.35)


@pytest.mark.parametrize("mode", MODES)
def test_class_totals_count_other_students_that_the_row_may_see(simulated_log, mode):
    log = simulated_log.take(np.isin(simulated_log.categories["group"], [0, 1]))
    group = log.categories["group"]
    visible = (
        (group[:, None] == group) & (log.student[:, None] != log.student) & (log.question[:, None] == log.question)
    )
    if mode == "forecast":
        visible &= (log.time < log.time[:, None]) & log.labelled
    right = (log.correct == 1)[:, None]
    assert (class_totals(Timeline(log, mode), right, log.question) == visible.astype(int) @ right).all()


def test_a_folds_own_labels_never_reach_its_question_tables(simulated_log):
    timeline = Timeline(simulated_log, "fill")
    maker, fold = fitted(timeline)
    flipped = np.where((fold == 0) & simulated_log.labelled, 1 - simulated_log.correct, simulated_log.correct)
    other = maker.refit(Timeline(replace(simulated_log, correct=flipped), "fill"), fold, 3)
    before, after = (table(own, timeline, fold)[0] for own in (maker, other))
    pd.testing.assert_frame_equal(before[fold == 0], after[fold == 0])
    assert {"class.overall", "class.topic", "peers.alike"} <= set(before)
    assert not before[fold == 1].equals(after[fold == 1])


def test_the_rasch_model_recovers_simulated_difficulty(challenge, simulated_log):
    log = simulated_log.take(simulated_log.labelled)
    tables = fit_rasch(log)
    truth = pd.read_parquet(challenge / "truth" / "questions.parquet").set_index("QuestionId").difficulty
    asked = np.unique(log.question)
    assert np.corrcoef(tables["question"][asked], truth[log.catalog.questions[asked].astype(int)])[0, 1] < -0.75


def test_loadings_find_two_families_of_questions_and_nothing_in_noise():
    random = np.random.default_rng(0)
    student, item = np.repeat(np.arange(600), 20), np.tile(np.arange(20), 600)
    side, weight = np.where(np.arange(20) < 10, 1, -1), np.full(len(item), 0.25)
    noise = random.normal(0, 0.5, len(item))
    loadings = fit_loadings(
        student, item, noise + weight * random.normal(size=600)[student] * side[item], weight, 20, 4
    )
    assert loadings @ loadings.T == pytest.approx(np.outer(side, side), abs=0.5)
    assert np.square(fit_loadings(student, item, noise, weight, 20, 4)).sum(axis=1).max() < 0.1


def test_a_conditional_logit_recovers_its_weights():
    random = np.random.default_rng(0)
    terms = random.normal(size=(8000, 3, 2))
    chosen = (terms @ [1.0, -0.5] + random.gumbel(size=(8000, 3))).argmax(axis=1)
    assert fit_conditional_logit(terms, chosen) == pytest.approx([1.0, -0.5], abs=0.06)


def test_a_follow_up_question_shows_that_its_lead_in_went_wrong(timeline_of):
    random, rows = np.random.default_rng(0), []
    for student in range(150):
        right = int(random.random() < 0.5)
        rows += [(student, "main", right), (student, "other", random.integers(2))]
        rows += [] if right else [(student, "easier step", random.integers(2))]
    timeline = timeline_of(pd.DataFrame(rows, columns=["student", "question", "correct"]))
    maker, fold = fitted(timeline)
    main = timeline.log.catalog.questions[timeline.log.question] == "main"
    effect = table(maker, timeline, fold)[0]["partners.effect"][main]
    assert np.corrcoef(effect, timeline.log.correct[main])[0, 1] > 0.9


def test_a_key_that_changed_is_taken_from_the_answers_nearest_in_time(timeline_of, random_answers):
    frame = random_answers(2, students=60, rows=1500, questions=3, blank=0)
    late = frame.time > frame.time.median()
    frame.loc[late, "option"] = frame.option.map({"A": "B", "B": "C", "C": "A"})
    timeline = timeline_of(frame)
    maker, fold = fitted(timeline)
    right = timeline.log.correct == 1
    assert (table(maker, timeline, fold)[1].key.argmax(axis=1) == timeline.log.option)[right].mean() > 0.95


def test_the_official_layout_gives_the_recipes_17_features(simulated_log):
    maker, _ = fitted(Timeline(simulated_log, "fill"))
    levels = {f"subject_level_{level}" for level in range(4)}
    ids = {"student", "question", "subject", "gender", "premium", "group", "quiz", "scheme"}
    numbers = {"given_confidence", "hour", "age", "subject_history", "answer_time"}
    assert set(id_sizes(simulated_log)) == ids | levels
    assert {f"recipe.{name}" for name in numbers} <= {column.name for column in maker.columns}


def test_a_forecast_reads_nothing_that_is_recorded_during_the_answer(simulated_log):
    log = simulated_log.take(simulated_log.labelled)
    maker, fold = fitted(Timeline(log, "forecast"))
    last = np.append(log.student[1:] != log.student[:-1], True)
    row = np.flatnonzero(last & (np.diff(log.time, prepend=0) == 60))[0]
    mine = log.student == log.student[row]
    slower = replace(
        log, time=log.time + 600 * (np.arange(len(log)) == row), numbers={"confidence": np.zeros(len(log))}
    )
    before, after = (table(maker, Timeline(own.take(mine), "forecast"), fold[mine])[0] for own in (log, slower))
    pd.testing.assert_frame_equal(before, after)


@pytest.mark.parametrize("depth", [2, 6])
def test_a_subject_tree_of_any_depth_gives_a_column_for_each_level(simulated_log, depth):
    log = replace(simulated_log, catalog=replace(simulated_log.catalog, concept_level=np.arange(depth, dtype=np.int8)))
    levels = {name: is_fine(name, log.catalog) for name in id_sizes(log) if "level" in name}
    assert levels == {f"subject_level_{level}": level == depth - 1 for level in range(depth)}


@pytest.mark.parametrize("mode", MODES)
def test_a_three_option_question_gets_nothing_on_a_fourth(timeline_of, mode):
    random = np.random.default_rng(0)
    question = random.integers(400, size=2400)
    options = np.where(question % 2, 3, 4)
    right = random.random(2400) < 0.6
    option = (question // 2 + ~right * random.integers(1, options)) % options
    frame = pd.DataFrame({"student": np.arange(2400) % 60, "question": question, "correct": right, "option": option})
    timeline = timeline_of(frame.assign(skill=options, timestamp=1.7e9 + 60 * np.arange(2400)), mode)
    maker, fold = fitted(timeline)
    features, log = table(maker, timeline, fold)[1], timeline.log
    three = (log.catalog.questions.astype(int)[log.question] % 2 == 1) & (log.time > np.median(log.time))
    assert np.exp(features.wrong[three, 3]).mean() < 0.01
    assert features.key[three, 3].mean() < 0.01
    assert np.exp(features.wrong[~three, 3]).mean() > 0.1


def test_a_row_that_is_only_asked_about_is_seen_by_no_other(simulated_log):
    maker, fold = fitted(Timeline(simulated_log, "fill"))
    asked = ~simulated_log.labelled
    together = table(maker, Timeline(simulated_log, "fill", asked), fold)[0]
    kept = ~asked | (np.arange(len(asked)) % 5 == 0)
    few = table(maker, Timeline(simulated_log.take(kept), "fill", asked[kept]), fold[kept])[0]
    np.testing.assert_allclose(few, together[kept], atol=1e-4)
