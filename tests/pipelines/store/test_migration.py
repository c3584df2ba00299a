"""Runs saved by 0.1.0 (see format-1/make.py), and runs made by other versions of the families and models."""

import gc
import json
import os
import shutil
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import answercast
from answercast.pipelines import job, refit
from answercast.pipelines.fitting import Fitting
from answercast.pipelines.plugins import Plugins
from answercast.pipelines.settings import Settings
from answercast.pipelines.store.folder import RunFolder
from answercast.pipelines.store.sources import stored_dataset, stored_settings

FIXTURES = Path(__file__).with_name("format-1")
FAST = {"preset": "fast", "workers": 1, "quiet": True}
ASKED = pd.DataFrame({"student": ["s1", "s2"], "question": ["q1", "q2"], "time": "2024-03-05"})


@pytest.fixture
def old(tmp_path):
    def unpack(name="fill"):
        shutil.unpack_archive(FIXTURES / f"{name}.zip", tmp_path / name)
        return tmp_path / name

    return unpack


def contents(folder, pattern="[!.]*"):
    return {path: path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def outputs(folder):
    return {path: content for path, content in contents(folder).items() if path.name != "answercast.json"}


def manifest(folder):
    return json.loads((folder / "answercast.json").read_text())


@pytest.mark.parametrize(("name", "answers"), [("fill", 340), ("forecast", 400), ("paper", 340)])
def test_an_old_run_opens_at_once_and_upgrades_when_asked_to_predict(old, name, answers, capsys):
    before, run = outputs(path := old(name)), answercast.load(path, workers=1)
    assert run.metrics == json.loads((path / "metrics.json").read_text())
    assert "final" in run.leaderboard().index
    assert len(run.submit()) == 2
    assert (manifest(path)["format"], outputs(path)) == (1, before)

    saved = pd.read_csv(path / "predictions.csv")
    predicted = run.predict(saved)
    assert "Upgrading" in capsys.readouterr().err
    assert np.abs(predicted.p_correct - saved.p_correct).mean() < 0.2
    assert (run.metrics["data"]["answers"], run.metrics["failed"], manifest(path)["format"]) == (answers, {}, 2)
    run.submit()
    assert outputs(path) == before

    pd.testing.assert_frame_equal(answercast.load(path).predict(saved), predicted, atol=1e-5)
    assert "Upgrading" not in capsys.readouterr().err
    assert run.report().exists()


def test_old_test_rows_are_found_among_the_stored_answers(old):
    dataset = stored_dataset(RunFolder(old()).snapshot())
    table, rows = dataset.test_table, dataset.log.take(dataset.test_rows)
    assert table.duplicated(["student", "question"]).any()
    assert rows.catalog.students[rows.student].tolist() == table.student.tolist()
    assert rows.catalog.questions[rows.question].tolist() == table.question.tolist()
    assert pd.to_datetime(rows.time, unit="s").tolist() == pd.to_datetime(table.time).tolist()


def test_only_the_settings_that_the_user_chose_are_carried_over(old):
    given = stored_settings(RunFolder(path := old()).snapshot())
    from_config = Settings.given(path / "config.toml", {}).as_given()
    for settings in (given, from_config):
        assert (settings["model"], settings["stack"]) == ({"lightgbm": {"rounds": 10, "leaves": 7}}, {"epochs": 1})
        assert (settings["folds"], "models" in settings) == (2, False)
    assert not {"trained_folds", "fold_unit", "workers"} & set(given)
    assert stored_settings(RunFolder(old("paper")).snapshot())["model"]["lightgbm"] == {"rounds": 5}


def test_a_setting_that_no_longer_exists_is_dropped_with_a_warning(random_answers, tmp_path, capsys):
    answercast.fit(random_answers(0), tmp_path, **FAST)
    saved = manifest(tmp_path)
    saved["given"]["model"] = {"lightgbm": {"gone": 1, "leaves": 5}}
    (tmp_path / "answercast.json").write_text(json.dumps(saved))
    assert stored_settings(RunFolder(tmp_path).snapshot())["model"] == {"lightgbm": {"leaves": 5}}
    assert "gone" in capsys.readouterr().err


def test_an_upgrade_that_is_stopped_at_any_write_loses_nothing(old, monkeypatch):
    before, stages, replace = outputs(path := old()), contents(path, "stages/*"), os.replace
    for writes in range(100):
        left = iter(range(writes))

        def stop(*paths, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt
            replace(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", stop)
            try:
                answercast.load(path, workers=1).predict(ASKED)
                break
            except KeyboardInterrupt:
                assert (manifest(path)["format"], outputs(path)) == (1, before)
                assert stages.items() <= contents(path, "stages/*").items()
    assert (writes > 3, manifest(path)["format"], outputs(path)) == (True, 2, before)
    assert answercast.load(path).refit(quiet=True).metrics["data"]["answers"] == 340


def test_a_read_only_run_upgrades_in_a_temporary_folder(old, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = contents(path := old(), "**/*")
    path.chmod(0o555)
    run = answercast.load(path, workers=1)
    assert run.predict(ASKED).p_correct.between(0, 1).all()
    assert contents(path, "**/*") == before
    del run
    gc.collect()
    assert not list(scratch.iterdir())
    path.chmod(0o755)


def test_a_fit_into_an_old_run_replaces_its_outputs_and_nothing_else(old, random_answers):
    before = outputs(path := old())
    (path / "submission.csv").write_text("mine")
    answercast.fit(random_answers(0), path, **FAST)
    assert all(output.read_bytes() != content for output, content in before.items())
    assert (path / "submission.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["predictions.csv", "questions.csv", "oof.parquet", "report.html"])
def test_a_users_file_in_an_old_run_is_not_taken_for_an_output(old, random_answers, name):
    (mine := old() / name).write_text("question,p_correct\nq1,0.5\n")
    with pytest.raises(answercast.InputError, match=f"overwrite [^,]*{name}, which"):
        answercast.fit(random_answers(0), mine.parent, **FAST)
    assert mine.read_text() == "question,p_correct\nq1,0.5\n"


@pytest.mark.parametrize(("kind", "reused"), [("models", True), ("families", False)])
def test_a_run_made_by_other_versions_upgrades_too(random_answers, tmp_path, monkeypatch, kind, reused):
    first = answercast.fit(random_answers(0), tmp_path, **FAST)
    before, stages, versions = (
        outputs(tmp_path),
        manifest(tmp_path)["stages"],
        job.code_versions(first.settings, Plugins()),
    )
    for module in (job, refit):
        monkeypatch.setattr(module, "code_versions", lambda *given: versions | {kind: {"lightgbm": "next"}})
    answercast.load(tmp_path, workers=1).predict(tmp_path / "predictions.csv")
    after = manifest(tmp_path)["stages"]
    assert after["models"] != stages["models"]
    assert (after["features"] == stages["features"], outputs(tmp_path)) == (reused, before)


def test_a_refit_needs_no_file_and_equals_a_fit(cli, random_answers, tmp_path):
    frame = random_answers(0)
    frame[frame.correct.isna()][["answer_id"]].assign(prediction=0.5).to_csv(sample := tmp_path / "s.csv", index=False)
    runs = [answercast.fit(frame, tmp_path / str(seed), seed=seed, template=sample, **FAST).path for seed in (0, 1)]
    sample.unlink()
    assert cli("refit", runs[0], "--seed", 1, "--workers", 1)[0] == 0
    for name in ("predictions.csv", "submission.csv", "mastery.csv"):
        assert (runs[0] / name).read_bytes() == (runs[1] / name).read_bytes()


def test_a_refit_keeps_what_was_given_and_decides_the_rest_afresh(random_answers, tmp_path, monkeypatch):
    monkeypatch.setattr("answercast.pipelines.plan.FEWEST_FOR_FOLDS", 0)
    run = answercast.fit(random_answers(0), tmp_path, tables_per_fold=2, **FAST)
    assert run.settings.trained_folds > 1
    monkeypatch.setattr("answercast.pipelines.plan.FEWEST_FOR_FOLDS", 10_000)
    run.refit(quiet=True)
    config = tomllib.loads((tmp_path / "config.toml").read_text())
    assert (run.settings.trained_folds, config["trained_folds"], config["tables_per_fold"]) == (1, 1, 2)
    with pytest.raises(answercast.InputError, match="cannot change student"):
        run.refit(student="pupil")


def test_a_refit_never_sends_answers_to_a_cluster_that_the_folder_names(old):
    saved = manifest(path := old())
    saved["settings"]["ray"] = "somewhere"
    (path / "answercast.json").write_text(json.dumps(saved))
    folder = RunFolder(path)
    with Fitting.from_store(folder.snapshot(), folder, Plugins(), True, {}) as fitting:
        assert fitting.settings.ray is None
