"""The metric that the stack and tuning go by, as a loss."""

import numpy as np
from sklearn.metrics import roc_auc_score

from ..models.base import Outcomes, Prediction

DESCRIPTIONS = {
    "log_loss": "log loss, of the outcome plus that of the wrong option",
    "auc": "1 - AUC",
    "accuracy": "1 - accuracy",
}


def metric_loss(metric: str, prediction: Prediction, outcomes: Outcomes) -> float:
    """Lower is better. Every row has an outcome."""
    if metric == "log_loss":
        return outcomes.loss(prediction)
    if metric == "accuracy":
        return float(np.mean((prediction.logit >= 0) != outcomes.correct))
    return 1 - float(roc_auc_score(outcomes.correct, prediction.logit)) if np.ptp(outcomes.correct) else 0.5
