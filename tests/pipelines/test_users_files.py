"""No command destroys or exposes a file of the user's."""

import gzip
import shutil
import stat

import pandas as pd
import pytest

import answercast

FAST = {"preset": "fast", "workers": 1, "quiet": True}


@pytest.fixture(scope="module")
def frame(random_answers):
    return random_answers(0).replace({"s1": "=1+1", "s2": "007"})


@pytest.fixture(scope="module")
def fitted(frame, tmp_path_factory):
    return answercast.fit(frame, tmp_path_factory.mktemp("fitted") / "run", **FAST).path


@pytest.fixture
def run(fitted, tmp_path):
    return shutil.copytree(fitted, tmp_path / "run")


@pytest.fixture
def log(frame, tmp_path):
    frame.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("target", ["log.csv", "run/answercast.json", "run/oof.parquet"])
def test_predict_overwrites_nothing_that_it_did_not_write(cli, run, log, tmp_path, target):
    before = (out := tmp_path / target).read_bytes()
    status, printed = cli("predict", run, run / "predictions.csv", "--out", out)
    assert (status, "would overwrite" in printed, out.read_bytes()) == (2, True, before)


def test_predict_replaces_its_own_file_until_the_user_changes_it(cli, run, log, tmp_path):
    (out := tmp_path / "out.csv").touch()
    assert [cli("predict", run, file, "--out", out)[0] for file in (log, run / "predictions.csv")] == [0, 0]
    assert len(pd.read_csv(out)) == len(pd.read_csv(run / "predictions.csv"))
    out.write_text(edited := out.read_text() + "a note\n")
    assert (cli("predict", run, log, "--out", out)[0], out.read_text()) == (2, edited)


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx", "out.csv.gz", "out.tsv", "out.csv.zip"])
def test_the_name_of_the_output_sets_its_format(cli, run, log, frame, tmp_path, name):
    out = tmp_path / name
    assert cli("predict", run, log, "--out", out)[0] == 0
    if name.endswith(("parquet", "xlsx")):
        table = (
            pd.read_parquet(out)
            if name.endswith("parquet")
            else pd.read_excel(out, dtype={"student": str}, engine="calamine")
        )
        assert table.student.tolist() == frame.student.tolist()
    else:
        table = pd.read_csv(out, sep="\t" if name.endswith("tsv") else ",")
    assert table.p_correct.tolist() == pytest.approx(answercast.load(run).predict(log).p_correct.tolist())
    assert not name.endswith("gz") or gzip.decompress(out.read_bytes()).startswith(b"answer_id,")


def test_a_format_that_we_do_not_write_is_refused(cli, run, log, tmp_path):
    assert (cli("predict", run, log, "--out", tmp_path / "out.xls")[0], (tmp_path / "out.xls").exists()) == (2, False)


@pytest.mark.parametrize("name", ["predictions.csv", "questions.csv", "report.html", "submission.csv"])
def test_fit_refuses_before_training_to_overwrite_a_users_file(frame, run, name):
    frame[frame.correct.isna()][["answer_id"]].assign(prediction=0.5).to_csv(mine := run / name, index=False)
    before, stages = mine.read_bytes(), sorted(run.glob("stages/*"))
    with pytest.raises(answercast.InputError, match=f"overwrite .*{name}"):
        answercast.fit(frame, run, seed=1, template=mine, **FAST)
    assert (mine.read_bytes(), sorted(run.glob("stages/*"))) == (before, stages)


def test_fit_leaves_the_users_files_that_are_not_in_its_way(cli, frame, run, log):
    (run / "predictions.csv").unlink()
    cli("predict", run, log, "--out", run / "predictions.csv")
    (run / "submission.csv").write_text("a template")
    (run / "stages" / "notes.zip").write_text("notes")
    (run / "config.toml").write_text('preset = "fast"  # mine')
    mine = {
        name: (run / name).read_bytes()
        for name in ("predictions.csv", "submission.csv", "stages/notes.zip", "config.toml")
    }
    answercast.fit(frame.dropna(), run, config=run / "config.toml", **FAST)
    assert {name: (run / name).read_bytes() for name in mine} == mine
    assert not (run / "test.parquet").exists()


def test_a_diagnosis_leaves_a_question_table_alone(run, tmp_path):
    (tmp_path / "questions.csv").write_text("question,key")
    with pytest.raises(answercast.InputError, match="questions\\.csv"):
        answercast.load(run).diagnose().write(tmp_path)
    assert ((tmp_path / "questions.csv").read_text(), (tmp_path / "mastery.csv").exists()) == ("question,key", False)


def test_a_run_of_other_students_goes_only_with_replace_and_then_wholly(cli, frame, run, log, tmp_path):
    cli("diagnose", run, log)
    answercast.tune(frame, run, trials=1, **FAST)
    frame.assign(student="other " + frame.student).to_csv(others := tmp_path / "others.csv", index=False)
    command, before = ("fit", others, "--out", run, "--preset", "fast"), (run / "answercast.json").read_bytes()
    status, printed = cli(*command)
    assert (status, "--replace" in printed, (run / "answercast.json").read_bytes()) == (2, True, before)
    assert (run / "diagnoses/log/mastery.csv").exists()
    assert cli(*command, "--replace")[0] == 0
    assert not [*run.glob("diagnoses"), *run.glob("tuning*"), *run.glob("best.toml")]


def test_a_run_is_private_and_a_rewrite_keeps_modes_and_links(frame, fitted, run, tmp_path):
    assert mode(fitted) == 0o700
    run.chmod(0o750)
    (run / "mastery.csv").chmod(0o600)
    before = (target := (run / "predictions.csv").rename(tmp_path / "published.csv")).read_bytes()
    (run / "predictions.csv").symlink_to(target)
    answercast.fit(frame, run, seed=1, **FAST)
    assert (mode(run), mode(run / "mastery.csv"), (run / "predictions.csv").is_symlink()) == (0o750, 0o600, True)
    assert target.read_bytes() != before


def test_a_loaded_run_outlives_a_refit(frame, fitted, run):
    loaded = answercast.load(run)
    answercast.fit(frame[:-20], run, seed=1, **FAST)
    pd.testing.assert_frame_equal(loaded.predict(frame), answercast.load(fitted).predict(frame))
    newer = (run / "submission_task_1.zip").read_bytes()
    loaded.submit()
    assert (run / "submission_task_1.zip").read_bytes() == newer
