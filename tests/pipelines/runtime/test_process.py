"""What a call does to the process that it runs in: signals, logging, and a read-only install."""

import logging
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import answercast

STOPPED_WHILE_READING = """
import os, signal, sys, duckdb, answercast
def stop(*arguments, **options):
    print(*os.listdir(os.environ["TMPDIR"]), flush=True)
    signal.raise_signal(signal.SIGTERM)
duckdb.connect = stop
answercast.fit(sys.argv[1], sys.argv[2])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM to catch")
def test_sigterm_leaves_nothing_in_the_temporary_folder(random_answers, tmp_path):
    random_answers(0).to_csv(log := tmp_path / "log.csv.gz", index=False)
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", STOPPED_WHILE_READING, log, tmp_path / "run"]
    ended = subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, text=True)
    assert ended.stdout.split()[0].startswith("tmp")
    assert (ended.returncode, list(scratch.iterdir())) == (143, [])


def test_a_quiet_fit_prints_nothing_logs_its_messages_and_leaves_signals_alone(
    random_answers, tmp_path, capsys, caplog
):
    logger, before = logging.getLogger("answercast"), signal.getsignal(signal.SIGTERM)
    logger.addHandler(caplog.handler)
    try:
        answercast.fit(random_answers(0), tmp_path, preset="fast", workers=1, quiet=True)
    finally:
        logger.removeHandler(caplog.handler)
    assert ("preset fast" in caplog.text, tuple(capsys.readouterr())) == (True, ("", ""))
    assert signal.getsignal(signal.SIGTERM) == before


@pytest.mark.parametrize("first", ["os", "numba"])
def test_a_read_only_install_with_a_read_only_home_can_compile(tmp_path, first):
    (package := tmp_path / "answercast").mkdir()
    for module in Path(answercast.__file__).parent.glob("*.py"):
        shutil.copy(module, package)
    (package / "kernel.py").write_text("from numba import njit\n@njit(cache=True)\ndef one():\n    return 1\n")
    (blocked := package / "__pycache__").touch()  # a file in a folder's place stops root too
    (scratch := tmp_path / "scratch").mkdir()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked)) | {"TMPDIR": str(scratch)}
    code = f"import {first}, answercast.kernel as k; assert k.one() == 1"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | places, check=True)
    assert not list(scratch.iterdir())
