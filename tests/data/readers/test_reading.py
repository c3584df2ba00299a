"""Small files with known contents, read into a log."""

import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w

from answercast.data.readers.columns import recorded_during_answer
from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema

HEADER = "student,question,correct"


def answers(log):
    students, questions = log.catalog.students[log.student], log.catalog.questions[log.question]
    return list(zip(students, questions, log.correct.tolist(), strict=True))


def concepts(catalog, question):
    return [catalog.concepts[c] for c in catalog.question_concepts[catalog.questions.get_loc(question)] if c >= 0]


def seconds(text):
    return pd.Timestamp(text, tz="UTC").timestamp()


def test_ids_are_text_and_coded_in_sorted_order(read):
    ids = ["7", "007", "NA", "7.0", "1234567890123456789", "1234567890123456788", "=1+1"]
    log = read(HEADER + "".join(f"\n{name},q,1" for name in ids)).log
    assert [student for student, _, _ in answers(log)] == ids
    assert list(log.catalog.students) == sorted(ids)


@pytest.mark.parametrize(
    "words", ["1 0", "1.0 0.0", "1E+00 0E+00", "TRUE false", "Correct incorrect", "right wrong", "correct hint"]
)
def test_outcome_spellings(read, words):
    right, wrong = words.split()
    assert read(f"{HEADER}\na,q,{right}\nb,q,{wrong}").log.correct.tolist() == [1, 0]


def test_pass_mark_settles_partial_credit(read):
    assert read("student;question;score\na;q;0,5\nb;q;0,25\nc;q;1", pass_mark=0.5).log.correct.tolist() == [1, 0, 1]


def test_outcome_from_option_and_key_with_options_in_natural_order(read):
    log = read("student,question,option,key\na,q,10,10.0\nb,q,2,10\nc,r,b,B").log
    assert list(log.catalog.options) == ["2", "10", "B"]
    assert (log.correct.tolist(), log.option.tolist()) == ([1, 0, 1], [1, 0, 2])


@pytest.mark.parametrize(
    ("cell", "settings"),
    [
        ("2024-03-04 17:06:00", {}),
        ("2024-03-04T18:06:00+01:00", {}),
        ("2024/3/4 17:06", {}),
        ("4 March 2024 17:06", {}),
        ('"Mar 4, 2024 5:06 PM"', {}),
        ("04.03.2024 17:06", {"date_order": "dmy"}),
        ("3/4/24 5:06 PM", {"date_order": "mdy"}),
        ("20240304170600", {}),
        ("1709571960", {}),
        ("1709571960000", {}),
        ("45355.7125", {}),
    ],
)
def test_time_spellings(read, cell, settings):
    log = read(f"{HEADER},timestamp\na,q,1,{cell}", **settings).log
    assert (log.catalog.clock, log.time[0]) == ("time", seconds("2024-03-04 17:06"))


def test_one_telling_date_settles_the_order_for_later_files_too(read):
    data = read(f"{HEADER},date\na,q,1,01/02/2024\na,r,1,13/02/2024")
    later = pd.DataFrame({"student": ["a"], "question": ["q"], "date": ["05/03/2024"]})
    assert data.log.time[0] == seconds("2024-02-01")
    assert read_rows(later, data.schema, data.log.catalog).log.time[0] == seconds("2024-03-05")


def test_row_position_is_time_only_on_request(read):
    text = f"{HEADER}\na,r,1\na,q,0"
    assert read(text).log.catalog.clock == "none"
    assert read(text, row_order=True).log.time.tolist() == [0, 1]


def test_timestamps_that_count_are_an_order_in_later_files_too(read):
    data = read(f"{HEADER},timestamp\na,q,1,0\na,r,1,1")
    later = pd.DataFrame({"student": ["a"], "question": ["q"], "timestamp": [1_700_000_000]})
    assert data.log.catalog.clock == "order"
    assert read_rows(later, data.schema, data.log.catalog).log.time.tolist() == [1_700_000_000]


