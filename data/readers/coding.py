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
from . import cells
from .answers import ParsedAnswers
from .concepts import Tree, spellings
from .keys import OtherKeys
from .schema import Schema
from .tables import Column, quoted

NO_IDS = pd.Index([], dtype="str")
NO_TREE = Tree()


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


def extend_catalog(
    catalog: Catalog,
    tables: list[ParsedAnswers],
    listed: dict[str, set[str]] | None = None,
    tree: Tree = NO_TREE,
    listed_keys: Column | None = None,
) -> Catalog:
    """Append the new ids of the tables, and the `listed` questions with their concepts. Known ones do not change."""
    students = extended(catalog.students, _values(answers.student for answers in tables))
    questions = extended(catalog.questions, {*_values(answers.question for answers in tables), *(listed or ())})
    stated = [answers.concepts.by_question(answers.question) for answers in tables if answers.concepts]
    catalog = _add_concepts(catalog, questions, [listed or {}, *stated], tree)
    if len(catalog.concepts) > MAX_CONCEPTS:
        raise InputError(
            f"{tables[0].question.source} has {len(catalog.concepts):,} concepts, and the limit is {MAX_CONCEPTS:,}. "
            "Name a coarser column with --concepts."
        )
    return replace(
        catalog,
        students=students,
        concept_names=catalog.concept_names | tree.names,
        other_keys={name: keys for answers in tables for name, keys in answers.other_keys.items()} | catalog.other_keys,
        options=_add_options(catalog.options, tables, listed_keys),
        birth=_padded(catalog.birth, students),
        traits={name: _padded(codes, students) for name, codes in catalog.traits.items()},
        question_key=_padded(catalog.question_key, questions),
        question_extras={name: _padded(own, questions) for name, own in catalog.question_extras.items()},
        student_extras={name: _padded(own, students) for name, own in catalog.student_extras.items()},
        values={
            name: extended(ids, _values(answers.categories.get(name) for answers in tables))
            for name, ids in catalog.values.items()
        },
    )


def add_keys(catalog: Catalog, question: Column, key: Column | None) -> Catalog:
    """Give each question that has no key the one that its rows state, if they agree on it."""
    if key is None:
        return catalog
    own = catalog.question_key
    return replace(catalog, question_key=np.where(own == UNKNOWN, _agreed_keys(catalog, question, key), own))


def rekeyed_questions(catalog: Catalog, question: Column, key: Column | None) -> pd.Index:
    """The questions whose rows agree on another key than the catalog's."""
    own = catalog.question_key
    stated = own if key is None else _agreed_keys(catalog, question, key)
    return catalog.questions[np.flatnonzero((stated != own) & (stated != UNKNOWN) & (own != UNKNOWN))]


def _agreed_keys(catalog: Catalog, question: Column, key: Column) -> np.ndarray:
    """For each question of the catalog, the only key that its rows state, or UNKNOWN."""
    stated = np.zeros((len(question.values), len(catalog.options) + 1), bool)
    stated[question.codes, codes_in(catalog.options, key)] = True
    stated[:, UNKNOWN] = False
    codes, agreed = _positions(catalog.questions, question.values.to_pylist()), stated.sum(axis=1) == 1
    keys = np.full_like(catalog.question_key, UNKNOWN)
    keys[codes[agreed]] = stated[agreed].argmax(axis=1)
    return keys


