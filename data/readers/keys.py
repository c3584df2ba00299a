"""Keys that accept several options, and keys that differ between the versions of an exam."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from .columns import Recognised, fitting
from .tables import Column, Table, listed, matching

OtherKeys = dict[str, tuple[str, ...]]
"""By question id, the options that are right besides its key."""

VERSION_NAMES = "(key|test|exam|quiz)?(version|form)(id|no|number|code)?"
ALTERNATIVES = r"\pL(\s*[,;/|]\s*\pL)+|\d(\s*[,;|]\s*\d)+|\w{1,2}((\s*,\s*|\s+or\s+)\w{1,2})*\s+or\s+\w{1,2}|[a-e]{2,5}"
VERSIONED_SHARE = 0.25  # of the questions; fewer with two keys are corrections
STUDENTS_PER_VERSION = 3


def split_keys(question: Column, key: Column | None, chosen: Column | None) -> tuple[Column | None, OtherKeys]:
    """Each row's first key, and the others where a key such as `A or B` accepts several.

    Where students chose several options at once, `A,B` asks for both and stays whole.
    """
    if key is None or chosen is None or not (several := matching(key.values, ALTERNATIVES)).any():
        return key, {}
    labels, options = key.values.to_pylist(), chosen.values.to_pylist()
    picks_several = matching(chosen.values, ALTERNATIVES).any() or not matching(chosen.values, r"\w").any()
    accepted = {}
    for code in np.flatnonzero(several).tolist():
        words = re.split(r"(?i)\s+or\s+|\s*[,;/|]\s*", labels[code])
        if labels[code] not in options and (" or " in labels[code].lower() or not picks_several):
            labels[code], *others = (word.upper() for word in (words if len(words) > 1 else labels[code]))
            accepted[code] = tuple(others)
    rows = np.flatnonzero(np.isin(key.codes, list(accepted)))
    rows = rows[np.unique(question.codes[rows], return_index=True)[1]]
    other_keys = dict(zip(question.text(rows).to_pylist(), (accepted[code] for code in key.codes[rows]), strict=True))
    return key.respell(pa.array(labels, pa.string())), other_keys


def describe_other_keys(other_keys: OtherKeys) -> list[str]:
    return [f"The key accepts several options for {listed(other_keys)}."] if other_keys else []


def version_columns(
    table: Table, found: Recognised, student: Column, question: Column, key: Column | None
) -> list[str]:
    """The column that tells versions apart, if many questions have several keys and students share a few sets of them.

    Options shuffled for each student give as many sets as students, and leave the question the same.
    """
    if key is None:
        return []
    pairs = np.where(key.blank, -1, question.codes.astype(np.int64) * len(key.values) + key.codes)
    distinct = pd.unique(pairs)
    keys = np.bincount(distinct[distinct >= 0] // len(key.values), minlength=len(question.values))
    if (keys > 1).sum() < max(2, VERSIONED_SHARE * len(keys)):
        return []
    if named := fitting([name for name in table.names if name not in found.id_columns], VERSION_NAMES):
        return named[:1]
    rows = ~key.blank & (keys > 1)[question.codes]
    sets = np.zeros(len(student.values), np.uint64)
    np.add.at(sets, student.codes[rows], pd.util.hash_array(pairs[rows]))
    _, sharing = np.unique(sets[sets != 0], return_counts=True)
    return found.roles["key"] if 2 * sharing[sharing >= STUDENTS_PER_VERSION].sum() > sharing.sum() else []