@pytest.mark.parametrize(
    ("heading", "cell", "settings", "expected"),
    [
        ("skill", "[3, 71]", {}, ["3", "71"]),
        ("skill", "['a, b', 'c;d']", {}, ["a, b", "c;d"]),
        ("skill", "a;b;c;d;e;f;g", {}, list("abcdefg")),
        ("skill", "a; b~~c", {}, ["a; b", "c"]),
        ("skill", "1,2", {}, ["1", "2"]),
        ("skill", "Mean, P(A|B)", {}, ["Mean, P(A|B)"]),
        ("skills", "a|b", {}, ["a", "b"]),
        ("skill", "a; b", {"concept_separator": "none"}, ["a; b"]),
    ],
)
def test_concept_lists(read, heading, cell, settings, expected):
    cell = f'"{cell}"' if "," in cell else cell
    log = read(f"{HEADER},{heading}\na,q,1,{cell}\nb,q,0,{cell}", **settings).log
    assert concepts(log.catalog, "q") == expected


@pytest.mark.parametrize("identity", ["order", "answer_id"])
def test_a_row_per_concept_is_one_answer_and_a_second_attempt_is_another(read, identity):
    log = read(f"{HEADER},skill,{identity}\na,q,1,x,1\na,q,1,y,1\na,q,1,x,2\na,q,1,y,2").log
    assert answers(log) == [("a", "q", 1)] * 2
    assert concepts(log.catalog, "q") == ["x", "y"]


def test_without_a_time_only_rows_with_different_concepts_are_one_answer(read):
    assert len(read(f"{HEADER},skill\na,q,1,x\na,q,1,y\na,q,1,x\na,q,1,y").log) == 2


@pytest.mark.parametrize("when", ["2024-01-01", "2024-01-01 10:30"])
def test_attempts_on_a_coarse_clock_all_count(read, when):
    log = read(f"{HEADER},date" + "".join(f"\na,q,{right},{when}" for right in (1, 1, 0, 1))).log
    assert log.correct.tolist() == [1, 1, 0, 1]


def test_an_exact_moment_is_one_answer_unless_its_rows_show_otherwise(read):
    rows = [f"\na,q,{right},2024-01-01 10:30:07" for right in (1, 1, 0)]
    assert len(read(f"{HEADER},date" + "".join(rows[:2])).log) == 1
    assert len(read(f"{HEADER},date" + "".join(rows)).log) == 3


def test_a_days_attempts_listed_for_each_concept(read):
    rows = ["1,x", "0,y", "1,x", "1,y", "0,x", "1,y"]
    log = read(f"{HEADER},skill,date" + "".join(f"\na,q,{row},2024-01-01" for row in rows)).log
    assert sorted(log.correct) == [0, 1, 1]


def test_codes_for_no_answer_are_left_out(read):
    data = read(f"{HEADER}\na,q,1\nb,q,99\nc,q,-1\nd,q,0\ne,q,9.0", missing="-1,9,99")
    assert (answers(data.log), data.test_table) == ([("a", "q", 1), ("d", "q", 0)], None)
    assert "3 rows hold a code for no answer (--missing) and were left out." in data.notes
    assert data.log.row.tolist() == [0, 3]
    assert len(read("Student,Q1,Q2\na,1,0\nb,5,1", missing=[5]).log) == 3
    assert answers(read("student,question,option,key\na,q,X,A\nb,q,A,A", missing="x").log) == [("b", "q", 1)]
    assert read(f"{HEADER}\na,q,0\nb,q,1\nc,q,9", missing="none", pass_mark=1).log.correct.tolist() == [0, 1, 1]


def test_spellings_of_a_concept_are_one_and_ids_stay_exact(read):
    names = ["FRACTIONS", "Fractions", "\uff26ractions", "Br\u00fcche", "Bru\u0308che"]
    data = read(f"{HEADER},skill" + "".join(f"\n{name},q{name},1,{name}" for name in names))
    catalog = data.log.catalog
    assert (list(catalog.concepts), len(catalog.students)) == (["Br\u00fcche", "Fractions"], 5)
    later = read_rows([{"student": "a", "question": "new", "skill": "fractions"}], data.schema, catalog)
    assert concepts(later.log.catalog, "new") == ["Fractions"]


