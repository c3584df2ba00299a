"""The student table: each student's raw score, beside their ability."""

import numpy as np
import pandas as pd

from ...data.log import AnswerLog
from .classical import outcome_matrix, raw_scores
from .irt import Curves, infer_abilities


def student_table(first: AnswerLog, curves: Curves) -> pd.DataFrame:
    """A row for each student in a log of first answers. `curves` are the 2PL's."""
    questions, right = raw_scores(outcome_matrix(first))
    posterior = infer_abilities(first, curves)
    columns = {
        "student": first.catalog.students,
        "questions": questions,
        "right": right,
        "omitted": np.bincount(first.student[first.omitted], minlength=len(right)),
        "share_right": right / questions.clip(1),
        "ability": posterior.ability.astype(float),
        "ability_se": np.sqrt(posterior.variance, dtype=float),
    }
    return pd.DataFrame(columns)[questions > 0].round(4).reset_index(drop=True)
