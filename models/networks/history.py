"""The common part of the networks that read a row's features and its student's history."""

from abc import abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ..base import Examples, Inputs, Prediction, Range, starting_point
from .batches import Batch, RowTensors, as_rows, make_batches, shuffled
from .network import NetworkSettings, Scaler, Shape, TorchModel, summed_loss, table, tensor
from .training import seeded, train

PREDICT_BATCH_ROWS = 2048
LARGE = 300_000


class HistorySettings(NetworkSettings):
    epochs: int = Field(16, ge=1)
    learning_rate: float = Field(4e-3, gt=0)
    table_decay: float = Field(100.0, ge=0)
    weight_decay: float = Field(0.1, ge=0)
    window: int = Field(128, ge=2)
    """Histories are cut into blocks of this many answers, each of which also sees `margin` on either side."""
    margin: int = Field(64, ge=0)
    rare: int = Field(60, ge=0)
    """A question with fewer answers gets no vectors of its own. With few answers, a network that can tell the
    question would learn its total, subtract the other folds' statistics, and so read the labels of its own fold."""
    hidden: int = Field(64, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)


class HistoryNetwork(nn.Module):
    """Turns what `encode` makes of each target row into corrections for the outcome and for each wrong option."""

    def __init__(self, shape: Shape, width: int, taste: int = 8) -> None:
        super().__init__()
        self.options = shape.options
        self.scaler = Scaler(shape)
        self.output = nn.Linear(width, 1 + shape.options)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        if shape.options:
            self.taste = nn.Linear(width, taste)
            self.option_vectors = table(len(shape.questions), shape.options * taste)

    @abstractmethod
    def encode(self, rows: RowTensors, batch: Batch) -> Tensor:
        """A vector for each of `batch.rows`."""

    def forward(self, rows: RowTensors, batch: Batch) -> tuple[Tensor, Tensor]:
        state = self.encode(rows, batch)
        scores = self.output(state)
        if not self.options:
            return scores[:, 0], scores[:, 1:]
        vectors = self.option_vectors(rows.question[batch.rows]).unflatten(1, (self.options, -1))
        return scores[:, 0], scores[:, 1:] + (vectors * self.taste(state)[:, None]).sum(2)


SettingsT = TypeVar("SettingsT", bound=HistorySettings)


class HistoryModel(TorchModel[SettingsT]):
    COST = 2.0
    PRESETS: ClassVar = {"best": {"epochs": 30, "patience": 2, "learning_rate": 3e-3}}
    SPACE: ClassVar = {
        "learning_rate": Range(1e-3, 8e-3),
        "table_decay": Range(5.0, 400.0),
        "weight_decay": Range(0.01, 0.5),
        "dropout": Range(0.0, 0.4),
        "hidden": [32, 64, 128, 192],
        "width": [16, 32, 64, 96],
        "batch_rows": [512, 1024, 2048],
    }
    network: HistoryNetwork

    @classmethod
    def for_size(cls, answers: int) -> dict[str, Any]:
        """A large log needs less decay, and gains by a slower rate."""
        return {"table_decay": 20.0, "learning_rate": 3e-3} if answers >= LARGE else {}

    def adapt(self, rows: RowTensors) -> None:
        """Set the parts of a new network that follow from the training rows rather than from gradients."""
        self.network.scaler.adapt(rows.numbers)

    def fit(self, train_on: Examples, valid: Examples) -> None:
        settings, device, (inputs, outcomes) = self.settings, self.runtime.device, train_on
        with seeded(self.runtime):
            self.start(Shape.of(inputs, self, settings.rare))
            rows, batches = self._prepare(inputs, outcomes.rows, settings.rows_per_batch(count := len(outcomes.rows)))
            self.adapt(rows)
            start = starting_point(inputs.features, settings.from_base)
            truth = [tensor(array, device) for array in (*start, outcomes.correct, outcomes.wrong_option)]
            checked = self._prepare(valid.inputs, valid.outcomes.rows)

            def loss(batch: Batch, progress: float) -> Tensor:
                logit, wrong = self.network(rows, batch)
                first_logit, first_wrong, correct, option = (values[batch.rows] for values in truth)
                return summed_loss(logit + first_logit, wrong + first_wrong, correct, option) * (len(batches) / count)

            def validate() -> float:
                return valid.outcomes.loss(self._run(valid.inputs, *checked))

            self.curve = train(self.network, lambda: shuffled(batches), loss, validate, count, settings, self.runtime)

    def infer(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        return self._run(inputs, *self._prepare(inputs, wanted)).take(wanted)

    def _prepare(
        self, inputs: Inputs, wanted: np.ndarray, batch_rows: int = PREDICT_BATCH_ROWS
    ) -> tuple[RowTensors, list[Batch]]:
        timeline, device = inputs.timeline, self.runtime.device
        batches = make_batches(
            timeline, wanted, timeline.windows(self.settings.window, self.settings.margin), batch_rows, device
        )
        return as_rows(inputs, self.shape, device), batches

    @torch.no_grad()
    def _run(self, inputs: Inputs, rows: RowTensors, batches: list[Batch]) -> Prediction:
        start = starting_point(inputs.features, self.settings.from_base)
        logit, wrong = (tensor(array, self.runtime.device).clone() for array in start)
        for batch in batches:
            for total, change in zip((logit, wrong), self.network(rows, batch), strict=True):
                total.index_add_(0, batch.rows, change)
        return Prediction(logit.cpu().numpy(), wrong.log_softmax(1).cpu().numpy())