@pytest.mark.parametrize(
    ("stamps", "clock", "expected"),
    [
        ([0, 31_000, 95_500, 80_000_000_000], "elapsed", [0, 31, 95.5, 80_000_000]),
        ([0, 31, 95, 400], "elapsed", [0, 31, 95, 400]),
        ([0, 1, 2, 4], "order", [0, 1, 2, 4]),
        ([0, 10, 20, 30], "order", [0, 10, 20, 30]),
        ([70, 1400, 5200, 9100], "order", [70, 1400, 5200, 9100]),
    ],
)
def test_times_from_each_students_own_start(read, stamps, clock, expected):
    data = read(f"{HEADER},timestamp" + "".join(f"\n{s},q{t},1,{t}" for s in "ab" for t in stamps))
    assert (data.log.catalog.clock, data.log.time.tolist()) == (clock, expected * 2)
    later = read_rows([{"student": "a", "question": "q", "timestamp": stamps[-1] * 2}], data.schema, data.log.catalog)
    assert later.log.time.tolist() == [expected[-1] * 2]


def test_an_order_is_used_where_the_date_is_constant(read):
    log = read(f"{HEADER},date,order\na,q,1,2024-01-01,1\na,r,0,2024-01-01,2").log
    assert (log.catalog.clock, log.time.tolist()) == ("order", [1, 2])


def test_rows_know_their_place_in_their_own_table(read):
    log = read(f"{HEADER},answer_id\na,q,1,1\na,q,1,1\nb,q,0,2", {"test": "student,question\nc,q\nd,q"}).log
    assert log.row.tolist() == [0, 2, 0, 1]


def test_a_question_named_by_several_columns(read):
    data = read("student,unit,step,correct\na,x | y,z,1\na,x,y | z,0\nb,x,y | z,0", question=["unit", "step"])
    assert len(data.log.catalog.questions) == 2
    assert data.id_columns == ["student", "unit", "step"]


def test_other_columns_are_used_only_when_named(read):
    text = f"{HEADER},hints,device\na,q,1,2,phone\nb,q,0,,laptop"
    plain, log = read(text), read(text, extra=["hints", "device"]).log
    assert not plain.log.numbers
    assert "Ignored columns: 'hints', 'device'." in plain.notes
    np.testing.assert_equal(log.numbers["hints"], [2, np.nan])
    assert list(log.catalog.values["device"][log.categories["device"]]) == ["phone", "laptop"]


def test_columns_recorded_during_the_answer():
    assert all(map(recorded_during_answer, ["hint_count", "Step Duration (sec)", "ms_first_response", "Confidence"]))
    assert not any(map(recorded_during_answer, ["device", "timestamp", "prior_question_elapsed_time"]))


def test_blank_outcomes_are_the_test_rows(read):
    data = read(f"{HEADER},note\nb,q,, 01\na,q,1,\na,r,,x")
    assert [answers(data.log)[row] for row in data.test_rows] == [("b", "q", -1), ("a", "r", -1)]
    assert data.test_table["note"].tolist() == [" 01", "x"]


def test_the_labels_of_a_test_file_leave_no_trace(read):
    header = "student,question,option,key"
    log = read(f"{header}\na,q,A,A", {"test": f"{header}\nb,q,C,D"}).log
    assert (log.correct[1], log.option[1], log.key[1]) == (-1, -1, -1)
    assert list(log.catalog.options) == ["A"]


@pytest.mark.parametrize("test", ["student,question,order\na,q,1", f"{HEADER}\na,q,1"])
def test_a_test_row_that_is_a_training_row_hides_its_label(read, test):
    data = read(f"{HEADER},order\na,q,1,1\na,r,0,2", {"test": test})
    assert answers(data.log) == [("a", "r", 0), ("a", "q", -1)]


def test_a_blank_row_hides_a_label_only_if_it_is_the_same_answer(read):
    assert answers(read(f"{HEADER},order\na,q,1,1\na,r,0,2\na,q,,1").log) == [("a", "q", -1), ("a", "r", 0)]
    assert answers(read(f"{HEADER}\na,q,1\na,r,0\na,q,").log) == [("a", "q", 1), ("a", "r", 0), ("a", "q", -1)]


def test_an_empty_test_table_gives_no_test_rows(read):
    data = read(f"{HEADER}\na,q,1", {"test": "student,question\n"})
    assert (data.test_table, len(data.test_rows)) == (None, 0)


