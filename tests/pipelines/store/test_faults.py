import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import psutil
import pytest

import answercast
from answercast.data.simulate import simulate
from answercast.pipelines.runtime import budget
from answercast.pipelines.store.folder import RunFolder

FAST = {"preset": "fast", "quiet": True}


@pytest.fixture
def log(random_answers, tmp_path):
    random_answers(0).to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


@pytest.fixture
def run(log, tmp_path):
    return answercast.fit(log, tmp_path / "run", **FAST).path


@pytest.mark.parametrize("writes", [0, 3, 7, 9, 10, 13, 14, 15, 30])
def test_a_full_disk_gets_a_message_and_leaves_a_run_that_works(cli, log, run, monkeypatch, writes):
    left, fsync = iter(range(writes)), os.fsync

    def fill_up(file):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(file)

    command = ("fit", log, "--out", run, "--preset", "fast", "--seed", 1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        status, printed = cli(*command)
    assert (status, "No space left on device" in printed) == (2, True)
    assert answercast.load(run).predict(log).p_correct.notna().all()
    assert cli(*command)[0] == 0
    assert not list(run.rglob("*.tmp"))


@pytest.mark.parametrize("stage", ["history", "tables", "lightgbm-0", "stack", "diagnosis"])
def test_a_damaged_stage_is_named_and_then_repaired(log, run, stage):
    before, [path] = (run / "predictions.csv").read_bytes(), run.glob(f"stages/{stage}-*")
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    with pytest.raises(answercast.InputError, match=f"{path.name} is missing or damaged"):
        answercast.load(run).diagnose() if stage == "diagnosis" else answercast.load(run).predict(log)
    answercast.fit(log, run, **FAST).predict(log)
    assert (run / "predictions.csv").read_bytes() == before


def test_a_second_writer_is_turned_away(cli, log, run):
    with RunFolder(run).writing():
        status, printed = cli("fit", log, "--out", run, "--preset", "fast")
    assert (status, "Another answercast" in printed) == (2, True)


def test_changed_input_is_announced_and_fitted_afresh(cli, log, run):
    pd.read_csv(log, dtype=str)[:-20].to_csv(log, index=False)
    assert "a run of other data" in cli("fit", log, "--out", run, "--preset", "fast")[1]
    assert answercast.load(run).metrics["data"]["answers"] == pd.read_csv(log).correct.count()


def test_a_newer_format_is_neither_read_nor_overwritten(cli, log, run):
    (run / "answercast.json").write_text('{"format": 99}')
    for command in (("report", run), ("fit", log, "--out", run)):
        status, printed = cli(*command)
        assert (status, "Upgrade answercast" in printed) == (2, True)
    assert (run / "answercast.json").read_text() == '{"format": 99}'


def test_a_run_holds_only_plain_data_and_names_no_code(fill_run, tmp_path):
    members = {name for path in fill_run.path.glob("stages/*") for name in ZipFile(path).namelist()}
    assert {Path(name).suffix for name in members} == {".json", ".safetensors", ".parquet", ".txt"}
    run = shutil.copytree(fill_run.path, tmp_path / "run")
    manifest = json.loads((run / "answercast.json").read_text())
    manifest["stages"]["models"]["os.system"] = manifest["stages"]["models"]["irt"]
    (run / "answercast.json").write_text(json.dumps(manifest))
    with pytest.raises(answercast.InputError, match="no model named"):
        answercast.load(run).predict(run / "predictions.csv")


def test_a_run_that_cannot_fit_in_memory_is_refused_before_any_work(cli, log, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "free_memory", lambda: 10**4)
    status, printed = cli("fit", log, "--out", tmp_path / "run")
    assert (status, "GB is free" in printed, (tmp_path / "run").exists()) == (2, True, False)


def test_fewer_workers_are_used_when_all_would_not_fit(log, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "free_memory", lambda: 1.2e9)
    assert (
        answercast.fit(log, tmp_path / "run", models="irt", trained_folds=4, workers=5, quiet=True).settings.workers
        == 2
    )


def test_a_time_limit_that_leaves_no_room_still_gives_a_run(cli, log, tmp_path):
    status, printed = cli("fit", log, "--out", tmp_path / "run", "--time-limit", 1)
    assert (status, "no room for lstm, bst" in printed) == (0, True)
    assert set(answercast.load(tmp_path / "run").metrics["holdout"]) == {"lightgbm", "stack", "final"}


@pytest.mark.slow
def test_ten_kills_leave_no_worker_and_lose_no_finished_fold(tmp_path):
    simulate(12_000, data := tmp_path / "data")
    command = [Path(sys.executable).with_name("answercast"), "fit", data, "--workers", "2", "--out"]
    began = time.monotonic()
    subprocess.run([*command, tmp_path / "whole"], check=True, capture_output=True)
    whole, random, run, folds = time.monotonic() - began, np.random.default_rng(0), tmp_path / "run", {}
    for kill, share in enumerate(np.sort(random.uniform(0.1, 0.75, 10))):
        process = psutil.Popen([*command, run], stdout=subprocess.DEVNULL, start_new_session=True)
        time.sleep(share * whole)
        if process.poll() is None:
            workers = process.children(recursive=True)
            os.killpg(process.pid, signal.SIGINT) if kill % 2 else process.kill()
            process.wait(30)
            _, alive = psutil.wait_procs(workers, timeout=10)
            assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
        now = {path.name: path.stat().st_mtime_ns for path in run.glob("stages/*-?-*.zip")}
        assert folds.items() <= now.items()
        folds = now
    subprocess.run([*command, run], check=True, capture_output=True)
    assert (run / "predictions.csv").read_bytes() == (tmp_path / "whole" / "predictions.csv").read_bytes()
