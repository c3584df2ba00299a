"""Find which columns of a plain sheet are questions."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np
import pyarrow as pa

from ...errors import InputError
from .cells import MISSING, NUMBER, among
from .columns import fitting, plain
from .context import Context
from .keys import VERSION_NAMES
from .outcomes import HIGH_CODES, RIGHT, WRONG
from .points import UNGRADED, split_maximum
from .students import EMAIL, FIRST_NAME, LAST_NAME, OTHER_ID, WHOLE_NAME
from .tables import Column, Table, listed, matching

FREQUENCY = "freq(uency|uencies|s)?|counts?|n|obs"
TOTALS = "(total|sum|raw|final|test|n|num|number|no)?(score|marks?|points|grade|total|sum|percent(age)?|correct|right)?"
NOT_QUESTIONS = "|".join([
    TOTALS, r"(part|section)\w{1,2}(total|score)|(sub)?total\d+|(score|grade|points)\d{2,}|remarks?|comments?|notes?",
    FIRST_NAME, LAST_NAME, WHOLE_NAME, EMAIL, OTHER_ID, VERSION_NAMES, FREQUENCY,
])  # fmt: skip
BACKGROUND = (
    r"(is|has)?(gender|sex|itsex|girl|boy|(fe)?male|age|major|minority|race|ethnic(ity)?|ses|migra(nt|tion)?|ell|eal|iep"
    r"|sen|fsm|frl|(pupil)?premium|lunch|native|country|school|section|cohort|year|semester|wave|(id)?book(let)?|group"
    r"|treat(ed|ment)?|control|condition|pass(ed)?|fail(ed)?|passfail|result|status|absent|present|attend(ed|ance)|late"
    r"|complete(d)?|consent(ed)?|retake|repeater|attempt|weight|rank)(id|\d*)"
)
PARTS = {
    "score": "scored?|points?|pts|marks?|(is)?correct|result",
    "key": "key|(correct|right)[ _.-]?answer",
    "option": "answer|ans|response|resp|option|choice|raw",
    "other": "time|rt|sec(ond)?s|duration|feedback|comments?|confidence|conf|attempts|hints?",
}
"""The words that mark a question's several columns, as in `Q1_answer` and `Points - Q1`."""

CODES = ["-1", "-9", "-99", *map(str, HIGH_CODES)]
NUMERIC = rf"{NUMBER}|\d+,\d+"
MOST_CHOICES = 6
FAMILY = 5  # so many columns with one stem are a series, whatever else stands beside them


def with_header(table: Table) -> Table:
    """A bare matrix of 1 and 0 gets its first row back, and numbers for names."""
    cells = [re.sub(r"#\d+$", "", name) for name in table.names]
    if len(cells) < 3 or not all(re.fullmatch(r"[01](\.0+)?|NA", cell) for cell in cells):
        return table
    columns = zip(cells, table.cells.values(), strict=True)
    named = {str(at): pa.chunked_array([[top], *rest.chunks], pa.string()) for at, (top, rest) in enumerate(columns, 1)}
    numbers = np.append(np.int32(1), table.row_numbers + 1)
    return replace(table, cells=named, row_numbers=numbers).noting(
        f"{table.source} has no header, so its columns are numbered."
    )


def numbered(names: list[str]) -> list[str]:
    """The names that carry a number, as `Q1` does, but for those of totals and of a student's background."""
    others = fitting(names, f"{NOT_QUESTIONS}|{BACKGROUND}")
    return [name for name in names if stem(name) is not None and name not in others]


def stem(name: str) -> str | None:
    """What stands before the number in a name that has one."""
    match = re.match(r"(\D*)\d", plain(split_maximum(name)[0]))
    return match and match[1]


