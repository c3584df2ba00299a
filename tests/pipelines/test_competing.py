"""Plug-ins, estimators, outside members, and what a run gives to outside models."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import answercast
from answercast import InputError
from answercast.pipelines.plugins import Plugins

FAST = {"preset": "fast", "workers": 1, "quiet": True}
PLUGIN = """
import os

import numpy as np

from answercast.features.family import Family
from answercast.models.base import Model, ModelSettings, Prediction, Range

SCALE = 1.0


def scaled(values):
    return SCALE * values


class Number(Family):
    name = "number"

    def transform(self, context):
        return {"question": np.array([int(name[1:]) for name in context.log.catalog.questions])[context.log.question]}


class EchoSettings(ModelSettings):
    step: float = 0.1


class Echo(Model[EchoSettings]):
    Settings = EchoSettings
    SPACE = {"step": Range(0.01, 1.0)}

    def fit(self, train_on, valid):
        self.curve = [os.getpid()]

    def predict(self, inputs, wanted):
        number = inputs.features.values[wanted, inputs.features.names.index("number.question")]
        return Prediction(scaled(self.settings.step * number), inputs.features.wrong[wanted])

    def dump(self):
        return {}

    def restore(self, files):
        pass
"""


@pytest.fixture
def frame(random_answers):
    return random_answers(0, students=30, rows=700).drop(columns="time")


@pytest.fixture
def plugin(tmp_path):
    (path := tmp_path / "mine.py").write_text(PLUGIN)
    return path


def assert_echoes(predictions, step):
    expected = expit(step * predictions.question.str[1:].astype(int))
    np.testing.assert_allclose(predictions.p_correct, expected, atol=1e-6)


def test_a_run_asks_for_its_plugin_and_an_edit_is_never_stale(frame, plugin, tmp_path, cli):
    out = tmp_path / "run"
    run = answercast.fit(frame, out, plugins=[plugin], models="echo", **FAST)
    assert_echoes(pickle.loads(pickle.dumps(run)).predict(frame), 0.1)

    bare = answercast.load(out)
    assert "echo" in bare.leaderboard().index
    assert bare.submit()
    with pytest.raises(InputError, match=r"family number \(from mine.py\).*--plugin"):
        bare.predict(frame)
    with pytest.raises(InputError, match="no model named 'echo'"):
        answercast.fit(frame, tmp_path / "other", models="echo", **FAST)

    frame.to_csv(file := tmp_path / "asked.csv", index=False)
    status, printed = cli("predict", out, file, "--out", tmp_path / "p.csv", "--plugin", plugin)
    assert (status, "Upgrading" in printed) == (0, False)
    plugin.write_text(PLUGIN.replace("SCALE = 1.0", "SCALE = 2.0"))
    answercast.fit(frame, out, plugins=plugin, models="echo", **FAST)
    assert_echoes(pd.read_csv(out / "predictions.csv"), 0.2)
    plugin.write_text(PLUGIN.replace("int(name[1:])", "3 * int(name[1:])"))
    assert_echoes(answercast.load(out, plugins=plugin, workers=1).predict(frame), 0.3)


def test_a_class_has_one_version_in_a_file_and_in_a_notebook(plugin):
    exec(PLUGIN, cell := {"__name__": "__main__"})
    in_file, in_cell = Plugins.gather(plugin), Plugins.gather([cell["Number"], cell["Echo"]])
    assert in_file.models["echo"].version == in_cell.models["echo"].version
    assert in_file.families["number"].version == in_cell.families["number"].version


@pytest.mark.slow
def test_a_scripts_classes_work_in_worker_processes_and_load_in_another(frame, plugin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("answers.csv", index=False)
    plugin.write_text(code := PLUGIN.replace("    SPACE", "    USES_TORCH = True\n    SPACE"))
    calls = """
