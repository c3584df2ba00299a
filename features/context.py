"""What a family is given: some students' rows, the tables of their fold, and the other families' output."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..data.log import AnswerLog
from ..data.timeline import Timeline
from .arrays import Columns
from .concepts import topics
from .family import Family


@dataclass(frozen=True)
class Context:
    timeline: Timeline
    families: dict[str, Family]
    tables: dict[str, Columns]  # by family
    fold: np.ndarray  # of each row's student
    wanted: np.ndarray  # a mask. The other rows only serve as history, so a costly family may skip them
    outputs: dict[str, Columns] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.timeline)

    def __getitem__(self, name: str) -> Columns:
        """A family's output for these rows, worked out once."""
        if name not in self.outputs:
            family, forecasts = self.families[name], self.timeline.forecasts
            columns = family.transform(self)
            self.outputs[name] = {k: v for k, v in columns.items() if not (forecasts and family.has("fill_only", k))}
        return self.outputs[name]

    @property
    def log(self) -> AnswerLog:
        return self.timeline.log

    @cached_property
    def concepts(self) -> np.ndarray:
        """[rows, slots], root to leaf, padded with UNKNOWN."""
        return self.log.catalog.question_concepts[self.log.question]

    @cached_property
    def topic(self) -> np.ndarray:
        """A code that is equal where two rows have the same concepts."""
        return topics(self.log)

    @property
    def easiness(self) -> np.ndarray:
        """The question's logit for an average student, from other students' answers."""
        return self["difficulty"]["easiness"]

    @property
    def prior(self) -> np.ndarray:
        """P(correct) for a student of whom nothing is known."""
        return self["difficulty"]["_prior"]

    @cached_property
    def residual(self) -> np.ndarray:
        """The outcome less `prior`; 0 without a label."""
        return np.where(self.log.labelled, self.log.correct - self.prior, 0.0)
