import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from answercast.models import model_class
from answercast.models.base import Runtime
from answercast.models.cdm.eirs import EIRSSettings, Sampler, ranking_loss
from answercast.models.networks.network import Shape

reference_losses = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "eirs_reference.py")["reference_losses"]

STUDENTS, QUESTIONS, CONCEPTS = 20, 60, 5


@pytest.fixture(scope="module")
def log():
    random = np.random.default_rng(0)
    student, question = np.nonzero(random.random((STUDENTS, QUESTIONS)) < 0.25)
    correct = np.where(student == 0, 1, random.integers(2, size=len(student)))  # student 0 is always right
    concepts = np.column_stack([np.arange(QUESTIONS) % 3, random.choice([-1, 3, 4], QUESTIONS)])
    concepts[:4] = -1
    return student, question, correct, concepts


def sampler_for(log, pool):
    return Sampler(*log, np.zeros(CONCEPTS, np.int8), pool, "cpu")


def test_candidates_are_unanswered_and_share_a_concept_with_an_opposite_answer(log):
    student, question, correct, concepts = log
    sampler = sampler_for(log, 100)
    _, pools, usable = sampler.pool(torch.tensor(student), torch.tensor(correct), sampler.draw(len(student)))
    assert not usable[student == 0].any()
    assert usable.any(1).float().mean() > 0.8
    for row, pool in enumerate(pools):
        own, found = student == student[row], (pool[usable[row]] - 1).tolist()
        opposite = set(concepts[question[own & (correct != correct[row])]].ravel()) - {-1}
        assert len(set(found)) == len(found)
        assert not set(found) & set(question[own])
        assert all(opposite & set(concepts[candidate]) for candidate in found)


@pytest.mark.parametrize("name", ["irt", "mf", "mirt", "neuralcd"])
@pytest.mark.parametrize(("candidates", "kept"), [(6, 2), (100, 5)])
def test_the_vectorised_loss_and_its_gradient_equal_a_row_by_row_reference(log, name, candidates, kept):
    torch.manual_seed(0)
    sizes = {"questions": list(range(QUESTIONS)), "concepts": CONCEPTS, "options": 0}
    kind = model_class(name)
    backbone = kind(kind.Settings(), Runtime()).build(
        Shape(ids={}, numbers=[], of_answer=[], gaps=[], clock="none", forecasts=False, **sizes)
    )
    for parameter in backbone.parameters():
        parameter.data.normal_(0, 0.7)
    vectors = torch.randn(STUDENTS, backbone.traits, requires_grad=True)

    def traits(student, slots):
        return vectors[student[..., None], slots]

    student, question, correct, concepts = map(torch.tensor, log)
    bank = backbone.describe(torch.arange(QUESTIONS + 1), torch.cat([concepts[:1], concepts]) + 1)
    asked = bank.pick(question + 1)
    p_correct = backbone.score(traits(student, asked.slots), asked).sigmoid()
    sampler, settings = sampler_for(log, 2 * candidates), EIRSSettings(candidates=candidates, kept=kept)
    draws = sampler.draw(len(student))

    found = ranking_loss(backbone, bank, traits, student, correct, p_correct, sampler, draws, settings)
    answers = list(zip(student.tolist(), (question + 1).tolist(), correct.tolist(), strict=True))
    batch = zip(student.tolist(), correct.tolist(), p_correct, strict=True)
    expected = reference_losses(backbone, bank, traits, answers, batch, sampler, draws, settings)
    assert (expected > 0).float().mean() > 0.8
    torch.testing.assert_close(found, expected)
    weights = [vectors, backbone.question_easiness.weight]
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), weights, retain_graph=True) for x in (found, expected)))
