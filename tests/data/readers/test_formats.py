"""Files and tables as people save them lose no rows and no names."""

from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from answercast.data.readers.formats import open_table
from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema
from answercast.errors import InputError


def written(path, rows, separator=",", encoding="utf-8"):
    path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding=encoding)
    return path


def cells(path):
    return open_table(path).to_frame().fillna("").to_numpy().tolist()


def test_an_unclosed_quote_drops_no_rows(tmp_path):
    rows = [[f"s{n}", "q", "1", '"5 inch' if n == 25_000 else "ok"] for n in range(30_000)]
    path = written(tmp_path / "a.csv", [["student", "question", "correct", "note"], *rows])
    assert cells(path) == rows
    assert "line 25,002" in open_table(path).notes[0]


@pytest.mark.parametrize("separator", "\t;")
@pytest.mark.parametrize("cell", ['"Hamlet" act 1', "1,2,3,4,5,6", 'a 5" disc', '"open'])
def test_quotes_and_comma_lists_inside_cells(tmp_path, cell, separator):
    rows = [[f"s{n}", cell, "1"] for n in range(40)]
    assert cells(written(tmp_path / "a.txt", [["student", "question", "correct"], *rows], separator)) == rows


def test_quoted_prose_keeps_its_lines_beside_a_stray_quote(tmp_path):
    rows = [["student", "note", "correct"], ["a", '"one, two\nthree, ""four"""', "1"], ["b", '"x" y', "0"]]
    assert cells(written(tmp_path / "a.csv", rows)) == [["a", 'one, two\nthree, "four"', "1"], ["b", '"x" y', "0"]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["élève", "Müller", "Søren", "Peña", "Åsa"])
@pytest.mark.parametrize("count", [3, 300])
def test_names_decode_as_they_were_written(tmp_path, name, encoding, count):
    rows = [[f"{name}{n % 9}", f"q{n % 7}", "1"] for n in range(count)]
    assert cells(written(tmp_path / "a.csv", [["student", "question", "correct"], *rows], encoding=encoding)) == rows


@pytest.mark.parametrize("name", ["Иванов", "x²→∞", "a\N{ZERO WIDTH SPACE}b", "½¾÷", "김민수"])
@pytest.mark.parametrize("count", [1, 300])
def test_valid_utf8_is_never_taken_for_anything_else(tmp_path, name, count):
    rows = [[name, "q", "1"]] * count
    assert cells(written(tmp_path / "a.csv", [["student", "question", "correct"], *rows])) == rows


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "Иванов Пётр,Смирнова Анна,Кузнецов Олег"),
        ("cp1250", "Dvořák Jiří,Černá Růžena,Novák Tomáš"),
        ("cp1253", "Παπαδόπουλος Γιώργος,Νικολάου Μαρία"),
        ("shift_jis", "佐藤 太郎,鈴木 花子,高橋 さくら"),
        ("gbk", "王伟,李娜,张敏,刘洋,陈静,杨国强,赵文华,周建中"),
        ("cp949", "김민수,이서연,박지훈,최유진"),
    ],
)
def test_other_code_pages_are_detected(tmp_path, encoding, names):
    rows = [[name, f"q{n}", "1"] for name in names.split(",") for n in range(10)]
    assert cells(written(tmp_path / "a.csv", [["student", "question", "correct"], *rows], encoding=encoding)) == rows


@pytest.mark.parametrize("later_encoding", ["cp1250", "utf-8"])
def test_a_later_file_has_the_runs_encoding_unless_it_is_unicode(tmp_path, later_encoding):
    rows = [["student", "question", "correct"], ["Wałęsa", "q", "1"]]
    data = read_dataset(written(tmp_path / "a.csv", rows, encoding="cp1250"), Schema(encoding="cp1250"))
    later = read_rows(written(tmp_path / "b.csv", rows, encoding=later_encoding), data.schema, data.log.catalog)
    assert list(later.log.catalog.students) == ["Wałęsa"]


def test_a_workbooks_hidden_sheet_and_broken_formulas(tmp_path):
    book = openpyxl.Workbook()
    hidden = book.create_sheet("old")
    hidden.sheet_state = "hidden"
    for sheet, students in ((book.active, "ab"), (hidden, "uvwxyz")):
        for row in [["student", "question", "correct"], *([name, "q", 1] for name in students)]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert list(read_dataset(tmp_path / "a.xlsx", Schema()).log.catalog.students) == ["a", "b"]
    book.active["C3"] = "#REF!"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="data row 2: '#REF!'"):
        read_dataset(tmp_path / "a.xlsx", Schema())


def test_parquet_decimals(tmp_path):
    numbers = [Decimal("0E-10"), Decimal("1.0000000000")]
    pd.DataFrame({"student": numbers, "question": "q", "correct": numbers}).to_parquet(tmp_path / "a.parquet")
    log = read_dataset(tmp_path / "a.parquet", Schema()).log
    assert (list(log.catalog.students), log.correct.tolist()) == (["0", "1"], [0, 1])


@pytest.mark.parametrize("kind", ["records", "arrow", "polars"])
def test_tables_in_memory(kind):
    table = [
        {"student": 2**62 + 1, "question": "q", "correct": True, "class": 2**62 + 3, "skills": ["x", "y"]},
        {"student": 7, "question": "r", "correct": None, "class": None, "skills": ["y"]},
    ]
    if kind == "arrow":
        table = pa.Table.from_pylist(table)
    elif kind == "polars":
        polars = pytest.importorskip("polars")
        table = polars.DataFrame(table).cast({"question": polars.Categorical})
    data = read_dataset(table, Schema())
    catalog = data.log.catalog
    assert (list(catalog.students), list(catalog.values["group"])) == ([str(2**62 + 1), "7"], [str(2**62 + 3)])
    assert (list(catalog.concepts), data.log.correct.tolist()) == (["x", "y"], [1, -1])
    assert read_rows(table, data.schema, catalog).table["student"].tolist() == [2**62 + 1, 7]
