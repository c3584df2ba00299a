"""Read which concepts each question has: from lists in cells, from repeated rows, and from a subject tree."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...errors import InputError
from ..limits import MAX_CONCEPTS_PER_QUESTION
from ..log import UNKNOWN
from .columns import USUAL_NAMES, fitting, plain
from .tables import Column, Table, listed, matching, quoted

NO_SEPARATOR = "none"
ITEM = r"""-?\d+(?:\.\d+)?|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
LITERAL_LIST = rf"\[\s*(?:(?:{ITEM})\s*(?:[,;\s]\s*(?:{ITEM})\s*)*,?\s*)?\]"


@dataclass(frozen=True)
class Tree:
    """The parent of each concept that has one, and the names that go with their ids."""

    parents: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)

    @property
    def ids(self) -> list[str]:
        return [*self.parents, *self.parents.values(), *self.names]

    def lineage(self, concept: str) -> list[str]:
        """The concept and its ancestors. Where parents form a loop, it ends before the first repeat."""
        line = [concept]
        while line[-1] in self.parents and self.parents[line[-1]] not in line:
            line.append(self.parents[line[-1]])
        return line


@dataclass(frozen=True)
class ConceptLists:
    """A column of concepts, with each distinct cell split into its names."""

    column: Column
    lists: list[list[str]]
    separator: str | None

    def codes(self, rows: np.ndarray) -> np.ndarray:
        """Equal for rows that name the same concepts, and UNKNOWN for those that name none."""
        seen: dict[frozenset[str], int] = {frozenset(): UNKNOWN}
        codes = [seen.setdefault(frozenset(map(folded, names)), len(seen)) for names in self.lists]
        return self.column.spread(np.array(codes, np.int32), UNKNOWN)[rows]

    def by_question(self, question: Column) -> dict[str, set[str]]:
        """Every concept that any of a question's rows gives it."""
        cells, questions = self.column, question.values.to_pylist()
        pairs = pd.unique((question.codes.astype(np.int64) * len(self.lists) + cells.codes)[~cells.blank])
        found: dict[str, set[str]] = defaultdict(set)
        for code, cell in (divmod(pair, len(self.lists)) for pair in pairs.tolist()):
            found[questions[code]].update(self.lists[cell])
            if len(found[questions[code]]) > MAX_CONCEPTS_PER_QUESTION:
                raise InputError(
                    f"{cells.source}, column {quoted(cells.name)}: question {quoted(questions[code])} has more than "
                    f"the limit of {MAX_CONCEPTS_PER_QUESTION} concepts. Name another column with --concepts."
                )
        return found


def read_concept_lists(column: Column, separator: str | None) -> ConceptLists:
    return ConceptLists(column, [split_cell(cell, separator) for cell in column.values.to_pylist()], separator)


def folded(name: str) -> str:
    """What every spelling of a concept shares: any letter case, Unicode form or full stop, and `12.0` for `12`."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"^(\d+)\.0+$", r"\1", " ".join(text.split()).removesuffix("."))


def spellings(names: Iterable[str], known: list[str]) -> dict[str, str]:
    """One spelling for each name: the first that is known, or else the plainest, such as `Fractions`."""

    def oddness(name: str) -> tuple:
        return not unicodedata.is_normalized("NFKC", name), name.isupper(), len(name), name

    names = sorted(names, key=oddness)
    chosen = {folded(name): name for name in reversed([*known, *names])}
    return {name: chosen[folded(name)] for name in names}


def read_tree(table: Table) -> Tree:
    ids = fitting(table.names, ".*ids?") + fitting(table.names, USUAL_NAMES["concepts"] + "|name")
    parent_names = fitting(table.names, "parent.*")
    ids = [name for name in ids if name not in parent_names]
    titles = [name for name in fitting(table.names, ".*name|title") if name not in (*parent_names, *ids[:1])]
    names = (
        dict(zip(_texts(table.column(ids[0])), _texts(table.column(titles[0])), strict=True)) if ids and titles else {}
    )
    if not parent_names:
        return Tree(names=names)
    if not ids:
        raise InputError(f"{table.source} has no column of ids among {listed(table.names)}. Call it subject_id.")
    concepts, parents = (_texts(table.column(name)) for name in (ids[0], parent_names[0]))
    known = set(concepts) - {""}
    # A root's parent is blank or a word such as NULL, which turns the column's integers into floats in pandas.
    spelling = spellings(set(parents) - known, concepts)
    parents = [spelling.get(parent, parent) for parent in parents]
    tree = Tree({concept: parent for concept, parent in zip(concepts, parents, strict=True) if parent in known}, names)
    for concept in tree.parents:
        if (top := tree.lineage(concept)[-1]) in tree.parents and tree.parents[top] != top:
            raise InputError(f"{table.source}: {quoted(top)} is its own ancestor. Give a root a blank parent.")
    return tree


def _texts(column: Column) -> list[str]:
    return np.array([*column.values.to_pylist(), ""], object)[column.codes].tolist()


def choose_separator(column: Column) -> str | None:
    """What separates the concepts in a cell. `|` and `,` occur in names, so they need numbers or a plural heading.

    A space needs both.
    """
    cells = column.values.filter(~matching(column.values, r"\[.*\]"))
    for separator in ("~~", ";", "|", ","):
        mark = re.escape(separator)
        lists = cells.filter(matching(cells, f"(?s).*{mark}.*"))
        of_numbers = matching(lists, rf"\d+(\s*{mark}\s*\d+)+").all()
        if len(lists) and (separator in ("~~", ";") or of_numbers or plain(column.name).endswith("s")):
            return separator
    spaced = matching(cells, r"\d+( \d+)*").all() and matching(cells, ".* .*").any()
    return " " if spaced and plain(column.name).endswith("s") else None


def split_cell(cell: str, separator: str | None) -> list[str]:
    cell = cell.replace("\N{NO-BREAK SPACE}", " ")
    if separator == NO_SEPARATOR:
        return [cell]
    if re.fullmatch(LITERAL_LIST, cell):
        names = [_unquote(item) for item in re.findall(ITEM, cell)]
    elif separator is None and re.fullmatch(r"\[[^][]*\]", cell):
        names = re.split("[,;]", cell[1:-1])
    else:
        names = cell.split(separator) if separator else [cell]
    return [name.strip() for name in names if name.strip()]


def _unquote(item: str) -> str:
    with suppress(ValueError):
        if item[0] == '"':
            return json.loads(item, strict=False)
    return re.sub(r"\\(.)", r"\1", item[1:-1]) if item[0] in "'\"" else item
