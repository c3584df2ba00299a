import tomllib

import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import answercast
from answercast.models import REGISTRY, model_class
from answercast.pipelines import tune as module

TREES = {"models": "lightgbm", "workers": 1, "quiet": True}


@pytest.fixture
def frame(random_answers):
    return random_answers(0, students=40, rows=1200, blank=0).drop(columns="time")


def trials(folder, name):
    storage = JournalStorage(JournalFileBackend(str(folder / "tuning.journal")))
    return optuna.load_study(study_name=name, storage=storage).trials


def test_every_model_and_the_stacker_start_from_their_defaults_and_the_best_can_be_fitted(frame, brief, tmp_path):
    best = answercast.tune(frame, tmp_path, trials=2, **brief)
    run = answercast.fit(frame, tmp_path, config=best, quiet=True)
    for name in REGISTRY:
        found, kind = trials(tmp_path, name), model_class(name)
        assert [trial.state.name for trial in found] in (["COMPLETE", "COMPLETE"], ["COMPLETE", "PRUNED"])
        assert found[0].params == kind.Settings().model_dump(include=set(kind.SPACE))
        complete = [trial for trial in found if trial.state.name == "COMPLETE"]
        assert min(complete, key=lambda trial: trial.value).params.items() <= run.settings.model[name].items()
    stack = run.settings.stack | {f"with {name}": name not in run.settings.stack["skip"] for name in REGISTRY}
    assert min(trials(tmp_path, "stack"), key=lambda trial: trial.value).params.items() <= stack.items()
    assert "Tuning history" in (tmp_path / "report.html").read_text("utf-8")


def test_a_stopped_search_resumes_without_losing_or_repeating_a_trial(frame, tmp_path, monkeypatch):
    scored, fold_loss = [], module.fold_loss

    def stop_once(data, task):
        if len(scored) == 5:
            scored.append("stopped")
            raise KeyboardInterrupt
        scored.append((task.trial, task.fold, task.share))
        return fold_loss(data, task)

    monkeypatch.setattr(module, "fold_loss", stop_once)
    with pytest.raises(KeyboardInterrupt):
        answercast.tune(frame, tmp_path, trials=12, **TREES)
    before = trials(tmp_path, "lightgbm")
    answercast.tune(frame, tmp_path, trials=12, **TREES)
    after = trials(tmp_path, "lightgbm")
    assert (after[:2], after[2].params) == (before[:2], before[2].params)
    assert len(set(scored)) == len(scored)
    assert len({str(trial.params) for trial in after}) == len(after) == 12
    assert {trial.state.name for trial in after} == {"COMPLETE", "PRUNED"}
    on_everybody = {own[0] for own in scored if own[-1] == 1}
    assert on_everybody == {trial.number for trial in after if trial.state.name == "COMPLETE"}
    with pytest.raises(answercast.InputError, match="study of other data"):
        answercast.tune(frame[1:], tmp_path, trials=13, **TREES)


def test_a_failed_trial_is_recorded_and_the_search_goes_on(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "fold_loss", lambda data, task: 1 / task.trial)
    best = answercast.tune(frame, tmp_path, trials=3, **TREES | {"workers": 2})
    found = trials(tmp_path, "lightgbm")
    assert [trial.value for trial in found] == [None, 1, 0.5]
    assert found[0].user_attrs["error"].startswith("ZeroDivisionError")
    assert found[2].params.items() <= tomllib.loads(best.read_text())["model"]["lightgbm"].items()


def test_the_sealed_holdout_reaches_no_trial(frame, tmp_path):
    frame = frame.drop(columns="option").drop_duplicates(["student", "question"])
    run = answercast.fit(frame, tmp_path / "a", **TREES)
    held = pd.read_parquet(run.path / "holdout.parquet").astype(str)
    sealed = (frame.student + frame.question).isin(held.student + held.question)
    for name, own in {"a": frame, "b": frame.assign(correct=frame.correct.mask(sealed, 1 - frame.correct))}.items():
        answercast.tune(own, tmp_path / name, trials=3, **TREES)
    assert [t.value for t in trials(tmp_path / "a", "lightgbm")] == [
        t.value for t in trials(tmp_path / "b", "lightgbm")
    ]
    assert answercast.load(run.path).predict(frame).p_correct.notna().all()


def test_a_torn_line_in_the_journal_loses_no_trial(frame, tmp_path):
    answercast.tune(frame, tmp_path, trials=1, **TREES)
    before = trials(tmp_path, "lightgbm")
    with (tmp_path / "tuning.journal").open("a") as journal:
        journal.write('{"op_code":4,"worker_')
    answercast.tune(frame, tmp_path, trials=2, **TREES)
    first, second = trials(tmp_path, "lightgbm")
    assert ([first], second.state.name) == (before, "COMPLETE")


def test_tuning_needs_no_symlink_which_windows_denies(frame, tmp_path, monkeypatch):
    def deny(*arguments, **options):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr("os.symlink", deny)
    assert answercast.tune(frame, tmp_path, trials=1, **TREES).exists()
