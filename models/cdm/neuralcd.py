"""NeuralCD: a network with positive weights reads how far mastery exceeds difficulty on the question's concepts."""

import torch
from torch import Tensor, nn

from ..networks.network import Shape, table
from .backbone import Backbone, ItemParameters, concept_slots
from .model import CDM

HIDDEN = 8


class NeuralCDBackbone(Backbone):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, traits=shape.concepts + 2)
        # Weights are kept as logarithms, so knowing more can never lower the chance of a right answer.
        self.first = table(shape.concepts + 1, HIDDEN)
        self.first_shared = nn.Parameter(torch.linspace(-0.5, 1, HIDDEN))
        self.first_bias = nn.Parameter(torch.randn(HIDDEN) * 0.5)
        self.second = nn.Parameter(torch.zeros(HIDDEN))
        self.second_bias = nn.Parameter(torch.zeros(1))

    def describe(self, question: Tensor, concepts: Tensor) -> ItemParameters:
        slots, weights = concept_slots(concepts)
        weights = torch.cat([weights[:, :1] + (concepts[:, :1] == 0), weights[:, 1:]], 1)  # no concept counts as one
        load = self.ability_load(question)
        return ItemParameters(slots, torch.cat([load, load * weights**2], 1), self.easiness(question, concepts))

    def score(self, traits: Tensor, questions: ItemParameters) -> Tensor:
        mastery = (0.5 * traits[..., :1] + 0.3 * traits[..., 1:]).sigmoid()
        lead = (mastery - (-0.5 * questions.easiness).sigmoid()) * questions.loads[..., 1:]
        # The first layer is a matrix over all concepts; only the rows of the question's own concepts are touched.
        first = (0.1 * self.first.weight + self.first_shared).exp().index_select(0, questions.slots[..., 1:].flatten())
        hidden = (lead[..., None] * first.view(*lead.shape, HIDDEN)).sum(-2) + self.first_bias
        return hidden.tanh() @ (self.second.exp() * 6 / HIDDEN) + self.second_bias

    def slopes(self, traits: Tensor, questions: ItemParameters) -> Tensor:
        with torch.enable_grad():
            traits = traits.detach().requires_grad_()
            return torch.autograd.grad(self.score(traits, questions).sum(), traits)[0]


class NeuralCD(CDM):
    def build(self, shape: Shape) -> Backbone:
        return NeuralCDBackbone(shape)
