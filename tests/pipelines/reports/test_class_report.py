import base64
import hashlib
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import answercast
from answercast.data.log import UNKNOWN
from answercast.pipelines.reports.class_sections import class_part
from answercast.pipelines.reports.diagnosis import diagnose, fit_diagnosis
from answercast.pipelines.reports.page import write_parts


@pytest.fixture(scope="module")
def quiz():
    """Everybody's key is A. s0 fails the four questions on "sums" alone, and leaves the first of them blank."""
    random = np.random.default_rng(0)
    right = random.logistic(size=(24, 12)) < random.normal(1.5, 1, (24, 1))
    right[0] = np.arange(12) >= 4
    student, question = np.indices(right.shape).reshape(2, -1)
    option = np.where(right.ravel(), "A", random.choice(["B", "C"], right.size)).astype(object)
    option[:4] = None, "B", "C", "B"
    frame = pd.DataFrame({"student": [f"s{n}" for n in student], "question": [f"Q{n + 1}" for n in question]})
    return frame.assign(concept=np.where(question < 4, "sums", "shapes"), option=option, key="A", correct=right.ravel())


@pytest.fixture(scope="module")
def page(quiz, tmp_path_factory):
    run = answercast.fit(quiz, tmp_path_factory.mktemp("class"), preset="fast", workers=1, quiet=True)
    return (run.path / "report.html").read_text("utf-8")


@pytest.fixture
def class_page(timeline_of, tmp_path):
    """From a DataFrame to the class's part of the report. An answer without an option was left blank."""

    def make(frame):
        timeline = timeline_of(frame)
        timeline = replace(timeline, log=replace(timeline.log, omitted=timeline.log.option == UNKNOWN))
        write_parts(tmp_path / "page", "", [class_part(diagnose(fit_diagnosis(timeline), timeline), timeline.log)])
        return (tmp_path / "page").read_text("utf-8")

    return make


def cells(page, title):
    """The text of each cell in a section, row by row."""
    section = page.split(f"<h2>{title}</h2>")[1].split("</section>")[0]
    rows = [re.findall("<t[hd].*?>(.*?)</t[hd]>", row) for row in section.split("<tr>")[1:]]
    return [[re.sub("<.*?>", "", cell) for cell in row] for row in rows]


def test_the_class_comes_before_the_models_and_no_panel_is_empty(page, quiz):
    titles = re.findall("<h2>(.*)</h2>", page)
    assert titles[:5] == [
        "Students by question",
        "Students by concept",
        "Who needs help with what",
        "Questions",
        "Leaderboard",
    ]
    assert not {"Calibration", "By length of history", "By student group"} & {*titles}
    assert f"The mean score is {quiz.correct.sum() / 24:.1f}" in page


def test_the_grids_show_each_answer_in_natural_order(class_page, quiz):
    page = class_page(quiz)
    head, *rows = cells(page, "Students by question")
    assert head == ["student", "score", *(f"Q{n}" for n in range(1, 13))]
    assert [row[0] for row in rows] == [*(f"s{n}" for n in range(24)), "key", "right"]
    assert rows[0][1:] == ["8/12", "\N{EN DASH}", "B", "C", "B", *"✓" * 8]
    head, first, *_ = cells(page, "Students by concept")
    assert first[head.index("sums")].startswith("0/4 ")
    assert "s0 (0/4)" in {row[0]: row[2] for row in cells(page, "Who needs help with what")}["sums"]


def test_every_question_is_listed_with_its_options(class_page, quiz):
    head, *rows = cells(class_page(quiz), "Questions")
    table = pd.DataFrame(rows, columns=head).set_index("question")[["A", "B", "C", "blank"]].astype(int)
    assert (table == pd.crosstab(quiz.question, quiz.option.fillna("blank")).loc[table.index]).all(axis=None)


def test_the_policy_allows_the_pages_own_script_and_no_other(page):
    [script] = re.findall("<script>(.*?)</script>", page, re.S)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert re.findall("script-src (.*?);", page) == [f"'sha256-{digest}'"]
    assert "default-src 'none'" in page


@pytest.mark.parametrize("change", ["everybody right", "everybody wrong", "one question", "large", "many options"])
def test_unusual_exams_get_a_page_without_nan(quiz, class_page, change):
    frame = {
        "everybody right": quiz.assign(option="A", correct=True),
        "everybody wrong": quiz.assign(option="B", correct=False),
        "one question": quiz[quiz.question == "Q1"],
        "large": pd.concat(quiz.assign(student=quiz.student + copy) for copy in "abcdefghij"),
        "many options": quiz.assign(option=quiz.option + quiz.question, key=quiz.key + quiz.question),
    }[change]
    assert not re.search(r"\b(nan|None|inf)\b", class_page(frame))
