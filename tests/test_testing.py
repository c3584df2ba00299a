"""The shipped behaviour tests fail for what they are meant to catch."""

import numpy as np
import pytest

from answercast import testing
from answercast.features.family import Family
from answercast.models.base import Model, ModelSettings, Prediction
from answercast.testing.families import Subject
from answercast.testing.models import Fitted
from answercast.testing.world import school


class Leaky(Family):
    """The student's mean and count over all of their rows, read around the timeline, and the chunk's size."""

    name = "leaky"
    uses = reads_labels = ()

    def transform(self, context):
        log = context.log
        count, right = np.bincount(log.student)[log.student], np.bincount(log.student, log.correct == 1)[log.student]
        return {"mean": right / count, "rows": np.full(len(log), len(log))}


class Idle(Model):
    Settings = ModelSettings

    def fit(self, train_on, valid):
        pass

    def predict(self, inputs, wanted):
        return Prediction(inputs.features.base[wanted], inputs.features.wrong[wanted])

    dump = restore = None


@pytest.mark.parametrize(
    "check", [name for name in vars(testing.FamilyTestCase) if name[:5] == "test_" and "tables" not in name]
)
def test_a_leaky_family_fails(check):
    world = school("forecast", Leaky)
    with pytest.raises(AssertionError, match="in the column"):
        getattr(testing.FamilyTestCase(), check)(Subject.of(world, "leaky"), world.sample)


def test_a_model_that_does_nothing_fails():
    with pytest.raises(AssertionError):
        testing.ModelTestCase().test_what_it_learns_comes_from_the_outcomes(
            Fitted.of(school("fill"), Idle, "{}", "cpu")
        )
