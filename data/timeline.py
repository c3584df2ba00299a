"""What each row may see. Features and models read other rows through this module alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numba import njit

from .log import UNKNOWN, AnswerLog

Mode = Literal["fill", "forecast"]

SITTING_BREAK = 30 * 60
"""A pause of this many seconds ends a sitting."""


class Windows(NamedTuple):
    """Stretches of a student's rows (`start:stop`), each with the labelled rows that serve it (`known[low:high]`)."""

    start: np.ndarray
    stop: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Timeline:
    """A log in `timeline_order`, with the rule for what a row sees.

    Row i sees the rows j != i of its student with j < horizon[i] and present[j].
    In `fill` mode those are all the student's other rows; in `forecast` mode, the strictly earlier labelled ones.
    """

    log: AnswerLog
    mode: Mode
    asked: np.ndarray | None = None  # a mask of unlabelled rows that may never be set, so that no other row sees them

    def __len__(self) -> int:
        return len(self.log)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.log.take(rows), self.mode, None if self.asked is None else self.asked[rows])

    def hide(self, rows: np.ndarray) -> Self:
        return replace(self, log=self.log.hide(rows))

    @property
    def forecasts(self) -> bool:
        return self.mode == "forecast"

    @property
    def ordered(self) -> bool:
        return self.log.catalog.clock != "none"

    @property
    def by_calendar(self) -> bool:
        """Whether this is a forecast on a shared clock, so that a row sees every student's earlier answers."""
        return self.forecasts and self.log.catalog.clock == "time"

    @property
    def has_classmates(self) -> bool:
        """Without a shared clock, a forecast cannot tell which classmates came first."""
        return "group" in self.log.categories and (self.by_calendar or not self.forecasts)

    @cached_property
    def everybody(self) -> "Pool":
        """All students as one."""
        return Pool.of(self, np.zeros_like(self.log.student))

    @cached_property
    def classes(self) -> "Pool":
        return Pool.of(self, self.log.categories["group"])

    @cached_property
    def members(self) -> "Pool":
        """Each student's rows in each of their classes."""
        return Pool.of(self, self.log.student.astype(np.int64) << 32 | self.log.categories["group"] + 1)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each student's first row, and then the length of the log."""
        return np.append(np.flatnonzero(changes(self.log.student)), len(self))

    @cached_property
    def first(self) -> np.ndarray:
        """For each row, its student's first row."""
        return np.repeat(self.bounds[:-1], np.diff(self.bounds))

    @cached_property
    def earlier(self) -> np.ndarray:
        """For each row, the end of the visible rows that come before it."""
        rows = np.arange(len(self))
        if not self.forecasts:
            return rows
        moves_on = changes(self.log.student) | changes(np.nan_to_num(self.log.time, nan=np.inf))
        return np.maximum.accumulate(np.where(moves_on, rows, 0))

    @cached_property
    def horizon(self) -> np.ndarray:
        return self.earlier if self.forecasts else np.repeat(self.bounds[1:], np.diff(self.bounds))

    @cached_property
    def present(self) -> np.ndarray:
        if self.forecasts:
            return self.log.labelled
        return np.ones(len(self), bool) if self.asked is None else ~self.asked

    @cached_property
    def known(self) -> np.ndarray:
        """The positions of the labelled rows."""
        return np.flatnonzero(self.log.labelled)

    @cached_property
    def step(self) -> np.ndarray:
        """How many visible rows come before each row; NaN if the log has no order."""
        if not self.ordered:
            return np.full(len(self), np.nan)
        count = self._visible[1]
        between = ~self.present & (not self.forecasts)  # it has no place of its own among the rows that it sees
        return count[self.earlier] - count[self.first] - 0.5 * between

    @cached_property
    def gap(self) -> np.ndarray:
        """The seconds since the row before. A forecast may use its own gap only if that ends a sitting."""
        if not self.log.catalog.counts_seconds:
            return np.full(len(self), np.nan)
        previous = self.neighbour(-1)
        return np.where(previous == UNKNOWN, np.nan, self.log.time - self.log.time[previous])

    def neighbour(self, shift: int) -> np.ndarray:
        """The row that each row sees `shift` places later, or earlier if that is negative; or UNKNOWN."""
        visible, count = self._visible
        place = count[self.earlier] + shift if shift < 0 else count[1:] + shift - 1
        inside = (place >= count[self.first]) & (place < count[self.horizon])
        return visible[np.where(inside, place, UNKNOWN)]

    @cached_property
    def _visible(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the present rows and then UNKNOWN; and how many lie before each position."""
        return np.append(np.flatnonzero(self.present), UNKNOWN), np.append(0, np.cumsum(self.present))

    @cached_property
    def moment(self) -> np.ndarray:
        """The time that a row may know for itself; NaN without a clock.

        A forecast knows only when its sitting began: the exact time would tell how long the answer took.
        """
        if not self.log.catalog.counts_seconds:
            return np.full(len(self), np.nan)
        time = self.log.time
        if not self.forecasts:
            return time
        previous = self.neighbour(-1)
        opens = (previous == UNKNOWN) | (time - time[previous] >= SITTING_BREAK)
        opener = np.maximum.accumulate(np.where(opens & self.present, np.arange(len(self)), 0))
        return np.where(opens, time, time[opener[previous]])

    def history_length(self, rows: np.ndarray) -> np.ndarray:
        """How many labelled rows each of `rows` sees."""
        first, stop = (np.searchsorted(self.known, edge[rows]) for edge in (self.first, self.horizon))
        return stop - first - (self.log.labelled[rows] & (not self.forecasts))

    def totals(self, values: np.ndarray, keys: np.ndarray | None = None, past_only: bool = False) -> np.ndarray:
        """Sum `values` [rows, columns] over the rows that each row sees.

        With `keys` [rows] only rows with the same key count. With `keys` [rows, slots] the result has one sum for
        each slot. An UNKNOWN key matches nothing.
        """
        slots = np.zeros((len(self), 1), np.int64) if keys is None else as_slots(keys)
        # On this grid sums are exact, so taking a row's own value out again leaves no trace of it.
        exact = np.round(values.astype(float) * self.present[:, None] * 2.0**24) / 2.0**24
        sums = _totals(self.bounds, self.earlier if past_only else self.horizon, slots, np.ascontiguousarray(exact))
        return sums if keys is not None and keys.ndim == 2 else sums[:, 0]

    def before(self, depth: int, keys: np.ndarray | None = None, usable: np.ndarray | None = None) -> np.ndarray:
        """The nearest `depth` labelled rows before each row, or UNKNOWN: `usable` ones, with the same key."""
        slots = np.zeros(len(self), np.int64) if keys is None else keys.astype(np.int64)
        return _nearest(
            self.bounds, self.earlier, slots, self.log.labelled & (True if usable is None else usable), depth
        )

    def after(self, depth: int, keys: np.ndarray | None = None) -> np.ndarray:
        """The mirror image of `before`. A forecast sees nothing there."""
        if self.forecasts:
            return np.full((len(self), depth), UNKNOWN)
        mirrored = self.take(slice(None, None, -1)).before(depth, None if keys is None else keys[::-1])[::-1]
        return np.where(mirrored == UNKNOWN, UNKNOWN, len(self) - 1 - mirrored)

    def find(self, questions: np.ndarray) -> np.ndarray:
        """For `questions` [rows, slots], the last row on each that the row sees, or UNKNOWN. None may be its own."""
        size = len(self.log.catalog.questions)
        return _find(
            self.bounds, self.horizon, self.present, self.log.question.astype(np.int64), as_slots(questions), size
        )

    def windows(self, size: int, margin: int | None = None) -> Windows:
        """Cut each history into blocks of `size` labelled rows, each served by `margin` more on both sides.

        The cuts depend on earlier labelled rows alone, so later rows cannot move a forecast's window.
        """
        count = np.append(0, np.cumsum(self.log.labelled))
        origin, margin = count[self.first], size // 2 if margin is None else margin
        block = (count[self.earlier] - origin) // size
        rows = np.arange(len(self))
        block_start = np.maximum.accumulate(np.where(changes(self.log.student) | changes(block), rows, 0))
        start = np.flatnonzero((rows - block_start) % (2 * size) == 0)  # many rows to predict are split up too
        stop = np.append(start[1:], len(self))
        low = origin[start] + block[start] * size
        high = np.minimum(low + size + margin, count[self.horizon[stop - 1]])
        return Windows(start, stop, np.maximum(low - margin, origin[start]), high)

    def chunks(self, rows: int) -> Iterator[slice]:
        """Runs of whole students, of about `rows` rows each."""
        cuts = np.unique(np.append(self.first[::rows], len(self)))
        return map(slice, cuts[:-1], cuts[1:])


class Pool(NamedTuple):
    """Several students' rows as the history of one. Its methods take and give arrays in the first timeline's order."""

    timeline: Timeline
    order: np.ndarray
    place: np.ndarray  # the inverse of `order`

    @classmethod
    def of(cls, timeline: Timeline, owner: np.ndarray) -> "Pool":
        order = np.lexsort((timeline.log.time, owner)) if timeline.forecasts else np.argsort(owner, kind="stable")
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        return cls(replace(timeline, log=replace(timeline.log, student=owner)).take(order), order, place)

    def restore_order(self, values: np.ndarray) -> np.ndarray:
        return values[self.place]

    def totals(self, values: np.ndarray, keys: np.ndarray | None = None) -> np.ndarray:
        return self.timeline.totals(values[self.order], None if keys is None else keys[self.order])[self.place]

    def before(self, depth: int, keys: np.ndarray, usable: np.ndarray) -> np.ndarray:
        nearest = self.timeline.before(depth, keys[self.order], usable[self.order])[self.place]
        return np.where(nearest == UNKNOWN, UNKNOWN, self.order[nearest])


def changes(values: np.ndarray) -> np.ndarray:
    """True at the first element, and wherever an element differs from the one before."""
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def as_slots(keys: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(keys if keys.ndim == 2 else keys[:, None], dtype=np.int64)


@njit(cache=True, nogil=True)
def _totals(bounds: np.ndarray, horizon: np.ndarray, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    width = values.shape[1]
    running = np.zeros((keys.max() + 2, width))  # the spare last row takes UNKNOWN keys
    sums = np.zeros((len(keys), keys.shape[1], width), np.float32)
    for student in range(len(bounds) - 1):
        added = bounds[student]
        for row in range(bounds[student], bounds[student + 1]):
            while added < horizon[row]:
                for key in keys[added]:
                    for column in range(width):
                        running[key, column] += values[added, column]
                added += 1
            for slot, key in enumerate(keys[row]):
                if key != UNKNOWN:
                    for column in range(width):
                        sums[row, slot, column] = running[key, column] - (row < added) * values[row, column]
        for row in range(bounds[student], added):
            for key in keys[row]:
                running[key] = 0.0
    return sums


@njit(cache=True, nogil=True)
def _nearest(bounds: np.ndarray, earlier: np.ndarray, keys: np.ndarray, usable: np.ndarray, depth: int) -> np.ndarray:
    latest = np.full(keys.max() + 2, UNKNOWN)
    link = np.full(len(keys), UNKNOWN)  # from a usable row to the one before it with the same key
    nearest = np.full((len(keys), depth), UNKNOWN)
    for student in range(len(bounds) - 1):
        added = bounds[student]
        for row in range(bounds[student], bounds[student + 1]):
            while added < earlier[row]:
                if usable[added] and keys[added] != UNKNOWN:
                    link[added] = latest[keys[added]]
                    latest[keys[added]] = added
                added += 1
            other = latest[keys[row]]
            for place in range(depth):
                if other < bounds[student]:
                    break
                nearest[row, place] = other
                other = link[other]
    return nearest


@njit(cache=True, nogil=True)
def _find(
    bounds: np.ndarray, horizon: np.ndarray, present: np.ndarray, keys: np.ndarray, wanted: np.ndarray, size: int
) -> np.ndarray:
    latest = np.full(size + 1, UNKNOWN)
    found = np.full(wanted.shape, UNKNOWN)
    for student in range(len(bounds) - 1):
        added = bounds[student]
        for row in range(bounds[student], bounds[student + 1]):
            while added < horizon[row]:
                if present[added]:
                    latest[keys[added]] = added
                added += 1
            for slot, key in enumerate(wanted[row]):
                if latest[key] >= bounds[student]:
                    found[row, slot] = latest[key]
    return found
