"""A real Ray head and worker node, in a network namespace that has only loopback. This file is also run inside it."""

import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from answercast.data.simulate import simulate

BIN = Path(sys.executable).parent
ADDRESS = "127.0.0.1:6379"
QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
SOON_MISSED = {"RAY_health_check_period_ms": "500", "RAY_health_check_timeout_ms": "3000"}


def test_ray_without_the_extra_says_how_to_get_it(cli, challenge, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    status, printed = cli("fit", challenge, "--out", tmp_path, "--preset", "fast", "--ray", ADDRESS)
    assert (status, '".[ray]"' in printed) == (2, True)


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_and_survives_losing_a_node(tmp_path):
    pytest.importorskip("ray")
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if not shutil.which("ip") or not shutil.which("unshare") or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("needs Linux namespaces and iproute2")
    simulate(12_000, tmp_path / "data")
    environment = os.environ | QUIET | SOON_MISSED | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    subprocess.run([*apart, sys.executable, __file__], cwd=tmp_path, env=environment, check=True, timeout=600)
    for name in ("predictions.csv", "tuning.json"):
        assert (tmp_path / "cluster" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()


def inside_the_namespace():
    def run(*command):
        subprocess.run(command, check=True)

    def raylets():
        return {process for process in psutil.process_iter(["name"]) if process.info["name"] == "raylet"}

    run("ip", "link", "set", "lo", "up")
    start = [BIN / "ray", "start", "--num-cpus=1", "--disable-usage-stats", "--node-ip-address=127.0.0.1"]
    run(*start, "--head", "--include-dashboard=false", "--object-store-memory=200000000")
    head = raylets()
    run(*start, f"--address={ADDRESS}", "--object-store-memory=200000000")
    [node] = raylets() - head

    models = ["--models", "lightgbm,bst,irt", "--workers", "2"]
    for where in (["--out", "local"], ["--out", "cluster", "--ray", ADDRESS]):
        run(BIN / "answercast", "tune", "data", "--trials", "2", *models, *where)
    run(BIN / "answercast", "fit", "data", "--seed", "1", *models, "--out", "local")
    earlier = set(Path("cluster/stages").glob("*"))
    fit = subprocess.Popen([BIN / "answercast", "fit", "data", "--seed", "1", *models, *where])

    def busy():
        return any("ray::_attempt" in " ".join(worker.cmdline()) for worker in node.children(recursive=True))

    while fit.poll() is None and not (set(Path("cluster/stages").glob("bst-*")) - earlier and busy()):
        time.sleep(0.05)
    assert fit.poll() is None, "the worker node never got a task"
    for process in (*node.children(recursive=True), node):
        process.kill()
    assert fit.wait() == 0


if __name__ == "__main__":
    inside_the_namespace()
