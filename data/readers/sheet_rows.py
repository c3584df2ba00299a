"""Find which rows of a plain sheet are students."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..codes import combined_codes
from .cells import number_values, read_options, without_missing
from .columns import fitting
from .keys import VERSION_NAMES
from .outcomes import RIGHT
from .sheet_columns import FREQUENCY
from .tables import Column, Table, check_size, filled, listed, matching

KEY = (
    r"(answer|master)?[ _-]?keys?|(correct|right)([ _-]?(answer|option|response)s?)?|answers?|solutions?"
    "|lösung|corrigé|clave|gabarito"
)
VERSIONED_KEY = r"(?:answer )?key[ _(-]+(?:(?:version|form) )?(\w{1,2})\)?|(?:version|form) (\w{1,2}) key"
KEY_ROW = rf"({KEY}|{VERSIONED_KEY}):?"
TOPIC_ROW = r"(topic|concept|skill|standard|(learning )?objective|strand|domain|category|unit|tag)s?:?"
MAXIMUM_ROW = (
    r"(max(imum)?\.?|possible|full|available)[ _](points|marks?|score)|(points|marks)([ _](possible|available))?"
    r"|maximum|out of|weights?"
)
SUMMARY_ROW = (
    r"((class|overall|group|item|question|grand) )?(averages?|avg\.?|mean|median|totals?|sum|count|minimum|difficulty)"
    r"( (score|correct|right|points))?( ?\(.*\)| ?%)?:?|(%|percent(age)?|number|no\.?|#|n) ?(correct|right|wrong)"
    r"|st(andard|d)?\.? ?dev(iation)?\.?|p[ -]value|facility|discrimination|question( text| type)?"
    "|durchschnitt|mittelwert|summe|gesamt|moyenne|promedio"
)
ABSENT = "absent|abs|excused|did not (sit|attend)"
FEWEST_TO_COMPARE = 8  # students


@dataclass(frozen=True)
class LabelledRows:
    """Masks of the rows whose label says that they are not students."""

    label: Column  # of each row
    keys: np.ndarray
    topics: np.ndarray
    maxima: np.ndarray
    summaries: np.ndarray
    key_table: Table  # the rows of `keys`

    @property
    def others(self) -> np.ndarray:
        return self.keys | self.topics | self.maxima | self.summaries

    def describe(self) -> list[str]:
        uses = {"Keys are from": self.keys, "Concepts are from": self.topics, "Full marks are from": self.maxima}
        uses["Not taken for students:"] = self.summaries
        names = {use: self.label.text(np.flatnonzero(rows)).fill_null("").to_pylist() for use, rows in uses.items()}
        return [f"{use} the row{'s' * (len(own) > 1)} {listed(own)}." for use, own in names.items() if own]


def label_rows(table: Table, labels: list[str], others: list[str]) -> LabelledRows:
    """`labels` are the columns that may say what a row is, and `others` those that may be questions."""
    if not labels:
        table, labels = table.with_cells({table.names[0]: pa.nulls(len(table), pa.string())}), table.names[:1]
    known = "|".join([KEY_ROW, TOPIC_ROW, MAXIMUM_ROW, SUMMARY_ROW, "min|max"])
    columns = [table.column(name, checked=False) for name in labels]
    said = [pc.if_else(column.matches(known) & _is_rare(column), column.text(), None) for column in columns]
    label = table.with_cells({labels[0]: pc.coalesce(*said, *(own.text() for own in columns))}).column(labels[0], False)
    rare = _is_rare(label)
    topics, maxima, summaries = (label.matches(kind) & rare for kind in (TOPIC_ROW, MAXIMUM_ROW, SUMMARY_ROW))
    summaries |= label.matches(re.escape(labels[0])) & _repeats_header(table, others)
    if (named := label.matches("min|max")).any():  # which are also first names
        top, bottom, largest = _extremes(table, others, ~(topics | maxima | summaries))
        bounds = named & np.where(label.matches("max"), top, bottom)
        maxima |= bounds & top & (largest > 1) & ~summaries.any() & (bounds.sum() == 1)
        summaries |= bounds & ~maxima & (summaries.any() | (bounds.sum() > 1))
    keys = label.matches(KEY_ROW)
    return LabelledRows(label, keys, topics, maxima, summaries, table.take(np.flatnonzero(keys)))


def _is_rare(column: Column) -> np.ndarray:
    """A word on many rows, such as `average` under `Level`, describes students."""
    files = len(column.parts.names) if column.parts else 1
    counts = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:]
    return column.spread((counts <= 2 * files) | matching(column.values, KEY_ROW), False)


def _repeats_header(table: Table, names: list[str]) -> np.ndarray:
    return np.all([table.column(name, checked=False).matches(re.escape(name)) for name in names[:2]], axis=0)


def _extremes(table: Table, names: list[str], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows are the highest and the lowest in every column that they fill, and each row's largest cell."""
    columns = (without_missing(table.column(name, checked=False)) for name in names)
    numbers = np.column_stack([column.spread(number_values(column), np.nan) for column in columns])
    numbers[~rows] = np.nan
    stated = (~np.isnan(numbers)).sum(axis=1) > 1
    top = stated & ~(numbers < np.fmax.reduce(numbers)).any(axis=1)
    bottom = stated & ~(numbers > np.fmin.reduce(numbers)).any(axis=1)
    return top, bottom, np.fmax.reduce(numbers, axis=1)


