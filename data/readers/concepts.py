"""Read which concepts each question has: from lists in cells, from repeated rows, and from a subject tree."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...errors import InputError
from ..limits import MAX_CONCEPTS_PER_QUESTION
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

    def lineage(self, concept: str) -> list[str]:
        """The concept and its ancestors. Where parents form a loop, it ends before the first repeat."""
        line = [concept]
        while line[-1] in self.parents and self.parents[line[-1]] not in line:
            line.append(self.parents[line[-1]])
        return line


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
    parents = [parent if parent in known else parent.removesuffix(".0") for parent in parents]
    tree = Tree({concept: parent for concept, parent in zip(concepts, parents, strict=True) if parent in known}, names)
    for concept in tree.parents:
        if (top := tree.lineage(concept)[-1]) in tree.parents and tree.parents[top] != top:
            raise InputError(f"{table.source}: {quoted(top)} is its own ancestor. Give a root a blank parent.")
    return tree


def _texts(column: Column) -> list[str]:
    return np.array([*column.values.to_pylist(), ""], object)[column.codes].tolist()


def choose_separator(column: Column) -> str | None:
    """What separates the concepts in a cell. `|` and `,` occur in names, so they need numbers or a plural heading."""
    cells = column.values.filter(~matching(column.values, r"\[.*\]"))
    for separator in ("~~", ";", "|", ","):
        mark = re.escape(separator)
        lists = cells.filter(matching(cells, f"(?s).*{mark}.*"))
        of_numbers = matching(lists, rf"\d+(\s*{mark}\s*\d+)+").all()
        if len(lists) and (separator in ("~~", ";") or of_numbers or plain(column.name).endswith("s")):
            return separator
    return None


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


def concepts_by_question(question: Column, cells: Column, separator: str | None) -> dict[str, set[str]]:
    """Every concept that any of a question's rows gives it."""
    lists = [split_cell(cell, separator) for cell in cells.values.to_pylist()]
    questions = question.values.to_pylist()
    pairs = pd.unique((question.codes.astype(np.int64) * len(lists) + cells.codes)[~cells.blank])
    found: dict[str, set[str]] = defaultdict(set)
    for code, cell in (divmod(pair, len(lists)) for pair in pairs.tolist()):
        found[questions[code]].update(lists[cell])
        if len(found[questions[code]]) > MAX_CONCEPTS_PER_QUESTION:
            raise InputError(
                f"{cells.source}, column {quoted(cells.name)}: question {quoted(questions[code])} has more than the "
                f"limit of {MAX_CONCEPTS_PER_QUESTION} concepts. Name another column with --concepts."
            )
    return found
