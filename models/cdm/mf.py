"""Matrix factorisation: ability, plus free factors that questions share with the others of their concepts."""

import torch
from torch import Tensor

from ..networks.network import Shape, mean_lookup, table
from .backbone import Backbone, ItemParameters
from .model import CDM

FACTORS = 8


class MFBackbone(Backbone):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, traits=1 + FACTORS)
        self.question_factors = table(len(shape.questions), FACTORS, 0.1)
        self.concept_factors = table(shape.concepts, FACTORS, 0.5)

    def describe(self, question: Tensor, concepts: Tensor) -> ItemParameters:
        factors = 0.05 * self.question_factors(question) + 0.05 * mean_lookup(self.concept_factors, concepts)
        slots = torch.arange(self.traits, device=question.device).expand(len(question), -1)
        return ItemParameters(
            slots, torch.cat([self.ability_load(question), factors], 1), self.easiness(question, concepts)
        )


class MF(CDM):
    def build(self, shape: Shape) -> Backbone:
        return MFBackbone(shape)
