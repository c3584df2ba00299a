import csv
import json
import subprocess
import sys

import pandas as pd
import pytest

import answercast
from answercast.data.readers.schema import Schema
from answercast.pipelines.settings import Settings


def test_from_a_file_to_predictions_scores_and_a_template(cli, random_answers, tmp_path):
    frame, run = random_answers(0).replace({"s1": "=1+1", "s2": "007", "s3": "-5"}), tmp_path / "run"
    frame.to_csv(log := tmp_path / "log.csv", index=False)
    asked = frame[frame.correct.isna()]
    asked[["answer_id"]].assign(prediction=0.5).to_csv(sample := tmp_path / "sample.csv", index=False)
    status, printed = cli("fit", log, "--out", run, "--preset", "fast", "--template", sample)
    assert (status, "fill mode" in printed, "lightgbm" in printed) == (0, True, True)
    assert pd.read_csv(run / "submission.csv").prediction.equals(pd.read_csv(run / "predictions.csv").p_correct)

    assert cli("predict", run, log, "--out", tmp_path / "out.csv")[0] == 0
    written = [row["student"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]
    assert written == frame.student.replace("=1+1", "'=1+1").tolist()
    frame.dropna().head(20).to_csv(tmp_path / "labelled.csv", index=False)
    assert "log loss" in cli("evaluate", run, tmp_path / "labelled.csv")[1]

    zipped = (run / "submission_task_1.zip").read_bytes()
    (run / "submission_task_1.zip").unlink()
    assert cli("submit", run)[0] == 0
    assert (run / "submission_task_1.zip").read_bytes() == zipped
    assert pd.read_csv(run / "submission_task_1.zip", dtype=str).UserId.tolist() == asked.student.tolist()


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (None, [], ["log.csv"]),
        ("student,question,correct\n", [], ["log.csv", "no rows"]),
        ("student,correct\na,1\n", [], ["log.csv", "--question"]),
        ("student,question,correct\na,q,1\nb,q,maybe\n", [], ["log.csv", "row 2", "maybe"]),
        ("student,question,correct\na,q,1\n", ["--models", "xgboost"], ["xgboost", "lightgbm"]),
        ("student,question,correct\na,q,1\n", ["--config", "none.toml"], ["none.toml"]),
        ("student,question,correct\na,q,1\n", ["--time-limit", "-3"], ["time_limit"]),
        ("student,question,correct\na,q,1\n", ["--device", "abacus"], ["--device abacus"]),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(cli, tmp_path, text, options, words):
    if text:
        (tmp_path / "log.csv").write_text(text)
    status, printed = cli("fit", tmp_path / "log.csv", "--out", tmp_path / "run", *options)
    assert status == 2
    assert all(word in printed for word in words)
    assert not (tmp_path / "run").exists()


def test_nothing_of_the_users_is_overwritten(cli, challenge, fill_run, tmp_path):
    (thesis := tmp_path / "thesis.txt").write_text("years of work")
    for out in (tmp_path, thesis):
        status, printed = cli("fit", challenge, "--out", out)
        assert (status, "not a run folder" in printed) == (2, True)
    assert cli("predict", fill_run.path, thesis, "--out", thesis)[0] == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["years of work"]


def test_the_version(cli):
    assert cli("--version") == (0, f"answercast {answercast.__version__}\n")


def test_options_reach_the_settings(cli, monkeypatch):
    calls = []
    monkeypatch.setattr(answercast, "fit", lambda *_, test, config, replace, **options: calls.append(options), False)
    cli("fit", "log.csv", "--out", "run", "--models", "IRT,mf", "--time-limit", 9, "--student", "pupil")
    assert set(Schema.model_fields) < set(calls[0])
    given = {"models": ["irt", "mf"], "time_limit": 9, "columns": {"student": "pupil"}}
    assert Settings.given(None, calls[0]).as_given() == given


def test_help_imports_nothing_heavy():
    code = "import sys, answercast.pipelines.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "numpy", "torch", "numba", "lightgbm"} & set(loaded)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_official_layout(cli, shared, tmp_path, preset):
    data = shared / "data" / "eedi-official-layout"
    assert cli("fit", data, "--out", tmp_path, "--preset", preset)[0] == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["failed"] == {}
    template = pd.read_csv(data / "starter_kit/submission_templates/submission_task_1_2.csv")[["UserId", "QuestionId"]]
    for task in (1, 2):
        assert pd.read_csv(tmp_path / f"submission_task_{task}.zip")[template.columns].equals(template)
    for answers in data.glob("data/test_data/*"):
        status, printed = cli("evaluate", tmp_path, answers)
        assert (status, "final" in printed) == (0, True)


@pytest.mark.slow
def test_the_demo_beats_each_questions_mean(cli, tmp_path):
    assert cli("demo", "--out", tmp_path)[0] == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert all(
        own["task1"]["log_loss"] < metrics["baseline"]["task1"]["log_loss"] for own in metrics["holdout"].values()
    )
