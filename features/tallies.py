"""Sums over every student's earlier rows, which can go on from a summary of the rows before those."""

from typing import NamedTuple

import numpy as np

from ..data.log import UNKNOWN
from .arrays import lookup
from .context import Context


class Tally(NamedTuple):
    values: np.ndarray  # [rows, columns]
    keys: np.ndarray  # [rows] or [rows, slots]: small codes, such as questions

    def so_far(self, context: Context, summary: np.ndarray | None) -> np.ndarray:
        """For each row and slot, the sum over the earlier rows with its key. Those not `wanted` are in the summary."""
        sums = context.timeline.everybody.totals(self.values * context.wanted[:, None], self.keys)
        return sums if summary is None else sums + lookup(summary, self.keys)

    def summary(self, context: Context) -> np.ndarray:
        slots = self.keys.reshape(len(self.keys), -1)
        row, slot = np.nonzero((slots != UNKNOWN) & context.log.labelled[:, None])
        return np.column_stack([np.bincount(slots[row, slot], column[row], 1) for column in self.values.T])
