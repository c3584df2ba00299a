"""Joins the models' predictions: by the stacker, or by the blend where that does better on held-out students."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ..data.log import AnswerLog
from ..data.splits import scramble
from ..models.base import Outcomes, Prediction, Runtime
from .blend import Blend, fit_blend
from .settings import StackSettings

if TYPE_CHECKING:
    from .stacker import Stacker

HELD_SHARE = 0.2


@dataclass(frozen=True)
class Combiner:
    """A single model has nothing to be stacked with, so there `stack` and `final` are that model."""

    models: list[str]
    blend: Blend
    stacker: "Stacker | None"
    stacker_won: bool
    held_loss: float = 0.0  # of the better of the two, for tuning; it is not saved

    @classmethod
    def fit(cls, members: dict[str, Prediction], log: AnswerLog, settings: StackSettings, seed: int) -> Self:
        """`members` are out-of-fold predictions for the rows of `log`."""
        names, predictions, outcomes = list(members), list(members.values()), Outcomes.of(log)
        if len(names) == 1:
            return cls(names, Blend(np.ones(1), np.ones(1)), None, False)
        blend = fit_blend(predictions, outcomes)
        draw = scramble(log.catalog.students, f"stack {seed}")[log.student]
        held = draw < np.quantile(draw, HELD_SHARE)
        if not held.any():  # very few students
            return cls(names, blend, None, False)

        from ..models.networks.training import seeded
        from .stacker import Stacker

        rival = fit_blend([prediction.take(~held) for prediction in predictions], outcomes.take(~held))
        sizes = {"student": len(log.catalog.students), "question": len(log.catalog.questions)}
        with seeded(runtime := Runtime(seed)):
            stacker = Stacker(names, rival, sizes, settings)
            curve = stacker.fit(predictions, log, held, runtime)
        return cls(names, blend, stacker, min(curve) < curve[0], min(curve))  # untrained, it is the rival blend

    def predict(self, members: dict[str, Prediction], log: AnswerLog) -> dict[str, Prediction]:
        predictions = [members[name] for name in self.models]
        blend = self.blend.predict(predictions)
        stack = self.stacker.predict(predictions, log) if self.stacker else blend
        return {"stack": stack, "final": stack if self.stacker_won else blend}

    def describe(self) -> dict:
        weights = {part: dict(zip(self.models, w.tolist(), strict=True)) for part, w in self.blend._asdict().items()}
        return {"final": "stack" if self.stacker_won else "blend", "blend": weights}

    def dump(self) -> dict[str, bytes]:
        if self.stacker is None:
            return {"combiner.json": json.dumps(self.describe()).encode()}
        from ..models.networks.network import dump_weights

        described = self.describe() | {"sizes": self.stacker.sizes}
        return {"combiner.json": json.dumps(described).encode(), "stacker.safetensors": dump_weights(self.stacker)}

    @classmethod
    def restore(cls, files: dict[str, bytes], settings: StackSettings) -> Self:
        described = json.loads(files["combiner.json"])
        names = list(described["blend"]["outcome"])
        blend = Blend(**{part: np.array(list(weights.values())) for part, weights in described["blend"].items()})
        if "stacker.safetensors" not in files:
            return cls(names, blend, None, False)
        from ..models.networks.network import load_weights
        from .stacker import Stacker

        stacker = load_weights(
            lambda: Stacker(names, blend, described["sizes"], settings), files["stacker.safetensors"]
        )
        return cls(names, blend, stacker, described["final"] == "stack")
