"""Plain sheets: which rows are students, which columns are questions, and what a blank is."""

import numpy as np
import pandas as pd
import pytest

from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema
from answercast.errors import InputError

SCORED = "Student,Q1,Q2,Q3\nana,1,0,1\nben,0,0,1"
KEYED = "Student,Q1,Q2,Q3\nKey,A,B,C\nana,A,C,C\nben,B,A,C"
BOTH = {"ana": "101", "ben": "001"}
CLASS = "Student,Q1,Q2,Q3" + "".join(f"\ns{n},{n % 2},1,0" for n in range(9))


def concepts(catalog):
    return [[catalog.concepts[code] for code in row if code >= 0] for row in catalog.question_concepts]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (SCORED + "\nAverage,0.5,0,1", "'Average'"),
        (SCORED + "\nTotal,1,0,2\n% correct,50%,0%,100%", "'Total', '% correct'"),
        (SCORED + "\nMin,0,0,1\nMax,1,0,1", "'Min', 'Max'"),
        (SCORED + "\n\nMarked by T,,,", "'Marked by T'"),
        (SCORED.replace("\nana", "\n-,-,-,-\nana"), "'-'"),
        (SCORED + "\ncy,absent,,", "'cy'"),
        (SCORED + "\nStudent,Q1,Q2,Q3", "'Student'"),
        (KEYED + "\nDifficulty,0.5,0,1", "'Difficulty'"),
        ("Student,gender,Q1,Q2,Q3,Passed\nana,1,1,0,1,1\nben,0,0,0,1,0", "'gender', 'Passed'"),
        ("Student,vegan,Q1,Q2,Q3,Age\nana,1,1,0,1,12\nben,0,0,0,1,13", "'vegan', 'Age'"),
        ("Student,add,sub,mul,female\nana,1,0,1,1\nben,0,0,1,0", "'female'"),
        ("First name,Last name,Q1,Q2,Q3\nana,,1,0,1\nben,,0,0,1", "'Last name'"),
        ("Student,Q1 (2 pts),Q2 [max 4],Q3 /0.5,Total /6.5\nana,2,3,0.5,5.5\nben,1,0,0.5,1.5", "2 partial scores"),
        ("Student,Q1,Q2,Q3\nMax,2,4,1\nana,2,3,1\nben,1,0,1", "Full marks are from the row 'Max'"),
        (
            "Student,Q1_answer,Q1_score,Q1_time,Q2_answer,Q2_score,Q3_answer,Q3_score\n"
            "ana,A,1,9,C,0,C,1\nben,B,0,1,A,0,C,1",
            "'Q1_time'",
        ),
        ("Student,Answer1,Key1,Answer2,Key2,Answer3,Key3\nana,A,A,C,B,C,C\nben,B,A,A,B,C,C", "3 questions"),
    ],
)
def test_what_is_taken_and_left_out_is_named(read, marks, text, named):
    data = read(text)
    assert marks(data.log) == BOTH
    assert named in " ".join(data.notes)


def test_a_student_may_be_called_max(read, marks):
    assert marks(read(SCORED + "\nMax,1,1,1").log) == BOTH | {"Max": "111"}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (CLASS + "\nSnitt,0.44,0.9,0.1", {}, "data row 10: 'Snitt' holds other things"),
        (SCORED + "\n,1,0,2", {}, "data row 3: the id is blank"),
        (CLASS + "\nx,1,2,0", {}, "column 'Q2', data row 10: '2' is neither 0 nor 1"),
        (CLASS + "\nx,1,9,0", {}, "column 'Q2', data row 10.*--missing=9"),
        ("Student,Q1,Q2\na,1,3\nb,2,4", {}, "looks like an option"),
        ("KEY,0,1,1,2\nana,7,1,2,2", {}, "no header"),
        (KEYED + "\nKey,B,B,A", {}, "second key row"),
        ("Student,Version,Q1,Q2\nKey,A,A,B\nana,B,A,B", {}, "'B' has no key row"),
        ("Student,Q1 (2 pts),Q2 (2 pts)\na,2,99", {}, "--missing=99"),
        ("Student,Q1 (2 pts),Q2 (2 pts)\na,2,1", {"pass_mark": 2}, "a share"),
        ("student,task,correct,hinted\na,x,1,0\na,y,0,1\na,z,0,1", {}, "no question column"),
        ("Student,Q1,Q2,Q3,Q4,Q5\n1,a,1,0,1,0,1\n2,b,1,1,1,0,1", {}, "write.table"),
    ],
)
def test_an_obstacle_is_named(read, text, settings, message):
    with pytest.raises(InputError, match=message):
        read(text, **settings)


def test_a_pass_mark_is_a_share_of_each_maximum(read, marks):
    text = "Student,Q1 (2 pts),Q2 (10 pts)\nana,1,4\nben,0.5,5"
    assert marks(read(text, pass_mark=0.5).log) == {"ana": "10", "ben": "01"}


def test_weights_above_right_and_wrong_are_no_maxima(read):
    text = "Student,Q1,Q2\nPoints,2,3" + "".join(f"\ns{n},1,{n % 2}" for n in range(20))
    assert read(text).log.correct.sum() == 30


def test_the_questions_can_be_named(read):
    text = "Student,Q1,Q2,Bonus\nana,1,0,1\nben,0,0,1"
    assert list(read(text).log.catalog.questions) == ["Q1", "Q2"]
    assert list(read(text, question_columns=["Q*", "Bonus"]).log.catalog.questions) == ["Bonus", "Q1", "Q2"]


