"""The tables that a run writes."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.log import AnswerLog
from ...ensemble.metrics import as_table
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


def every_model(log: AnswerLog, probabilities: dict[str, Probabilities]) -> pd.DataFrame:
    """Each row's ids and, where known, its outcome, then `<model>.p_correct` and `<model>.p_option_<label>`."""
    catalog = log.catalog
    columns = {
        "student": pd.Categorical.from_codes(log.student, catalog.students),
        "question": pd.Categorical.from_codes(log.question, catalog.questions),
    }
    if log.labelled.any():
        columns["correct"] = log.correct
        if len(catalog.options):
            columns["option"] = pd.Categorical.from_codes(log.option, catalog.options)
    for name, own in probabilities.items():
        columns |= probability_columns(own, catalog.options, f"{name}.")
    return pd.DataFrame(columns)


def leaderboard(metrics: dict[str, Any]) -> pd.DataFrame:
    table = as_table(metrics["holdout"] | {"question mean": metrics["baseline"]})
    return table.assign(seconds=pd.Series(metrics["seconds"]["models"]))
