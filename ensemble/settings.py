"""The stacker's settings, apart from its code so that reading them does not import torch."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..models.base import Range, Space


class StackSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"ids": ("student", "question"), "dropout": {"lightgbm": 0.95}},
    }
    SPACE: ClassVar[Space] = {
        "hidden": [8, 16, 32, 64],
        "learning_rate": Range(5e-4, 2e-2),
        "weight_decay": Range(0.01, 1.0),
    }

    skip: tuple[str, ...] = ()
    """Models and members that the stack leaves out. They stay on the leaderboard."""
    hidden: int = Field(32, ge=1)
    ids: tuple[Literal["student", "question"], ...] = ()
    """Ids to embed. They soon overfit, so only the `paper` preset has them."""
    id_width: int = Field(4, ge=1)
    dropout: dict[str, float] = {}
    """For each named model, how often training hides its prediction from the hidden layer."""
    epochs: int = Field(10, ge=1)
    patience: int = Field(2, ge=1)
    batch_rows: int = Field(2048, ge=1)
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.1, ge=0)
