"""The report's sections on the students: their scores, their answers, and who needs help with what."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.log import UNKNOWN, AnswerLog, Catalog
from ...models.diagnosis.classical import first_answers
from ...models.diagnosis.questions import naturally
from .diagnosis import Diagnosis
from .page import SHOWN, Bars, Cell, Part, Section, Table
from .question_sections import LISTED_QUESTIONS, question_list, suspect_questions

LISTED_STUDENTS = 200
QUESTIONS_ACROSS, CONCEPTS_ACROSS = 25, 12
"""The columns of a grid that fit on a printed page."""


def is_class(diagnosis: Diagnosis) -> bool:
    """Few enough students to know by name, or one exam that everybody sat."""
    return len(diagnosis.students) <= LISTED_STUDENTS or "mean" in diagnosis.summary


def class_part(diagnosis: Diagnosis, log: AnswerLog) -> Part:
    students, questions = diagnosis.students, diagnosis.questions
    mastery = _most_practised(diagnosis.mastery)
    sections = list(suspect_questions(questions))
    if len(students) <= LISTED_STUDENTS:
        students = students.sort_values("student", key=naturally).set_index("student")
        if len(questions) <= LISTED_QUESTIONS:
            sections.append(_by_question(students, questions.set_index("question"), first_answers(log)))
        if mastery.concept.nunique() > 1 or len(questions) > LISTED_QUESTIONS:
            sections.append(_by_concept(students, mastery, log.catalog))
        sections += _who_needs_help(mastery, log.catalog)
    else:
        sections += [_score_distribution(students), *_mastery_distribution(mastery, log.catalog)]
    sections.append(question_list(questions))
    return Part("The students and the questions", _in_words(diagnosis.summary), sections)


def _in_words(summary: pd.Series) -> list[str]:
    first, more = "{students:,.0f} students answered {questions:,.0f} questions. ", []
    if "mean" in summary:
        first += "The mean score is {mean:.1f} ({mean_share_right:.0%}), with a standard deviation of {sd:.1f}."
        more.append("Scores run from {min:.0f} to {max:.0f}, and the median is {median:g}.")
    else:
        first += "The mean score is {mean_share_right:.0%}, with a standard deviation of {sd_share_right:.0%}."
    if "kr20" in summary:
        more.append("Reliability (KR-20) is {kr20:.2f}, so the standard error of a score is {sem:.1f}.")
    if summary["omitted"]:
        more.append("Answers left blank, which count as wrong: {omitted:,.0f}.")
    return [text.format(**summary) for text in (first, " ".join(more)) if text]


def _most_practised(mastery: pd.DataFrame) -> pd.DataFrame:
    """The rows of as many concepts as a page can show. The concepts' categories go from weakest to strongest."""
    totals = mastery.groupby("concept", observed=True)[["answers", "right"]].sum()
    totals = totals[totals.answers > 0].nlargest(2 * SHOWN, "answers")
    weakest_first = (totals.right / totals.answers).sort_values(kind="stable").index.tolist()
    mastery = mastery[mastery.concept.isin(weakest_first) & (mastery.answers > 0)]
    concepts = mastery.concept.cat.set_categories(weakest_first)
    return mastery.assign(concept=concepts, share=mastery.right / mastery.answers)


def _by_question(students: pd.DataFrame, questions: pd.DataFrame, first: AnswerLog) -> Section:
    catalog, options = first.catalog, first.catalog.options
    wrong = [*(Cell(label[:3], 0, "wrong") for label in options), Cell("–", -1, "omitted")]  # noqa: RUF001
    kinds = np.array([*wrong, Cell("✓", 1, "right"), Cell("✗", 0, "wrong")])
    kind = np.select([first.correct == 1, first.omitted, first.option == UNKNOWN], [-2, -3, -1], first.option)
    answers = pd.Series(kinds[kind], [catalog.students[first.student], catalog.questions[first.question]])
    footer = {"right": (questions.right / questions.students).map(Cell.share)}
    words = "✓ is right and ✗ is wrong."
    if len(options):
        footer = {"key": questions.key.fillna("").str[:3]} | footer
        words = "✓ is right, and a wrong answer shows the option chosen."
    words += " A dash is an answer left blank." * bool(first.omitted.any())
    grid = answers.unstack().reindex(columns=questions.index)
    tables = _grids(students, grid, pd.DataFrame(footer).T, QUESTIONS_ACROSS, widest_label=3)
    return Section("Students by question", [f"{words} Click a heading to sort.", *tables], wide=True)


