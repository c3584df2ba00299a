"""Numbering the rows of a log by what they have in common."""

import numpy as np
import pandas as pd

from .log import AnswerLog


def combined_codes(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Number the distinct rows of several arrays in order of appearance. NaN equals NaN."""
    codes = pd.factorize(first, use_na_sentinel=False)[0]
    for array in others:
        more, values = pd.factorize(array, use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + more)[0]
    return codes


def pair_codes(log: AnswerLog) -> np.ndarray:
    """One number for each student and question."""
    return log.student.astype(np.int64) << 32 | log.question


def occurrence(codes: np.ndarray) -> np.ndarray:
    """How many equal codes stand before each one."""
    order = np.argsort(codes, kind="stable")
    counts = np.empty(len(codes), np.int64)
    counts[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return counts
