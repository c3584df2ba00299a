"""How the row's question goes for students who came to it the same way: after the same answers, or as many tries.

Platforms repeat a question after a mistake, or break it into steps, so the way there says much.
"""

import numpy as np
import pandas as pd

from ...data.log import UNKNOWN
from ..arrays import Columns, find_sorted, lookup
from ..context import Context
from ..family import Family
from ..rasch import Design, fit_effects

MOST_TRIES = 6


class Paths(Family):
    """By the calendar, the same keys are terms of the online model instead."""

    name = "paths"
    needs = ("forecast", "folds")
    in_baseline = ("*_effect",)

    def fit(self, context: Context) -> Columns:
        known = context.timeline.known
        tables: Columns = {}
        coded = {name: pd.factorize(keys[known], sort=True) for name, keys in path_keys(context).items()}
        designs = [Design.of(codes, len(keys)) for codes, keys in coded.values()]
        offset = context.easiness + context.tables["difficulty"]["ability"][context.log.student]
        effects, _, variances = fit_effects(context.log.correct[known], designs, offset[known], [0.3] * len(designs), 4)
        for (name, (codes, keys)), effect, variance in zip(coded.items(), effects, variances, strict=True):
            kept = np.bincount(codes) > 1
            tables |= {f"{name}.keys": keys[kept], f"{name}.effect": effect[kept], f"{name}.variance": variance[kept]}
        return tables

    def transform(self, context: Context) -> Columns:
        tables, columns = context.tables[self.name], {}
        for name, keys in path_keys(context).items():
            place = find_sorted(tables[f"{name}.keys"], keys)
            columns[f"{name}_effect"] = lookup(tables[f"{name}.effect"], place)
            columns[f"{name}_variance"] = lookup(tables[f"{name}.variance"], place, np.nan)
        return columns | {"effect": np.sum([v for name, v in columns.items() if name.endswith("effect")], axis=0)}


def path_keys(context: Context) -> Columns:
    """Hashes of the row's question with its failed tries so far, with the last answer, and with the last two."""
    log, timeline = context.log, context.timeline
    outcomes = lookup(log.correct, timeline.before(MOST_TRIES, log.question), UNKNOWN)
    tries = 2 * np.cumprod(outcomes == 0, axis=1).sum(axis=1) + (outcomes == 1).any(axis=1)
    last, before_last = lookup(2 * log.question + log.correct, timeline.before(2), UNKNOWN).T
    transition = _joined(log.question, last)
    return {"tries": _joined(log.question, tries), "transition": transition, "path": _joined(transition, before_last)}


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first.astype(np.int64) * 0x5851F42D4C957F2D + second + 1) & (2**63 - 1)