def _by_concept(students: pd.DataFrame, mastery: pd.DataFrame, catalog: Catalog) -> Section:
    cells = [
        Cell(f"{row.right}/{row.answers}", row.share, "alert" * row.gap, shade=row.share, note=f"{row.mastery:.0%}")
        for row in mastery.itertuples()
    ]
    grid = mastery.assign(cell=cells).pivot(index="student", columns="concept", values="cell")
    totals = mastery.groupby("concept", observed=True)[["right", "answers"]].sum()
    footer = (totals.right / totals.answers).map(Cell.share).to_frame("right").T
    grid = grid.reindex(columns=totals.index).rename(columns=catalog.concept_names)
    words = (
        "Right answers out of all, weakest concept first. The percentage is mastery: the chance of getting the next "
        "question right, which also draws on the student's other answers."
    )
    words += " A box marks a gap, where the answers are far worse than that mastery." * bool(mastery.gap.any())
    tables = _grids(students, grid, footer, CONCEPTS_ACROSS, widest_label=100 // min(len(totals), CONCEPTS_ACROSS))
    return Section("Students by concept", [words, *tables], wide=True)


def _grids(
    students: pd.DataFrame, grid: pd.DataFrame, footer: pd.DataFrame, across: int, widest_label: int
) -> Iterator[Table]:
    """A wide grid in pieces, each beginning with the students' scores."""
    scores = [Cell(f"{row.right}/{row.questions}", row.share_right) for row in students.itertuples()]
    style = "cells upright" if max(map(len, grid.columns)) > widest_label else "cells"
    for columns in np.array_split(np.arange(grid.shape[1]), -(-grid.shape[1] // across)):
        body, foot = grid.iloc[:, columns].reindex(students.index), footer.iloc[:, columns]
        body = pd.concat([pd.Series(scores, students.index, name="score"), body], axis=1)
        yield Table(body, style=style, footer=pd.concat([pd.Series("", foot.index), foot], axis=1))


def _who_needs_help(mastery: pd.DataFrame, catalog: Catalog) -> Iterator[Section]:
    weak = mastery[(mastery.share < 0.5) & ((mastery.answers >= 3) | (mastery.mastery < 0.5))]
    weak = weak.sort_values(["share", "mastery"], kind="stable")
    names = pd.Series([f"{row.student} ({row.right}/{row.answers})" for row in weak.itertuples()], weak.index)
    if len(weak):
        table = names.groupby(weak.concept, observed=True).agg(students="size", who=", ".join)
        table = table.assign(who=[Cell(text, style="list") for text in table.who]).rename(index=catalog.concept_names)
        words = "Students with under half of their answers right, weakest first."
        yield Section("Who needs help with what", [words, Table(table)], wide=True)


def _in_bands(shares: pd.Series, width: int) -> pd.Series:
    lows = range(0, 100, width)
    labels = [f"{low} to {low + width}%" for low in lows]
    return pd.cut(shares, [*(low / 100 for low in lows), np.inf], right=False, labels=labels)


def _score_distribution(students: pd.DataFrame) -> Section:
    counts = _in_bands(students.share_right, 10).value_counts(sort=False)
    return Section("Scores", ["How many students got each share of their questions right.", Bars(counts, 0)], wide=True)


def _mastery_distribution(mastery: pd.DataFrame, catalog: Catalog) -> Iterator[Section]:
    if mastery.concept.nunique() > 1:
        bands = _in_bands(mastery.mastery, 20)
        shares = bands.groupby(mastery.concept, observed=True).value_counts(normalize=True, sort=False).unstack()
        words = (
            "Mastery is the chance of answering a typical question of the concept. Each row shows how the students "
            "are spread over it, for the most practised concepts, weakest first."
        )
        table = Table(shares[bands.cat.categories].rename(index=catalog.concept_names), heat=True)
        yield Section("Concept mastery", [words, table], wide=True)
