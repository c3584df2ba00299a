"""A recurrent network over a student's answers: forwards up to the target and, in fill mode, backwards down to it.

The two directions never meet before the target reads them, so no state that it reads has passed its own label.
"""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from .batches import Batch, RowTensors
from .devices import full_precision
from .history import LARGE
from .network import Shape
from .tokens import TokenModel, TokenNetwork, TokenSettings


class LSTMNetwork(TokenNetwork):
    def __init__(self, shape: Shape, settings: TokenSettings) -> None:
        width, directions = settings.width, 1 if shape.forecasts else 2
        super().__init__(shape, settings, recalled=width)
        self.inward = nn.Linear(2 * width, width)
        self.readers = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(directions))
        self.outward = nn.Linear(directions * width, width)

    def recall(self, rows: RowTensors, batch: Batch, token: Tensor) -> Tensor:
        answers = self.inward(self.answered(rows, batch.history, self.describe(rows, batch.history)))
        history = batch.history.masked_fill(~batch.filled, len(rows.earlier))
        states = [_state_after(self.readers[0], answers, torch.searchsorted(history, rows.earlier[batch.targets]))]
        if len(self.readers) == 2:
            count = batch.filled.sum(1, keepdim=True)
            mirrored = _along(answers, count - batch.filled.cumsum(1))
            later = count - torch.searchsorted(history, batch.targets, right=True)
            states.append(_state_after(self.readers[1], mirrored, later))
        return self.outward(torch.cat(states, dim=2))


def _state_after(reader: nn.Module, answers: Tensor, count: Tensor) -> Tensor:
    """The reader's state after the first `count` [windows, targets] answers of each window."""
    with full_precision(answers.device):
        return _along(functional.pad(reader(answers.float())[0], (0, 0, 1, 0)), count)


def _along(values: Tensor, places: Tensor) -> Tensor:
    return values.gather(1, places[..., None].expand(-1, -1, values.shape[2]))


class LSTM(TokenModel[TokenSettings]):
    Settings = TokenSettings
    PRESETS: ClassVar = TokenModel.PRESETS | {"fast": {"epochs": 4, "width": 32, "margin": 16, "dropout": 0.0}}

    @classmethod
    def for_size(cls, answers: int) -> dict[str, Any]:
        return super().for_size(answers) | ({"width": 64} if answers >= LARGE else {})

    def build(self, shape: Shape) -> LSTMNetwork:
        return LSTMNetwork(shape, self.settings)
