"""The recipe's Behaviour Sequence Transformer, run on a whole window of a student's answers in one pass.

As in the recipe, tokens carry student and question features, embeddings are added rather than concatenated, and only
the target attends to the history. Keys and values are therefore the same for every target, and are computed once.
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from .batches import Batch, Rows
from .history import HistoryModel, HistoryNetwork, HistorySettings
from .network import Shape, mean_lookup, pick, table

PAIR_FEATURES = {"none": 1, "order": 3, "time": 4}


class BSTSettings(HistorySettings):
    skip: tuple[str, ...] = ("student", "group", "subject", *(f"subject_level_{level}" for level in range(4)))
    width: int = Field(32, ge=1)
    """The size of a token."""
    heads: int = Field(2, ge=1)
    head_width: int = Field(16, ge=1)


class BSTNetwork(HistoryNetwork):
    first_row: Tensor
    stated: Tensor

    def __init__(self, shape: Shape, settings: BSTSettings) -> None:
        super().__init__(shape, settings.hidden)
        width, inner = settings.width, settings.heads * settings.head_width
        self.heads, self.clock = settings.heads, shape.clock
        sizes = torch.tensor([0, *(size + 1 for size in shape.ids.values())])
        stated = [place for place, name in enumerate(shape.numbers) if name.startswith("recipe.given_")]
        self.register_buffer("first_row", sizes.cumsum(0)[:-1])
        self.register_buffer(
            "stated", torch.tensor(stated + [len(shape.numbers) + p for p in stated], dtype=torch.long)
        )
        self.ids = table(int(sizes.sum()), width, 0.02)
        self.concepts = table(shape.concepts, width, 0.1)
        self.stated_vectors = nn.Parameter(torch.zeros(len(self.stated), width))
        self.outcomes = nn.Parameter(torch.randn(2 + shape.options, width) * 0.1)
        self.answers = table((len(shape.questions) + 1) * (2 + shape.options), width, 0.02)

        self.query = nn.Linear(width, inner)
        self.key = nn.Linear(width, inner, bias=False)
        self.value = nn.Linear(2 * width, inner)
        self.surprise = nn.Parameter(torch.randn(width) * 0.3)
        self.pair = nn.Parameter(self._first_pair_weights(settings.heads, PAIR_FEATURES[shape.clock]))
        self.blank = nn.Parameter(torch.ones(settings.heads, 1, 1))  # the score of a token that stands for no answer
        self.gate = nn.Linear(width, inner)
        self.dropout = nn.Dropout(settings.dropout)
        self.mix = nn.Linear(width + 2 * inner + 2 * len(shape.numbers), settings.hidden)
        self.refine = nn.Linear(settings.hidden, settings.hidden)

    @staticmethod
    def _first_pair_weights(heads: int, features: int) -> Tensor:
        """The first head starts out reading everything alike, and the last the nearby answers on the same topic."""
        return torch.linspace(0, 1, heads)[:, None] * torch.tensor([2.0, -0.5, 0.0, -0.1])[:features]

    def describe(self, rows: Rows, at: Tensor) -> Tensor:
        """The sum of the student and question features of the rows `at`: a token without its answer."""
        token = self.ids(rows.ids[at] + self.first_row).sum(-2) + mean_lookup(self.concepts, rows.concepts[at])
        if len(self.stated):
            stated = self.scaler(pick(rows.numbers, at.flatten()))[:, self.stated] @ self.stated_vectors
            token = token + stated.unflatten(0, at.shape)
        return token

    def remember(self, rows: Rows, at: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and values of labelled rows."""
        correct, option = rows.correct[at].clamp(min=0), rows.option[at]
        kind = torch.where((correct == 0) & (option >= 0), option + 2, correct)  # wrong, right, or which wrong option
        token = self.describe(rows, at)
        answer = pick(self.outcomes, kind) + self.answers(rows.question[at] * len(self.outcomes) + kind)
        signed = (token + self.surprise) * 2 * rows.residual[at, None]
        return self.key(token), self.value(torch.cat([token + answer, signed], dim=-1))

    def relate(self, rows: Rows, target: Tensor, other: Tensor) -> Tensor:
        """Features of pairs of rows, stacked on axis 1. The time between them is the recipe's position."""
        pairs = [(rows.topic[target] == rows.topic[other]).float()]
        if self.clock != "none":
            steps = rows.step[target] - rows.step[other]
            pairs += [steps.abs().log1p(), steps.sign()]
        if self.clock == "time":
            pairs.append(((rows.moment[target] - rows.moment[other]).abs() / 60).nan_to_num(1e5).log1p())
        return torch.stack(pairs, dim=1)

    def attend(self, rows: Rows, batch: Batch, token: Tensor) -> Tensor:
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

    def combine(self, rows: Rows, at: Tensor, token: Tensor, recalled: Tensor) -> Tensor:
        parts = [token, recalled, recalled * self.gate(token), self.scaler(pick(rows.numbers, at))]
        state = self.dropout(functional.silu(self.mix(torch.cat(parts, dim=1))))
        return state + functional.silu(self.refine(state))

    def encode(self, rows: Rows, batch: Batch) -> Tensor:
        token = self.describe(rows, batch.targets)
        return self.combine(rows, batch.rows, batch.unpad(token), batch.unpad(self.attend(rows, batch, token)))


class BST(HistoryModel[BSTSettings]):
    Settings = BSTSettings
    PRESETS: ClassVar = {
        "paper": {
            "features": ("recipe",), "from_base": False, "rare": 0, "learning_rate": 1e-3,
            "skip": ("subject", *(f"subject_level_{level}" for level in range(4))),
            "width": 128, "heads": 12, "head_width": 64, "hidden": 128,
        }
    }

    def build(self, shape: Shape) -> BSTNetwork:
        return BSTNetwork(shape, self.settings)