def named_questions(table: Table, names: list[str], context: Context) -> list[str]:
    """Those that --question-columns names."""
    patterns = context.schema.question_columns or []
    found = {pattern: [name for name in names if name == pattern or fnmatch(name, pattern)] for pattern in patterns}
    if (lacking := [pattern for pattern in patterns if not found[pattern]]) and not context.later:
        raise InputError(
            f"{table.source} has no column {listed(lacking)} for --question-columns. It has {listed(names)}."
        )
    chosen = {name for own in found.values() for name in own}
    return [name for name in names if name in chosen]


def grouped_questions(names: list[str]) -> dict[str, dict[str, str]]:
    """By question, the column for each of its parts. Empty unless several questions have several columns."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        for part, word in PARTS.items():
            forms = (
                rf"(?P<q>.*?[^\W_].*?)[\W_]+({word})[)\]]?",
                rf"(?P<q>.*\d)({word})",
                rf"({word})([\W_]+|(?=\d))(?P<q>.+)",
            )
            if part == "score" and re.search(r"(?i)correct[ _.-]?answer", name):
                continue
            if match := next(filter(None, (re.fullmatch(form, name, re.I | re.S) for form in forms)), None):
                groups[match["q"]].setdefault(part, name)
                break
    for question, parts in groups.items():
        if question in names:
            parts.setdefault("option" if {"score", "key"} & parts.keys() else "score", question)
    gradable = {q: parts for q, parts in groups.items() if "score" in parts or {"option", "key"} <= parts.keys()}
    if sum(len(parts) > 1 for parts in gradable.values()) < 2:
        return {}
    return {question: parts for question, parts in gradable.items() if not re.fullmatch(TOTALS, plain(question))}


def keyed_questions(columns: list[Column], keys: set[str]) -> list[str]:
    """Those with a key, but for a total of any name, which has full marks there."""
    keyed = [column for column in columns if column.name in keys]
    series = set(numbered([column.name for column in keyed]))
    return [
        column.name
        for column in keyed
        if column.name in series
        or 2 * len(series) <= len(keyed)
        or len(column.values) <= MOST_CHOICES
        or not matching(column.values, NUMERIC).all()
    ]


def scored_questions(columns: list[Column], context: Context) -> list[str]:
    """Those that hold outcomes or scores, and belong to the series of questions if the names form one.

    A column of the series with a few odd cells is kept, so that it is refused by name and not lost.
    """
    schema, names = context.schema, [column.name for column in columns]
    background = set(fitting(names, BACKGROUND)) - context.questions
    columns = [column for column in columns if column.name not in background]
    codes = [*(schema.missing or []), *CODES]
    outcomes = [
        c.name for c in columns if _share(c, f"{RIGHT}|{WRONG}", codes) >= 0.8 and _share(c, f"{RIGHT}|{WRONG}", [])
    ]
    scores = [column.name for column in columns if _share(column, f"{NUMERIC}|{UNGRADED}", codes) >= 0.5]
    candidates = [*outcomes, *scores] if schema.pass_mark is not None or len(outcomes) < 2 else outcomes
    series = set(numbered(list(dict.fromkeys(candidates))))
    stems = Counter(map(stem, series))
    if len(series) < 2 or (2 * len(series) <= len(set(candidates)) and max(stems.values()) < FAMILY):
        chosen = {*outcomes, *(scores if schema.pass_mark is not None else [])}
    else:
        chosen = {name for name in series if name in outcomes or stems[stem(name)] > 1 or len(stems) == len(series)}
        chosen |= {name for name in numbered(scores) if stems[stem(name)] > 1}
        places = [at for at, name in enumerate(names) if name in chosen]
        chosen |= set(names[min(places, default=0) : max(places, default=0)]).intersection(outcomes)
    chosen |= context.questions.intersection([*outcomes, *scores, *(own.name for own in columns if own.blank.all())])
    return [name for name in names if name in chosen]


def _share(column: Column, pattern: str, codes: list[str]) -> float:
    """Of the cells that are not blank, how many match or hold a code."""
    counts = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:] * ~matching(column.values, MISSING)
    return counts[matching(column.values, pattern) | among(column, codes)].sum() / max(counts.sum(), 1)
