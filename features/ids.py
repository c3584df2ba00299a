"""The categorical features: the recipe's ids, the student's traits and the user's extra categories."""

import re

import numpy as np

from ..data.log import UNKNOWN, AnswerLog, Catalog
from .arrays import Columns, lookup

FINE = ("student", "question", "group", "quiz", "scheme", "subject")
USUAL_IDS = re.compile("|".join((*FINE, "gender", "premium", r"subject_level_\d+")))


def id_sizes(log: AnswerLog) -> dict[str, int]:
    """How many values each has."""
    catalog = log.catalog
    sizes = {"student": len(catalog.students), "question": len(catalog.questions)}
    if len(catalog.concepts):
        sizes |= dict.fromkeys(("subject", *_levels(catalog)), len(catalog.concepts))
    return sizes | {name: len(catalog.values[name]) for name in (*catalog.traits, *log.categories)}


def id_columns(log: AnswerLog, names: list[str]) -> Columns:
    catalog = log.catalog
    columns = {"student": log.student, "question": log.question} | log.categories
    columns |= {name: trait[log.student] for name, trait in catalog.traits.items() if name in names}
    if any(map(is_subject, names)):
        concepts, rows = catalog.question_concepts[log.question], np.arange(len(log))
        columns["subject"] = concepts[rows, ((concepts != UNKNOWN).sum(axis=1) - 1).clip(0)]
        levels = lookup(catalog.concept_level, concepts, UNKNOWN)
        for level, name in enumerate(_levels(catalog)):
            matches = levels == level
            columns[name] = np.where(matches.any(axis=1), concepts[rows, matches.argmax(axis=1)], UNKNOWN)
    return {name: columns[name] for name in names}


def is_subject(name: str) -> bool:
    return name == "subject" or name.startswith("subject_level_")


def is_fine(name: str, catalog: Catalog) -> bool:
    """Whether an id singles out so few students or questions that a model could learn their totals."""
    return name in (*FINE, *_levels(catalog)[-1:])


def _levels(catalog: Catalog) -> list[str]:
    """A column for each level of the subject tree, if there is one."""
    depth = int(catalog.concept_level.max(initial=0))
    return [f"subject_level_{level}" for level in range(depth + 1)] if depth else []
