"""What the sequence networks share: each answer becomes a token, and a target recalls something from the others."""

from abc import abstractmethod
from typing import TypeVar

import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ...data.log import AnswerLog, Catalog
from ...features.ids import is_subject
from .batches import Batch, RowTensors
from .history import HistoryModel, HistoryNetwork, HistorySettings
from .network import Shape, mean_lookup, pick, table


class TokenSettings(HistorySettings):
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
        stated = shape.of_answer
        flags = [numbers + flag for flag, place in enumerate(shape.gaps) if place in stated]
        self.register_buffer("first_row", sizes.cumsum(0)[:-1])
        self.register_buffer("stated", torch.tensor(stated + flags, dtype=torch.long))
        self.ids = table(int(sizes.sum()), width, 0.02)
        self.concepts = table(shape.concepts, width, 0.1)
        self.stated_vectors = nn.Parameter(torch.zeros(len(self.stated), width))
        self.outcomes = nn.Parameter(torch.randn(2 + shape.options, width) * 0.1)
        self.answers = table((len(shape.questions) + 1) * (2 + shape.options), width, 0.02)
        self.surprise = nn.Parameter(torch.randn(width) * 0.3)
        self.gate = nn.Linear(width, recalled)
        self.dropout = nn.Dropout(settings.dropout)
        self.mix = nn.Linear(width + 2 * recalled + self.scaler.size, settings.hidden)
        self.refine = nn.Linear(settings.hidden, settings.hidden)

    @abstractmethod
    def recall(self, rows: RowTensors, batch: Batch, token: Tensor) -> Tensor:
        """[windows, targets, recalled]: what each target, described by `token`, takes from the answers that it sees."""

    def describe(self, rows: RowTensors, at: Tensor) -> Tensor:
        """The sum of the student and question features of the rows `at`: a token without its answer."""
        token = self.ids(rows.ids[at] + self.first_row).sum(-2) + mean_lookup(self.concepts, rows.concepts[at])
        if len(self.stated):
            stated = self.scaler(pick(rows.numbers, at.flatten()))[:, self.stated] @ self.stated_vectors
            token = token + stated.unflatten(0, at.shape)
        return token

    def answered(self, rows: RowTensors, at: Tensor, token: Tensor) -> Tensor:
        """[..., 2 * width]: the tokens of labelled rows with their answers, and scaled by how surprising those were."""
        correct, option = rows.correct[at].clamp(min=0), rows.option[at]
        kind = torch.where((correct == 0) & (option >= 0), option + 2, correct)  # wrong, right, or which wrong option
        answer = pick(self.outcomes, kind) + self.answers(rows.question[at] * len(self.outcomes) + kind)
        return torch.cat([token + answer, (token + self.surprise) * 2 * rows.residual[at, None]], dim=-1)

    def combine(self, rows: RowTensors, at: Tensor, token: Tensor, recalled: Tensor) -> Tensor:
        parts = [token, recalled, recalled * self.gate(token), self.scaler(pick(rows.numbers, at))]
        state = self.dropout(functional.silu(self.mix(torch.cat(parts, dim=1))))
        return state + functional.silu(self.refine(state))

    def encode(self, rows: RowTensors, batch: Batch) -> Tensor:
        token = self.describe(rows, batch.targets)
        return self.combine(rows, batch.rows, batch.unpad(token), batch.unpad(self.recall(rows, batch, token)))


SettingsT = TypeVar("SettingsT", bound=TokenSettings)


class TokenModel(HistoryModel[SettingsT]):
    network: TokenNetwork

    def is_safe_id(self, name: str, catalog: Catalog) -> bool:
        return name not in ("student", "group")

    def embeddings(self, catalog: Catalog) -> pd.DataFrame | None:
        """The part of a token that is the question's own. Rare questions have none."""
        if "question" not in self.shape.ids:
            return None
        first = int(self.network.first_row[list(self.shape.ids).index("question")]) + 1
        vectors = self.network.ids.weight[first : first + len(self.shape.questions)]
        return pd.DataFrame(vectors.numpy(force=True), self.shape.questions).add_prefix("vector_")

    def id_sizes(self, log: AnswerLog) -> dict[str, int]:
        """A token reads the whole list of concepts, so it needs no subject ids."""
        return {name: size for name, size in super().id_sizes(log).items() if not is_subject(name)}
