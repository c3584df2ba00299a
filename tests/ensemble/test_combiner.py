from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from answercast.data.splits import student_folds
from answercast.data.timeline import Timeline
from answercast.ensemble.blend import fit_blend
from answercast.ensemble.combiner import Combiner
from answercast.ensemble.folds import Folds, TrainingSet, split
from answercast.ensemble.predictor import Probabilities
from answercast.ensemble.settings import StackSettings
from answercast.features.driver import FeatureMaker
from answercast.models.base import Inputs, Outcomes, Prediction


def members_and_log(log, truth):
    """Two models with random logits, and a log whose outcomes follow `truth` of those."""
    random, log = np.random.default_rng(0), log.take(np.tile(np.arange(len(log)), 3))
    members = {name: Prediction(random.normal(0, 1.5, len(log)), np.empty((len(log), 0))) for name in "ab"}
    correct = random.random(len(log)) < expit(truth(members["a"].logit, members["b"].logit))
    return members, replace(log, correct=correct.astype(np.int8), option=np.full(len(log), -1))


def test_the_blend_recovers_true_weights(simulated_log):
    members, log = members_and_log(simulated_log, lambda a, b: 0.8 * a + 0.2 * b)
    assert fit_blend(list(members.values()), Outcomes.of(log)).outcome == pytest.approx([0.8, 0.2], abs=0.03)


@pytest.mark.parametrize("settings", [StackSettings(), StackSettings(**StackSettings.PRESETS["paper"])])
def test_the_stacker_learns_what_a_blend_cannot_and_survives_saving(simulated_log, settings):
    members, log = members_and_log(simulated_log, np.maximum)
    combiner, outcomes = Combiner.fit(members, log, settings, seed=0), Outcomes.of(log)
    final = combiner.predict(members, log)["final"]
    assert combiner.stacker_won
    assert outcomes.loss(final) < outcomes.loss(combiner.blend.predict(list(members.values()))) - 0.03
    assert (Combiner.restore(combiner.dump(), settings).predict(members, log)["final"].logit == final.logit).all()


def test_the_blend_is_final_when_the_stacker_only_does_harm(simulated_log):
    members, log = members_and_log(simulated_log, lambda a, b: (a + b) / 2)
    combiner = Combiner.fit(members, log, StackSettings(learning_rate=3.0), seed=0)
    assert not combiner.stacker_won
    assert (combiner.predict(members, log)["final"].logit == combiner.blend.predict(list(members.values())).logit).all()


def test_a_skipped_member_has_no_say(simulated_log):
    members, log = members_and_log(simulated_log, lambda a, b: a)
    combiner = Combiner.fit(members, log, StackSettings(skip=("a",)), seed=0)
    assert (combiner.predict(members, log)["final"].logit == members["b"].logit).all()
    assert combiner.held_loss > Combiner.fit(members, log, StackSettings(skip=("b",)), seed=0).held_loss + 0.1


def test_option_chances_put_the_right_answer_on_the_key():
    prediction = Prediction(np.log([1.5]), np.log([[0.75, 1e-9, 0.25]]))
    assert Probabilities.of(prediction, np.array([[0.0, 1.0, 0.0]])).option[0] == pytest.approx([0.3, 0.6, 0.1])


@pytest.mark.parametrize("unit", ["students", "rows"])
def test_a_folds_labels_are_absent_from_what_its_model_learns_from(simulated_log, unit):
    timeline = Timeline(simulated_log, "fill")
    folds = Folds(student_folds(simulated_log, 3, 0), 3, 3, 3, unit, 0)
    maker = FeatureMaker.fit(timeline, folds.table_fold(simulated_log), 3)
    features = maker.transform_all(timeline, folds.table_fold(simulated_log), np.ones(len(timeline), bool), 1)
    data, scored = TrainingSet(Inputs(timeline, features), folds, maker if unit == "rows" else None), []
    for fold in range(3):
        train, valid = split(data, fold)
        seen, own = train.inputs.timeline.log, valid.inputs.timeline.log.take(valid.outcomes.rows)
        assert not set(seen.answer_id[seen.labelled]) & set(own.answer_id)
        assert unit == "rows" or not set(seen.student) & set(own.student)
        assert folds.scorers(own, bagging=False)[fold].all()
        assert folds.scorers(own, bagging=False).sum() == len(own)
        scored += own.answer_id.tolist()
    assert sorted(scored) == sorted(simulated_log.answer_id[simulated_log.labelled])
