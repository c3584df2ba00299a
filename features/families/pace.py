"""The pauses around a row, against what is usual for the question and the student."""

import numpy as np

from ...data.timeline import SITTING_BREAK
from ..arrays import Columns, lookup
from ..context import Context
from ..family import Family
from .duration import log_time_taken
from .habits import habit_columns


class Pace(Family):
    name = "pace"
    needs = ("time",)
    uses = ("difficulty", "duration")
    reads_labels = ("*_over_right", "*_effect", "same_pace")
    of_answer = ("slowness", "scaled_after")

    def transform(self, context: Context) -> Columns:
        timeline = context.timeline
        slowness = log_time_taken(timeline.gap) - context["duration"]["_usual"]
        total, count = timeline.totals(np.column_stack([np.nan_to_num(slowness), ~np.isnan(slowness)])).T
        previous = timeline.neighbour(-1)
        columns = {
            "usual_slowness": total / (count + 1),
            "slowness_before": lookup(slowness, previous, np.nan),
            "gap_before": np.log1p(lookup(timeline.gap, previous, np.nan)),
        }
        return columns | (_so_far if timeline.forecasts else _around)(context, slowness)


def _so_far(context: Context, slowness: np.ndarray) -> Columns:
    """A forecast knows the pause before its sitting, and how long the earlier answers took."""
    timeline, recent = context.timeline, lookup(slowness, context.timeline.before(5), np.nan)
    previous = timeline.neighbour(-1)
    return {
        "pause": np.log1p(np.where(timeline.gap >= SITTING_BREAK, timeline.gap, 0)),
        "recent_slowness": np.nansum(recent, axis=1) / (np.isfinite(recent).sum(axis=1) + 1),
        "sitting_length": np.log1p((lookup(context.log.time, previous, np.nan) - timeline.moment).clip(0)),
    }


def _around(context: Context, slowness: np.ndarray) -> Columns:
    timeline, log, residual, duration = context.timeline, context.log, context.residual, context["duration"]

    def of_neighbour(values: np.ndarray, shift: int) -> np.ndarray:
        return lookup(values, timeline.neighbour(shift), np.nan)

    # The pause after an answer holds the time spent on its feedback, beside the time that the next question takes.
    gap_after = of_neighbour(log.time, 1) - log.time
    after = log_time_taken(gap_after) - of_neighbour(duration["_usual"], 1)
    near = np.column_stack([slowness, *(of_neighbour(slowness, shift) for shift in (-4, -3, -2, -1, 2, 3, 4, 5))])
    columns = habit_columns(timeline, "slowness", slowness, residual) | {
        "date": timeline.moment / 86_400,
        "slowness": slowness,
        "gap_after": np.log1p(gap_after),
        "slowness_after": after,
        "gap_two_after": np.log1p(of_neighbour(timeline.gap, 2)),
        "slowness_two_after": of_neighbour(slowness, 2),
        "scaled_after": after / of_neighbour(duration["_deviation"], 1),
        "local_after": after - np.nansum(near, axis=1) / (np.isfinite(near).sum(axis=1) + 1),
    }
    columns["extra_after"] = np.arcsinh(gap_after * (1 - np.exp(columns["usual_slowness"] - after)) / 10)
    columns |= habit_columns(timeline, "after", columns["scaled_after"], residual)
    for shift in (-5, 5):
        columns[f"span_{shift}"] = np.log1p(abs(of_neighbour(log.time, shift) - log.time))
    # Rows whose time taken is like this row's: a student who rushes may be guessing, or may know it cold.
    band = np.where(np.isnan(slowness), 5, np.digitize(slowness, [-1.2, -0.5, 0.2, 0.9]))
    total, count = timeline.totals(np.column_stack([residual, log.labelled]), band).T
    return columns | {"same_pace": total / (count + 4)}
