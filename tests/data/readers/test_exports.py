"""Platforms' exports, sequence files, JSON lines and folders, each written here in small."""

import json

import pandas as pd
import pytest

from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema
from answercast.errors import InputError

EXPORTS = {
    "moodle grades": (
        "Last name,First name,Email address,Status,Started,Grade/3.00,Q. 1 /1.00,Q. 2 /2.00\n"
        "A,Al,a@x,Finished,5 March 2025  9:10 AM,3.00,1.00,2.00\n"
        "B,Bo,b@x,Finished,3 March 2025  9:10 AM,1.00,-,1.00\n"
        "C,Cy,c@x,Finished,3 March 2025  9:10 AM,Not yet graded,1.00,Requires grading\n"
        "D,Di,d@x,In progress,3 March 2025  9:10 AM,-,-,-\n"
        "A,Al,a@x,Finished,6 March 2025  9:10 AM,2.00,0.00,2.00\n"
        "Overall average,,,,,2.00,0.50,1.50",
        {"a@x": "1101", "b@x": "-0", "c@x": "1"},
    ),
    "moodle in german": (
        'Nachname,Vorname,Status,Begonnen,"Bewertung/2,00","F 1 /0,50","F 2 /1,50"\n'
        'A,Al,Beendet,3. März 2025 09:10,"0,50","0,50","0,00"\n'
        'Gesamtdurchschnitt,,,,"0,50","0,50","0,00"',
        {"Al A": "10"},
    ),
    "moodle responses": (
        "Surname,First name,State,Grade/2.00,Response 1,Right answer 1,Response 2,Right answer 2\n"
        "A,Al,Finished,1.00,chalk,Chalk,-,flint\nB,Bo,Finished,1.00,slate,Chalk,flint,flint",
        {"Al A": "1-", "Bo B": "01"},
    ),
    "canvas": (
        "name,id,section_id,attempt,11: Rock?,2.0,12: Sea?,2.0,13: Liked it?,0.0,n correct,score\n"
        "Al,1,7,1,chalk,2.0,,0.0,yes,0.0,1,2.0\nAl,2,7,1,,,salt,2.0,no,0.0,1,2.0",
        {"1": "1-", "2": "1"},
    ),
    "google forms": (
        "Timestamp,Total score,Name,Name [Score],Rock?,Rock? [Score],Rock?,Rock? [Score],Why?,Why? [Score]\n"
        "2025/03/14 9:10:00 AM EST,2.00 / 4,Al,-- / 0,chalk,2.00 / 2,,0.00 / 1,so,-- / 1\n"
        "2025/03/14 9:11:00 AM EST,3.00 / 4,Bo,-- / 0,slate,1.00 / 2,flint,1.00 / 1,as,1.00 / 1",
        {"Al": "1-", "Bo": "011"},
    ),
    "gradescope": (
        "Name,SID,Total Score,Max Points,Status,View Count,1.1: A (0.5 pts),1.2: B (4.0 pts)\n"
        "Al,1,2.5,4.5,Graded,1,0.5,2.0\nBo,2,,4.5,Ungraded,0,,4.0\nCy,3,,4.5,Missing,,,",
        {"Al": "10", "Bo": "1"},
    ),
    "kahoot": (
        "Question Number,Question,Answer 1,Answer 2,Correct Answers,Player,Answer,Correct,Answer Time (%)\n"
        "1 Quiz,What is it?,x,y,y,Al,y,1,20%\n2 Quiz,What is it?,u,v,u,Al,,0,100%\n3 Poll,Fun?,yes,no,,Al,no,0,5%",
        {"Al": "1-"},
    ),
    "zipgrade full": (
        "FirstName,LastName,Key Version,Stu1,PriKey1,Points1,Mark1,Stu2,PriKey2,Points2,Mark2\n"
        "Al,A,A,B,B,2,C,,C,0,X\nBo,B,B,D,A,1,C,A,C,0,X",
        {"Al A": "1-", "Bo B": "10"},
    ),
    "zipgrade standard": (
        "ZipGrade ID,#1 Student Response,#1 Primary Answer,#1 Points Earned\n7,B,B,1\n8,A,B,0",
        {"7": "1", "8": "0"},
    ),
    "datashop transactions": (
        "Anon Student Id\tTime\tProblem Name\tStep Name\tAttempt At Step\tOutcome\tKC (Single-KC)\tKC (M)\tKC (M)\n"
        "a\t2025-03-04 09:10:10\tp\tx\t1\tHINT\tone\tadd\t\na\t2025-03-04 09:10:15\tp\tx\t2\tCORRECT\tone\tadd\t\n"
        "a\t2025-03-04 09:10:17\tp\t\t\t\t\t\t\na\t2025-03-04 09:10:19\tp\ty\t1\tCORRECT\tone\tadd\tcarry",
        {"a": "01"},
    ),
    "riiid": (
        "timestamp,user_id,content_id,content_type_id,task_container_id,user_answer,answered_correctly\n"
        "0,5,1,0,0,2,1\n900,5,1,1,1,-1,-1\n1800,5,2,0,2,0,0",
        {"5": "10"},
    ),
    "pykt": (
        "fold,uid,questions,concepts,responses,selectmasks,is_repeat\n"
        '0,a,"4,4,5","1,2,1","1,1,0","1,1,1","0,1,0"\n0,a,"4,-1,-1","1,-1,-1","0,-1,-1","1,-1,-1","0,-1,-1"',
        {"a": "100"},
    ),
    "three lines": ("3\n7,8,7,\n0,1,1,\n1\n9\n0", {"1": "011", "2": "0"}),
    "four lines": ("0\n7,8,9\n2,2,3\n0,1,1\n1\n9\n3\n0", {"1": "011", "2": "0"}),
    "six lines": ("a,3\nNA\n2,2,3\n0,1,1\nNA\nNA\nb,1\nNA\n3\n0\nNA\nNA", {"a": "011", "b": "0"}),
    "long from R": ("id,item,resp\n1,a,1\n1,b,0\n2,a,0\n2,b,0", {"1": "10", "2": "00"}),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_option_now_or_later(read, marks, tmp_path, name):
    text, expected = EXPORTS[name]
    data = read(text)
    assert marks(data.log) == expected
    later = read_rows(tmp_path / "train.csv", data.schema, data.log.catalog).log
    assert list(marks(later).values()) == list(expected.values())
    assert later.question.tolist() == data.log.question.tolist()


@pytest.mark.parametrize(
    ("name", "questions", "concepts"),
    [
        ("datashop transactions", 2, ["add", "carry"]),
        ("pykt", 2, ["1", "2"]),
        ("four lines", 3, ["2", "3"]),
        ("kahoot", 2, []),
        ("zipgrade full", 4, []),
    ],
)
def test_questions_and_concepts(read, name, questions, concepts):
    catalog = read(EXPORTS[name][0]).log.catalog
    assert (len(catalog.questions), list(catalog.concepts)) == (questions, concepts)


def test_riiid_has_milliseconds_and_tags_between_spaces(read):
    log = read(EXPORTS["riiid"][0], {"questions": "question_id,tags\n1,11 40\n2,40"}).log
    assert (log.time.tolist(), list(log.catalog.concepts)) == ([0, 1.8], ["11", "40"])


def test_an_offset_from_gmt_keeps_its_sign(read):
    log = read("student,question,correct,time\na,q,1,2025/03/14 9:10:00 AM GMT+2").log
    assert log.time[0] == pd.Timestamp("2025-03-14 07:10Z").timestamp()


def test_typed_answers_are_no_options(read):
    rows = "".join(f"\ns{n},{n},{n * 7},0.0,x,1.0,1" for n in range(120))
    log = read("name,id,11: Sum?,1.0,12: Pick,1.0,n correct" + rows).log
    assert (len(log), list(log.catalog.options)) == (240, ["X"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Surname,First name,Email,State,Grade/2.00,Response 1\nA,Al,a@x,Finished,1.00,chalk", "right answer"),
        ('uid,questions,responses\na,"1,2","1"', "not as long"),
        ("3\n1,2,3\n1,0,1\n3\n1,2,3\n1,0,1\n2\n1,2\n1", "student 3"),
    ],
)
def test_an_export_that_cannot_be_read_says_why(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "records",
    [
        [{"user": "a", "item": "q", "correct": True}, {"user": "a", "item": 5, "correct": 0}],
        [{"subject_id": "a", "responses": {"q": 1, "r": 0}}],
        [{"student": "a", "answers": [{"question": "q", "correct": 1}, {"question": "r", "correct": 0}]}],
    ],
)
def test_json(tmp_path, marks, records):
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "a.json").write_text(json.dumps(records, indent=2))
    for name in ("a.jsonl", "a.json"):
        assert marks(read_dataset(tmp_path / name, Schema()).log) == {"a": "10"}


