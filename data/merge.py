"""Join new rows to a stored log, so that no answer stands in it twice."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from .codes import combined_codes, occurrence, pair_codes
from .limits import MAX_ROWS
from .log import UNKNOWN, AnswerLog
from .readers.dates import DAY

LATER = 2.0**40
"""Where row order stands for time, a later file's rows count from here. That orders them, but identifies none."""

Rule = tuple[np.ndarray, np.ndarray, list[tuple[np.ndarray, np.ndarray]]]
"""The stored rows and the new rows that it applies to, and their columns that must agree."""


def merge(stored: AnswerLog, new: AnswerLog, *, untimed_is_new: bool = False) -> tuple[AnswerLog, np.ndarray]:
    """One log with new's catalog, the stored rows first, and the position in it of each new row.

    A new row replaces its stored copy, and keeps from it whatever it lacks. Two rows of one student and question
    are copies unless both have an answer id and those differ, or, failing that, both have a time and those differ.
    Where several stored rows could be a row's copy, all of them go, since any one might give its label away.

    With `untimed_is_new`, an unlabelled row with no time and no answer id is a future answer and has no copy.
    """
    related = np.flatnonzero(pd.Index(pair_codes(stored)).isin(pair_codes(new)))
    kept = np.ones(len(stored), bool)
    if len(related):
        related = related[np.argsort(stored.time[related], kind="stable")]
        candidates = stored.take(related)
        copy, superseded = _find_copies(candidates, new, untimed_is_new)
        new = _completed(new, candidates.take(copy), copy != UNKNOWN)
        kept[related[superseded]] = False
    return _concatenate(stored if kept.all() else stored.take(kept), new), kept.sum() + np.arange(len(new))


def _find_copies(stored: AnswerLog, new: AnswerLog, untimed_is_new: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each new row's copy or UNKNOWN, and which stored rows are a copy or might be one."""
    copy = np.full(len(new), UNKNOWN)
    future = untimed_is_new & ~new.labelled & ~_timed(new) & (new.answer_id == 0)
    searching = ~(future & np.isnan(new.time))
    free = np.ones(len(stored), bool)
    superseded = np.zeros(len(stored), bool)
    pairs = pair_codes(stored), pair_codes(new)
    for stored_rows, new_rows, columns in _rules(stored, new, future):
        old, fresh = np.flatnonzero(stored_rows & free), np.flatnonzero(new_rows & searching)
        if not len(old) or not len(fresh):
            continue
        codes = combined_codes(*(np.concatenate([a[old], b[fresh]]) for a, b in [pairs, *columns]))
        old_codes, fresh_codes = codes[: len(old)], codes[len(old) :]
        superseded[old[np.isin(old_codes, fresh_codes)]] = True
        # Among rows that look alike, the first goes with the first and the second with the second.
        old_keys, fresh_keys = (part * len(codes) + occurrence(part) for part in (old_codes, fresh_codes))
        _, old_at, fresh_at = np.intersect1d(old_keys, fresh_keys, assume_unique=True, return_indices=True)
        copy[fresh[fresh_at]] = old[old_at]
        free[old[old_at]] = searching[fresh[fresh_at]] = False
    return copy, superseded


def _rules(stored: AnswerLog, new: AnswerLog, future: np.ndarray) -> Iterator[Rule]:
    """The ways to recognise a copy, surest first."""
    ids = stored.answer_id, new.answer_id
    yield stored.answer_id != 0, new.answer_id != 0, [ids]
    in_own_file = np.where(_by_position(new), new.time - LATER, new.time)
    yield ~stored.labelled, ~new.labelled, [ids, (stored.time, in_own_file)]  # a row that was asked about before

    def either_lacks(in_stored: np.ndarray, in_new: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.ones_like(in_stored), ~in_new), (~in_stored, in_new)]

    without_ids = either_lacks(stored.answer_id != 0, new.answer_id != 0)
    times = _comparable_times(stored, new)
    for old, fresh in without_ids:
        yield old & _timed(stored), fresh & _timed(new), [times]
    for (old, fresh), (old_too, fresh_too) in product(without_ids, either_lacks(_timed(stored), _timed(new))):
        yield old & old_too, fresh & fresh_too & ~future, []


def _timed(log: AnswerLog) -> np.ndarray:
    return ~np.isnan(log.time) & ~_by_position(log)


def _by_position(log: AnswerLog) -> np.ndarray:
    return (log.time >= LATER) & (log.time < LATER + MAX_ROWS) & (log.catalog.clock == "order")


def _comparable_times(stored: AnswerLog, new: AnswerLog) -> tuple[np.ndarray, np.ndarray]:
    """Both times at the coarser precision, since a file that passed through a spreadsheet may have lost its seconds."""
    if new.catalog.clock == "time":
        for unit, logs in ((DAY, [new]), (60, [stored, new]), (1, [stored, new])):
            if any(not np.nan_to_num(log.time % unit).any() for log in logs):
                return stored.time // unit, new.time // unit
    return stored.time, new.time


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
