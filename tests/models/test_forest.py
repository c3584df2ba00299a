import lightgbm
import numpy as np
import pytest

from answercast.models.forest import Forest


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "binary", "num_leaves": 70},
        {"objective": "binary", "extra_trees": True},
        {"objective": "multiclass", "num_class": 3},
        {"objective": "binary", "min_data_in_leaf": 5000},  # no split at all
    ],
)
def test_the_scores_equal_lightgbms_own(seed, settings):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(3000, 5)).round(1).astype(np.float32)
    matrix[:, 0] = random.integers(-1, 70, size=3000)
    matrix[random.random(3000) < 0.2, 1] = np.nan
    signal = np.sin(matrix[:, 0]) + np.nan_to_num(matrix[:, 1], nan=2) + matrix[:, 2] * matrix[:, 3]
    label = np.digitize(signal + random.normal(size=3000), [0, 1][: settings.get("num_class", 2) - 1])
    data = lightgbm.Dataset(matrix.copy(), label, categorical_feature=[0])
    booster = lightgbm.train({"verbosity": -1, "num_threads": 1, "min_data_per_group": 5} | settings, data, 12)
    matrix[::7, 2], matrix[::11, 0] = np.nan, 500  # gaps and ids that training never met
    expected = booster.predict(matrix, raw_score=True).reshape(3000, -1)
    np.testing.assert_allclose(Forest.parse(booster.model_to_string()).predict(matrix), expected, atol=1e-9)