@pytest.mark.parametrize(
    "text", ["Q1,Q2,Q3\n1,0,1\n0,0,1", "1,0,1\n0,0,1", "Q1,Q2,Q3\nright,wrong,right\nwrong,wrong,right"]
)
def test_rows_without_ids_are_numbered_and_a_later_files_are_others(read, marks, tmp_path, text):
    data = read(text)
    assert marks(data.log) == {"1": "101", "2": "001"}
    later = marks(read_rows(tmp_path / "train.csv", data.schema, data.log.catalog).log)
    assert (list(later.values()), later.keys() & {"1", "2"}) == (["101", "001"], set())


def test_patterns_stand_for_their_frequency(read, marks):
    assert list(marks(read("Q1,Q2,freq\n0,0,1\n0,1,0\n1,1,3").log).values()) == ["00", "11", "11", "11"]


@pytest.mark.parametrize(
    ("design", "omissions"), [("scattered", True), ("out of time", True), ("booklets", False), ("pool", False)]
)
def test_blanks_are_omissions_unless_they_follow_a_design(design, omissions):
    random, column = np.random.default_rng(0), np.arange(20)
    blank = {
        "scattered": random.random((60, 20)) < 0.1,
        "out of time": column >= 20 - random.geometric(0.25, (60, 1)) + 1,
        "booklets": (column // 5 == np.arange(60)[:, None] % 5) | (random.random((60, 20)) < 0.01),
        "pool": random.permuted(np.tile(column < 4, (60, 1)), axis=1),
    }[design]
    sheet = pd.DataFrame(np.where(blank, np.nan, random.integers(2, size=blank.shape))).add_prefix("Q")
    for blanks, wrong in ((None, omissions), ("wrong", True), ("skip", False)):
        log = read_dataset(sheet, Schema(blanks=blanks)).log
        assert (len(log), log.omitted.sum()) == ((blank.size, blank.sum()) if wrong else ((~blank).sum(), 0))
        assert not log.correct[log.omitted].any()
        assert not log.hide(log.omitted).omitted.any()


def test_a_later_sheet_has_the_keys_and_the_blanks_of_the_first(read, marks):
    data = read("Student,Q1,Q2,Q3\nKey,A,B or C,C\nana,A,C,\nben,B,A,C")
    later = read_rows([{"Student": "cy", "Q1": None, "Q2": "c", "Q3": None}], data.schema, data.log.catalog)
    assert marks(data.log) | marks(later.log) == {"ana": "11-", "ben": "001", "cy": "-1-"}


@pytest.mark.parametrize("key", ["A or B", "a/b", '"A, B"', "AB"])
def test_several_accepted_keys(read, marks, key):
    data = read(f"Student,Q1,Q2\nKey,{key},C\nana,A,C\nben,B,A\ncy,C,C")
    assert marks(data.log) == {"ana": "11", "ben": "10", "cy": "01"}
    assert list(data.log.catalog.options) == ["A", "B", "C"]


def test_a_key_that_asks_for_two_options_stays_whole(read, marks):
    assert marks(read("Student,Q1,Q2\nKey,AB,C\nana,AB,C\nben,B,C").log) == {"ana": "11", "ben": "01"}


def test_a_test_sheet_needs_no_key_and_leaves_no_trace(read, marks):
    data = read(KEYED, {"test": "Student,Q1,Q2,Q3\ncy,A,,C"})
    assert marks(data.log) == BOTH | {"cy": "???"}
    assert data.test_table["question"].tolist() == ["Q1", "Q2", "Q3"]


def test_a_row_of_topics(read):
    assert concepts(read(KEYED + "\nTopic,x,x;y,").log.catalog) == [["x"], ["x", "y"], []]


@pytest.mark.parametrize("keys", ["Key,A,A,B\nKey,B,B,C", "Key A,,A,B\nKey B,,B,C"])
def test_versions_of_a_sheet(read, marks, keys):
    log = read(f"Student,Version,Q1,Q2\n{keys}\nana,A,A,C\nben,B,A,C").log
    assert marks(log) == {"ana": "10", "ben": "01"}
    assert list(log.catalog.questions) == ["Q1 | A", "Q1 | B", "Q2 | A", "Q2 | B"]


def test_versions_of_a_long_table_are_kept_apart_but_shuffled_options_are_not():
    table = pd.DataFrame({"student": np.repeat(range(20), 6), "question": np.tile(range(6), 20), "option": 1})
    versions = table.assign(key=(table.question + table.student % 2) % 4)
    shuffled = table.assign(key=np.random.default_rng(0).integers(4, size=120))
    counts = [len(read_dataset(own, Schema()).log.catalog.questions) for own in (versions, shuffled)]
    assert counts == [12, 6]
    assert len(read_dataset(versions, Schema(question="question")).log.catalog.questions) == 6


@pytest.mark.parametrize(
    "beside",
    [
        {"questions": "question,key\nQ1,A\nQ2,B\nQ3,C or D"},
        {"key": "Q1,Q2,Q3\nA,B,C"},
        {"key": '"","x"\n"1","A"\n"2","B"\n"3","C"'},
        {"key": "item,answer\nQ3,C\nQ2,B\nQ1,A", "q_matrix": "item,x,y\nQ1,1,0\nQ2,0,1\nQ3,1,1"},
    ],
)
def test_a_key_in_its_own_table(read, marks, beside):
    assert marks(read(KEYED.replace("Key,A,B,C\n", ""), beside).log) == BOTH


@pytest.mark.parametrize(
    "matrix", [",x,y\nQ1,1,0\nQ2,0,1\nQ3,1,1", "x,y\n1,0\n0,1\n1,1", "name,x,y\nQ3,1,1\nQ1,1,0\nQ2,0,1"]
)
def test_a_q_matrix(read, matrix):
    assert concepts(read(SCORED, {"questions": matrix}).log.catalog) == [["x"], ["y"], ["x", "y"]]
