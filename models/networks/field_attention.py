"""AutoInt's attention among a row's fields, for many rows at once.

One row's matrices are too small to fill a CPU's vector registers, so rows lie along the last axis, in tiles of `LANES`.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn import functional

from .lanes import LANES, every, load, store


def to_tiles(fields: Tensor) -> Tensor:
    """[rows, fields, width] to [width, tiles, fields, LANES], padded with zeros."""
    tiles = -(-len(fields) // LANES) | 1  # an odd count keeps a field's entries in different cache sets
    padded = functional.pad(fields, (0, 0, 0, 0, 0, tiles * LANES - len(fields)))
    return padded.unflatten(0, (tiles, LANES)).transpose(1, 2).contiguous().movedim(3, 0)


def from_tiles(tiles: Tensor, rows: int) -> Tensor:
    """[fields * width, rows]. Rows stay last, since a matrix product transposes for free and a copy does not."""
    return tiles.movedim(2, 0).flatten(0, 1).flatten(1)[:, :rows]


def attend(projected: Tensor) -> Tensor:
    """Attention plus the residual, [heads, head width, tiles, fields, LANES].

    `projected` holds the queries, keys, values and residuals on its first axis.
    """
    return _CPUAttention.apply(projected.float().contiguous()) if projected.is_cpu else attend_with_torch(projected)


def attend_with_torch(projected: Tensor) -> Tensor:
    query, key, value, residual = projected.transpose(2, 5)
    return ((query @ key.mT).softmax(-1) @ value + residual).transpose(1, 4)


class _CPUAttention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, projected: Tensor) -> Tensor:
        _, heads, _, tiles, fields, _ = projected.shape
        attended, shares = torch.empty_like(projected[0]), projected.new_empty((heads, tiles, fields, fields, LANES))
        _forward(projected.numpy(), shares.numpy(), attended.numpy())
        context.save_for_backward(projected, shares)
        return attended.add_(projected[3])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        projected, shares = context.saved_tensors
        found = torch.empty_like(projected)
        found[3] = gradient
        _backward(projected.numpy(), shares.numpy(), found.numpy())
        return found


@njit(cache=True, nogil=True)
def _forward(projected: np.ndarray, shares: np.ndarray, attended: np.ndarray) -> None:
    for head, tile in np.ndindex(shares.shape[:2]):
        own, share = projected[:, head, :, tile], shares[head, tile]
        _multiply(_turned(own[0]), own[1], share)
        _softmax(share)
        _multiply(own[2], _turned(share), attended[head, :, tile])


@njit(cache=True, nogil=True)
def _backward(projected: np.ndarray, shares: np.ndarray, gradients: np.ndarray) -> None:
    """Fill in the gradients of the queries, keys and values from that of the result, which is the residuals' too."""
    change = np.empty_like(shares[0, 0])
    for head, tile in np.ndindex(shares.shape[:2]):
        own, gradient, share = projected[:, head, :, tile], gradients[:, head, :, tile], shares[head, tile]
        _multiply(gradient[3], share, gradient[2])
        _multiply(_turned(gradient[3]), own[2], change)
        _through_softmax(share, change)
        _multiply(own[1], _turned(change), gradient[0])
        _multiply(own[0], change, gradient[1])


@njit(inline="always")
def _turned(matrix: np.ndarray) -> np.ndarray:
    return matrix.transpose(1, 0, 2)


@njit
def _multiply(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """A matrix product in each lane. Two rows meet two columns at a time, so each load serves twice."""
    rows, columns, _ = product.shape
    for top in range(0, rows, 2):
        for first in range(0, columns, 2):
            bottom, second = min(top + 1, rows - 1), min(first + 1, columns - 1)
            top_first = top_second = bottom_first = bottom_second = every(0)
            for inner in range(len(right)):
                upper, lower = load(left, top, inner), load(left, bottom, inner)
                one, other = load(right, inner, first), load(right, inner, second)
                top_first, top_second = top_first + upper * one, top_second + upper * other
                bottom_first, bottom_second = bottom_first + lower * one, bottom_second + lower * other
            store(product, top, first, top_first)
            store(product, top, second, top_second)
            store(product, bottom, first, bottom_first)
            store(product, bottom, second, bottom_second)


@njit
def _softmax(scores: np.ndarray) -> None:
    fields = range(len(scores))
    for row in fields:
        highest, total = load(scores, row, 0), every(0)
        for column in fields:
            highest = max(highest, load(scores, row, column))
        for column in fields:
            power = _exp(load(scores, row, column) - highest)
            store(scores, row, column, power)
            total = total + power
        scale = every(1) / total
        for column in fields:
            store(scores, row, column, load(scores, row, column) * scale)


@njit
def _through_softmax(shares: np.ndarray, change: np.ndarray) -> None:
    """Turn the gradient of the shares into that of their scores."""
    fields = range(len(shares))
    for row in fields:
        mean = every(0)
        for column in fields:
            mean = mean + load(shares, row, column) * load(change, row, column)
        for column in fields:
            store(change, row, column, load(shares, row, column) * (load(change, row, column) - mean))


@njit(inline="always")
def _exp(x: Any) -> Any:
    """For x <= 0, to within 2e-6: a short series for exp(x / 32), squared five times."""
    small, power = max(every(-30), x) * every(1 / 32), every(1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        power = power * small + every(coefficient)
    for _ in range(5):
        power = power * power
    return power
