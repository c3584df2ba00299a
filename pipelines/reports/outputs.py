"""The tables that a run writes."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.log import AnswerLog
from ...ensemble.baselines import ELO, QUESTION_MEAN
from ...ensemble.folds import Folds
from ...ensemble.metrics import Scores, as_table
from ...ensemble.predictor import Probabilities
from .submission import OPTION_PREFIX


def probability_columns(probabilities: Probabilities, options: pd.Index, prefix: str = "") -> dict[str, np.ndarray]:
    names = ["p_correct", *(OPTION_PREFIX + label for label in options)]
    return {
        prefix + name: column
        for name, column in zip(names, [probabilities.correct, *probabilities.option.T], strict=True)
    }


def with_predictions(table: pd.DataFrame, probabilities: Probabilities, options: pd.Index) -> pd.DataFrame:
    """The table's own columns, then `p_correct` and one `p_option_<label>` per option. Old predictions give way."""
    stale = [name for name in table.columns if name == "p_correct" or str(name).startswith(OPTION_PREFIX)]
    columns = {
        name: column.astype(float).round(7) for name, column in probability_columns(probabilities, options).items()
    }
    return table.drop(columns=stale).assign(**columns)


def row_ids(log: AnswerLog, folds: Folds) -> pd.DataFrame:
    """Each row's position in its input table, its ids and its fold."""
    student = pd.Categorical.from_codes(log.student, log.catalog.students)
    question = pd.Categorical.from_codes(log.question, log.catalog.questions)
    return pd.DataFrame({"student": student, "question": question, "row": log.row, "fold": folds.model_fold(log)})


def every_model(log: AnswerLog, folds: Folds, probabilities: dict[str, Probabilities]) -> pd.DataFrame:
    """`row_ids` and, where known, the outcome, then `<model>.p_correct` and `<model>.p_option_<label>`."""
    catalog, columns = log.catalog, dict(row_ids(log, folds))
    if log.labelled.any():
        columns["correct"] = log.correct
        if len(catalog.options):
            columns["option"] = pd.Categorical.from_codes(log.option, catalog.options)
    for name, own in probabilities.items():  # Elo has no options
        columns |= probability_columns(own, catalog.options[: own.option.shape[1]], f"{name}.")
    return pd.DataFrame(columns)


def ranked(scores: dict[str, Scores], metric: str) -> pd.DataFrame:
    """A row for each model, best first by `metric`."""
    table, column = as_table(scores), f"task1_{metric}"
    return table.sort_values(column, ascending=metric == "log_loss", kind="stable") if column in table else table


def leaderboard(metrics: dict[str, Any]) -> pd.DataFrame:
    """The metrics of an older run have no Elo."""
    baselines = {name: metrics[key] for name, key in {QUESTION_MEAN: "baseline", ELO: "elo"}.items() if key in metrics}
    table = ranked(metrics["holdout"] | baselines, metrics.get("metric", "log_loss"))
    return table.assign(seconds=pd.Series(metrics["seconds"]["models"]))
