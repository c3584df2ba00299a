"""What the cognitive diagnosis models share: a student is a vector of traits, and a question reads some of them."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..networks.network import Scaler, Shape, mean_lookup, pick, table


class ItemParameters(NamedTuple):
    """The parameters of some questions. Any leading axes are allowed."""

    slots: Tensor  # [..., slots]: the traits that a question reads; the first is overall ability
    loads: Tensor  # [..., slots]: how strongly it reads each, 0 for padding
    easiness: Tensor  # [..., 1 or slots]

    def pick(self, places: Tensor) -> "ItemParameters":
        return ItemParameters(*(pick(part, places) for part in self))

    def character(self) -> Tensor:
        """[..., 2]: difficulty and discrimination."""
        return torch.stack([-self.easiness[..., 0], self.loads[..., 0]], dim=-1)


class Backbone(nn.Module):
    """Every table, the students' traits included, is kept in units of its prior's standard deviation."""

    def __init__(self, shape: Shape, traits: int) -> None:
        super().__init__()
        self.traits, self.options = traits, shape.options
        self.intercept = nn.Parameter(torch.zeros(1))
        self.scaler = Scaler(shape)
        self.context = nn.Parameter(torch.zeros(self.scaler.size))
        self.concept_easiness = table(shape.concepts, 1)
        self.question_easiness = table(len(shape.questions), 1)
        self.discrimination = table(len(shape.questions), 1)
        self.option_curves = table(len(shape.questions), 2 * shape.options) if shape.options else None

    @abstractmethod
    def describe(self, question: Tensor, concepts: Tensor) -> ItemParameters:
        """The parameters of `question` [n], whose concepts are `concepts` [n, slots]. Both are table rows."""

    def score(self, traits: Tensor, questions: ItemParameters) -> Tensor:
        """The logit of a right answer, from the student's traits in the questions' slots."""
        return (traits * questions.loads).sum(-1) + questions.easiness[..., 0]

    def shift(self, numbers: Tensor) -> Tensor:
        """What a row's standardised features add to its score."""
        return 0.3 * (numbers @ self.context)

    def slopes(self, traits: Tensor, questions: ItemParameters) -> Tensor:
        """d score / d traits."""
        return questions.loads

    def wrong(self, traits: Tensor, question: Tensor) -> Tensor:
        """Scores of the wrong options: each has an intercept, and a slope on ability (a nominal response)."""
        if self.option_curves is None:
            return traits[:, :0]
        intercept, slope = self.option_curves(question).chunk(2, dim=1)
        return intercept + 0.25 * slope * traits[:, :1]

    def easiness(self, question: Tensor, concepts: Tensor) -> Tensor:
        return self.intercept + mean_lookup(self.concept_easiness, concepts) + 0.8 * self.question_easiness(question)

    def ability_load(self, question: Tensor) -> Tensor:
        return 0.9 * (0.25 * self.discrimination(question)).exp()


def concept_slots(concepts: Tensor) -> tuple[Tensor, Tensor]:
    """Slots for ability and each concept, and weights for the concepts whose squares add up to 1."""
    used = (concepts > 0).float()
    slots = torch.cat([torch.zeros_like(concepts[:, :1]), concepts + 1], dim=1)
    return slots, used / used.sum(1, keepdim=True).clamp(min=1).sqrt()
