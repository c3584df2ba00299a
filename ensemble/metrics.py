"""Scoring predictions against outcomes."""

import numpy as np
import pandas as pd
from sklearn import metrics

from ..data.log import UNKNOWN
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
    if probabilities.option.size and len(rows := np.flatnonzero(outcomes.option != UNKNOWN)):
        shares, option = probabilities.option[rows].astype(float), outcomes.option[rows]
        scores["task2"] = {
            "log_loss": float(-np.log(shares[np.arange(len(rows)), option].clip(FLOOR)).mean()),
            "accuracy": float(metrics.accuracy_score(option, shares.argmax(axis=1))),
        }
    return scores


def row_losses(p: np.ndarray, right: np.ndarray) -> np.ndarray:
    return -np.log(np.where(right, p, 1 - p).clip(FLOOR))


def auc(p: np.ndarray, right: np.ndarray) -> float | None:
    """None unless there are both right and wrong answers."""
    return float(metrics.roc_auc_score(right, p)) if 0 < right.sum() < len(right) else None


def as_table(scores: dict[str, Scores]) -> pd.DataFrame:
    """A row for each model, best first, and a column for each task and metric."""
    rows = {
        name: {f"{task}_{metric}": value for task, metrics in tasks.items() for metric, value in metrics.items()}
        for name, tasks in scores.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("model")
    return table.sort_values(table.columns[0], kind="stable")


def cluster_bootstrap(values: np.ndarray, cluster: np.ndarray, draws: int = 400) -> np.ndarray:
    """[draws, columns]: the means of `values` [rows, columns] in resamples of whole clusters. Columns stay paired."""
    codes, random = pd.factorize(cluster, sort=True)[0], np.random.default_rng(0)
    totals = np.column_stack([np.bincount(codes), *(np.bincount(codes, column) for column in values.T)])
    clusters, sums = len(totals), []
    for batch in np.array_split(np.arange(draws), min(draws, 1 + draws * clusters // 100_000)):
        picked = random.integers(clusters, size=(len(batch), clusters)) + clusters * np.arange(len(batch))[:, None]
        sums.append(np.bincount(picked.ravel(), minlength=picked.size).reshape(picked.shape).astype(float) @ totals)
    sizes, column_sums = np.hsplit(np.concatenate(sums), [1])
    return column_sums / sizes


def calibration_curve(p: np.ndarray, right: np.ndarray) -> pd.DataFrame:
    """A row for each tenth of the scale that holds a prediction. `band` is where it starts."""
    band = (p * 10).astype(int).clip(max=9)
    used = np.flatnonzero(answers := np.bincount(band))
    mean_prediction, share_right = (np.bincount(band, column)[used] / answers[used] for column in (p, right))
    columns = {"answers": answers[used], "mean_prediction": mean_prediction, "share_right": share_right}
    return pd.DataFrame(columns, pd.Index(used / 10, name="band"))


def calibration_error(curve: pd.DataFrame) -> float:
    """The expected calibration error: how far predictions are from what happened, on average over the answers."""
    return float(np.average(abs(curve.mean_prediction - curve.share_right), weights=curve.answers))


def history_bands(answers: np.ndarray) -> pd.Categorical:
    labels = ["0 to 4", "5 to 9", "10 to 19", "20 to 49", "50 to 199", "200 or more"]
    return pd.cut(answers, [0, 5, 10, 20, 50, 200, np.inf], right=False, labels=labels)