def folder_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def test_ednet_as_it_is_unpacked(tmp_path, marks):
    header = "timestamp,solving_id,question_id,user_answer,elapsed_time\n"
    files = {
        "KT1/u1.csv": header + "1565096190868,1,q1,b,38000\n1565096221062,2,q2,c,24000\n",
        "KT1/u2.csv": header,
        "KT1/u3.csv": header + "1565096190868,1,q2,a,38000",
        "contents/questions.csv": "question_id,correct_answer,tags\nq1,b,1;2\nq2,a,2",
    }
    for source in (folder_of(tmp_path, files), tmp_path / "KT1"):
        data = read_dataset(source, Schema())
        assert marks(data.log) == {"u1": "10", "u3": "1"}
    assert marks(read_rows(tmp_path / "KT1" / "u3.csv", data.schema, data.log.catalog).log) == {"u3": "1"}


def test_a_file_for_each_day_however_each_was_saved(tmp_path, marks):
    files = {
        "mon.csv": "student,question,correct\r\nJosé,q,1\r\n",
        "tue.csv": "student;correct;question\nJosé;0;r".encode("cp1252"),
        "wed.csv": "student,question,correct\n\nben,q,0",
        "README.txt": "Three days",
    }
    log = read_dataset(folder_of(tmp_path, files), Schema()).log
    assert (marks(log), len(set(log.row))) == ({"José": "10", "ben": "0"}, 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.csv": "question,correct\nq,1", "b.csv": "question,correct\nq,1\nr,x"},
            r"b\.csv, column 'correct', data row 2",
        ),
        ({"a.csv": "question,correct\nq,1", "b.csv": "question,mark\nq,1"}, "differ in the columns"),
        ({"2024-01-01.csv": "question,correct\nq,1", "2024-01-02.csv": "question,correct\nq,1"}, "no student column"),
        (
            {"a.csv": "Student,Date,Q1,Q2\nana,2024-01-01,1,0", "b.csv": "Student,Date,Q1,Q2\nana,2024-02-01,1,1"},
            "several files",
        ),
    ],
)
def test_a_folder_that_cannot_be_one_log_says_why(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_dataset(folder_of(tmp_path, files), Schema())
