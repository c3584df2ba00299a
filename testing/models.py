"""What every model must do."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ..data.log import UNKNOWN, AnswerLog
from ..data.merge import merge
from ..data.readers.later import read_rows
from ..data.readers.reading import read_dataset
from ..data.readers.schema import Schema
from ..data.timeline import Timeline
from ..models.base import Inputs, Model, ModelSettings, Outcomes, Runtime
from .world import MODES, World, assert_same, changed, school, some_labelled_rows, up_to

# From nothing, so that every model has plenty to learn; in short windows, so that histories span several.
BRIEF = {"from_base": False, "epochs": 2, "rounds": 15, "leaf_rows": 20, "window": 16, "rare": 10}


def brief_settings(kind: type[Model]) -> ModelSettings:
    return kind.Settings(**{name: value for name, value in BRIEF.items() if name in kind.Settings.model_fields})


class Fitted(NamedTuple):
    world: World
    model: Model

    @classmethod
    def of(cls, world: World, kind: type[Model], settings: str, device: str) -> "Fitted":
        model = kind(kind.Settings.model_validate_json(settings), Runtime(0, device))
        model.fit(*world.examples)
        return cls(world, model)

    def again(self, world: World | None = None) -> "Fitted":
        model = self.model
        return self.of(world or self.world, type(model), model.settings.model_dump_json(), model.runtime.device)

    def predict(self, log: AnswerLog) -> np.ndarray:
        """[rows, 1 + options], for a log in any order."""
        order = log.timeline_order()
        return self.predict_all(self.world.inputs(log.take(order)))[np.argsort(order)]

    def predict_all(self, inputs: Inputs) -> np.ndarray:
        return np.column_stack(self.model.predict(inputs, np.arange(len(inputs.timeline))))

    def correlation(self) -> float:
        """Of its logits with the outcomes, on students that it did not learn from."""
        inputs, outcomes = self.world.examples[1]
        return np.corrcoef(self.model.predict(inputs, outcomes.rows).logit, outcomes.correct[outcomes.rows])[0, 1]


_fitted = cache(Fitted.of)
in_each_mode = pytest.mark.parametrize("mode", MODES[:2])
in_a_forecast = pytest.mark.parametrize("mode", ["forecast"])
in_fill_mode = pytest.mark.parametrize("mode", ["fill"])


class ModelTestCase:
    """Give a subclass the fixture `model_class`. It may also replace `settings` and `device`."""

    @pytest.fixture
    def model_class(self) -> type[Model]:
        raise NotImplementedError

    @pytest.fixture
    def settings(self, model_class: type[Model]) -> ModelSettings:
        return brief_settings(model_class)

    @pytest.fixture
    def device(self) -> str:
        return "cpu"

    @pytest.fixture
    def fitted(self, model_class: Any, settings: ModelSettings, device: str, mode: str) -> Fitted:
        return _fitted(school(mode), model_class, settings.model_dump_json(), device)

    @pytest.fixture
    def log(self, mode: str) -> AnswerLog:
        return school(mode).sample

    @in_each_mode
    def test_it_learns(self, fitted: Fitted, log: AnswerLog) -> None:
        assert fitted.correlation() > 0.25
        assert np.exp(fitted.predict(log)[:, 1:]).sum(axis=1) == pytest.approx(1, abs=1e-4)

    @in_fill_mode
    def test_what_it_learns_comes_from_the_outcomes(self, fitted: Fitted) -> None:
        """A model that only hands on the baseline fails here."""
        train, valid = (own._replace(outcomes=_reversed(own.outcomes)) for own in fitted.world.examples)
        misled = type(fitted.model)(fitted.model.settings, fitted.model.runtime)
        misled.fit(train, valid)
        rows = valid.outcomes.rows
        own, other = (valid.outcomes.take(rows).loss(m.predict(valid.inputs, rows)) for m in (misled, fitted.model))
        assert own < other - 0.01

    @in_each_mode
    def test_a_rows_own_label_and_option_do_not_change_its_prediction(self, fitted: Fitted, log: AnswerLog) -> None:
        before = fitted.predict(log)
        for row in some_labelled_rows(log):
            assert_same(fitted.predict(changed(log, np.arange(len(log)) == row))[row], before[row])

    @in_each_mode
    def test_other_answers_do_change_it(self, fitted: Fitted, log: AnswerLog) -> None:
        own = log.student == np.bincount(log.student).argmax()
        all_right, all_wrong = (fitted.predict(changed(log, own & (log.correct == value)))[own] for value in (0, 1))
        assert all_right[:, 0].mean() > all_wrong[:, 0].mean() + 0.3

    @in_a_forecast
    @pytest.mark.parametrize("quantile", [0.3, 0.7])
    def test_a_forecast_is_blind_to_tied_and_later_rows(self, fitted: Fitted, log: AnswerLog, quantile: float) -> None:
        now = np.quantile(log.time, quantile, method="lower")
        before, so_far, kept = fitted.predict(log), log.time <= now, up_to(log, now)
        assert_same(fitted.predict(changed(log, log.time >= now))[so_far], before[so_far])
        assert_same(fitted.predict(log.take(kept)), before[kept])

    @in_a_forecast
    def test_a_forecast_is_blind_to_other_rows_to_predict(self, fitted: Fitted, log: AnswerLog) -> None:
        kept = log.labelled | (np.arange(len(log)) % 3 == 0)
        assert_same(fitted.predict(log.take(kept)), fitted.predict(log)[kept])

    @in_each_mode
    def test_chunking_changes_nothing(self, fitted: Fitted, log: AnswerLog) -> None:
        inputs = fitted.world.inputs(log)
        together = fitted.predict_all(inputs)
        for student in np.unique(log.student)[:3]:
            own = log.student == student
            assert_same(fitted.predict_all(inputs.take(own)), together[own])

    @in_each_mode
    def test_unseen_students_and_questions_and_no_history(self, fitted: Fitted, log: AnswerLog) -> None:
        frame = pd.DataFrame(
            {
                "student": ["new", "newer", log.catalog.students[log.student[0]]],
                "question": [log.catalog.questions[log.question[0]], "never seen", "never seen"],
                "concepts": [None, "never seen either", "never seen either"],
            }
        )
        new = read_rows(frame, Schema(confidence="Confidence"), log.catalog).log
        joined, rows = merge(log, new)
        assert (new.correct == UNKNOWN).all()
        for prediction in (fitted.predict(joined)[rows], fitted.predict(new)):
            assert np.isfinite(prediction).all()
            assert (abs(prediction[:, 0]) < 4).all()

    @in_fill_mode
    def test_the_same_seed_gives_the_same_model(self, fitted: Fitted, log: AnswerLog) -> None:
        assert_same(fitted.again().predict(log), fitted.predict(log))

    @in_each_mode
    def test_a_restored_model_predicts_the_same_on_a_cpu(self, fitted: Fitted, log: AnswerLog) -> None:
        restored = type(fitted.model)(fitted.model.settings, Runtime(device="cpu"))
        restored.restore(fitted.model.dump())
        assert_same(Fitted(fitted.world, restored).predict(log), fitted.predict(log))

    @in_fill_mode
    def test_student_question_and_outcome_are_enough(self, fitted: Fitted) -> None:
        assert fitted.again(_bare_world()).correlation() > 0.25


def _reversed(outcomes: Outcomes) -> Outcomes:
    """Right for wrong and wrong for right, with no options."""
    correct = np.where(outcomes.correct == UNKNOWN, UNKNOWN, 1 - outcomes.correct)
    return Outcomes(correct, np.full_like(outcomes.option, UNKNOWN))


@cache
def _bare_world() -> World:
    """A Rasch log with no other column."""
    random = np.random.default_rng(0)
    student, question = np.divmod(random.choice(80 * 60, 2000, replace=False), 60)
    right = random.random(2000) < expit(random.normal(size=80)[student] - random.normal(size=60)[question])
    log = read_dataset(pd.DataFrame({"student": student, "question": question, "correct": right}), Schema()).log
    return World(Timeline(log.take(log.timeline_order()), "fill"))
