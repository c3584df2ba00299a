import csv
import html
import re

import pandas as pd

import answercast


def headings(run):
    return re.findall("<h2>(.*)</h2>", (run.path / "report.html").read_text("utf-8"))


def test_the_report_leads_with_the_scores_and_the_mode_and_needs_nothing_else(fill_run, cli):
    page = (fill_run.path / "report.html").read_text("utf-8")
    lead = page[page.index("<header>") : page.index("</header>")]
    for scores in (fill_run.metrics["holdout"]["final"], fill_run.metrics["baseline"]):
        assert all(f"{task['accuracy']:.1%}" in lead for task in scores.values())
    assert "fill scores" in lead
    assert not re.search(r"src=|href=|url\(|\bnan\b", page)
    assert {"Leaderboard", "Calibration", "Option confusion", "By student group", "Students by concept"} < {
        *headings(fill_run)
    }
    (fill_run.path / "report.html").unlink()
    assert cli("report", fill_run.path)[0] == 0
    assert (fill_run.path / "report.html").read_text("utf-8") == page


def test_sections_that_do_not_apply_are_left_out(random_answers, tmp_path):
    frame = random_answers(0, blank=0)[["student", "question", "correct"]]
    run = answercast.fit(frame, tmp_path, models="irt", quiet=True)
    assert not {"Option confusion", "By student group", "Tuning history", "Feature importance"} & {*headings(run)}


def test_users_text_stays_text(random_answers, cli, tmp_path):
    names = ["<b>x</b>", "=1+1", "[red]y[/red]\x1b[2J"]
    frame = random_answers(0, blank=0).assign(concepts=lambda rows: [names[int(q[1:]) % 3] for q in rows.question])
    frame = frame.replace({"s1": names[0], "s2": names[1], "q1": names[0], "q2": names[1], "A": names[0]})
    frame.rename(columns={"student": names[2]}).to_csv(log := tmp_path / "log.csv", index=False)
    status, printed = cli("fit", log, "--out", run := tmp_path / "run", "--preset", "fast", "--student", names[2])
    assert (status, "[red]y[/red]" in printed, "\x1b[2J" in printed) == (0, True, False)
    page = (run / "report.html").read_text("utf-8")
    assert "<b>" not in page.lower()
    assert html.escape(names[0]) in page
    for name in ("mastery.csv", "questions.csv", "scores.csv"):
        cells = {cell for row in csv.reader((run / name).read_text("utf-8").splitlines()) for cell in row}
        assert {names[0], "'=1+1"} <= cells
        assert "=1+1" not in cells


def test_diagnosing_a_file_serves_its_students_alone_and_keeps_the_runs_table(fill_run, cli, tmp_path):
    before = (fill_run.path / "mastery.csv").read_bytes()
    questions = pd.read_csv(fill_run.path / "questions.csv").question[:8]
    answers = [
        pd.DataFrame({"student": name, "question": questions, "correct": name == "ace"}) for name in ("ace", "z")
    ]
    pd.concat(answers).to_csv(tmp_path / "new.csv", index=False)
    assert cli("diagnose", fill_run.path, tmp_path / "new.csv")[0] == 0
    table = pd.read_csv(fill_run.path / "diagnoses/new/mastery.csv")
    assert list(table.columns) == ["student", "concept", "mastery", "low", "high", "answers", "right", "gap"]
    table = table.pivot(index="concept", columns="student", values="mastery")
    assert list(table.columns) == ["ace", "z"]
    assert (table.ace > table.z + 0.2).all()
    students = pd.read_csv(fill_run.path / "diagnoses/new/scores.csv", index_col="student")
    assert students.right.to_dict() == {"ace": 8, "z": 0}
    assert cli("diagnose", fill_run.path)[0] == 0
    assert (fill_run.path / "mastery.csv").read_bytes() == before


def test_the_diagnosis_is_the_same_for_another_seed(fill_run, challenge, tmp_path):
    answercast.fit(challenge, tmp_path, preset="fast", seed=9, quiet=True)
    for name in ("mastery.csv", "questions.csv"):
        assert (tmp_path / name).read_bytes() == (fill_run.path / name).read_bytes()
