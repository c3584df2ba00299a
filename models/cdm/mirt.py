"""Multidimensional IRT: overall ability, and one more trait for each concept. All loadings are positive."""

import torch
from torch import Tensor

from ..networks.network import Shape, table
from .backbone import Backbone, ItemParameters, concept_slots
from .model import CDM


class MIRTBackbone(Backbone):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, traits=shape.concepts + 2)
        self.concept_discrimination = table(len(shape.questions), 1)

    def describe(self, question: Tensor, concepts: Tensor) -> ItemParameters:
        slots, weights = concept_slots(concepts)
        loads = weights * 0.55 * (0.1 * self.concept_discrimination(question)).exp()
        return ItemParameters(
            slots, torch.cat([self.ability_load(question), loads], 1), self.easiness(question, concepts)
        )


class MIRT(CDM):
    def build(self, shape: Shape) -> Backbone:
        return MIRTBackbone(shape)
