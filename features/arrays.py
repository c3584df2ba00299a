"""Small array helpers that the feature families share."""

import numpy as np
from scipy import sparse

from ..data.log import UNKNOWN

Columns = dict[str, np.ndarray]
"""Named arrays: feature columns, or the tables of a fitted state."""


def lookup(table: np.ndarray, codes: np.ndarray, default: float = 0.0, fold: np.ndarray | None = None) -> np.ndarray:
    """`table[codes]`, or `table[fold, codes]`, with `default` for UNKNOWN codes and those that the table lacks."""
    size, *entry = table.shape[fold is not None :]
    if size == 0:
        return np.full((*codes.shape, *entry), default, table.dtype)
    places = codes
    if fold is not None:
        places = codes + size * fold.astype(np.int64).reshape(-1, *[1] * (codes.ndim - 1))
        table = table.reshape(len(table) * size, *entry)
    found = table.take(places, axis=0, mode="clip")
    missing = (codes == UNKNOWN) | (codes >= size)
    if missing.any():
        np.copyto(found, np.array(default).astype(table.dtype), where=missing.reshape(*codes.shape, *[1] * len(entry)))
    return found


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


def take_rows(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: column[rows] for name, column in columns.items()}
