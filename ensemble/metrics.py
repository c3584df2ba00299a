"""Scoring predictions against outcomes."""

import numpy as np
import pandas as pd
from sklearn import metrics

from ..data.log import UNKNOWN, AnswerLog
from ..features.arrays import one_hot
from ..models.base import Outcomes
from .predictor import Probabilities

Scores = dict[str, dict[str, float | None]]
"""For `task1` and `task2`, where there are outcomes to score them on, each metric."""

FLOOR = 1e-6


def score(probabilities: Probabilities, outcomes: Outcomes) -> Scores:
    scores: Scores = {}
    if len(rows := outcomes.rows):
        p, right = probabilities.correct[rows].astype(float), outcomes.correct[rows] == 1
        scores["task1"] = {
            "log_loss": float(metrics.log_loss(right, p.clip(FLOOR, 1 - FLOOR), labels=[False, True])),
            "accuracy": float(metrics.accuracy_score(right, p >= 0.5)),
            "auc": auc(p, right),
            "rmse": float(metrics.root_mean_squared_error(right, p)),
        }
    if len(rows := np.flatnonzero(outcomes.option != UNKNOWN)):
        shares, option = probabilities.option[rows].astype(float), outcomes.option[rows]
        scores["task2"] = {
            "log_loss": float(-np.log(shares[np.arange(len(rows)), option].clip(FLOOR)).mean()),
            "accuracy": float(metrics.accuracy_score(option, shares.argmax(axis=1))),
        }
    return scores


def row_losses(chance: np.ndarray, right: np.ndarray) -> np.ndarray:
    return -np.log(np.where(right, chance, 1 - chance).clip(FLOOR))


def auc(p: np.ndarray, right: np.ndarray) -> float | None:
    """None unless there are both right and wrong answers."""
    return float(metrics.roc_auc_score(right, p)) if 0 < right.sum() < len(right) else None


def question_means(train: AnswerLog, asked: AnswerLog) -> Probabilities:
    """The baseline: each question's share of right answers and of each option, with one average answer added."""
    train, size = train.take(train.labelled), len(asked.catalog.questions)
    values = np.column_stack([train.correct, one_hot(train.option, len(train.catalog.options))])
    sums = np.column_stack([np.bincount(train.question, column, size) for column in values.T]) + values.mean(axis=0)
    correct = sums[:, 0] / (np.bincount(train.question, minlength=size) + 1)
    options = sums[:, 1:] / sums[:, 1:].sum(axis=1, keepdims=True).clip(FLOOR)
    return Probabilities(correct, options).take(asked.question)


def as_table(scores: dict[str, Scores]) -> pd.DataFrame:
    """A row for each model, best first, and a column for each task and metric."""
    rows = {
        name: {f"{task}_{metric}": value for task, metrics in tasks.items() for metric, value in metrics.items()}
        for name, tasks in scores.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("model")
    return table.sort_values(table.columns[0], kind="stable")


def resampled_means(values: pd.DataFrame, student: pd.Series, draws: int = 400) -> pd.DataFrame:
    """The mean of each column, for each of `draws` resamples of the students."""
    grouped = values.groupby(student.to_numpy())
    sums, sizes, random = grouped.sum().to_numpy(float), grouped.size().to_numpy(), np.random.default_rng(0)
    weights = (np.bincount(random.integers(len(sizes), size=len(sizes)), minlength=len(sizes)) for _ in range(draws))
    return pd.DataFrame([own @ sums / (own @ sizes) for own in weights], columns=values.columns)


def calibration(chance: np.ndarray, right: np.ndarray) -> tuple[pd.Series, float]:
    """The share of right answers by mean chance, in ten equal bands, and the expected calibration error."""
    bands = pd.DataFrame({"chance": chance, "right": right}, dtype=float).groupby((chance * 10).astype(int))
    means = bands.mean()
    return means.set_index("chance").right, float(np.average(abs(means.chance - means.right), weights=bands.size()))


def history_bands(answers: np.ndarray) -> pd.Categorical:
    labels = ["0 to 4", "5 to 9", "10 to 19", "20 to 49", "50 to 199", "200 or more"]
    return pd.cut(answers, [0, 5, 10, 20, 50, 200, np.inf], right=False, labels=labels)
