"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
from functools import cache
from pathlib import Path

import pytest

import answercast
from answercast import models, testing

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_MORE = re.compile(r"download|eedi|--ray|demo|study")
"""A network, a cluster or minutes. Other tests run these commands, so here only their options are checked."""


def blocks(page):
    return re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, random_answers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    answers = random_answers(0, students=30, rows=900, blank=0).sort_values("time")
    answers[:800].to_csv("answers.csv", index=False)
    answers[800:].to_csv("latest.csv", index=False)
    answers[800:][["student", "question"]].to_csv("upcoming.csv", index=False)
    for language, text in blocks(page):
        if language == "python":
            if file := re.match(r"# (\w+\.py)\n", text):
                Path(file[1]).write_text(text)
            exec(text, {"__name__": "__main__"})
        elif language == "toml":
            Path("settings.toml").write_text(text)
            assert cli("fit", "answers.csv", "--out", "configured", "--config", "settings.toml")[0] == 0
        for line in re.findall(r"^ *answercast (.*)", text, re.M) if language == "sh" else []:
            status, printed = cli(*shlex.split(line, comments=True), *["--help"] * bool(NEEDS_MORE.search(line)))
            assert status == 0, printed


@cache
def example(file):
    [code] = [text for _, text in blocks(ROOT / "docs/competing.md") if text.startswith(f"# {file}\n")]
    exec(code, names := {"__name__": file})
    return names


class TestTheExampleFamily(testing.FamilyTestCase):
    @pytest.fixture
    def family_class(self):
        return example("streak.py")["Streak"]


class TestTheExampleModel(testing.ModelTestCase):
    @pytest.fixture
    def model_class(self):
        return example("ridge.py")["Ridge"]


def test_a_model_joins_by_a_line_in_the_registry(random_answers, tmp_path, monkeypatch):
    monkeypatch.setattr("answercast.models.base.Ridge", example("ridge.py")["Ridge"], raising=False)
    monkeypatch.setitem(models.REGISTRY, "ridge", "base.Ridge")
    scores = answercast.fit(random_answers(0, rows=1500), tmp_path, models="ridge", quiet=True).leaderboard()
    assert scores.task1_log_loss["ridge"] < scores.task1_log_loss["question mean"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
