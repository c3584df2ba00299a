"""Judging predictions: side by side, with intervals, and for the answers on which models tend to fail."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..data.log import AnswerLog
from ..data.timeline import SITTING_BREAK, Timeline
from ..models.base import Outcomes
from .metrics import Scores, calibration_curve, cluster_bootstrap, row_losses, score
from .predictor import Probabilities

FEWEST_STUDENTS = 5
"""Resampling fewer would give intervals that are far too narrow."""
MOST_WEEKS = 16
"""A longer stretch is scored by the month."""

ALL = "all answers"
COLUMNS = ["answers", "students", "share_right", "mean_prediction"]
COLUMNS += ["log_loss", "low", "high", "difference", "difference_low", "difference_high"]


class Breakdown(NamedTuple):
    """Of right or wrong. A `difference` is a model's log loss less `final`'s, on the same answers and resamples."""

    subsets: pd.DataFrame  # COLUMNS, by subset and model
    periods: pd.DataFrame  # COLUMNS, by week or month and model; empty without dates
    calibration: pd.DataFrame  # the calibration curve, by model and band

    def to_json(self) -> dict[str, Any]:
        return {
            name: json.loads(table.reset_index().to_json(orient="records")) for name, table in self._asdict().items()
        }

    @classmethod
    def from_json(cls, tables: dict[str, Any]) -> Self:
        subsets, periods = (_table(tables[f"{name}s"], name) for name in ("subset", "period"))
        return cls(subsets, periods, pd.DataFrame(tables["calibration"]).set_index(["model", "band"]))


class Evaluation(dict[str, Scores]):
    """Each model's and baseline's scores, by name, and the tables of their `Breakdown`."""

    def __init__(self, scores: dict[str, Scores], breakdown: Breakdown) -> None:
        super().__init__(scores)
        self.breakdown = breakdown
        self.subsets, self.periods, self.calibration = breakdown


def evaluate(probabilities: dict[str, Probabilities], scored: AnswerLog, subsets: dict[str, np.ndarray]) -> Evaluation:
    """Score the `probabilities`, which include `final`'s, on all of `scored` and on each mask of `subsets`."""
    scores = {name: score(own, Outcomes.of(scored)) for name, own in probabilities.items()}
    predicted = pd.DataFrame({name: own.correct for name, own in probabilities.items()}, dtype=float)
    known, right = np.flatnonzero(scored.labelled), scored.correct == 1

    def by(name: str, groups: dict[Any, np.ndarray]) -> pd.DataFrame:
        records = [
            {name: label} | record
            for label, rows in groups.items()
            if len(rows)
            for record in _compare(predicted.iloc[rows], right[rows], scored.student[rows])
        ]
        return _table(records, name)

    curves = {name: calibration_curve(p.to_numpy()[known], right[known]) for name, p in predicted.items()}
    breakdown = Breakdown(
        by("subset", {ALL: known} | {name: known[mask[known]] for name, mask in subsets.items()}),
        by("period", _periods(scored)),
        pd.concat(curves, names=["model"]),
    )
    return Evaluation(scores, breakdown)


def hard_subsets(timeline: Timeline, rows: np.ndarray, training: AnswerLog) -> dict[str, np.ndarray]:
    """Masks of the `rows` of which a model knows least. New is what has no answer in `training`."""
    log, known = timeline.log, training.labelled
    subsets = {
        "new students": ~np.isin(log.student[rows], training.student[known], kind="table"),
        "new questions": ~np.isin(log.question[rows], training.question[known], kind="table"),
    }
    if log.catalog.counts_seconds:
        pause = replace(timeline, asked=None).gap[rows]  # NaN before a student's first answer
        subsets["first of a sitting"] = ~(pause < SITTING_BREAK) & ~np.isnan(log.time[rows])
    return subsets


def _periods(log: AnswerLog) -> dict[str, np.ndarray]:
    """The labelled rows of each week, which starts on a Monday in UTC, or of each month."""
    dated = np.flatnonzero(log.labelled & ~np.isnan(log.time))
    if log.catalog.clock != "time" or not len(dated):
        return {}
    day = log.time[dated].astype("datetime64[s]").astype("datetime64[D]")
    monday = np.busday_offset(day, 0, roll="backward", weekmask="Mon")
    weekly = monday.max() - monday.min() < np.timedelta64(MOST_WEEKS, "W")
    starts, period = np.unique(monday if weekly else day.astype("datetime64[M]"), return_inverse=True)
    groups = pd.Series(dated).groupby(period).indices
    return {f"{'week of ' * int(weekly)}{start}": dated[groups[number]] for number, start in enumerate(starts)}


def _compare(predicted: pd.DataFrame, right: np.ndarray, student: np.ndarray) -> Iterator[dict[str, Any]]:
    """COLUMNS for each model, with 95% intervals from resampling students."""
    p, students = predicted.to_numpy(), len(np.unique(student))
    losses = row_losses(p, right[:, None])
    values = np.hstack([losses, losses - losses[:, [predicted.columns.get_loc("final")]]])
    bounds = np.full((2, values.shape[1]), np.nan)
    if students >= FEWEST_STUDENTS:
        bounds = np.quantile(cluster_bootstrap(values, student), [0.025, 0.975], axis=0)
    loss, difference = np.split(np.column_stack([values.mean(axis=0), *bounds]), 2)
    for model, *own in zip(predicted, p.mean(axis=0), *loss.T, *difference.T, strict=True):
        yield {"model": model} | dict(zip(COLUMNS, [len(right), students, right.mean(), *own], strict=True))


def _table(records: list[dict[str, Any]], group: str) -> pd.DataFrame:
    table = pd.DataFrame(records, columns=[group, "model", *COLUMNS]).set_index([group, "model"])
    return table.astype(dict.fromkeys(COLUMNS[2:], float))
