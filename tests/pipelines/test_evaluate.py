"""Judging a run as a user would, on a school whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import answercast
from answercast.data.simulate import simulate_growing_school


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    simulate_growing_school(6_000, folder := tmp_path_factory.mktemp("school"))
    return folder


@pytest.fixture(scope="module")
def run(school, tmp_path_factory):
    return answercast.fit(school, tmp_path_factory.mktemp("run"), preset="fast", workers=1, quiet=True)


@pytest.fixture
def later(school):
    return pd.read_csv(school / "later.csv")


def test_the_truth_beats_us_and_we_beat_the_baselines_in_any_order_of_rows(run, later):
    later = later.sample(frac=1, random_state=0)
    scores = run.evaluate(later, compare="p_true")
    assert scores["p_true"]["task1"]["log_loss"] == pytest.approx(log_loss(later.correct, later.p_true))
    overall = scores.subsets.loc["all answers"]
    assert overall.difference_high["p_true"] < 0 < overall.difference_low[["online elo", "question mean"]].min()

    predicted = run.predict(later)
    for subset, mask in {"new students": predicted.new_student, "new questions": predicted.new_question}.items():
        rows, final = predicted[mask], scores.subsets.loc[subset].loc["final"]
        expected = [len(rows), rows.p_correct.mean(), log_loss(rows.correct, rows.p_correct)]
        assert final[["answers", "mean_prediction", "log_loss"]].tolist() == pytest.approx(expected, abs=1e-4)
    assert scores.periods.answers.xs("final", level="model").sum() == len(later)


def test_the_baselines_are_the_same_for_the_holdout_and_for_a_file_of_a_few_students(run, school):
    held = pd.read_parquet(run.path / "holdout.parquet")
    few = held[held.student.isin(held.student.unique()[:3])]
    scores = run.evaluate(pd.read_csv(school / "train.csv").iloc[few.row])
    for name in ("online elo", "question mean"):
        assert scores[name]["task1"]["log_loss"] == pytest.approx(log_loss(few.correct, few[f"{name}.p_correct"]))


def test_the_holdout_is_judged_in_the_metrics_the_leaderboard_and_the_report(run, school):
    metrics, past = json.loads((run.path / "metrics.json").read_text()), pd.read_csv(school / "train.csv")
    subsets = pd.DataFrame(metrics["breakdown"]["subsets"]).query("model == 'online elo'").set_index("subset")
    training, held = past[: -subsets.answers["all answers"]], past[-subsets.answers["all answers"] :]
    assert subsets.answers["new questions"] == (~held.question.isin(training.question)).sum()
    assert subsets.log_loss["all answers"] == pytest.approx(run.leaderboard().task1_log_loss["online elo"])
    page = (run.path / "report.html").read_text("utf-8")
    assert all(words in page for words in ("first of a sitting", "week of", f"{subsets.log_loss['new students']:.3f}"))


def test_the_command_compares_columns_of_any_name_and_keeps_ours(run, later, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")  # so that no label wraps
    odd = "[red]x\x1b[2J"
    later.assign(final=0.5, **{odd: later.p_true}).to_csv(
        path := tmp_path / "later.csv", sep=";", decimal=",", index=False
    )
    status, printed = cli("evaluate", run.path, path, "--compare", "final", "--compare", odd)
    assert (status, "\x1b[2J" in printed) == (0, False)
    for words in ("final (yours)", f"{np.log(2):.4f}", "[red]x", "question mean", "new questions", "Calibration"):
        assert words in printed


@pytest.mark.parametrize(("cell", "words"), [(None, "is blank"), (63, "has '63"), ("high", "has 'high'")])
def test_a_compared_column_must_hold_probabilities(run, later, cell, words):
    with pytest.raises(answercast.InputError, match=f"1 lack one.*{words}"):
        run.evaluate(later.assign(mine=[0.5, cell] + [0.5] * (len(later) - 2)), compare="mine")
    with pytest.raises(answercast.InputError, match="no column 'mine' for --compare"):
        run.evaluate(later, compare="mine")
