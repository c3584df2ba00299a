"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import answercast
from answercast import models

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_MORE = re.compile(r"download|eedi|--ray|demo|study")
"""A network, a cluster or minutes. Other tests run these commands, so here only their options are checked."""


def blocks(page):
    return re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, random_answers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = random_answers(0, students=30, rows=900, blank=0).sort_values("time")
    answers[:800].to_csv("answers.csv", index=False)
    answers[800:].to_csv("latest.csv", index=False)
    answers[800:][["student", "question"]].to_csv("upcoming.csv", index=False)
    for language, text in blocks(page):
        if language == "python":
            exec(text, {})
        elif language == "toml":
            Path("settings.toml").write_text(text)
            assert cli("fit", "answers.csv", "--out", "configured", "--config", "settings.toml")[0] == 0
        for line in re.findall(r"^ *answercast (.*)", text, re.M) if language == "sh" else []:
            status, printed = cli(*shlex.split(line, comments=True), *["--help"] * bool(NEEDS_MORE.search(line)))
            assert status == 0, printed


def test_the_example_model_joins_a_fit(random_answers, tmp_path, monkeypatch):
    [(_, code)], names = blocks(ROOT / "docs/architecture.md"), {}
    exec(code, names)
    monkeypatch.setattr("answercast.models.base.Shift", names["Shift"], raising=False)
    monkeypatch.setitem(models.REGISTRY, "shift", "base.Shift")
    scores = answercast.fit(random_answers(0, rows=1500), tmp_path, models="shift", quiet=True).leaderboard()
    assert scores.task1_log_loss["shift"] < scores.task1_log_loss["question mean"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
