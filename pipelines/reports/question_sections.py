"""The report's sections on the questions: how each one went, and which deserve a second look."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .page import SHOWN, Cell, Section, Table

LISTED_QUESTIONS = 150
OPTIONS_ACROSS = 8
"""With more options than this, a question's most chosen ones are named in one column."""


def suspect_questions(questions: pd.DataFrame) -> Iterator[Section]:
    flags = pd.Series("strong students fail it more", questions.index).where(questions.strong_fail_more)
    if "key" in questions:
        flags = flags.mask(questions.key_looks_wrong, "the key may be " + questions.likely_key.astype(str))
    if len(suspects := questions[flags.notna()]):
        shown = suspects.nlargest(SHOWN, "students").sort_index()
        table = _table(shown)
        table.insert(0, "why", flags[shown.index].to_numpy())
        words = "A wrong key distorts the scores and the mastery here. If you find one, correct it and fit again."
        if len(suspects) > SHOWN:
            words += f" These are the most answered of {len(suspects):,}, and questions.csv has them all."
        yield Section("Questions to check", [words, Table(table)], wide=True)


def question_list(questions: pd.DataFrame) -> Section:
    words = (
        "The point-biserial is the correlation of getting a question right with the score on the others, with its 95% "
        "interval: near 0, the question does not tell strong students from weak. IRT difficulty is the ability, in "
        "standard deviations from the mean, at which half get it right."
    )
    words += " The options show how many students chose each, and the key is shaded." * ("key" in questions)
    if len(questions) <= LISTED_QUESTIONS:
        return Section("Questions", [words, Table(_table(questions))], wide=True)
    hardest = questions[questions.students >= min(questions.students.median(), 30)].nlargest(SHOWN, "difficulty")
    return Section("Hardest questions", [words, Table(_table(hardest))], wide=True)


def _table(questions: pd.DataFrame) -> pd.DataFrame:
    """Columns with nothing in them are left out."""
    questions = questions.set_index("question")
    rows = list(questions.itertuples())
    columns = {
        "students": questions.students,
        "right": (questions.right / questions.students).map(Cell.share),
        "point-biserial": [_point_biserial(row) for row in rows],
        "IRT difficulty": [_irt_difficulty(row) for row in rows],
    }
    table = pd.DataFrame(columns)
    if "key" in questions:
        table = pd.concat([table, _options(questions)], axis=1)
    if questions.omitted.any():
        table = pd.concat([table, questions.omitted.rename("blank")], axis=1)
    return table.dropna(axis=1, how="all")


def _point_biserial(question: Any) -> Cell | None:
    r = question.point_biserial_rest
    if np.isnan(r) or question.students < 5:
        return None
    low, high = np.tanh(np.arctanh(0.9999 * r) + np.array([-1.96, 1.96]) / np.sqrt(question.students - 3))  # Fisher's z
    return Cell(f"{r:.2f}", r, note=f"({low:.2f} to {high:.2f})")


def _irt_difficulty(question: Any) -> Cell | None:
    """It means little unless the curve rises."""
    rises = question.discrimination > question.discrimination_se
    return Cell(f"{question.irt_difficulty:.1f}", question.irt_difficulty) if rises else None


def _options(questions: pd.DataFrame) -> pd.DataFrame:
    counts = questions.filter(regex="^chose_").rename(columns=lambda name: name.removeprefix("chose_"))
    counts = counts.loc[:, counts.any() | counts.columns.isin(questions.key)]
    if counts.shape[1] > OPTIONS_ACROSS:
        most_chosen = (row[row > 0].nlargest(5) for _, row in counts.iterrows())
        texts = (", ".join(f"{label}: {count}" for label, count in own.items()) for own in most_chosen)
        return questions[["key"]].assign(options=[Cell(text, style="list") for text in texts])
    cells = {}
    for label, column in counts.items():
        styles = np.select([questions.key == label, questions.likely_key == label], ["key", "alert"], "")
        cells[label] = [Cell(f"{count:,}", count, style) for count, style in zip(column, styles, strict=True)]
    return pd.DataFrame(cells, questions.index)
