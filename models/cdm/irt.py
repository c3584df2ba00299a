"""Two-parameter item response theory: one ability, and a difficulty and discrimination for each question."""

import torch
from torch import Tensor

from ..networks.network import Shape
from .backbone import Backbone, Questions
from .model import CDM


class IRTBackbone(Backbone):
    def describe(self, question: Tensor, concepts: Tensor) -> Questions:
        slots = torch.zeros_like(question)[:, None]
        return Questions(slots, self.ability_load(question), self.easiness(question, concepts))


class IRT(CDM):
    def build(self, shape: Shape) -> Backbone:
        return IRTBackbone(shape, traits=1)
