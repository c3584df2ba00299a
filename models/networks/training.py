"""The one training loop of every torch model."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from ..base import Runtime
from .devices import mixed_precision
from .optimiser import Adam

Batch = TypeVar("Batch")

STEPS_BETWEEN_CHECKS = 1000
"""A longer epoch is checked part of the way too."""
FEWEST_STEPS, SMALLEST_BATCH = 24, 128
"""Batches shrink until an epoch has this many steps, or a batch this many rows."""


class TrainingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    epochs: int = Field(12, ge=1)
    patience: int = Field(1, ge=1)
    """Checks without a gain before training stops."""
    batch_rows: int = Field(1024, ge=1)
    learning_rate: float = Field(3e-3, gt=0)
    table_decay: float = Field(30.0, ge=0)
    """The precision of a Gaussian prior on look-up tables, so a rare id is held closer to zero than a common one."""
    weight_decay: float = Field(0.05, ge=0)
    """Decoupled decay of the other matrices."""

    def rows_per_batch(self, rows: int) -> int:
        return min(self.batch_rows, max(rows // FEWEST_STEPS, SMALLEST_BATCH))


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(runtime: Runtime) -> Iterator[None]:
    """Fix torch's seed and threads for a fit, and give the caller's back afterwards."""
    with torch.random.fork_rng(devices=[]), torch_threads(runtime.threads):
        torch.manual_seed(runtime.seed)
        torch.set_flush_denormal(True)  # decayed tables reach denormal numbers, which are very slow on a CPU
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


def train(
    network: nn.Module,
    batches: Callable[[], Sequence[Batch]],
    loss: Callable[[Batch, float], Tensor],
    validate: Callable[[], float],
    rows: int,
    settings: TrainingSettings,
    runtime: Runtime,
) -> list[float]:
    """Leave `network` at the running average of its weights that validated best, and return the validation curve.

    `batches` gives one epoch. `loss` takes a batch and the share of the epochs that has passed.
    """
    optimiser = Adam(network, settings.learning_rate, settings.table_decay / rows, settings.weight_decay)
    weights = [parameter.data for parameter in network.parameters()]
    average, best = [weight.clone() for weight in weights], [weight.clone() for weight in weights]
    steps_per_check = min(len(batches()), STEPS_BETWEEN_CHECKS)
    precision = mixed_precision(runtime.device, network)
    curve: list[float] = []

    def worth_going_on() -> bool:
        live = [weight.clone() for weight in weights]
        torch._foreach_copy_(weights, average)
        network.eval()
        curve.append(validate())
        network.train()
        torch._foreach_copy_(weights, live)
        if not math.isfinite(curve[-1]):
            raise FloatingPointError("training diverged")
        if curve[-1] == min(curve):
            torch._foreach_copy_(best, average)
        gained = min(curve[-settings.patience :]) < min(curve[: -settings.patience], default=math.inf) - 1e-4
        return gained and time.time() < runtime.deadline

    worth_going_on()
    stream = ((batch, epoch / settings.epochs) for epoch in range(settings.epochs) for batch in batches())
    for step, (batch, progress) in enumerate(stream, start=1):
        with precision:
            value = loss(batch, progress)
        value.backward()
        optimiser.step()
        torch._foreach_lerp_(average, weights, min(max(1.5 / steps_per_check, 5 / step), 1))
        if (step % steps_per_check == 0 or time.time() > runtime.deadline) and not worth_going_on():
            break
    else:
        if step % steps_per_check:
            worth_going_on()
    torch._foreach_copy_(weights, best)
    network.eval()
    return curve
