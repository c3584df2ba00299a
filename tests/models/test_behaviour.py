"""Every built-in model and family, through the tests that ship with the package. Each joins by being registered."""

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from answercast import models, testing
from answercast.features.families.baseline import Baseline
from answercast.features.registry import FAMILIES
from answercast.models.estimator import estimator_class
from answercast.testing.world import assert_same

LOGISTIC = estimator_class(make_pipeline(StandardScaler(), LogisticRegression(C=0.01)))


class TestModels(testing.ModelTestCase):
    @pytest.fixture(params=[*models.REGISTRY, "estimator"])
    def model_class(self, request):
        return LOGISTIC if request.param == "estimator" else models.model_class(request.param)

    @pytest.fixture
    def device(self):
        return "cuda" if torch.cuda.is_available() else "cpu"

    @pytest.mark.parametrize("mode", ["fill"])
    def test_no_tensor_is_made_on_the_default_device(self, fitted, log, monkeypatch):
        """With the default set to a device that holds no data, a tensor that does not follow the model's one fails."""
        from answercast.models.cdm import model as cdm
        from answercast.models.networks import history, training

        def train_elsewhere(*arguments):
            with torch.device("meta"):
                return training.train(*arguments)

        for module in (history, cdm):
            monkeypatch.setattr(module, "train", train_elsewhere)
        again = fitted.again()
        with torch.device("meta"):
            prediction = again.predict(log)
        assert_same(prediction, fitted.predict(log))


class TestFamilies(testing.FamilyTestCase):
    @pytest.fixture(params=[*FAMILIES, Baseline])
    def family_class(self, request):
        return request.param
