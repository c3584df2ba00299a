"""Joins the models' predictions: by the stacker, or by the blend where that does better on held-out rows."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import logit

from ..data.log import AnswerLog
from ..data.splits import unit_hash
from ..models.base import Inputs, Outcomes, Prediction, Runtime
from .blend import Blend, fit_blend
from .objective import metric_loss
from .settings import StackSettings

if TYPE_CHECKING:
    from .stacker import Stacker

HELD_SHARE = 0.2


def outside_members(inputs: Inputs, rows: np.ndarray) -> dict[str, Prediction]:
    """The log's columns of someone else's probabilities. Their wrong options are the baseline's."""
    return {
        name: Prediction(logit(p[rows].clip(1e-4, 1 - 1e-4)), inputs.features.wrong[rows])
        for name, p in inputs.timeline.log.members.items()
    }


@dataclass(frozen=True)
class Combiner:
    """A single model has nothing to be stacked with, so there `stack` and `final` are that model."""

    models: list[str]
    blend: Blend
    stacker: "Stacker | None"
    stacker_won: bool
    held_loss: float = 0.0  # of the better of the two, for tuning; it is not saved

    @classmethod
    def fit(
        cls,
        members: dict[str, Prediction],
        log: AnswerLog,
        settings: StackSettings,
        seed: int,
        unit: str = "students",
        metric: str = "log_loss",
    ) -> Self:
        """`members` are out-of-fold predictions for the rows of `log`, from folds of this `unit`."""
        names = [name for name in members if name not in settings.skip] or list(members)
        predictions, outcomes = [members[name] for name in names], Outcomes.of(log)
        blend = fit_blend(predictions, outcomes, metric) if len(names) > 1 else Blend(np.ones(1), np.ones(1))
        draw = -log.time if unit == "time" else unit_hash(log.catalog.students, f"stack {seed}")[log.student]
        held = draw < np.quantile(draw, HELD_SHARE)
        if not held.any():  # very few students
            return cls(names, blend, None, False)
        checked, truth = [prediction.take(held) for prediction in predictions], outcomes.take(held)
        if len(names) == 1:
            return cls(names, blend, None, False, metric_loss(metric, checked[0], truth))

        from ..models.networks.training import seeded
        from .stacker import Stacker

        rival = fit_blend([prediction.take(~held) for prediction in predictions], outcomes.take(~held), metric)
        sizes = {"student": len(log.catalog.students), "question": len(log.catalog.questions)}
        with seeded(runtime := Runtime(seed)):
            stacker = Stacker(names, rival, sizes, settings)
            stacker.fit(predictions, log, held, runtime)
        blended = metric_loss(metric, rival.predict(checked), truth)
        stacked = metric_loss(metric, stacker.predict(checked, log.take(held)), truth)
        return cls(names, blend, stacker, blended - stacked > _clear_gain(held.sum()), min(blended, stacked))

    @property
    def needed(self) -> list[str]:
        """The models that `final` reads."""
        weights = self.blend.outcome + self.blend.wrong
        return [name for name, weight in zip(self.models, weights, strict=True) if weight or self.stacker_won]

    def predict(self, members: dict[str, Prediction], log: AnswerLog) -> dict[str, Prediction]:
        """Given only the `needed` models, there may be no `stack`."""
        given = [name in members for name in self.models]
        predictions = [members[name] for name in self.models if name in members]
        blend = Blend(*(weights[given] for weights in self.blend)).predict(predictions)
        if not all(given):
            return {"final": blend}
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


def _clear_gain(rows: int) -> float:
    """The stacker needs every model to predict, and is picked at its best check, so it must win beyond chance."""
    return 0.04 / np.sqrt(rows) + 5 / rows
