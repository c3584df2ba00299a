"""The package, installed outside the checkout. Its dependencies are borrowed from this environment."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_claims_one_name_and_runs_the_demo(tmp_path, source):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    what = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("git", "clone", "--quiet", ROOT, "clone")
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./clone")
        [what] = tmp_path.glob("answercast-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python = tmp_path / "env/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", what)
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    assert [path.name for path in packages.iterdir() if path.suffix != ".dist-info"] == ["answercast"]
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import answercast; print(answercast.__file__)").startswith(str(packages))
    assert "final" in run(tmp_path / "env/bin/answercast", "demo")
    assert (tmp_path / "runs/demo/report.html").exists()
