import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

import answercast
from answercast.data.simulate import simulate
from answercast.models import REGISTRY, model_class

TEMPLATE = "starter_kit/submission_templates/submission_task_1_2.csv"
TRAIN = "data/train_data/train_task_1_2.csv"


def stage_times(run):
    return {path.name: path.stat().st_mtime_ns for path in run.path.glob("stages/*")}


def test_a_run_holds_what_the_contract_names(fill_run, challenge):
    metrics = json.loads((fill_run.path / "metrics.json").read_text())
    train, template = pd.read_csv(challenge / TRAIN), pd.read_csv(challenge / TEMPLATE)
    assert metrics["mode"] == "fill"
    assert metrics["data"]["answers"] == len(train)
    assert metrics["data"]["students"] == train.UserId.nunique()
    assert set(metrics["holdout"]) == {*REGISTRY, "stack", "final"}
    predictions = pd.read_csv(fill_run.path / "predictions.csv")
    pd.testing.assert_frame_equal(predictions[template.columns], template)
    assert predictions.filter(like="p_option_").sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
    for task in (1, 2):
        assert pd.read_csv(fill_run.path / f"submission_task_{task}.zip").UserId.equals(template.UserId)
    oof, test = (pd.read_parquet(fill_run.path / name) for name in ("oof.parquet", "test.parquet"))
    assert (len(oof) + len(pd.read_parquet(fill_run.path / "holdout.parquet")), len(test)) == (
        len(train),
        len(template),
    )
    assert all(f"{name}.p_option_4" in table for name in REGISTRY for table in (oof, test))


def test_the_metrics_equal_scikit_learns(fill_run):
    held, scores = pd.read_parquet(fill_run.path / "holdout.parquet"), fill_run.metrics["holdout"]["final"]
    right, chance, shares = held.correct, held["final.p_correct"], held.filter(like="final.p_option_").to_numpy()
    assert scores["task1"] == pytest.approx(
        {
            "log_loss": reference.log_loss(right, chance),
            "accuracy": reference.accuracy_score(right, chance >= 0.5),
            "auc": reference.roc_auc_score(right, chance),
            "rmse": reference.root_mean_squared_error(right, chance),
        }
    )
    assert scores["task2"]["log_loss"] == pytest.approx(reference.log_loss(held.option, shares))


def test_holdout_and_test_labels_reach_nothing_that_is_fitted(fill_run, challenge, brief, tmp_path):
    data = shutil.copytree(challenge, tmp_path / "data", ignore=shutil.ignore_patterns("truth", "test_data"))
    train, held = pd.read_csv(data / TRAIN, dtype=str), pd.read_parquet(fill_run.path / "holdout.parquet")
    sealed = (train.UserId + " " + train.QuestionId).isin(held.student.astype(str) + " " + held.question.astype(str))
    train.loc[sealed, ["IsCorrect", "AnswerValue", "CorrectAnswer"]] = ["0", "1", "2"]
    train.to_csv(data / TRAIN, index=False)
    other = answercast.fit(data, tmp_path / "run", **brief)
    for name in ("oof.parquet", "holdout.parquet"):
        first, second = (pd.read_parquet(run.path / name).filter(like=".p_") for run in (fill_run, other))
        pd.testing.assert_frame_equal(first, second)


def test_finished_stages_are_reused_only_for_the_same_data_and_settings(random_answers, tmp_path):
    frame, options = random_answers(0), {"models": "lightgbm,irt", "folds": 2, "quiet": True}
    first = stage_times(answercast.fit(frame, tmp_path, **options))
    assert stage_times(answercast.fit(frame, tmp_path, **options)) == first
    kept = first.items() & stage_times(answercast.fit(frame, tmp_path, model={"irt": {"epochs": 1}}, **options)).items()
    assert {name.split("-")[0] for name, _ in kept} - {"predictions", "holdout", "test"} == {
        "history",
        "features",
        "tables",
        "diagnosis",
        "lightgbm",
    }
    frame.loc[frame.correct.first_valid_index(), "question"] = "another"
    kept = first.keys() & stage_times(answercast.fit(frame, tmp_path, **options)).keys()
    assert {name.split("-")[0] for name in kept} <= {"test"}


def test_the_config_repeats_the_run_and_the_seed_leaves_the_holdout_alone(random_answers, tmp_path):
    frame = random_answers(1)
    first = answercast.fit(frame, tmp_path / "a", models="lightgbm,mf", seed=4, folds=2, quiet=True)
    again = answercast.fit(frame, tmp_path / "b", config=first.path / "config.toml", quiet=True)
    reseeded = answercast.fit(frame, tmp_path / "c", config=first.path / "config.toml", seed=5, quiet=True)
    assert (again.path / "predictions.csv").read_bytes() == (first.path / "predictions.csv").read_bytes()
    assert reseeded.metrics["baseline"] == first.metrics["baseline"]
    assert reseeded.metrics["holdout"] != first.metrics["holdout"]


def test_a_refit_without_test_rows_leaves_no_stale_predictions(random_answers, tmp_path):
    answercast.fit(random_answers(0), tmp_path, preset="fast", quiet=True)
    assert (tmp_path / "predictions.csv").exists()
    run = answercast.fit(random_answers(0, blank=0), tmp_path, preset="fast", quiet=True)
    assert not [*tmp_path.glob("predictions*"), *tmp_path.glob("submission*")]
    with pytest.raises(answercast.InputError, match="without test rows"):
        run.submit()


