"""Small array helpers that the feature families share."""

import numpy as np
from scipy import sparse

from ..data.log import UNKNOWN

Columns = dict[str, np.ndarray]
"""Named arrays: feature columns, or the tables of a fitted state."""


def lookup(table: np.ndarray, codes: np.ndarray, default: float = 0.0) -> np.ndarray:
    """`table[codes]`, with `default` for UNKNOWN codes and those that the table lacks."""
    size, *entry = table.shape
    if size == 0:
        return np.full((*codes.shape, *entry), default, table.dtype)
    found, missing = table.take(codes, axis=0, mode="clip"), (codes == UNKNOWN) | (codes >= size)
    if missing.any():
        np.copyto(found, np.array(default).astype(table.dtype), where=missing.reshape(*codes.shape, *[1] * len(entry)))
    return found


def find_sorted(among: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's place in the sorted array, or UNKNOWN."""
    place = np.searchsorted(among, keys)
    return np.where(lookup(among, place, UNKNOWN) == keys, place, UNKNOWN)


def membership(codes: np.ndarray, size: int) -> sparse.csr_array:
    """A [rows, size] matrix that spreads a weight of 1 evenly over each row's codes."""
    slots = codes if codes.ndim == 2 else codes[:, None]
    used = slots != UNKNOWN
    counts = used.sum(axis=1)
    weights = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
    return sparse.csr_array((weights, slots[used], np.append(0, np.cumsum(counts))), shape=(len(slots), size))


def mean_over_slots(values: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Average `values` [rows, slots] over the slots that are in use; 0 where none is."""
    used = slots != UNKNOWN
    return (values * used).sum(axis=1) / np.maximum(used.sum(axis=1), 1)


def one_hot(codes: np.ndarray, size: int) -> np.ndarray:
    return (codes[:, None] == np.arange(size)).astype(np.float32)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float32)


def numbered(name: str, matrix: np.ndarray) -> Columns:
    """One named column for each column of `matrix`."""
    return {f"{name}_{place}": column for place, column in enumerate(matrix.T)}


def take_rows(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def single(tables: Columns) -> Columns:
    """In single precision, which halves what a run stores."""
    return {name: np.asarray(table, np.float32) for name, table in tables.items()}


def soften(score: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """The logit of the mean probability when the score is uncertain (the probit approximation)."""
    return score / np.sqrt(1 + np.pi / 8 * variance)
