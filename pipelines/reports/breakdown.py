"""An evaluation's breakdown, as tables on the screen and as sections of the report."""

from collections.abc import Iterator

import pandas as pd

from ...ensemble.baselines import ELO, QUESTION_MEAN
from ...ensemble.evaluation import ALL, Breakdown
from ...ensemble.metrics import calibration_error
from ..runtime.messages import printable
from .page import Cell, Lines, Section, Table

SHARES = {"share_right": "right", "mean_prediction": "predicted"}


def screen_tables(breakdown: Breakdown, rivals: list[str]) -> Iterator[tuple[pd.DataFrame, str]]:
    """Each table with its title. They set `final` beside its `rivals`."""
    subsets, periods, calibration = breakdown
    if subsets.empty:  # only options were scored
        return
    shown = ["final", *rivals]
    overall = subsets.loc[ALL].loc[shown, "log_loss":]
    yield (
        overall.set_axis(["log loss", "from", "to", "less final's", "from ", "to "], axis=1),
        "Log loss, with 95% intervals from resampling students",
    )
    for table in (subsets, periods):
        if len(table):
            final = table.xs("final", level="model")
            losses = table.log_loss.unstack().loc[final.index, shown]
            both = pd.concat([final[list(SHARES)].rename(columns=SHARES), losses], axis=1)
            both = both.rename(columns=lambda name: printable(name).replace(" ", "\n", 1))  # to fit 80 columns
            yield (
                _with_counts(both, final.answers),
                f"By {final.index.name}: the share right, final's mean prediction, and log losses",
            )
    curve = calibration.loc["final"].rename(index=lambda start: f"{start:.1f} to {start + 0.1:.1f}")
    errors = ", ".join(f"{name} {calibration_error(calibration.loc[name]):.4f}" for name in shown)
    title = f"Calibration of final. Mean errors: {errors}"
    yield _with_counts(curve[list(SHARES)].rename(columns=SHARES), curve.answers), title


def _with_counts(table: pd.DataFrame, answers: pd.Series) -> pd.DataFrame:
    labels = [f"{label} ({count:,})" for label, count in answers.items()]
    return table.set_axis(pd.Index(labels, name=f"{answers.index.name} (answers)"))


def report_sections(breakdown: Breakdown) -> Iterator[Section]:
    subsets, periods, calibration = breakdown
    words = (
        "Log loss, with 95% intervals from resampling students. For a baseline the interval is of its loss less "
        "final's, so above zero means that final is better. “online elo” is a rating of each student and question "
        "that every answer updates. New students and questions had no answer in training."
    )
    yield Section("Against the baselines", [words, _beside_baselines(subsets)], wide=True)
    if periods.index.get_level_values("period").nunique() > 1:
        yield Section("Over time", ["The same, along the calendar.", _beside_baselines(periods)], wide=True)

    curves = {name: calibration.loc[name] for name in ("final", ELO)}
    ours, elos = map(calibration_error, curves.values())
    words = f"Predicted chances differ from what happened by {ours:.1%} on average, and Elo's by {elos:.1%}."
    lines = {name: curve.set_index("mean_prediction").share_right for name, curve in curves.items()}
    chart = Lines(lines | {"perfect": pd.Series([0.0, 1.0])}, "predicted chance", "share that were right")
    yield Section("Calibration", [words, chart])


def _beside_baselines(table: pd.DataFrame) -> Table:
    final = table.xs("final", level="model")
    columns = {
        "answers": final.answers,
        "students": final.students,
        **{heading: final[name].map(Cell.share) for name, heading in SHARES.items()},
        "final": list(map(_loss_cell, final.log_loss, final.low, final.high)),
    }
    for name in (ELO, QUESTION_MEAN):
        own = table.xs(name, level="model")
        bounds = zip(own.log_loss, own.difference_low, own.difference_high, strict=True)
        columns[name] = [_loss_cell(loss, low, high, sign="+") for loss, low, high in bounds]
    return Table(pd.DataFrame(columns))


def _loss_cell(loss: float, low: float, high: float, sign: str = "") -> Cell:
    return Cell(f"{loss:.3f}", loss, note="" if pd.isna(low) else f"{low:{sign}.3f} to {high:{sign}.3f}")