def test_the_paper_preset_keeps_student_ids_on_folds_of_rows(random_answers, brief, tmp_path):
    run = answercast.fit(random_answers(0), tmp_path, preset="paper", mode="fill", **brief)
    assert run.settings.fold_unit == "rows"
    assert set(run.metrics["holdout"]) == {*REGISTRY, "stack", "final"} - {"lstm"}
    assert all("student" not in run.settings.model[name]["skip"] for name in ("lightgbm", "autoint", "bst"))


def test_twins_are_reported_and_change_no_score(random_answers, tmp_path, capsys):
    frame = random_answers(0, students=30, rows=4000, questions=2000, blank=0).drop(columns="answer_id")
    copies = frame[frame.student.isin(["s1", "s2"])].assign(student=lambda rows: "twin of " + rows.student)
    alone = answercast.fit(frame, tmp_path / "a", preset="fast", quiet=True)
    doubled = answercast.fit(pd.concat([frame, copies]), tmp_path / "b", preset="fast")
    assert "2 students duplicate another" in capsys.readouterr().out
    assert doubled.metrics["baseline"] == alone.metrics["baseline"]
    assert not pd.read_parquet(doubled.path / "oof.parquet").student.str.startswith("twin").any()


def test_a_model_that_crashes_is_named_and_left_out(random_answers, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(model_class("irt"), "fit", lambda *arguments: 1 / 0)
    run = answercast.fit(random_answers(0), tmp_path, models="lightgbm,irt,mf", model={"mf": {"learning_rate": 1e30}})
    assert "The model irt failed" in capsys.readouterr().out
    assert run.metrics["failed"]["irt"].startswith("ZeroDivisionError")
    assert "diverged" in run.metrics["failed"]["mf"]
    assert set(run.metrics["holdout"]) == {"lightgbm", "stack", "final"}
    assert pd.read_csv(tmp_path / "predictions.csv").p_correct.notna().all()


class TestLopsidedLogs:
    def exam(self, students, questions):
        random = np.random.default_rng(0)
        student, question = np.divmod(np.arange(students * questions), questions)
        right = random.normal(size=students)[student] + random.logistic(size=len(student)) > 0
        return pd.DataFrame({"student": student, "question": question, "correct": right})

    @pytest.mark.parametrize(("students", "questions", "folds"), [(30, 10, 5), (3, 12, 2), (40, 1, 5)])
    def test_tiny_logs_work_with_every_model(self, tmp_path, students, questions, folds):
        frame = self.exam(students, questions)
        run = answercast.fit(frame, tmp_path, quiet=True)
        assert (run.settings.folds, run.metrics["failed"]) == (folds, {})
        assert run.predict(frame).p_correct.between(0, 1).all()

    @pytest.mark.parametrize("answers", [10, 15_000])
    def test_one_student_gets_a_message(self, tmp_path, answers):
        with pytest.raises(answercast.InputError, match="from 1 student\\. A fit needs"):
            answercast.fit(self.exam(1, answers), tmp_path, quiet=True)

    def test_everybody_right_gets_a_message(self, tmp_path):
        with pytest.raises(answercast.InputError, match="every answer is right"):
            answercast.fit(self.exam(30, 10).assign(correct=1), tmp_path, quiet=True)

    @pytest.mark.parametrize("mode", ["fill", "forecast"])
    def test_one_very_long_history_among_short_ones(self, tmp_path, brief, mode):
        question = np.arange(15_000) % 500
        right = np.random.default_rng(0).random(15_000) < np.where(question % 2, 0.9, 0.5)
        long = pd.DataFrame({"student": "keen", "question": question, "correct": right, "order": range(15_000)})
        frame = pd.concat([self.exam(30, 10).astype({"student": str}).assign(order=range(300)), long])
        run = answercast.fit(frame, tmp_path, mode=mode, workers=1, **brief)
        assert run.metrics["failed"] == {}
        # Its last 500 answers, each from the others. Its own mean gives 0.61, and the true probabilities 0.51.
        p, last = run.predict(frame.tail(500)).p_correct, right[-500:]
        assert reference.log_loss(last, p) < 0.6


def test_a_misspelt_family_is_an_error_and_a_skip_leaves_the_leak_guards_on(random_answers, tmp_path):
    frame, options = random_answers(0), {"preset": "fast", "quiet": True}
    for setting in ("skip", "features"):
        with pytest.raises(answercast.InputError, match=r"no feature family 'pears'.*peers"):
            answercast.fit(frame, tmp_path, model={"lightgbm": {setting: ["pears"]}}, **options)
    run = answercast.fit(frame, tmp_path, model={"lightgbm": {"skip": ["peers"]}}, **options)
    [trees], families = run._predictor.models["lightgbm"], run._predictor.maker.families
    assert not {"student", "question", "difficulty.easiness", "ability.overall"} & {*trees.ids, *trees.numbers}
    assert ("peers" in families, "partners" in families) == (False, True)


@pytest.mark.slow
def test_workers_start_from_a_script_with_no_main_guard(tmp_path):
    simulate(12_000, tmp_path / "data")
    script = "import answercast\nprint('start')\nanswercast.fit('data', 'run', models='irt,lightgbm', workers=2)"
    (tmp_path / "script.py").write_text(script)
    printed = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.count("start") == 1
    alone = answercast.fit(tmp_path / "data", tmp_path / "alone", models="irt,lightgbm", workers=1, quiet=True)
    assert (alone.path / "predictions.csv").read_bytes() == (tmp_path / "run" / "predictions.csv").read_bytes()
