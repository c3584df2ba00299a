from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import answercast
from answercast.models.cdm.consistency import consistency_test
from answercast.pipelines import study as module


def test_the_consistency_test_equals_a_count_of_pairs(timeline_of, random_answers):
    frame = random_answers(0, blank=0)
    shares = []
    for _, own in frame.groupby("student"):
        pairs = combinations(zip(own.concepts.str.split(";").map(set), own.correct, strict=True), 2)
        shares.append(np.mean([a[1] == b[1] for a, b in pairs if a[0] & b[0]]))
    assert consistency_test(timeline_of(frame).log)["agreement"] == pytest.approx(np.mean(shares))


def test_a_study_scores_every_arm_and_chooses_nothing_by_the_test_labels(random_answers, tmp_path, monkeypatch):
    monkeypatch.setitem(module.AS_PUBLISHED, "epochs", 2)
    frame = random_answers(0, students=60, rows=1800, questions=40, blank=0).drop(columns=["time", "option"])
    train, test = frame[:1500], frame[1500:]
    how = {"models": "irt", "seeds": 1, "quiet": True}
    honest = answercast.study(train, tmp_path, labels=test, **how)
    assert honest["results"].arm.unique().tolist() == list(module.ARMS)
    assert honest["results"].auc.min() > 0.65
    assert honest["results"].decay.nunique() == 1
    assert set(honest["by_samples"].samples) == {1, 2, 3, 4, 5}
    flipped = answercast.study(train, tmp_path, labels=test.assign(correct=1 - test.correct), **how)
    pd.testing.assert_frame_equal(flipped["curves"], honest["curves"])
    assert pd.read_csv(tmp_path / "results.csv").auc.to_numpy() == pytest.approx(1 - honest["results"].auc)


def test_a_study_leaves_other_folders_alone(cli, challenge, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert cli("study", challenge, "--out", tmp_path)[0] == 2
    assert (tmp_path / "results.csv").read_text() == "mine"
