"""How long the row's question usually takes, on a log scale. No label is read."""

import numpy as np

from ...data.timeline import SITTING_BREAK
from ..arrays import Columns, lookup, single
from ..context import Context
from ..family import Family
from ..tallies import Tally

STRENGTH = 3
"""The usual time over all questions counts as this many answers."""


class Duration(Family):
    name = "duration"
    needs = ("time", "folds")
    uses = reads_labels = ()

    def fit_unlabelled(self, context: Context) -> Columns:
        taken, size = log_time_taken(context.timeline.gap), len(context.log.catalog.questions)
        question, taken = context.log.question[~np.isnan(taken)], taken[~np.isnan(taken)]

        def mean(values: np.ndarray) -> np.ndarray:
            overall = values.sum() / max(len(values), 1)
            return (np.bincount(question, values, size) + STRENGTH * overall) / (
                np.bincount(question, None, size) + STRENGTH
            )

        usual = mean(taken)
        return single({"usual": usual, "deviation": np.sqrt(mean((taken - usual[question]) ** 2) + 0.01)})

    def transform(self, context: Context) -> Columns:
        return {
            f"_{name}": lookup(table, context.log.question, np.nan) for name, table in context.tables[self.name].items()
        }


class OnlineDuration(Family):
    name = "duration"
    needs = ("calendar",)
    scope = "everybody"
    uses = reads_labels = ()

    def transform(self, context: Context) -> Columns:
        tables, tallies = context.tables[self.name], self._tallies(context).items()
        (total, count), (overall, answers) = (tally.so_far(context, tables.get(name)).T for name, tally in tallies)
        usual = ((total + STRENGTH * overall / answers.clip(1)) / (count + STRENGTH)).astype(float).round(3)
        return {"usual": usual, "_usual": usual}

    def summarise(self, context: Context) -> Columns:
        return {name: tally.summary(context) for name, tally in self._tallies(context).items()}

    def _tallies(self, context: Context) -> dict[str, Tally]:
        question, taken = context.log.question, log_time_taken(context.timeline.gap)
        values = np.column_stack([np.nan_to_num(taken), ~np.isnan(taken)])
        return {"question": Tally(values, question), "overall": Tally(values, np.zeros_like(question))}


def log_time_taken(seconds: np.ndarray) -> np.ndarray:
    """A pause that ends a sitting is no time taken."""
    return np.log1p(np.where(seconds < SITTING_BREAK, seconds, np.nan))
