"""The interface that every model shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from ..data.log import UNKNOWN, AnswerLog, Catalog
from ..data.timeline import Timeline
from ..features.family import Column
from ..features.ids import id_sizes
from ..features.table import Features


@dataclass(frozen=True)
class Inputs:
    """The rows of some students, with their features. A model predicts each row from what the timeline lets it see."""

    timeline: Timeline
    features: Features

    def take(self, rows: np.ndarray | slice) -> Self:
        """Keep whole students only: a missing row is missing from the others' history too."""
        return type(self)(self.timeline.take(rows), self.features.take(rows))


class Prediction(NamedTuple):
    logit: np.ndarray  # [rows]: of P(correct)
    wrong: np.ndarray  # [rows, options]: log P(option | the answer is wrong)

    @classmethod
    def join(cls, parts: Iterable["Prediction"]) -> "Prediction":
        return cls(*(np.concatenate(arrays, dtype=np.float32) for arrays in zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Prediction":
        return Prediction(self.logit[rows], self.wrong[rows])


class Outcomes(NamedTuple):
    """What rows are scored against. A row whose `correct` is UNKNOWN does not count."""

    correct: np.ndarray
    option: np.ndarray

    @classmethod
    def of(cls, log: AnswerLog) -> "Outcomes":
        return cls(log.correct, log.option)

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.correct != UNKNOWN)

    @property
    def wrong_option(self) -> np.ndarray:
        return np.where(self.correct == 0, self.option, UNKNOWN)

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.correct[rows], self.option[rows])

    def loss(self, prediction: Prediction) -> float:
        """The mean log loss of the outcome, plus that of the option where the answer is wrong."""
        rows, wrong = self.rows, np.flatnonzero(self.wrong_option != UNKNOWN)
        outcome = np.logaddexp(0, prediction.logit[rows] * (1 - 2 * self.correct[rows])).sum(dtype=float)
        return float(outcome - prediction.wrong[wrong, self.option[wrong]].sum(dtype=float)) / max(len(rows), 1)


class Examples(NamedTuple):
    """Inputs with outcomes to learn from or to stop on. These need not be in the inputs' own log."""

    inputs: Inputs
    outcomes: Outcomes


@dataclass(frozen=True)
class Runtime:
    """How a model runs, as opposed to what it is."""

    seed: int = 0
    device: str = "cpu"
    threads: int = 1
    deadline: float = math.inf  # on the clock of `time.time`: training then ends, and keeps its best state so far


class Range(NamedTuple):
    """Values for tuning to try: whole numbers if the ends are, and on a log scale unless it starts at 0."""

    low: float
    high: float


Space = dict[str, Range | list]
"""For some settings, their range or their choices."""


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    features: tuple[str, ...] = ("*",)
    """The feature families that the model reads; "*" is all of them."""
    skip: tuple[str, ...] = ()
    """Families, single features and ids that it does not read."""
    guard_leaks: bool = True
    """Keep from the model whatever would let it read back its own labels."""
    from_base: bool = True
    """Learn a correction to the baseline logit, rather than start from nothing."""

    def reads(self, name: str) -> bool:
        """`name` is that of a family or of one feature."""
        family = name.split(".")[0]
        return ("*" in self.features or family in self.features) and not {name, family} & set(self.skip)


SettingsT = TypeVar("SettingsT", bound=ModelSettings)


class Model(ABC, Generic[SettingsT]):
    Settings: type[SettingsT]
    VERSION: ClassVar[int] = 1
    """Raise it when the predictions change, so that saved stages are made again."""
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}
    """Where a preset departs from the defaults of `Settings`."""
    SPACE: ClassVar[Space] = {}
    USES_TORCH: ClassVar[bool] = False
    """Such a model can use a GPU, and its fits need a process each, since torch has one random state."""
    COST: ClassVar[float] = 1.0
    """Roughly how long a fit takes beside other models'. A time limit is shared out by this."""

    def __init__(self, settings: SettingsT, runtime: Runtime) -> None:
        self.settings = settings
        self.runtime = runtime
        self.curve: list[float] = []
        """The validation loss at each check during training."""

    @classmethod
    def for_size(cls, answers: int) -> dict[str, Any]:
        """Where a log of this size departs from the defaults. The preset and the user's settings come first."""
        return {}

    @abstractmethod
    def fit(self, train_on: Examples, valid: Examples) -> None:
        """Learn from `train_on`, and stop when `valid` no longer improves."""

    @abstractmethod
    def predict(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        """Predict the `wanted` rows (sorted positions). Ids that training never met are fine."""

    def extend(self, everything: Examples) -> None:
        """Once it has been scored, learn from the rows that were held back too. By default a model stays as it is."""

    def is_safe(self, column: Column) -> bool:
        """Whether this kind of model can be trusted with a feature."""
        return True

    def is_safe_id(self, name: str, catalog: Catalog) -> bool:
        return name != "student"

    def feature_names(self, inputs: Inputs) -> list[str]:
        """The numeric features that it reads."""
        columns = [column for column in inputs.features.columns if self.settings.reads(column.name)]
        return [column.name for column in columns if self.is_safe(column) or not self.settings.guard_leaks]

    def id_sizes(self, log: AnswerLog) -> dict[str, int]:
        """The categorical features that it reads, and how many values each has."""
        sizes = {name: size for name, size in id_sizes(log).items() if name not in self.settings.skip}
        return {
            name: size
            for name, size in sizes.items()
            if self.is_safe_id(name, log.catalog) or not self.settings.guard_leaks
        }

    def embeddings(self, catalog: Catalog) -> pd.DataFrame | None:
        """Its parameters or vectors for each question, indexed by question code, if it has any."""
        return None

    def importance(self) -> dict[str, float]:
        """How much each feature mattered, in any unit, if the model can tell."""
        return {}

    @abstractmethod
    def dump(self) -> dict[str, bytes]:
        """The fitted state as named files, none of them a pickle."""

    @abstractmethod
    def restore(self, files: dict[str, bytes]) -> None:
        """Take back the state that `dump` gave."""


def starting_point(features: Features, from_base: bool) -> Prediction:
    """What a model adds its output to. Even from nothing, a wrong answer is not the key."""
    if from_base:
        return Prediction(features.base, features.wrong)
    return Prediction(np.zeros_like(features.base), np.log(1.001 - features.key))
