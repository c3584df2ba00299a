"""Views of the questions' concepts."""

import numpy as np
import pandas as pd

from ..data.codes import combined_codes
from ..data.log import UNKNOWN, AnswerLog
from .arrays import lookup


def topics(log: AnswerLog) -> np.ndarray:
    """A code for each row that is equal where two questions have the same concepts. Valid within this log only."""
    place, questions = pd.factorize(log.question)
    return combined_codes(*log.catalog.question_concepts[questions].T)[place]


def deepest_concepts(concepts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A catalog's `question_concepts` with all but the deepest UNKNOWN. In a tree, every question shares the root."""
    level = lookup(levels, concepts, UNKNOWN)
    return np.where(level == level.max(axis=1, keepdims=True), concepts, UNKNOWN)
