"""Read when each answer was given, and decide what kind of clock that is."""

from dataclasses import dataclass

import numpy as np

from ..log import Clock
from . import cells, dates
from .columns import plain
from .schema import DateOrder, ElapsedUnit, Schema
from .tables import Column, Conventions

PER_SECOND = {"s": 1, "ms": 1000}
SHORTEST_PAUSE = 5  # a smaller usual step is a counter's


@dataclass(frozen=True)
class Timing:
    """When each row was answered, as far as its table says. What it does not say is NaN."""

    clock: Clock
    time: np.ndarray
    order: np.ndarray
    date_order: DateOrder | None = None
    elapsed_unit: ElapsedUnit | None = None


def read_timing(
    student: Column, column: dict[str, Column], schema: Schema, layout: Conventions, clock: Clock | None
) -> Timing:
    """`column` is by role. `clock` is that of the training data, if this is a later file."""
    order = nothing = np.broadcast_to(np.nan, len(student.codes))
    if "order" in column:
        order = cells.read_numbers(column["order"], "Name a column of dates with --time, or pass this one to --ignore.")
    untimed = Timing("none" if np.isnan(order).all() else "order", nothing, order)
    if "time" not in column or not len((time := cells.without_missing(column["time"])).values):
        return untimed

    unit = schema.elapsed_unit or layout.elapsed_unit
    if unit is None and (dated := _read_dates(time, order, schema.date_order or layout.date_order)):
        useless = clock is None and untimed.clock == "order" and _same_for_each_student(student, dated.time)
        return untimed if useless else dated
    everything = np.ones(len(time.values), bool)
    if clock == "time":
        time.refuse(everything, "is not a date or an epoch time, as the training data's times were.")
    # Small numbers count from some start of their own, or else they say how long each answer took.
    if unit is None and "timestamp" not in plain(time.name) and time.name != schema.time:
        time.refuse(
            everything,
            "is not a date or an epoch time. If the column puts answers in order, name it with --order. "
            "If it is the time taken, pass it to --ignore.",
        )
    numbers = cells.read_numbers(time, "These times count from each student's own start.")
    if unit := unit or _elapsed_unit(student, numbers):
        return Timing("elapsed", (numbers / PER_SECOND[unit]).round(3), order, elapsed_unit=unit)
    return untimed if untimed.clock == "order" else Timing("order", nothing, numbers)


def _read_dates(time: Column, order: np.ndarray, date_order: DateOrder | None) -> Timing | None:
    if dates.holds_numbers(time):
        epochs = dates.epoch_values(time)
        return None if epochs is None else Timing("time", time.spread(epochs, np.nan), order)
    date_order = dates.choose_date_order(time, date_order)
    seconds = dates.date_values(time.values, date_order)
    time.refuse(np.isnan(seconds), "is not a date. Write it as 2024-01-31 14:30, or pass the column to --ignore.")
    return Timing("time", time.spread(seconds, np.nan), order, date_order)


def _same_for_each_student(student: Column, time: np.ndarray) -> bool:
    return not (time > _starts(student, time)[student.codes]).any()


def _starts(student: Column, time: np.ndarray) -> np.ndarray:
    starts = np.full(len(student.values), np.inf)
    np.fmin.at(starts, student.codes, time)
    return starts


def _elapsed_unit(student: Column, numbers: np.ndarray) -> ElapsedUnit | None:
    """The unit of times that start at 0 for most students. None for a counter, whose steps are small or even."""
    if (_starts(student, numbers) == 0).mean() < 0.5:
        return None
    rows = np.flatnonzero(student.codes < 1000)  # these students are evidence enough
    rows = rows[np.lexsort((numbers[rows], student.codes[rows]))]
    steps = np.diff(numbers[rows])[np.diff(student.codes[rows]) == 0]
    steps = steps[steps > 0]
    if not len(steps) or np.median(steps) < SHORTEST_PAUSE:
        return None
    if np.median(steps) >= PER_SECOND["ms"]:
        return "ms"
    return "s" if (steps == steps.min()).mean() < 0.5 else None
