"""Bad input and input past the limits are refused, with the cause and the fix."""

from pathlib import Path

import numpy as np
import pytest

from answercast.data import limits
from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.errors import InputError

HEADER = "student,question,correct"


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no rows"),
        ("who,question,correct\na,q,1", {}, "no student column.*--student"),
        ("student,question\na,q", {}, "no outcome column.*--correct"),
        (f"{HEADER}\na,q,", {}, "no row with an outcome"),
        (f"{HEADER}\na,q,1", {"time": "when"}, "no column 'when' for --time"),
        (f"{HEADER},score\na,q,1,1", {}, "'correct', 'score'.*--correct"),
        (f"{HEADER},Correct\na,q,1,0", {}, "--correct"),
        (f"{HEADER},correct\na,q,1,0", {}, "--correct"),
        (f"{HEADER}\na,q,1\nb,q,maybe", {}, "'correct', data row 2: 'maybe' is neither right nor wrong"),
        (f"{HEADER}\na,q,1\nb,q,0.5", {}, "data row 2: '0.5'.*--pass-mark"),
        (f"{HEADER}\na,q,1\nb,q,0\nc,q,99\nd,q,-1\ne,q,9", {}, "row 3: '99' looks like a code.*--missing=-1,9,99"),
        (f"{HEADER}\na,q,1\nb,q,0\nc,q,99", {"pass_mark": 1}, "--missing=99"),
        ("Student,Q1,Q2\na,1,0\nb,0,1\nc,9,1", {}, "--missing=9"),
        (f"{HEADER}\na,#REF!,1", {}, "'#REF!' is a formula's error"),
        (f"{HEADER}\n#N/A,q,1", {}, "failed lookup"),
        (f'{HEADER},note\na,q,1,"big\nb,q,0,\nc,q,1,12"', {}, "line 2: a quote opens here and closes on line 4"),
        (f"{HEADER},p\na,q,1,0.5\nb,q,1,60", {"member": "p"}, "data row 2: 60 is out of range"),
        (f"{HEADER},p\na,q,1,0.5\nb,q,1,", {"member": "p"}, "data row 2: the cell is blank"),
        (f"{HEADER}\na,q,1\n,q,0", {}, "data row 2: the id is blank"),
        (f"{HEADER}\n1.23457E+18,q,1", {}, "rounded"),
        (f"{HEADER}\na,q,1\nb,q,1,0\nc,q,1", {}, "data row 2: more cells"),
        (f"{HEADER},date\na,q,1,01/02/2024", {}, "'01/02/2024'.*--date-order dmy or --date-order mdy"),
        (f"{HEADER},date\na,q,1,13/02/2024", {"date_order": "mdy"}, "--date-order dmy"),
        (f"{HEADER},date\na,q,1,13/02/2024\na,r,1,02/13/2024", {}, "all one way"),
        (f"{HEADER},date\na,q,1,2024-02-30", {}, "not a date"),
        (f"{HEADER},time\na,q,1,10:30", {}, "not a date"),
        (f"{HEADER},time\na,q,1,35", {}, "--order.*--ignore"),
        (f'{HEADER},order\na,q,1,"1,234"', {}, "thousands or a decimal"),
        (f"{HEADER},answer_id\na,q,1,5\na,q,0,5", {}, "another outcome"),
        (f"{HEADER},option\na,q,1,B", {"extra": ["option"]}, "gives the outcome away"),
        (f"{HEADER}\né,q,1", {"encoding": "ascii"}, "--encoding"),
        (f"{HEADER}\na,q,1", {"encoding": "no-such"}, "--encoding"),
        ("Student,Q1,Q2\na,A,B\nb,A,C", {}, "exam sheet needs a row"),
        ("Name,Q1,Q2\nKey,A,B\nAl,A,B\nAl,A,C", {}, "'Al' stands on several rows"),
        (f"{HEADER}\n{'x' * (limits.MAX_CELL_LENGTH + 1)},q,1", {}, "limit of 10,000 characters"),
        (f"{HEADER},option" + "".join(f"\na,q{n},1,{n}" for n in range(101)), {}, "limit is 100"),
        (f"{HEADER},skill" + "".join(f"\na,q,1,{n}" for n in range(101)), {}, "limit of 100 concepts"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_names_the_file_the_cause_and_the_fix(read, text, settings, message):
    with pytest.raises(InputError, match=f"train.csv.*{message}"):
        read(text, **settings)


@pytest.mark.parametrize("limit", ["tables.MAX_ROWS", "coding.MAX_CONCEPTS"])
def test_large_limits(read, monkeypatch, limit):
    monkeypatch.setattr(f"answercast.data.readers.{limit}", 2)
    with pytest.raises(InputError, match="limit"):
        read(f"{HEADER},skill\na,q,1,x\na,r,1,y\na,s,1,z\n")


def test_the_manual_states_the_limits():
    manual = (Path(__file__).parents[3] / "docs" / "your-data.md").read_text(encoding="utf-8")
    assert all(f"| {value:,} " in manual for name, value in vars(limits).items() if name.startswith("MAX_"))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx"])
def test_missing_and_damaged_files(tmp_path, name):
    with pytest.raises(InputError, match=f"{name} does not exist"):
        read_dataset(tmp_path / name, Schema())
    with pytest.raises(InputError, match=r"neither train\.csv"):
        read_dataset(tmp_path, Schema())
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises(InputError, match=name):
        read_dataset(tmp_path / name, Schema())
