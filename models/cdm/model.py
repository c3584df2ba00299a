"""Training and prediction for the cognitive diagnosis models.

Training learns a vector for each training student along with the question parameters, and keeps only the latter.
Prediction estimates every student afresh from the answers that a row may see, so new students need no retraining.
"""

from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from ...data.log import UNKNOWN, Catalog
from ...features.ability import estimate_traits, soften
from ..base import Examples, Inputs, Prediction, starting_point
from ..network import NetworkSettings, Shape, TorchModel, pick, summed_loss, table, table_rows, tensor
from ..training import seeded, train
from .backbone import Backbone, Questions
from .eirs import EIRSSettings, Sampler, ranking_loss


class CDMSettings(NetworkSettings, EIRSSettings):
    features: tuple[str, ...] = ()
    from_base: bool = False
    max_rows: int = 4_000_000
    epochs: int = Field(12, ge=1)
    patience: int = Field(1, ge=1)
    batch_rows: int = Field(8192, ge=1)
    learning_rate: float = Field(0.05, gt=0)
    table_decay: float = Field(1.0, ge=0)


class CDM(TorchModel[CDMSettings]):
    Settings = CDMSettings
    COST = 0.3
    PRESETS: ClassVar = {"paper": {"ranking": 1.0, "ranked_share": 1.0, "candidates": 100, "kept": 5}}
    network: Backbone

    def fit(self, train_on: Examples, valid: Examples) -> None:
        settings, device, (inputs, outcomes) = self.settings, self.runtime.device, train_on
        log, outcomes = inputs.timeline.log.take(outcomes.rows), outcomes.take(outcomes.rows)
        local, students = pd.factorize(log.student)
        start = starting_point(inputs.features, settings.from_base).take(train_on.outcomes.rows)
        with seeded(self.runtime):
            self.start(Shape.of(inputs, settings))
            backbone, everything = (
                self.network,
                self._table_rows(log.catalog, np.array([UNKNOWN, *self.shape.questions])),
            )
            code = self.shape.question_codes(log.question)
            columns = [tensor(a, device) for a in (local, code + 1, outcomes.correct, outcomes.wrong_option, *start)]
            concepts = log.catalog.question_concepts[self.shape.questions]
            sampler = Sampler(
                local, code, outcomes.correct, concepts, log.catalog.concept_level, 2 * settings.candidates, device
            )
            vectors = table(len(students) * backbone.traits, 1).to(device)

            def traits(student: Tensor, slots: Tensor) -> Tensor:
                return pick(vectors.weight[:, 0], student[..., None] * backbone.traits + slots)

            def loss(rows: Tensor, progress: float) -> Tensor:
                student, question, correct, option, first_logit, first_wrong = (c[rows] for c in columns)
                bank = backbone.describe(*everything)
                asked = bank.pick(question)
                own = traits(student, asked.slots)
                logit = backbone.score(own, asked) + first_logit
                total = summed_loss(logit, backbone.wrong(own, question) + first_wrong, correct, option) / len(rows)
                if settings.ranking:
                    count = max(round(len(rows) * settings.ranked_share), 1)
                    ranked = (student[:count], correct[:count], logit[:count].sigmoid())
                    losses = ranking_loss(backbone, bank, traits, *ranked, sampler, sampler.draw(count), settings)
                    curriculum = settings.ranking_start + (1 - settings.ranking_start) * progress
                    total = total + settings.ranking * curriculum * losses.mean()
                return total

            def batches() -> tuple[Tensor, ...]:
                return torch.randperm(len(log), device=device).tensor_split(
                    -(-len(log) // settings.rows_per_batch(len(log)))
                )

            def validate() -> float:
                rows = valid.outcomes.rows
                return valid.outcomes.take(rows).loss(self.predict(valid.inputs, rows))

            learner = nn.ModuleList([backbone, vectors])
            self.curve = train(learner, batches, loss, validate, len(log), settings, self.runtime)

    def _table_rows(self, catalog: Catalog, questions: np.ndarray) -> tuple[Tensor, Tensor]:
        question = self.shape.question_codes(questions) + 1
        concepts = table_rows(catalog.question_concepts[questions], self.shape.concepts)
        return tensor(question, self.runtime.device), tensor(concepts, self.runtime.device)

    def infer(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        backbone, timeline, device = self.network, inputs.timeline, self.runtime.device
        start = starting_point(inputs.features, self.settings.from_base)
        place, questions = pd.factorize(timeline.log.question)
        question, concepts = self._table_rows(timeline.log.catalog, questions)
        bank: Questions = backbone.describe(question, concepts)

        # The filter reads each question as a straight line through the average student: exact but for NeuralCD.
        average = torch.zeros_like(bank.loads)
        line = (backbone.score(average, bank), bank.slots, backbone.slopes(average, bank))
        offset, slots, loads = (part.cpu().numpy()[place] for part in line)
        mean, variance = estimate_traits(timeline, offset + start.logit, slots, loads, np.ones(backbone.traits))

        traits, at = tensor(mean[wanted], device), tensor(place[wanted], device)
        score = backbone.score(traits, bank.pick(at)).cpu().numpy() + start.logit[wanted]
        wrong = backbone.wrong(traits, question[at]) + tensor(start.wrong[wanted], device)
        return Prediction(soften(score, (loads**2 * variance).sum(axis=1)[wanted]), wrong.log_softmax(1).cpu().numpy())