import answercast, answercast.pipelines.job
answercast.pipelines.job.SMALL = 0
options = dict(models="echo", preset="fast", workers=2, device="cpu", quiet=True)
answercast.tune("answers.csv", "tuned", trials=2, plugins="mine.py", **options)
run = answercast.fit("answers.csv", "run", plugins=[Number, Echo], **options)
import json
[stage] = run._saved.manifest()["stages"]["models"]["echo"]
assert json.loads(run._saved.read_stage(stage)["training.json"])["curve"] != [os.getpid()]
"""
    Path("script.py").write_text(code + calls)
    subprocess.run([sys.executable, "script.py"], check=True)
    assert "step" in Path("tuned/best.toml").read_text()
    before = Path("run/answercast.json").read_bytes()
    assert_echoes(answercast.load("run", plugins=plugin).predict(frame), 0.1)
    assert Path("run/answercast.json").read_bytes() == before


def test_tuning_a_plugin_shrinks_a_harmful_step(frame, plugin, tmp_path):
    options = {"plugins": plugin, "models": "echo", "model": {"echo": {"step": 1.0}}} | FAST
    best = answercast.tune(frame, tmp_path / "run", trials=6, **options)
    run = answercast.fit(frame, tmp_path / "run", config=best, plugins=plugin, quiet=True)
    assert run.settings.model["echo"]["step"] < 0.2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"number"', '"counts"', "is taken"), ("class Echo(", "class Final(", "is taken"), (PLUGIN, "", "defines no")],
    ids=["family", "model", "empty"],
)
def test_a_bad_plugin_is_refused(plugin, old, new, message):
    plugin.write_text(PLUGIN.replace(old, new))
    with pytest.raises(InputError, match=message):
        Plugins.gather(plugin)


def test_estimators_join_and_load_only_trusted_types(frame, tmp_path, monkeypatch):
    (tmp_path / "helper.py").write_text("def halved(table):\n    return table / 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    ridge = make_pipeline(FunctionTransformer(__import__("helper").halved), RidgeClassifier(300))
    estimators, out = {"ridge": ridge, "boosted": HistGradientBoostingClassifier(max_iter=3)}, tmp_path / "run"
    run = answercast.fit(frame, out, estimators=estimators, **FAST)
    assert run.leaderboard().task1_auc[["lightgbm", "ridge", "boosted"]].min() > 0.55
    assert not hasattr(ridge[-1], "coef_")
    with pytest.raises(InputError, match=r"--trust helper\.halved"):
        answercast.load(out).predict(frame)
    before = (out / "answercast.json").read_bytes()
    loaded = answercast.load(out, trusted=run._plugins.trusted)
    pd.testing.assert_frame_equal(loaded.predict(frame), run.predict(frame))
    assert (out / "answercast.json").read_bytes() == before
    assert {"ridge", "boosted"} < set(run.refit(quiet=True).leaderboard().index)
    with pytest.raises(InputError, match="without pickle"):
        answercast.fit(frame, out, estimators={"bad": make_pipeline(FunctionTransformer(lambda x: x), ridge[-1])})


@pytest.mark.parametrize("mode", ["fill", "forecast"])
def test_the_folds_are_those_of_the_fit_and_rows_join_the_input(random_answers, tmp_path, mode):
    frame = random_answers(0, students=30, rows=700)
    options = {"mode": mode, "folds": 3, "trained_folds": 3} | FAST
    split, run = answercast.folds(frame, **options).set_index("row"), answercast.fit(frame, tmp_path, **options)
    trained = split.fold < run.settings.trained_folds
    parts = {"oof": (split.part == "train") & trained, "holdout": split.part == "holdout", "test": split.part == "test"}
    for name, rows in parts.items():
        table = pd.read_parquet(tmp_path / f"{name}.parquet")
        assert dict(zip(table.row, table.fold, strict=True)) == split.fold[rows].to_dict()
        columns = ["student", "question"] + ["correct"] * (name != "test")
        assert (table[columns].to_numpy() == frame.iloc[table.row][columns].to_numpy()).all()


def test_a_member_that_knows_more_leads_the_stack_and_the_leaderboard(frame, tmp_path):
    signal = 2 * frame.correct.astype(float).fillna(0.5) - 1 + np.random.default_rng(0).normal(0, 0.6, len(frame))
    frame["theirs"], frame["timid"] = expit(5 * signal), expit((frame.correct.astype(float).fillna(0) - 0.5) / 100)
    run = answercast.fit(frame, tmp_path / "a", member="theirs", **FAST)
    assert run.metrics["ensemble"]["blend"]["outcome"]["theirs"] > 0.5
    assert np.corrcoef(logit(run.predict(frame).p_correct), signal)[0, 1] > 0.9
    with pytest.raises(InputError, match="theirs"):
        run.predict(frame.drop(columns="theirs"))

    by_auc = answercast.fit(frame, tmp_path / "b", member="timid", metric="auc", **FAST).leaderboard()
    assert by_auc.task1_auc.is_monotonic_decreasing
    assert by_auc.task1_auc["final"] == 1  # by log loss, it would be worth nothing


def test_features_and_embeddings_are_by_the_users_rows_and_ids(frame, plugin, tmp_path):
    run = answercast.fit(frame, tmp_path / "run", plugins=plugin, models="lightgbm,irt", **FAST)
    asked = frame.sample(50, random_state=0)
    features = run.features(asked)
    assert features["number.question"].to_dict() == asked.question.str[1:].astype(float).to_dict()
    assert set(features) < set(run.features(asked, guard_leaks=False))
    share = frame.correct.astype(float).groupby(frame.question).mean()
    assert run.embeddings("irt").difficulty.corr(share) < -0.7
    with pytest.raises(InputError, match="no parameters"):
        run.embeddings("lightgbm")
