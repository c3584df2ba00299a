"""Two-parameter item response theory: one ability, and a difficulty and discrimination for each question."""

import torch
from torch import Tensor

from ..networks.network import Shape
from .backbone import Backbone, ItemParameters
from .model import CDM


class IRTBackbone(Backbone):
    def describe(self, question: Tensor, concepts: Tensor) -> ItemParameters:
        slots = torch.zeros_like(question)[:, None]
        return ItemParameters(slots, self.ability_load(question), self.easiness(question, concepts))


class IRT(CDM):
    def build(self, shape: Shape) -> Backbone:
        return IRTBackbone(shape, traits=1)