def code_answers(answers: ParsedAnswers, catalog: Catalog, schema: Schema, start: float = 0) -> AnswerLog:
    """A log with a row for each row of the table. Where row order stands for time, it counts from `start`."""
    row = np.arange(len(answers.correct), dtype=np.int32)
    student, question = codes_in(catalog.students, answers.student), codes_in(catalog.questions, answers.question)

    def coded(column: Column | None, ids: pd.Index, dtype: type) -> np.ndarray:
        return np.full(len(row), UNKNOWN, dtype) if column is None else codes_in(ids, column).astype(dtype, copy=False)

    def completed(name: str, own: np.ndarray) -> np.ndarray:
        """What a row leaves blank comes from the table of questions or of students."""
        for extras, codes in ((catalog.question_extras, question), (catalog.student_extras, student)):
            if name in extras:
                return np.where(np.isnan(own) if own.dtype.kind == "f" else own == UNKNOWN, extras[name][codes], own)
        return own

    option, key = (coded(column, catalog.options, np.int8) for column in (answers.option, answers.key))
    answered = (option != UNKNOWN) | (answers.correct != UNKNOWN)
    also_right = _among(answers.other_keys, catalog, question, option)
    also_right |= _among(catalog.other_keys, catalog, question, option) & (key == UNKNOWN)
    key = np.where(answered & (key == UNKNOWN), catalog.question_key[question], key)
    key[also_right] = option[also_right]
    gradable = (answers.correct == UNKNOWN) & (option != UNKNOWN) & (key != UNKNOWN)
    return AnswerLog(
        catalog,
        student,
        question,
        correct=np.where(gradable, option == key, answers.correct),
        option=option,
        key=key,
        time=start + row.astype(np.float64) if schema.row_order else _time_on(catalog.clock, answers),
        answer_id=answers.answer_id,
        categories={
            name: completed(name, coded(answers.categories.get(name), ids, np.int32))
            for name, ids in catalog.values.items()
            if name not in catalog.traits
        },
        numbers={
            name: completed(name, answers.numbers.get(name, np.full(len(row), np.nan, np.float32)))
            for name in number_names(schema, catalog)
        },
        members=answers.members,
        row=row,
        omitted=answers.omitted,
    )


def _among(keys: OtherKeys, catalog: Catalog, question: np.ndarray, option: np.ndarray) -> np.ndarray:
    """Which rows chose one of their question's `keys`."""
    if not keys:
        return np.zeros(len(question), bool)
    accepted = np.zeros((len(catalog.questions) + 1, len(catalog.options) + 1), bool)
    for code, labels in zip(_positions(catalog.questions, list(keys)), keys.values(), strict=True):
        accepted[code, _positions(catalog.options, list(labels))] = True
    return accepted[question, option] & (option != UNKNOWN)


def number_names(schema: Schema, catalog: Catalog) -> list[str]:
    categories = catalog.values.keys() - catalog.traits.keys()
    return ["confidence"] * bool(schema.confidence) + [name for name in schema.extra or [] if name not in categories]


def spelled_as(ids: pd.Index, column: Column) -> Column:
    """The column with each unknown id that is a known one saved another way, such as `12.0` for `12`, as that one."""
    values = column.values
    unknown = _positions(ids, values.to_pylist()) == UNKNOWN
    if not unknown.any():
        return column
    for other in (cells.as_first_written(values), pc.binary_join_element_wise(values, ".0", "")):
        # Where a file holds both spellings, it means two things by them.
        found = unknown & ~pc.is_in(other, column.values).to_numpy(zero_copy_only=False)
        found[found] = _positions(ids, other.filter(found).to_pylist()) != UNKNOWN
        values = pc.if_else(found, other, values)
    return column.respell(values)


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


def _padded(array: np.ndarray, ids: pd.Index) -> np.ndarray:
    """The array with an entry for each id."""
    more, blank = len(ids) - len(array), np.nan if array.dtype.kind == "f" else UNKNOWN
    return np.append(array, np.full(more, blank, array.dtype)) if more else array


def _time_on(clock: Clock, answers: ParsedAnswers) -> np.ndarray:
    if clock == "none":
        return np.full(len(answers.correct), np.nan)
    return np.require(answers.timing.order if clock == "order" else answers.timing.time, requirements="W")


def _add_options(options: pd.Index, tables: list[ParsedAnswers], listed_keys: Column | None) -> pd.Index:
    chosen = [answers for answers in tables if answers.option is not None and len(answers.option.values)]
    columns = [column for answers in chosen for column in (answers.option, answers.key, listed_keys) if column]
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
    spelling = spellings(frozenset().union(*stated), [*catalog.concepts.tolist(), *tree.ids])
    respelled = {names: frozenset(spelling[name] for name in names) for names in set(stated)}
    stated = [respelled[names] for names in stated]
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
