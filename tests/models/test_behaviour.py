"""What every model must do. A model joins by being in the registry."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

from answercast.data.log import UNKNOWN
from answercast.data.merge import merge
from answercast.data.readers.reading import read_rows
from answercast.data.readers.schema import Schema
from answercast.data.splits import fold_of_rows, student_folds
from answercast.data.timeline import Timeline
from answercast.features.driver import FeatureMaker
from answercast.models import REGISTRY, model_class
from answercast.models.base import Examples, Inputs, Outcomes, Runtime

FOLDS = 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# From nothing, so that every model has plenty to learn; in short windows, so that histories span several.
BRIEF = {"from_base": False, "epochs": 2, "rounds": 15, "leaf_rows": 20, "window": 16, "rare": 10}


@dataclass
class World:
    """A log with frozen features."""

    timeline: Timeline

    def __post_init__(self):
        self.log, self.student_fold = self.timeline.log, student_folds(self.timeline.log, FOLDS, 0)
        self.maker = FeatureMaker.fit(self.timeline, self.fold(self.log), FOLDS)
        inputs, held = self.inputs(self.log), self.student_fold[self.log.student] == 0
        self.train, self.valid = (Examples(i, Outcomes.of(i.timeline.log)) for i in map(inputs.take, (~held, held)))

    def fold(self, log):
        return fold_of_rows(log, self.student_fold, FOLDS) * (not self.timeline.by_calendar)

    def inputs(self, log):
        timeline, fold = Timeline(log, self.timeline.mode), self.fold(log)
        return Inputs(timeline, self.maker.transform_all(timeline, fold, np.ones(len(log), bool), threads=1))

    def fit(self, name, seed=0):
        kind = model_class(name)
        settings = kind.Settings(**{key: value for key, value in BRIEF.items() if key in kind.Settings.model_fields})
        model = kind(settings, Runtime(seed, DEVICE))
        model.fit(self.train, self.valid)
        return model

    def predict(self, model, log):
        """[rows, 1 + options], for a log in any order."""
        order = log.timeline_order()
        return np.column_stack(model.predict(self.inputs(log.take(order)), np.arange(len(log))))[np.argsort(order)]


@pytest.fixture(scope="module")
def fitted(simulated_log):
    world = cache(lambda mode: World(Timeline(simulated_log, mode)))
    return cache(lambda name, mode: (world(mode), world(mode).fit(name)))


@pytest.fixture(params=REGISTRY)
def name(request):
    return request.param


@pytest.fixture(params=["fill", "forecast"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def log(simulated_log):
    """The students of two classes."""
    students = simulated_log.student[np.isin(simulated_log.categories["group"], [0, 1])]
    return simulated_log.take(np.isin(simulated_log.student, students))


def changed(log, rows):
    """The log with other outcomes and options on the labelled `rows`, a mask."""
    rows = rows & log.labelled
    option = np.where(rows, (log.option + 1) % 4, log.option)
    return replace(log, correct=np.where(rows, 1 - log.correct, log.correct), option=option)


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=2e-4)


def test_it_learns(fitted, name, mode):
    world, model = fitted(name, mode)
    outcomes = world.valid.outcomes.take(world.valid.outcomes.rows)
    prediction = model.predict(world.valid.inputs, world.valid.outcomes.rows)
    assert np.corrcoef(prediction.logit, outcomes.correct)[0, 1] > 0.25
    assert np.exp(prediction.wrong).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_a_rows_own_label_and_option_do_not_change_its_prediction(fitted, name, mode, log):
    world, model = fitted(name, mode)
    before = world.predict(model, log)
    for row in np.random.default_rng(0).choice(np.flatnonzero(log.labelled), 4):
        after = world.predict(model, changed(log, np.arange(len(log)) == row))
        assert_same(after[row], before[row])


def test_other_answers_do_change_it(fitted, name, mode, log):
    world, model = fitted(name, mode)
    all_right, all_wrong = (world.predict(model, changed(log, log.correct == value)) for value in (0, 1))
    assert all_right[:, 0].mean() > all_wrong[:, 0].mean() + 0.3


@pytest.mark.parametrize("quantile", [0.3, 0.7])
def test_a_forecast_is_blind_to_tied_and_later_rows(fitted, name, log, quantile):
    world, model = fitted(name, "forecast")
    now = np.quantile(log.time, quantile, method="lower")
    before, so_far = world.predict(model, log), log.time <= now
    assert_same(world.predict(model, changed(log, log.time >= now))[so_far], before[so_far])
    kept = (log.time < now) | (np.arange(len(log)) == np.flatnonzero(log.time == now)[-1])
    assert_same(world.predict(model, log.take(kept)), before[kept])


def test_a_forecast_is_blind_to_other_rows_to_predict(fitted, name, log):
    world, model = fitted(name, "forecast")
    kept = log.labelled | (np.arange(len(log)) % 3 == 0)
    assert_same(world.predict(model, log.take(kept)), world.predict(model, log)[kept])


def test_padding_changes_nothing(fitted, name, mode, log):
    world, model = fitted(name, mode)
    inputs = world.inputs(log)
    together = np.column_stack(model.predict(inputs, np.arange(len(log))))
    for student in np.unique(log.student)[:3]:
        own = log.student == student
        assert_same(np.column_stack(model.predict(inputs.take(own), np.arange(own.sum()))), together[own])


def test_unseen_students_and_questions_and_no_history(fitted, name, mode, log):
    world, model = fitted(name, mode)
    known = log.catalog.questions[log.question[0]]
    frame = pd.DataFrame(
        {
            "student": ["new", "newer", log.catalog.students[log.student[0]]],
            "question": [known, "never seen", "never seen"],
            "concepts": [None, "never seen either", "never seen either"],
        }
    )
    new = read_rows(frame, Schema(confidence="Confidence"), log.catalog).log
    joined, rows = merge(log, new)
    assert (new.correct == UNKNOWN).all()
    for prediction in (world.predict(model, joined)[rows], world.predict(model, new)):
        assert np.isfinite(prediction).all()
        assert (abs(prediction[:, 0]) < 4).all()


def test_the_same_seed_gives_the_same_model(fitted, name, log):
    world, model = fitted(name, "fill")
    assert_same(world.predict(world.fit(name), log), world.predict(model, log))


def test_a_restored_model_predicts_the_same_on_a_cpu(fitted, name, mode, log):
    world, model = fitted(name, mode)
    restored = type(model)(model.settings, Runtime(device="cpu"))
    restored.restore(model.dump())
    assert_same(world.predict(restored, log), world.predict(model, log))


def test_student_question_and_outcome_are_enough(name, timeline_of, random_answers):
    frame = random_answers(0, students=80, rows=2500, questions=60, blank=0)
    world = World(timeline_of(frame[["student", "question", "correct"]].drop_duplicates(["student", "question"])))
    logit = world.fit(name).predict(world.valid.inputs, world.valid.outcomes.rows).logit
    assert np.corrcoef(logit, world.valid.outcomes.correct)[0, 1] > 0.25


def test_no_tensor_is_made_on_the_default_device(fitted, name, log, monkeypatch):
    """With the default set to a device that holds no data, a tensor that does not follow the model's one fails."""
    from answercast.models.cdm import model as cdm
    from answercast.models.networks import history, training

    def train_elsewhere(*arguments):
        with torch.device("meta"):
            return training.train(*arguments)

    world, model = fitted(name, "fill")
    for module in (history, cdm):
        monkeypatch.setattr(module, "train", train_elsewhere)
    again = world.fit(name)
    with torch.device("meta"):
        prediction = world.predict(again, log)
    assert_same(prediction, world.predict(model, log))
