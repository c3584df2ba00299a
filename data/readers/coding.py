"""Give text ids their codes: grow a catalog, and turn parsed answers into a log."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..limits import MAX_CONCEPTS, MAX_OPTIONS
from ..log import UNKNOWN, AnswerLog, Catalog, Clock
from .answers import Answers
from .concepts import Tree
from .tables import Column, quoted

NO_IDS = pd.Index([], dtype="str")


def empty_catalog(clock: Clock, categories: Iterable[str]) -> Catalog:
    return Catalog(
        students=NO_IDS,
        questions=NO_IDS,
        concepts=NO_IDS,
        options=NO_IDS,
        question_concepts=np.empty((0, 1), np.int32),
        concept_level=np.empty(0, np.int8),
        birth=np.empty(0),
        clock=clock,
        values=dict.fromkeys(categories, NO_IDS),
    )


def extend_catalog(catalog: Catalog, tables: list[Answers], listed: dict[str, set[str]], tree: Tree) -> Catalog:
    """Append the new ids of the tables, and the `listed` questions with their concepts. Known ones do not change."""
    students = extended(catalog.students, _values(answers.student for answers in tables))
    questions = extended(catalog.questions, {*_values(answers.question for answers in tables), *listed})
    added = len(students) - len(catalog.students)
    catalog = _add_concepts(catalog, questions, [listed, *(answers.concepts for answers in tables)], tree)
    if len(catalog.concepts) > MAX_CONCEPTS:
        raise InputError(
            f"{tables[0].question.source} has {len(catalog.concepts):,} concepts, and the limit is {MAX_CONCEPTS:,}. "
            "Name a coarser column with --concepts."
        )
    return replace(
        catalog,
        students=students,
        concept_names=catalog.concept_names | tree.names,
        options=_add_options(catalog.options, tables),
        birth=_padded(catalog.birth, added, np.nan),
        traits={name: _padded(codes, added, UNKNOWN) for name, codes in catalog.traits.items()},
        values={
            name: extended(ids, _values(answers.categories.get(name) for answers in tables))
            for name, ids in catalog.values.items()
        },
    )


def code_answers(answers: Answers, catalog: Catalog, numbers: Iterable[str]) -> AnswerLog:
    """A log with a row for each row of the table, and every category of the catalog."""
    rows = len(answers.correct)

    def coded(column: Column | None, ids: pd.Index, dtype: type) -> np.ndarray:
        return np.full(rows, UNKNOWN, dtype) if column is None else codes_in(ids, column).astype(dtype, copy=False)

    option, key = (coded(column, catalog.options, np.int8) for column in (answers.option, answers.key))
    gradable = (answers.correct == UNKNOWN) & (option != UNKNOWN) & (key != UNKNOWN)
    return AnswerLog(
        catalog,
        student=codes_in(catalog.students, answers.student),
        question=codes_in(catalog.questions, answers.question),
        correct=np.where(gradable, option == key, answers.correct),
        option=option,
        key=key,
        time=_time_on(catalog.clock, answers),
        answer_id=answers.answer_id,
        categories={
            name: coded(answers.categories.get(name), ids, np.int32)
            for name, ids in catalog.values.items()
            if name not in catalog.traits
        },
        numbers={name: answers.numbers.get(name, np.full(rows, np.nan, np.float32)) for name in numbers},
    )


def codes_in(ids: pd.Index, column: Column) -> np.ndarray:
    """Each row's position among the ids, or UNKNOWN."""
    return column.spread(_positions(ids, column.values.to_pylist()), UNKNOWN)


def extended(ids: pd.Index, values: Iterable[str], sort_key: Callable[[str], list] | None = None) -> pd.Index:
    """The index with the values that it lacks appended in sorted order."""
    values = list(values)
    new = sorted((values[at] for at in np.flatnonzero(_positions(ids, values) == UNKNOWN)), key=sort_key)
    return ids.append(pd.Index(new, dtype="str")) if new else ids


def _positions(ids: pd.Index, values: list[str]) -> np.ndarray:
    """Where each of the distinct values stands. Scanning the ids is far quicker than hashing them, as pandas would."""
    positions = np.full(len(values) + 1, UNKNOWN, np.int32)
    if values and len(ids):
        found = pc.index_in(pa.array(ids.array), pa.array(values)).fill_null(len(values))
        positions[found.to_numpy()] = np.arange(len(ids), dtype=np.int32)
    return positions[:-1]


def _values(columns: Iterable[Column | None]) -> set[str]:
    return {value for column in columns if column is not None for value in column.values.to_pylist()}


def _padded(array: np.ndarray, more: int, fill: float) -> np.ndarray:
    return np.append(array, np.full(more, fill, array.dtype)) if more else array


def _time_on(clock: Clock, answers: Answers) -> np.ndarray:
    if clock == "none":
        return np.full(len(answers.correct), np.nan)
    return np.require(answers.timing.time if clock == "time" else answers.timing.order, requirements="W")


def _add_options(options: pd.Index, tables: list[Answers]) -> pd.Index:
    chosen = [answers for answers in tables if answers.option is not None and len(answers.option.values)]
    columns = [column for answers in chosen for column in (answers.option, answers.key) if column is not None]
    labels = _values(columns)
    if len(labels.union(options)) > MAX_OPTIONS:
        largest = max(columns, key=lambda column: len(column.values))
        raise InputError(
            f"{largest.source}, column {quoted(largest.name)}: {len(labels.union(options)):,} different options, and "
            f"the limit is {MAX_OPTIONS}. Label each question's options A, B, C, or pass the column to --ignore."
        )
    return extended(options, labels, _natural)


def _natural(label: str) -> list:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", label)
    return [[int(part) if at % 2 else part for at, part in enumerate(parts)], label]


def _add_concepts(catalog: Catalog, questions: pd.Index, sources: list[dict[str, set[str]]], tree: Tree) -> Catalog:
    """Append the new questions, each with its concepts and their ancestors from root to leaf."""
    known = len(catalog.questions)
    if len(questions) == known:
        return catalog
    stated = [frozenset().union(*(source.get(name, ()) for source in sources)) for name in questions[known:].tolist()]
    lineage = {name: tree.lineage(name) for name in frozenset().union(*stated)}
    full = {names: {above for name in names for above in lineage[name]} for names in set(stated)}
    names = list(set().union(*full.values()))
    concepts = extended(catalog.concepts, names)
    depths = [min(len(tree.lineage(name)) - 1, 127) for name in concepts[len(catalog.concepts) :].tolist()]
    level = np.append(catalog.concept_level, np.array(depths, np.int8))

    code = dict(zip(names, _positions(concepts, names).tolist(), strict=True))
    paths = {key: sorted((code[name] for name in names), key=lambda c: (level[c], c)) for key, names in full.items()}
    width = max(catalog.question_concepts.shape[1], *map(len, paths.values()))
    matrix = np.full((len(questions), width), UNKNOWN, np.int32)
    matrix[:known, : catalog.question_concepts.shape[1]] = catalog.question_concepts
    for row, key in enumerate(stated, known):
        matrix[row, : len(paths[key])] = paths[key]
    return replace(catalog, questions=questions, concepts=concepts, question_concepts=matrix, concept_level=level)
