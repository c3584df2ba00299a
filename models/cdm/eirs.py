"""EIRS (Yao et al., 2023): a ranking loss between answered questions and unanswered ones, for whole batches at once.

A right answer should outrank unanswered questions that share a concept with one of the student's wrong answers,
and the reverse. Equation numbers are the paper's.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor
from torch.nn import functional

from ...data.log import UNKNOWN
from ...features.concepts import deepest_concepts
from ..networks.network import tensor
from .backbone import Backbone, ItemParameters

Traits = Callable[[Tensor, Tensor], Tensor]
"""From students [...] and slots [..., slots] to those students' traits."""


class EIRSSettings(BaseModel):
    ranking: float = Field(0.1, ge=0)
    """The weight that the ranking loss grows to. 0 is plain training."""
    sampling: Literal["eirs", "popular"] = "eirs"
    """The latter is the paper's rival, PopRS: unanswered questions drawn by how often others answered them."""
    ranking_start: float = Field(0.2, gt=0, le=1)
    """The curriculum: the share of that weight in the first epoch."""
    ranked_share: float = Field(0.25, gt=0, le=1)
    """The share of each batch's rows that get a ranking loss."""
    candidates: int = Field(10, ge=1)
    kept: int = Field(2, ge=1)
    change_scale: float = Field(2.0, ge=0)
    """The step size in the expected change of ability. At 0 the kept samples weigh the same."""


class Draws(NamedTuple):
    """Uniform random numbers for a batch: all the chance that there is in the sampling."""

    anchor: Tensor
    concept: Tensor
    start: Tensor
    noise: Tensor  # [rows, pool]


class Sampler:
    """Finds the unanswered questions to rank a batch against. Questions are table rows, students count from 0."""

    def __init__(
        self,
        student: np.ndarray,
        question: np.ndarray,
        correct: np.ndarray,
        concepts: np.ndarray,
        levels: np.ndarray,
        pool: int,
        device: str,
    ) -> None:
        """`concepts` [questions, slots] and `levels` are as in a catalog. `pool` caps the questions drawn per row."""
        side = 2 * student.astype(np.int64) + correct
        self.answers, self.first_answer, self.answer_count = _grouped(question + 1, side, 2 * student.max() + 2, device)

        owner, slot = np.nonzero(deepest_concepts(concepts, levels) != UNKNOWN)
        concept, size = concepts[owner, slot], len(concepts) + 1
        self.concepts, self.first_concept, self.concept_count = _grouped(concept, owner + 1, size, device)
        mixed = np.random.default_rng(0).permutation(len(owner))
        members = _grouped(owner[mixed] + 1, concept[mixed], len(levels) + 1, device)
        self.members, self.first_member, self.member_count = members
        self.places = torch.arange(max(min(pool, int(self.member_count.max())), 1), device=device)

        # Who answered what, wrapped round to stay linear in size. A clash only hides the odd unanswered question.
        answered = np.zeros(min(size * (int(student.max()) + 1), 32 * len(student) + 1), bool)
        answered[(student.astype(np.int64) * size + question + 1) % len(answered)] = True
        self.size, self.wrap = size, len(answered)
        self.answered = tensor(np.resize(answered, len(answered) + size), device)

    def draw(self, rows: int) -> Draws:
        numbers = torch.rand(rows, 3 + len(self.places), device=self.places.device)
        return Draws(numbers[:, 0], numbers[:, 1], numbers[:, 2], numbers[:, 3:])

    def pool(self, student: Tensor, correct: Tensor, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
        """Equation 5. An answer of the opposite outcome, questions of one of its concepts, and which are unanswered."""
        side = 2 * student + 1 - correct
        anchor = self.answers[self.first_answer[side] + (draws.anchor * self.answer_count[side]).long()]
        concept = self.concepts[self.first_concept[anchor] + (draws.concept * self.concept_count[anchor]).long()]
        count = self.member_count[concept] * (self.answer_count[side] > 0) * (self.concept_count[anchor] > 0)
        place = (draws.start * count).long()[:, None] + self.places
        place = torch.where(place < count[:, None], place, place - count[:, None]) * (self.places < count[:, None])
        pool = self.members.take(self.first_member[concept, None] + place)
        return anchor, pool, (self.places < count[:, None]) & self._unanswered(student, pool)

    def popular(self, student: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The questions of random answers, and which of them the student has not answered."""
        pool = self.answers[torch.randint(len(self.answers) - 1, (len(student), count), device=student.device)]
        return pool, self._unanswered(student, pool)

    def _unanswered(self, student: Tensor, pool: Tensor) -> Tensor:
        return ~self.answered.take((student * self.size % self.wrap)[:, None] + pool)


def _grouped(values: np.ndarray, group: np.ndarray, groups: int, device: str) -> tuple[Tensor, Tensor, Tensor]:
    """The values sorted by group, with a spare 0 for empty groups to point at; each group's start; and its size."""
    count = np.bincount(group, minlength=groups)
    ordered = np.append(values[np.argsort(group, kind="stable")], 0)
    return tensor(ordered, device), tensor(np.cumsum(count) - count, device), tensor(count, device)


def ranking_loss(
    backbone: Backbone,
    bank: ItemParameters,
    traits: Traits,
    student: Tensor,
    correct: Tensor,
    p_correct: Tensor,
    sampler: Sampler,
    draws: Draws,
    settings: EIRSSettings,
) -> Tensor:
    """Equation 11 for each row, given every question's parameters and the model's `p_correct` for the row itself."""

    def look(questions: Tensor) -> tuple[Tensor, ItemParameters]:
        found = bank.pick(questions)
        return traits(student[:, None], found.slots), found

    @torch.no_grad()
    def informative() -> tuple[Tensor, Tensor]:
        anchor, pool, usable = sampler.pool(student, correct, draws)
        if pool.shape[1] > settings.candidates:
            # Equation 6, with a softmax. The largest values under Gumbel noise are a draw without replacement.
            difficulty, discrimination = bank.character().unbind(1)
            likeness = sum(side.take(pool) * side[anchor, None] for side in (difficulty, discrimination))
            noisy = likeness - draws.noise.clamp(min=1e-9).log().neg().log()
            pool, usable = _keep(noisy, settings.candidates, pool, usable)
        gap = (backbone.score(*look(pool)).sigmoid() - p_correct[:, None]).abs()  # equation 9
        return _keep(-gap, min(settings.kept, pool.shape[1]), pool, usable)

    plain = settings.sampling == "popular"
    pool, usable = sampler.popular(student, settings.kept) if plain else informative()
    own, kept = look(pool)
    other = backbone.score(own, kept).sigmoid()
    with torch.no_grad():  # equation 10, for one gradient step
        change = 2 * settings.change_scale * other * (1 - other) * backbone.slopes(own, kept).norm(dim=-1)
        weight = (change * (not plain)).masked_fill(~usable, -1e4).softmax(1) * usable
    lead = (2 * correct[:, None] - 1) * (p_correct[:, None] - other)
    return -(weight * functional.logsigmoid(lead)).sum(1)


def _keep(merit: Tensor, count: int, pool: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
    best = merit.masked_fill(~usable, -torch.inf).topk(count, sorted=False).indices
    return pool.gather(1, best), usable.gather(1, best)
