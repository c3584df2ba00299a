"""Leaks through the fitted state, which no test on a frozen model can see."""

import numpy as np
import pandas as pd
import pytest

import answercast
from answercast.data.simulate import simulate
from answercast.models import REGISTRY


def losses(table, column):
    return -np.log(np.where(table.correct == 1, table[column], 1 - table[column]))


def noise(values):
    return values.std() / np.sqrt(len(values))


@pytest.fixture(scope="module", params=["small", pytest.param("large", marks=pytest.mark.slow)])
def scored(request, tmp_path_factory):
    """A run's out-of-fold and holdout rows, with the simulator's true probabilities."""
    if request.param == "small":
        data, run = request.getfixturevalue("challenge"), request.getfixturevalue("fill_run")
    else:
        simulate(60_000, data := tmp_path_factory.mktemp("data"), seed=7)
        run = answercast.fit(data, tmp_path_factory.mktemp("run"), quiet=True)
    truth = pd.read_parquet(data / "truth" / "answers.parquet").astype({"UserId": str, "QuestionId": str})
    ids = {"left_on": ["student", "question"], "right_on": ["UserId", "QuestionId"]}
    return [pd.read_parquet(run.path / name).merge(truth, **ids) for name in ("oof.parquet", "holdout.parquet")]


@pytest.mark.parametrize("name", REGISTRY)
def test_out_of_fold_loss_beats_neither_the_truth_nor_the_holdout(scored, name):
    out_of_fold, holdout = (losses(table, f"{name}.p_correct") - losses(table, "p_correct") for table in scored)
    assert out_of_fold.mean() > 0
    assert out_of_fold.mean() > holdout.mean() - 3 * np.hypot(noise(out_of_fold), noise(holdout))


@pytest.mark.parametrize("mode", ["fill", "forecast"])
@pytest.mark.parametrize("questions", [25, pytest.param(600, marks=pytest.mark.slow)])
def test_no_model_predicts_coin_flips(random_answers, tmp_path, mode, questions):
    frame = random_answers(0, students=120, rows=4000, questions=questions, blank=0).drop(columns="option")
    frame = frame.assign(correct=np.random.default_rng(1).integers(2, size=len(frame)), group=frame.student.str[-1])
    run = answercast.fit(frame, tmp_path, mode=mode, folds=3, quiet=True)
    table = pd.read_parquet(run.path / "oof.parquet")
    assert min(losses(table, f"{name}.p_correct").mean() for name in REGISTRY) > np.log(2) - 0.005