def test_tables_beside_the_answers(read):
    beside = {
        "questions": 'question,subjects,key\nq,"[1, 9]",B\nunseen,[2],A',
        "subjects": "SubjectId,ParentId\n9,NULL\n5,9\n1,5\n2,9",
        "students": "student,gender,date_of_birth\na,f,2008-05-01\nb,,9999-01-01\nabsent,m,",
    }
    log = read("student,question,option\na,q,B\nb,q,A", beside).log
    catalog = log.catalog
    assert answers(log) == [("a", "q", 1), ("b", "q", 0)]
    assert (concepts(catalog, "q"), concepts(catalog, "unseen")) == (["9", "5", "1"], ["9", "2"])
    assert dict(zip(catalog.concepts, catalog.concept_level, strict=True)) == {"9": 0, "5": 1, "2": 1, "1": 2}
    assert list(catalog.students) == ["a", "b"]
    assert catalog.traits["gender"].tolist() == [0, -1]
    np.testing.assert_equal(catalog.birth, [seconds("2008-05-01"), np.nan])


@pytest.mark.parametrize(
    "text",
    [
        "Student,Q1,Q2,Total\nKey,A,B,2\na,A,,1\nb,c,B,1",
        "Mock exam\n,Q1,Q2\na,A,-\nb,C,b\nAnswer key,A,B",
        "Name,Student,Q1,Q2\nKEY,,A,B\nAl,a,A,\nAl,b,C,B",
        "Pupil,Q1,Q2\na,1,\nb,0,1",
    ],
)
def test_exam_sheets(read, text):
    data = read(text)
    assert answers(data.log) == [("a", "Q1", 1), ("a", "Q2", 0), ("b", "Q1", 0), ("b", "Q2", 1)]
    assert data.log.omitted.tolist() == [False, True, False, False]
    assert data.test_table is None


def test_quotes_that_first_appear_late_in_a_long_file(read):
    log = read(HEADER + "".join(f"\n{n},q,1" for n in range(30_000)) + '\n"a ""b"",\nc",q,0').log
    assert answers(log)[-1] == ('a "b",\nc', "q", 0)


def test_later_rows_extend_the_catalog_and_leave_the_frame_alone(read):
    data = read(f"{HEADER},skill,class,confidence,age\nm,q,1,x,c1,3,12", extra=["age"])
    schema = Schema(**tomllib.loads(tomli_w.dumps(data.schema.model_dump(exclude_none=True))))
    frame = pd.DataFrame({"User ID": ["z", "a", "a", "m"], "item": [5, 5, 5, "q"], "topic": ["y", "y", "b", "other"]})
    frame["age"] = None
    before = frame.copy()
    later = read_rows(frame, schema, data.log.catalog)
    log = later.log
    assert [answers(log)[row] for row in later.rows] == [("z", "5", -1), ("a", "5", -1), ("a", "5", -1), ("m", "q", -1)]
    assert (len(log), later.id_columns) == (3, ["User ID", "item"])
    assert (list(log.catalog.students), list(data.log.catalog.students)) == (["m", "a", "z"], ["m"])
    assert (concepts(log.catalog, "5"), concepts(log.catalog, "q")) == (["b", "y"], ["x"])
    assert (log.categories["group"] == -1).all()
    assert np.isnan([log.numbers["confidence"], log.numbers["age"]]).all()
    pd.testing.assert_frame_equal(later.table, before)
    later.table["p_correct"] = 0.5
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (pd.Series([2**62 + 1]), str(2**62 + 1)),
        (pd.Series([2**70]), str(2**70)),
        (pd.Series([123456789012.0]), "123456789012"),
        (pd.Series([1.1], dtype="float32"), "1.1"),
        (pd.Series([7], dtype="Int64"), "7"),
        (pd.Series([7.0], dtype="category"), "7"),
        (pd.Series([True]), "True"),
        (pd.cut(pd.Series([1]), [0, 2]), "(0, 2]"),
        (pd.to_datetime(pd.Series(["2024-01-02"])), "2024-01-02"),
        (pd.to_datetime(pd.Series(["2024-01-02 10:30"])), "2024-01-02 10:30:00"),
    ],
)
def test_typed_columns_give_the_ids_of_their_text(values, text):
    log = read_dataset(pd.DataFrame({"student": values, "question": "q", "correct": True}), Schema()).log
    assert answers(log) == [(text, "q", 1)]
