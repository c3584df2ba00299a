"""What the torch models share: sizes, look-up tables, the loss, saving and loading."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional

from ...data.log import UNKNOWN
from ...features.arrays import lookup
from ...features.table import Features
from ..base import Inputs, Model, ModelSettings, Prediction, Runtime
from .devices import resolve_device
from .training import TrainingSettings, torch_threads

SAMPLE_ROWS = 30_000


class NetworkSettings(ModelSettings, TrainingSettings):
    pass


class Shape(BaseModel):
    """The sizes that a network is built to."""

    ids: dict[str, int]
    numbers: list[str]
    of_answer: list[int]  # the places of the numbers that describe the answer itself
    gaps: list[int]  # and of those that are often missing
    questions: list[int]  # the codes of those that have a row in the tables
    concepts: int
    options: int
    clock: str
    forecasts: bool

    @classmethod
    def of(cls, inputs: Inputs, model: Model, rare: int = 0) -> Self:
        log, catalog, numbers = inputs.timeline.log, inputs.timeline.log.catalog, model.feature_names(inputs)
        questions = np.flatnonzero(np.bincount(log.question[log.labelled]) >= max(rare, 1))
        places, values = inputs.features.places(numbers), inputs.features.values
        missing = np.isnan(values[:: 1 + len(values) // SAMPLE_ROWS]).mean(axis=0)[places]
        return cls(
            ids={name: len(questions) if name == "question" else size for name, size in model.id_sizes(log).items()},
            numbers=numbers,
            of_answer=[own for own, place in enumerate(places) if inputs.features.columns[place].of_answer],
            gaps=np.flatnonzero(missing > 0.002).tolist(),
            questions=questions.tolist(),
            concepts=len(catalog.concepts),
            options=len(catalog.options),
            clock=catalog.clock,
            forecasts=inputs.timeline.forecasts,
        )

    def numbers_of(self, features: Features) -> np.ndarray:
        if self.numbers == features.names:
            return features.values
        return features.values.take(features.places(self.numbers), axis=1)

    def question_codes(self, question: np.ndarray) -> np.ndarray:
        """Each question's place in `questions`, or UNKNOWN."""
        return lookup(self.places, question, UNKNOWN)

    @cached_property
    def places(self) -> np.ndarray:
        places = np.full(max(self.questions, default=0) + 1, UNKNOWN)
        places[self.questions] = np.arange(len(self.questions))
        return places


SettingsT = TypeVar("SettingsT", bound=NetworkSettings)
NetworkT = TypeVar("NetworkT", bound=nn.Module)


class TorchModel(Model[SettingsT]):
    USES_TORCH = True
    shape: Shape
    network: nn.Module

    def __init__(self, settings: SettingsT, runtime: Runtime) -> None:
        super().__init__(settings, replace(runtime, device=resolve_device(runtime.device)))

    @abstractmethod
    def build(self, shape: Shape) -> nn.Module: ...

    @abstractmethod
    def infer(self, inputs: Inputs, wanted: np.ndarray) -> Prediction: ...

    def predict(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        with torch.no_grad(), torch_threads(self.runtime.threads):
            return self.infer(inputs, wanted)

    def start(self, shape: Shape) -> None:
        self.shape, self.network = shape, self.build(shape).to(self.runtime.device).eval()

    def dump(self) -> dict[str, bytes]:
        return {"shape.json": self.shape.model_dump_json().encode(), "weights.safetensors": dump_weights(self.network)}

    def restore(self, files: dict[str, bytes]) -> None:
        self.shape = Shape.model_validate_json(files["shape.json"])
        self.network = load_weights(lambda: self.build(self.shape), files["weights.safetensors"]).to(
            self.runtime.device
        )


class Scaler(nn.Module):
    """Standardises numeric features. A missing value becomes 0, and the features that have gaps get a flag each."""

    centre: Tensor
    scale: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.gaps, self.size = shape.gaps, len(shape.numbers) + len(shape.gaps)
        self.register_buffer("centre", torch.zeros(len(shape.numbers)))
        self.register_buffer("scale", torch.zeros(len(shape.numbers)))

    def adapt(self, numbers: Tensor) -> None:
        sample = numbers[:: 1 + len(numbers) // SAMPLE_ROWS]
        self.centre = sample.nanmean(0).nan_to_num()
        deviation = (sample - self.centre).square().nanmean(0).sqrt()
        self.scale = torch.where(deviation > 1e-4, 1 / deviation, 0)

    def forward(self, numbers: Tensor) -> Tensor:
        """[rows, numbers] to [rows, size]: the values, then the flags."""
        scaled = numbers.new_empty((len(numbers), self.size))
        torch.sub(numbers, self.centre, out=(values := scaled[:, : len(self.centre)]))
        values.mul_(self.scale).nan_to_num_().clamp_(-5, 5)
        scaled[:, len(self.centre) :] = numbers[:, self.gaps].isnan()
        return scaled


def dump_weights(network: nn.Module) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in network.state_dict().items()})


def load_weights(build: Callable[[], NetworkT], weights: bytes) -> NetworkT:
    with torch.random.fork_rng(devices=[]):  # building draws random numbers, and the caller's stream is theirs
        network = build()
    network.load_state_dict(safetensors.torch.load(weights))
    return network.eval()


def tensor(array: np.ndarray, device: str) -> Tensor:
    """Floats as float32, integers as int64."""
    kind = {"f": np.float32, "b": np.bool_}.get(array.dtype.kind, np.int64)
    return torch.from_numpy(np.require(array, kind, ["C", "W"])).to(device)


def table_rows(codes: np.ndarray, size: int) -> np.ndarray:
    """Codes as rows of a `table`: row 0 is for an id that is missing, or that came after the fit."""
    return np.where(codes < size, codes + 1, 0)


def table(size: int, width: int, scale: float = 0.0) -> nn.Embedding:
    """A look-up table for `size` ids. It starts near zero, so an id that training never meets says nothing."""
    return nn.Embedding.from_pretrained(torch.randn(size + 1, width) * scale, freeze=False)


def pick(values: Tensor, places: Tensor) -> Tensor:
    """`values[places]`, with a backward pass that is much quicker on a CPU."""
    return values.index_select(0, places.flatten()).unflatten(0, places.shape)


def mean_lookup(vectors: nn.Embedding, rows: Tensor) -> Tensor:
    """The mean vector of each line of `rows` [..., slots], leaving out the padding row 0."""
    flat = functional.embedding_bag(rows.flatten(0, -2), vectors.weight, mode="mean", padding_idx=0)
    return flat.unflatten(0, rows.shape[:-1])


def summed_loss(logit: Tensor, wrong: Tensor, correct: Tensor, wrong_option: Tensor) -> Tensor:
    """`Outcomes.loss` as a sum, for training. `wrong` need not be normalised."""
    loss = functional.binary_cross_entropy_with_logits(
        logit.float(), correct.clamp(min=0).float(), (correct >= 0).float(), reduction="sum"
    )
    if wrong.shape[1]:
        loss = loss + functional.cross_entropy(wrong.float(), wrong_option, ignore_index=-1, reduction="sum")
    return loss
