"""Join new rows to a stored log, so that no answer stands in it twice and none is lost."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .codes import combined_codes, occurrence, pair_codes
from .limits import MAX_ROWS
from .log import UNKNOWN, AnswerLog
from .profile import SECOND, precision_of

LATER = 2.0**40
"""Where row order stands for time, a later file's rows count from here. That orders them, but identifies none."""

MAX_CORRECTIONS, MAX_CORRECTED_SHARE = 4, 0.1
"""A file that contradicts the stored outcomes more often than both of these holds new attempts."""

Both = tuple[np.ndarray, np.ndarray]
"""A value for each stored row, and one for each new row."""


class Merged(NamedTuple):
    log: AnswerLog  # with the new rows' catalog, and the stored rows first
    rows: np.ndarray  # the position in it of each new row
    has_copy: np.ndarray  # whether each new row replaces a stored one


def merge(stored: AnswerLog, new: AnswerLog, *, untimed_is_new: bool = False) -> tuple[AnswerLog, np.ndarray]:
    """One log with new's catalog, the stored rows first, and the position in it of each new row."""
    return merge_copies(stored, new, untimed_is_new)[:2]


def merge_copies(stored: AnswerLog, new: AnswerLog, untimed_is_new: bool) -> Merged:
    """A new row replaces at most one stored row of its student and question, its copy, and keeps from it whatever it
    lacks. Copies share an answer id or an exact moment. Without those, a row is a new attempt, unless a stored row
    awaits its outcome or the file restates the stored answers.

    With `untimed_is_new`, an unlabelled row with no time and no answer id is a future answer and has no copy.
    """
    related = pd.Index(pair_codes(stored)).isin(pair_codes(new))
    kept, copy = np.ones(len(stored), bool), np.full(len(new), UNKNOWN)
    if related.any():
        histories = np.flatnonzero(np.isin(stored.student, stored.student[related]))
        histories = histories[np.argsort(stored.time[histories], kind="stable")]
        copy = _Matching(stored.take(histories), new).find_copies(untimed_is_new)
        new = _completed(new, stored.take(histories[copy]), copy != UNKNOWN)
        kept[histories[copy[copy != UNKNOWN]]] = False
    log = _concatenate(stored if kept.all() else stored.take(kept), new)
    return Merged(log, kept.sum() + np.arange(len(new)), copy != UNKNOWN)


class _Matching:
    """Pairs new rows with their stored copies, by the surest evidence first."""

    def __init__(self, stored: AnswerLog, new: AnswerLog) -> None:
        self.stored, self.new = stored, new
        self.pairs = pair_codes(stored), pair_codes(new)
        self.once_only = not stored.catalog.has_retries and not _by_position(new).any()
        self.copy = np.full(len(new), UNKNOWN)
        self.free = np.ones(len(stored), bool)

    def find_copies(self, untimed_is_new: bool) -> np.ndarray:
        """Each new row's copy, or UNKNOWN."""
        stored, new = self.stored, self.new
        ids = stored.answer_id, new.answer_id
        self.match((ids[0] != 0, ids[1] != 0), ids)
        future = untimed_is_new & ~new.labelled & ~_timed(new) & (new.answer_id == 0)
        in_own_file = np.where(_by_position(new), new.time - LATER, new.time)
        asked_before = ~stored.labelled, ~new.labelled & ~(future & np.isnan(new.time))
        self.match(asked_before, ids, (stored.time, in_own_file))

        for old, fresh in _either_lacks(ids[0] != 0, ids[1] != 0):
            self.match_by_time((old & _timed(stored), fresh & _timed(new)))
            for old_too, fresh_too in _either_lacks(_timed(stored), _timed(new)):
                self.match_inexactly((old & old_too, fresh & fresh_too & ~future), [], None if self.once_only else [])
        return self.copy

    def match_by_time(self, rows: Both) -> None:
        """Times are compared at the coarser precision, since a spreadsheet may have dropped the seconds."""
        catalog, times = self.stored.catalog, (self.stored.time, self.new.time)
        if not catalog.counts_seconds:
            return self.match(rows, times)
        own = precision_of(self.new.time)
        unit = round(1000 * max(own, catalog.precision))
        ticks = np.round(times[0] * 1000) // unit, np.round(times[1] * 1000) // unit
        if unit <= 1000 * SECOND:
            return self.match(rows, ticks)
        if catalog.precision <= SECOND:
            self.match(rows, times)
        if own < catalog.precision:  # finer times than the stored ones are new, unless whole histories come again
            return self.match_inexactly(rows, [ticks], [])
        return self.match_inexactly(rows, [ticks], None if self.once_only else [ticks])

    def match_inexactly(self, rows: Both, columns: list[Both], period: list[Both] | None) -> None:
        """Match rows that agree in `columns`, as a retry would too.

        They are copies if the file restates all of their student's answers in that `period`. With None, for a log
        in which students answer a question only once, they need no such evidence.
        """
        old, fresh = rows
        self.match_restated(rows, columns, period)
        # An export may lack the rows that were only asked about.
        self.match_restated((old & self.stored.labelled, fresh & self.new.labelled), columns, period)
        self.match((old & ~self.stored.labelled, fresh), *columns)

    def match_restated(self, rows: Both, columns: list[Both], period: list[Both] | None) -> None:
        old, fresh = self.unmatched(rows)
        if not len(old) or not len(fresh):
            return
        old_cell, fresh_cell = _joint_codes(old, fresh, self.pairs, *columns)
        stored, new, cells = self.stored, self.new, len(old) + len(fresh)

        def outnumber(old_rows: np.ndarray, fresh_rows: np.ndarray) -> np.ndarray:
            """For each stored row, whether its cell has more of `old_rows` than of `fresh_rows`."""
            offered = np.bincount(fresh_cell, fresh_rows[fresh], cells)
            return (np.bincount(old_cell, old_rows[old], cells) > offered)[old_cell]

        restated = np.isin(old_cell, fresh_cell)
        if period is not None:
            scope = combined_codes(stored.student[old], *(values[old] for values, _ in period))
            lacking = outnumber(*rows) | outnumber(stored.labelled, new.labelled)
            restated = np.bincount(scope, lacking)[scope] == 0
        changed = outnumber(stored.correct == 1, new.correct != 0) | outnumber(stored.correct == 0, new.correct != 1)
        changed &= ~outnumber(*rows)
        compared, corrected = (len(np.unique(old_cell[restated & own])) for own in (stored.labelled[old], changed))
        if corrected <= max(MAX_CORRECTIONS, MAX_CORRECTED_SHARE * compared):
            self.pair_off(old[restated], fresh, old_cell[restated], fresh_cell)

    def match(self, rows: Both, *columns: Both) -> None:
        old, fresh = self.unmatched(rows)
        if len(old) and len(fresh):
            self.pair_off(old, fresh, *_joint_codes(old, fresh, self.pairs, *columns))

    def unmatched(self, rows: Both) -> Both:
        return np.flatnonzero(rows[0] & self.free), np.flatnonzero(rows[1] & (self.copy == UNKNOWN))

    def pair_off(self, old: np.ndarray, fresh: np.ndarray, old_codes: np.ndarray, fresh_codes: np.ndarray) -> None:
        """Among rows with equal codes, the first goes with the first and the second with the second."""
        old_keys, fresh_keys = (codes << 32 | occurrence(codes) for codes in (old_codes, fresh_codes))
        _, old_at, fresh_at = np.intersect1d(old_keys, fresh_keys, assume_unique=True, return_indices=True)
        self.copy[fresh[fresh_at]] = old[old_at]
        self.free[old[old_at]] = False


