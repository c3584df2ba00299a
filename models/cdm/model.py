"""Training and prediction for the cognitive diagnosis models.

Training learns a vector for each training student along with the question parameters, and keeps only the latter.
Prediction estimates every student afresh from the answers that a row may see, so new students need no retraining.
"""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from scipy.special import logit
from torch import Tensor, nn

from ...data.log import UNKNOWN, Catalog
from ...features.arrays import soften
from ...features.family import Column
from ...features.traits import estimate_traits
from ..base import Examples, Inputs, Prediction, Range, starting_point
from ..networks.network import NetworkSettings, Shape, TorchModel, pick, summed_loss, table, table_rows, tensor
from ..networks.training import seeded, train
from .backbone import Backbone, ItemParameters
from .eirs import EIRSSettings, Sampler, ranking_loss


class CDMSettings(NetworkSettings, EIRSSettings):
    features: tuple[str, ...] = ("exposure",)
    """They shift the prior: what a student was set says much about them before any answer does."""
    from_base: Literal[False] = False
    patience: int = Field(2, ge=1)
    epochs: int = Field(12, ge=1)
    batch_rows: int = Field(8192, ge=1)
    learning_rate: float = Field(0.05, gt=0)
    table_decay: float = Field(1.0, ge=0)


class CDM(TorchModel[CDMSettings]):
    Settings = CDMSettings
    COST = 0.3
    PRESETS: ClassVar = {"paper": {"features": (), "ranking": 1.0, "ranked_share": 1.0, "candidates": 100, "kept": 5}}
    SPACE: ClassVar = {
        "learning_rate": Range(0.01, 0.15),
        "table_decay": Range(0.3, 4.0),
        "ranking": Range(0.01, 1.0),
        "ranking_start": Range(0.05, 1.0),
        "change_scale": Range(0.2, 20.0),
        "candidates": [10, 30, 100],
        "kept": Range(1, 5),
    }
    network: Backbone

    keeps_students = False
    """Predict from the trained vectors, as the EIRS paper does. They are not saved, so this serves the study alone."""

    def is_safe(self, column: Column) -> bool:
        """A feature that reads labels would carry a row's own back to it, through the student's other rows."""
        return not column.reads_labels and not column.question_level

    def fit(self, train_on: Examples, valid: Examples) -> None:
        settings, device, inputs, labelled = self.settings, self.runtime.device, train_on.inputs, train_on.outcomes.rows
        log, outcomes = inputs.timeline.log.take(labelled), train_on.outcomes.take(labelled)
        start = _start(inputs).take(labelled)
        student, students = pd.factorize(log.student)
        with seeded(self.runtime):
            self.start(Shape.of(inputs, self))
            backbone, code = self.network, self.shape.question_codes(log.question)
            everything = self._table_rows(log.catalog, np.array([UNKNOWN, *self.shape.questions]))
            numbers = self.shape.numbers_of(inputs.features)[labelled]
            arrays = (student, code + 1, numbers, outcomes.correct, outcomes.wrong_option, *start)
            columns = [tensor(array, device) for array in arrays]
            backbone.scaler.adapt(columns[2])
            columns[2] = backbone.scaler(columns[2])
            concepts, levels = log.catalog.question_concepts[self.shape.questions], log.catalog.concept_level
            sampler = Sampler(student, code, outcomes.correct, concepts, levels, 2 * settings.candidates, device)
            vectors = table((len(students) + 1) * backbone.traits, 1).to(device)

            def traits(student: Tensor, slots: Tensor) -> Tensor:
                return pick(vectors.weight[:, 0], (student[..., None] + 1) * backbone.traits + slots)

            def loss(rows: Tensor, progress: float) -> Tensor:
                student, question, numbers, correct, option, offset, first_wrong = (pick(c, rows) for c in columns)
                bank = backbone.describe(*everything)
                asked = bank.pick(question)
                own = traits(student, asked.slots)
                score = backbone.score(own, asked)
                shifted = score + offset + backbone.shift(numbers)
                total = summed_loss(shifted, backbone.wrong(own, question) + first_wrong, correct, option) / len(rows)
                if not settings.ranking:
                    return total
                count = max(round(len(rows) * settings.ranked_share), 1)
                ranked = (student[:count], correct[:count], score[:count].sigmoid())
                losses = ranking_loss(backbone, bank, traits, *ranked, sampler, sampler.draw(count), settings)
                curriculum = settings.ranking_start + (1 - settings.ranking_start) * progress
                return total + settings.ranking * curriculum * losses.mean()

            def batches() -> tuple[Tensor, ...]:
                steps = -(-len(log) // settings.rows_per_batch(len(log)))
                return torch.randperm(len(log), device=device).tensor_split(steps)

            def validate() -> float:
                rows = valid.outcomes.rows
                return valid.outcomes.take(rows).loss(self.predict(valid.inputs, rows))

            self._trained = pd.Index(students), traits
            learner = nn.ModuleList([backbone, vectors])
            self.curve = train(learner, batches, loss, validate, len(log), settings, self.runtime)

    def embeddings(self, catalog: Catalog) -> pd.DataFrame:
        """Difficulty, discrimination, and the loadings on any further traits."""
        items = self.network.describe(*self._table_rows(catalog, np.array(self.shape.questions)))
        loadings = pd.DataFrame(items.loads[:, 1:].numpy(force=True)).add_prefix("loading_")
        table = pd.DataFrame(items.character().numpy(force=True), columns=["difficulty", "discrimination"])
        return table.join(loadings).set_axis(self.shape.questions)

    def _table_rows(self, catalog: Catalog, questions: np.ndarray) -> tuple[Tensor, Tensor]:
        question = self.shape.question_codes(questions) + 1
        concepts = table_rows(catalog.question_concepts[questions], self.shape.concepts)
        return tensor(question, self.runtime.device), tensor(concepts, self.runtime.device)

    def infer(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        backbone, timeline, device = self.network, inputs.timeline, self.runtime.device
        start = _start(inputs)
        numbers = backbone.scaler(tensor(self.shape.numbers_of(inputs.features), device))
        shift = backbone.shift(numbers).cpu().numpy() + start.logit
        place, questions = pd.factorize(timeline.log.question)
        question, concepts = self._table_rows(timeline.log.catalog, questions)
        bank: ItemParameters = backbone.describe(question, concepts)
        at = tensor(place[wanted], device)
        asked = bank.pick(at)

        if self.keeps_students:
            students, trained = self._trained
            traits = trained(tensor(students.get_indexer(timeline.log.student[wanted]), device), asked.slots)
            score_variance = np.zeros(len(wanted))
        else:
            # The filter reads each question as a straight line through the average student: exact but for NeuralCD.
            average = torch.zeros_like(bank.loads)
            line = (backbone.score(average, bank), bank.slots, backbone.slopes(average, bank))
            offset, slots, loads = (part.cpu().numpy()[place] for part in line)
            mean, variance = estimate_traits(timeline, offset + shift, slots, loads, np.ones(backbone.traits))
            traits, score_variance = tensor(mean[wanted], device), (loads**2 * variance).sum(axis=1)[wanted]

        score = backbone.score(traits, asked).cpu().numpy() + shift[wanted]
        wrong = backbone.wrong(traits, question[at]) + tensor(start.wrong[wanted], device)
        return Prediction(soften(score, score_variance), wrong.log_softmax(1).cpu().numpy())


def _start(inputs: Inputs) -> Prediction:
    """By the calendar, a question's own parameters add to what is known of it as of the row's time."""
    if inputs.timeline.by_calendar:
        return Prediction(logit(inputs.features.prior), inputs.features.wrong)
    return starting_point(inputs.features, from_base=False)
