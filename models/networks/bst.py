"""The recipe's Behaviour Sequence Transformer, run on a whole window of a student's answers in one pass.

As in the recipe, tokens carry student and question features, embeddings are added rather than concatenated, and only
the target attends to the history. Keys and values are therefore the same for every target, and are computed once.
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from .batches import Batch, RowTensors
from .network import Shape
from .tokens import TokenModel, TokenNetwork, TokenSettings

PAIR_FEATURES = {"none": 1, "order": 3, "elapsed": 4, "time": 4}


class BSTSettings(TokenSettings):
    heads: int = Field(2, ge=1)
    head_width: int = Field(16, ge=1)


class BSTNetwork(TokenNetwork):
    def __init__(self, shape: Shape, settings: BSTSettings) -> None:
        width, inner = settings.width, settings.heads * settings.head_width
        super().__init__(shape, settings, recalled=inner)
        self.heads, self.clock = settings.heads, shape.clock
        self.query = nn.Linear(width, inner)
        self.key = nn.Linear(width, inner, bias=False)
        self.value = nn.Linear(2 * width, inner)
        self.pair = nn.Parameter(self._first_pair_weights(settings.heads, PAIR_FEATURES[shape.clock]))
        self.blank = nn.Parameter(torch.ones(settings.heads, 1, 1))  # the score of a token that stands for no answer

    @staticmethod
    def _first_pair_weights(heads: int, features: int) -> Tensor:
        """The first head starts out reading everything alike, and the last the nearby answers on the same topic."""
        return torch.linspace(0, 1, heads)[:, None] * torch.tensor([2.0, -0.5, 0.0, -0.1])[:features]

    def remember(self, rows: RowTensors, at: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and values of labelled rows."""
        token = self.describe(rows, at)
        return self.key(token), self.value(self.answered(rows, at, token))

    def relate(self, rows: RowTensors, target: Tensor, other: Tensor) -> Tensor:
        """Features of pairs of rows, stacked on axis 1. The time between them is the recipe's position."""
        pairs = [(rows.topic[target] == rows.topic[other]).float()]
        if self.clock != "none":
            steps = rows.step[target] - rows.step[other]
            pairs += [steps.abs().log1p(), steps.sign()]
        if self.clock in ("elapsed", "time"):
            pairs.append(((rows.moment[target] - rows.moment[other]).abs() / 60).nan_to_num(1e5).log1p())
        return torch.stack(pairs, dim=1)

    def recall(self, rows: RowTensors, batch: Batch, token: Tensor) -> Tensor:
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(token), *self.remember(rows, batch.history))
        )
        pairs = self.relate(rows, batch.targets[:, :, None], batch.history[:, None, :])
        hidden = torch.where(batch.visible(rows.horizon), 0.0, -1e4)[:, None]
        bias = (self.pair.expand(len(pairs), -1, -1).bmm(pairs.flatten(2))).unflatten(2, pairs.shape[2:])
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3) + bias + hidden
        weights = torch.cat([scores, self.blank.expand(*scores.shape[:3], 1)], dim=3).softmax(3)[..., :-1]
        return (weights @ value).transpose(1, 2).flatten(2)


class BST(TokenModel[BSTSettings]):
    Settings = BSTSettings
    SPACE: ClassVar = TokenModel.SPACE | {"heads": [1, 2, 4]}
    PRESETS: ClassVar = TokenModel.PRESETS | {
        "paper": {
            "features": ("recipe",), "guard_leaks": False, "from_base": False, "rare": 0, "learning_rate": 1e-3,
            "width": 128, "heads": 12, "head_width": 64, "hidden": 128,
        }
    }  # fmt: skip

    def build(self, shape: Shape) -> BSTNetwork:
        return BSTNetwork(shape, self.settings)
