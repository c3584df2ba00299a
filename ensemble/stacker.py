"""The recipe's MLP stacker. It starts from the blend, and learns where to depart from it."""

import numpy as np
import torch
from torch import Tensor, nn

from ..data.log import AnswerLog
from ..models.base import Outcomes, Prediction, Runtime
from ..models.networks.network import summed_loss, table, table_rows, tensor
from ..models.networks.training import TrainingSettings, torch_threads, train
from .blend import Blend, side_by_side
from .settings import StackSettings


class Stacker(nn.Module):
    def __init__(self, models: list[str], blend: Blend, sizes: dict[str, int], settings: StackSettings) -> None:
        """`sizes` has the number of students and of questions."""
        super().__init__()
        self.settings, self.sizes = settings, {name: sizes[name] for name in settings.ids}
        self.keep = torch.tensor([1 - settings.dropout.get(name, 0.0) for name in models])
        self.outcome_weights, self.wrong_weights = (nn.Parameter(tensor(weights, "cpu").clone()) for weights in blend)
        self.ids = nn.ModuleList(table(size, settings.id_width, 0.01) for size in self.sizes.values())
        self.outcome = self._correction(len(models) + 1 + len(self.ids) * settings.id_width)
        self.wrong = self._correction(len(models) + 2)

    def _correction(self, inputs: int) -> nn.Module:
        last = nn.Linear(self.settings.hidden, 1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        return nn.Sequential(nn.Linear(inputs, self.settings.hidden), nn.SiLU(), last, nn.Flatten(-2))

    def forward(self, logits: Tensor, wrong: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        # The models nearly agree, so the network is shown their consensus and each one's departure from it.
        logit, share = logits @ self.outcome_weights, wrong @ self.wrong_weights
        departures = 3 * (logits - logit[:, None])
        if self.training:
            departures = departures * torch.bernoulli(self.keep.expand_as(logits)) / self.keep
        vectors = [lookup(ids[:, place]) for place, lookup in enumerate(self.ids)]
        context = torch.stack([share / 3, logit[:, None].expand_as(share)], dim=2)
        return (
            logit + self.outcome(torch.cat([logit[:, None], departures, *vectors], dim=1)),
            share + self.wrong(torch.cat([context, (wrong - share[..., None]).clamp(-2, 2)], dim=2)),
        )

    def _tensors(self, members: list[Prediction], log: AnswerLog) -> list[Tensor]:
        ids = [table_rows(getattr(log, name), size) for name, size in self.sizes.items()]
        return [tensor(array, "cpu") for array in (*side_by_side(members), np.reshape(ids, (-1, len(log))).T)]

    def predict(self, members: list[Prediction], log: AnswerLog) -> Prediction:
        with torch.no_grad(), torch_threads(1):
            logit, wrong = self(*self._tensors(members, log))
            return Prediction(logit.numpy(), wrong.log_softmax(1).numpy())

    def fit(self, members: list[Prediction], log: AnswerLog, held: np.ndarray, runtime: Runtime) -> list[float]:
        """Learn from out-of-fold predictions for the rows of `log`, and stop early on the `held` ones."""
        outcomes, rows = Outcomes.of(log), torch.from_numpy(np.flatnonzero(~held))
        inputs, truth = self._tensors(members, log), [tensor(a, "cpu") for a in (log.correct, log.wrong_option)]
        valid = [member.take(held) for member in members], log.take(held)
        settings = TrainingSettings(**self.settings.model_dump(include=set(TrainingSettings.model_fields)))

        def batches() -> tuple[Tensor, ...]:
            return rows[torch.randperm(len(rows))].split(settings.rows_per_batch(len(rows)))

        def loss(batch: Tensor, progress: float) -> Tensor:
            logit, wrong = self(*(values[batch] for values in inputs))
            return summed_loss(logit, wrong, *(values[batch] for values in truth)) / len(batch)

        def validate() -> float:
            return outcomes.take(held).loss(self.predict(*valid))

        return train(self, batches, loss, validate, len(rows), settings, runtime)