def find_key_rows(students: Table, rows: LabelledRows, names: list[str]) -> tuple[np.ndarray | None, dict[str, str]]:
    """Which of the key rows grades each student, and the role of the version's column if there is one."""
    table, keys = rows.key_table, np.flatnonzero(rows.keys)
    if not len(keys):
        return None, {}
    columns = fitting(table.names, f"{VERSION_NAMES}|booklet")
    stated = table.column(columns[0]).text() if columns else pa.nulls(len(keys), pa.string())
    in_label = pc.replace_substring_regex(rows.label.text(keys), f"(?i)^(?:{VERSIONED_KEY}):?$|.*", r"\1\2")
    versions = pc.utf8_upper(pc.coalesce(stated, in_label))
    distinct = combined_codes(*(read_options(table.column(name)).codes for name in names))
    if not distinct.any() and not (columns and versions[0].as_py() and len(keys) == 1):
        return np.zeros(len(students), int), {}
    if not columns or combined_codes(distinct, own := np.array(versions.to_pylist())).max() >= len(set(own)):
        rows.label.fail(
            keys[distinct.argmax()],
            "a second key row. For several versions, add a column 'Version' with that of each key and each student.",
        )
    version = students.column(columns[0])
    places = pc.index_in(pc.utf8_upper(version.values), versions)
    version.refuse(
        places.is_null().to_numpy(False), f"has no key row. There are keys for {listed(versions.to_pylist())}."
    )
    if version.blank.any():
        version.fail(int(version.blank.argmax()), "the version is blank. Fill it in.")
    return version.spread(places.to_numpy(), 0), {"version": columns[0]}


def without_bystanders(table: Table, label: Column, questions: list[Column]) -> Table:
    """The table without absent students, and without the remarks below its last answers."""
    absent = np.column_stack([column.matches(ABSENT) for column in questions])
    answered = (np.column_stack([~without_missing(column).blank for column in questions]) & ~absent).any(axis=1)
    away = absent.any(axis=1) & ~answered
    remarks = np.zeros(len(table), bool)
    if answered.any():
        last = np.flatnonzero(answered)[-1]
        length = label.spread(pc.utf8_length(label.values).to_numpy(), 0)
        set_apart = table.row_numbers - table.row_numbers[last] > np.arange(len(table)) - last
        unlike = (length > 1.5 * length[answered].max() + 3) | label.matches(".*:.*")
        nameless = label.blank | label.matches(r"[^\pL\pN]*|\(.*\)|\[.*\]")
        if matching(label.text(np.flatnonzero(answered)), r"\d+").all():
            nameless |= ~label.matches(r"\d+")
        remarks = ~answered & ~away & (nameless | ((np.arange(len(table)) > last) & (set_apart | unlike)))
    names = label.text(np.flatnonzero(away | remarks)).drop_null().to_pylist()
    return table.without(away | remarks, "absent students or remarks" + f" ({listed(names)})" * bool(names))


def refuse_odd_rows(label: Column, questions: list[Column], usual: str) -> None:
    """Stop at a row that mostly holds what no other row does, such as averages under an unknown label."""
    columns = (without_missing(column) for column in questions)
    odd = np.sum([column.marked(~matching(column.values, usual)) for column in columns], axis=0)
    rows = np.flatnonzero(2 * odd > len(questions))
    if len(odd) >= FEWEST_TO_COMPARE and 0 < len(rows) <= 3 and odd[rows].sum() > 0.9 * odd.sum():
        name = listed(label.text(rows[:1]).drop_null().to_pylist()) or "this row"
        label.fail(
            rows[0],
            f"{name} holds other things than the students' rows do. Delete the row, or call it 'Key', 'Topic', "
            "'Maximum' or 'Average' if it is one of those.",
        )


def expand_frequencies(table: Table, questions: list[Column]) -> Table | None:
    """A row for each student, if each row is a pattern of answers with the number who gave it."""
    names = fitting(table.names, FREQUENCY)
    if not names or not filled(table.cells[names[0]]).all():
        return None
    column = table.column(names[0])
    patterns = np.column_stack([own.codes for own in questions])
    if not matching(column.values, r"\d{1,9}(\.0+)?").all() or len(np.unique(patterns, axis=0)) < len(table):
        return None
    counts = column.spread(number_values(column), 0).astype(np.int64)
    if (counts == np.sum([own.matches(RIGHT) for own in questions], axis=0)).all():  # a count of right answers
        return None
    check_size(table.source, int(counts.sum()) * len(questions))
    expanded = table.take(np.repeat(np.arange(len(table)), counts))
    return expanded.noting(f"Each row is a pattern of answers, and stands for as many students as {names[0]!r} says.")