def _joint_codes(old: np.ndarray, fresh: np.ndarray, *columns: Both) -> Both:
    codes = combined_codes(*(np.concatenate([in_stored[old], in_new[fresh]]) for in_stored, in_new in columns))
    return codes[: len(old)], codes[len(old) :]


def _either_lacks(in_stored: np.ndarray, in_new: np.ndarray) -> list[Both]:
    return [(np.ones_like(in_stored), ~in_new), (~in_stored, in_new)]


def _timed(log: AnswerLog) -> np.ndarray:
    return ~np.isnan(log.time) & ~_by_position(log)


def _by_position(log: AnswerLog) -> np.ndarray:
    return (log.time >= LATER) & (log.time < LATER + MAX_ROWS) & (log.catalog.clock == "order")


def _completed(new: AnswerLog, copies: AnswerLog, has_copy: np.ndarray) -> AnswerLog:
    """The new rows with their gaps filled from their copies."""

    def filled(own: np.ndarray, copied: np.ndarray, allowed: np.ndarray = has_copy) -> np.ndarray:
        gap = np.isnan(own) if own.dtype.kind == "f" else own == (0 if own.dtype.kind == "u" else UNKNOWN)
        return np.where(gap & allowed, copied, own)

    # Half of a corrected outcome must not be completed with the other half of the old one.
    same_outcome = has_copy.copy()
    for own, copied in ((new.correct, copies.correct), (new.option, copies.option)):
        same_outcome &= (own == copied) | (own == UNKNOWN) | (copied == UNKNOWN)
    # The copy's time is the same or more exact, unless an answer id matched a corrected time.
    own_time = np.where(_timed(new), new.time, np.nan)
    take_time = has_copy & _timed(copies) & (~_timed(new) | ((copies.time > own_time) & (new.answer_id == 0)))
    return replace(
        new,
        correct=filled(new.correct, copies.correct, same_outcome),
        option=filled(new.option, copies.option, same_outcome),
        key=filled(new.key, copies.key, same_outcome),
        time=np.where(take_time, copies.time, new.time),
        answer_id=filled(new.answer_id, copies.answer_id),
        categories={name: filled(own, copies.categories[name]) for name, own in new.categories.items()},
        numbers={name: filled(own, copies.numbers[name]) for name, own in new.numbers.items()},
    )


def _concatenate(first: AnswerLog, second: AnswerLog) -> AnswerLog:
    def joined(a: np.ndarray | dict, b: np.ndarray | dict) -> np.ndarray | dict:
        return {name: joined(a[name], b[name]) for name in b} if isinstance(b, dict) else np.concatenate([a, b])

    columns: dict = {name: joined(getattr(first, name), own) for name, own in vars(second).items() if name != "catalog"}
    return replace(second, **columns)
