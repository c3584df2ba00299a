"""What the sequence networks share: each answer becomes a token, and a target recalls something from the others."""

from abc import abstractmethod

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from .batches import Batch, Rows
from .history import HistoryNetwork, HistorySettings
from .network import Shape, mean_lookup, pick, table

SUBJECT_IDS = ("subject", *(f"subject_level_{level}" for level in range(4)))
"""A token reads the whole list of concepts instead."""
STATED, TIMES = "recipe.given_", ("pace.slowness", "pace.scaled_after")
"""The numeric features that tokens carry. They read no label, or a row's own would come back to it."""


class TokenSettings(HistorySettings):
    skip: tuple[str, ...] = ("student", "group", *SUBJECT_IDS)
    width: int = Field(32, ge=1)
    """The size of a token."""


class TokenNetwork(HistoryNetwork):
    first_row: Tensor
    stated: Tensor

    def __init__(self, shape: Shape, settings: TokenSettings, recalled: int) -> None:
        """`recalled` is the size of what `recall` returns."""
        super().__init__(shape, settings.hidden)
        width, numbers = settings.width, len(shape.numbers)
        sizes = torch.tensor([0, *(size + 1 for size in shape.ids.values())])
        stated = [place for place, name in enumerate(shape.numbers) if name.startswith(STATED) or name in TIMES]
        self.register_buffer("first_row", sizes.cumsum(0)[:-1])
        self.register_buffer("stated", torch.tensor(stated + [numbers + place for place in stated], dtype=torch.long))
        self.ids = table(int(sizes.sum()), width, 0.02)
        self.concepts = table(shape.concepts, width, 0.1)
        self.stated_vectors = nn.Parameter(torch.zeros(len(self.stated), width))
        self.outcomes = nn.Parameter(torch.randn(2 + shape.options, width) * 0.1)
        self.answers = table((len(shape.questions) + 1) * (2 + shape.options), width, 0.02)
        self.surprise = nn.Parameter(torch.randn(width) * 0.3)
        self.gate = nn.Linear(width, recalled)
        self.dropout = nn.Dropout(settings.dropout)
        self.mix = nn.Linear(width + 2 * recalled + 2 * numbers, settings.hidden)
        self.refine = nn.Linear(settings.hidden, settings.hidden)

    @abstractmethod
    def recall(self, rows: Rows, batch: Batch, token: Tensor) -> Tensor:
        """[windows, targets, recalled]: what each target, described by `token`, takes from the answers that it sees."""

    def describe(self, rows: Rows, at: Tensor) -> Tensor:
        """The sum of the student and question features of the rows `at`: a token without its answer."""
        token = self.ids(rows.ids[at] + self.first_row).sum(-2) + mean_lookup(self.concepts, rows.concepts[at])
        if len(self.stated):
            stated = self.scaler(pick(rows.numbers, at.flatten()))[:, self.stated] @ self.stated_vectors
            token = token + stated.unflatten(0, at.shape)
        return token

    def answered(self, rows: Rows, at: Tensor, token: Tensor) -> Tensor:
        """[..., 2 * width]: the tokens of labelled rows with their answers, and scaled by how surprising those were."""
        correct, option = rows.correct[at].clamp(min=0), rows.option[at]
        kind = torch.where((correct == 0) & (option >= 0), option + 2, correct)  # wrong, right, or which wrong option
        answer = pick(self.outcomes, kind) + self.answers(rows.question[at] * len(self.outcomes) + kind)
        return torch.cat([token + answer, (token + self.surprise) * 2 * rows.residual[at, None]], dim=-1)

    def combine(self, rows: Rows, at: Tensor, token: Tensor, recalled: Tensor) -> Tensor:
        parts = [token, recalled, recalled * self.gate(token), self.scaler(pick(rows.numbers, at))]
        state = self.dropout(functional.silu(self.mix(torch.cat(parts, dim=1))))
        return state + functional.silu(self.refine(state))

    def encode(self, rows: Rows, batch: Batch) -> Tensor:
        token = self.describe(rows, batch.targets)
        return self.combine(rows, batch.rows, batch.unpad(token), batch.unpad(self.recall(rows, batch, token)))
