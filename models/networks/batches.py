"""A timeline as tensors on the device, cut into batches of whole windows of history."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...data.log import UNKNOWN
from ...data.timeline import Timeline, Windows
from ...features.arrays import lookup
from ...features.concepts import topics
from ...features.ids import id_columns
from ..base import Inputs
from .network import Shape, table_rows, tensor


class RowTensors(NamedTuple):
    """One entry per row of the timeline. Ids are rows of look-up tables."""

    ids: Tensor  # [rows, Shape.ids]
    question: Tensor
    concepts: Tensor  # [rows, slots]
    numbers: Tensor  # [rows, Shape.numbers]
    correct: Tensor
    option: Tensor
    residual: Tensor  # the outcome, less the question's rate among other students
    topic: Tensor
    step: Tensor
    moment: Tensor  # seconds since the student's first labelled answer
    earlier: Tensor
    horizon: Tensor


class Batch(NamedTuple):
    """Windows padded to one size. Each target row looks at the labelled rows of its own window."""

    targets: Tensor  # [windows, targets]
    history: Tensor  # [windows, history]
    filled: Tensor  # [windows, history]: False for padding
    real: Tensor  # the places in the flattened targets that are not padding
    rows: Tensor  # the targets at those places

    def unpad(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.real)

    def visible(self, horizon: Tensor) -> Tensor:
        """[windows, targets, history]: which labelled rows each target may see."""
        history, targets = self.history[:, None, :], self.targets[:, :, None]
        return self.filled[:, None, :] & (history < horizon[targets]) & (history != targets)


def as_rows(inputs: Inputs, shape: Shape, device: str) -> RowTensors:
    timeline, log, features = inputs.timeline, inputs.timeline.log, inputs.features
    codes = id_columns(log, list(shape.ids)) | {"question": shape.question_codes(log.question)}
    ids = np.array([table_rows(codes[name], size) for name, size in shape.ids.items()], int).reshape(-1, len(log)).T
    opening = lookup(timeline.known, np.searchsorted(timeline.known, timeline.first), UNKNOWN)
    arrays = (
        ids,
        codes["question"] + 1,
        table_rows(log.catalog.question_concepts[log.question], shape.concepts),
        shape.numbers_of(features),
        log.correct,
        log.option,
        np.where(log.labelled, log.correct - features.prior, 0),
        topics(log),
        timeline.step,
        timeline.moment - lookup(timeline.moment, opening),
        timeline.earlier,
        timeline.horizon,
    )
    return RowTensors(*(tensor(array, device) for array in arrays))


def make_batches(timeline: Timeline, wanted: np.ndarray, windows: Windows, batch_rows: int, device: str) -> list[Batch]:
    """Batches that cover the `wanted` rows (sorted positions). Windows of like length go together, to save padding."""
    start, stop, low, high = windows
    first = np.searchsorted(wanted, start)
    count = np.searchsorted(wanted, stop) - first
    order = np.flatnonzero(count)
    order = order[np.lexsort((count[order], np.ceil(4 * np.log2((high - low)[order] + 1))))]
    cost = np.maximum(count, (high - low) / 2)[order]
    batches = []
    for group in np.split(order, np.flatnonzero(np.diff((np.cumsum(cost) - cost) // batch_rows)) + 1):
        targets, real = _padded(wanted, first[group], count[group])
        history, filled = _padded(timeline.known, low[group], (high - low)[group])
        arrays = (targets, history, filled, np.flatnonzero(real), targets[real])
        batches.append(Batch(*(tensor(array, device) for array in arrays)))
    return batches


def _padded(values: np.ndarray, first: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Runs of `values` as the lines of a matrix, and a mask of the places that they fill."""
    places = np.arange(max(count.max(), 1))
    filled = places < count[:, None]
    return lookup(values, np.where(filled, first[:, None] + places, UNKNOWN), 0), filled


def shuffled(batches: list[Batch]) -> list[Batch]:
    return [batches[place] for place in torch.randperm(len(batches), device="cpu").tolist()]
