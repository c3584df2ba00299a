"""The feature table that models read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..data.log import AnswerLog
from .context import Context
from .family import Column


@dataclass(frozen=True)
class Features:
    """Everything that a model may know about each row of a timeline, beside the visible history itself."""

    columns: list[Column]
    values: np.ndarray  # float32 [rows, columns], NaN where unknown
    prior: np.ndarray  # float32 [rows]: P(correct) for a student of whom nothing is known
    base: np.ndarray  # float32 [rows]: the baseline logit of P(correct)
    wrong: np.ndarray  # float32 [rows, options]: the baseline log P(option | wrong)
    key: np.ndarray  # float32 [rows, options]: P(option is the key)

    @classmethod
    def of(cls, columns: list[Column], context: Context) -> Self:
        values = np.array([context[family][name] for family, name in (c.name.split(".", 1) for c in columns)], "f4").T
        base = context["base"]
        key = context["shares"]["_key"] if "shares" in context.families else base["_wrong"]
        return cls(columns, values, context.prior, base["logit"], base["_wrong"], key)

    @classmethod
    def empty(cls, columns: list[Column], log: AnswerLog, rows: int | None = None) -> Self:
        shapes = ([len(columns)], [], [], *[[len(log.catalog.options)]] * 2)
        return cls(columns, *(np.empty((len(log) if rows is None else rows, *shape), np.float32) for shape in shapes))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.values, self.prior, self.base, self.wrong, self.key

    def places(self, names: list[str]) -> list[int]:
        """Where the named columns stand in `values`."""
        place = {name: at for at, name in enumerate(self.names)}
        return [place[name] for name in names]

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.columns, *(array[rows] for array in self.arrays))

    def put(self, rows: np.ndarray | slice, other: "Features") -> None:
        for array, values in zip(self.arrays, other.arrays, strict=True):
            array[rows] = values
