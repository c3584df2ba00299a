"""EIRS one row at a time, straight from the paper's equations. Tests and benchmarks compare the real one with it."""

import math

import torch
from torch.nn import functional


def reference_losses(backbone, bank, traits, answers, batch, sampler, draws, settings):
    """`answers` is every (student, question, correct), and `batch` some (student, correct, p_correct).

    Of the sampler it takes only the concept lists and their shuffled members, so that both use the same `draws`.
    """
    by_student = {}
    for student, question, correct in answers:
        by_student.setdefault(student, []).append((question, correct))
    character = bank.character().tolist()

    def choose(values, first, count, place, number):
        own = values[first[place] : first[place] + count[place]].tolist()
        start = int(number * len(own))
        return own[start:] + own[:start]

    def chances(student, questions):
        asked = bank.pick(torch.tensor(questions))
        own = traits(torch.tensor(student), asked.slots)
        return own, backbone.score(own, asked)

    losses = []
    for row, (student, correct, p_correct) in enumerate(batch):
        opposite = [question for question, outcome in by_student[student] if outcome != correct]
        anchor = opposite[int(draws.anchor[row] * len(opposite))] if opposite else 0
        concepts = choose(sampler.concepts, sampler.first_concept, sampler.concept_count, anchor, draws.concept[row])
        pool = concepts and choose(
            sampler.members, sampler.first_member, sampler.member_count, concepts[0], draws.start[row]
        )
        answered = {question for question, _ in by_student[student]}
        merit = {  # equations 5 and 6
            question: sum(a * b for a, b in zip(character[anchor], character[question], strict=True))
            - math.log(-math.log(noise))
            for question, noise in zip(pool, draws.noise[row].tolist(), strict=False)
            if question not in answered
        }
        candidates = sorted(merit, key=merit.get, reverse=True)[: settings.candidates]
        if not candidates:
            losses.append(torch.zeros(()))
            continue
        gaps = (chances(student, candidates)[1].sigmoid() - p_correct).abs()  # equation 9
        own, scores = chances(student, [candidates[place] for place in gaps.argsort()[: settings.kept]])
        slopes, other = torch.autograd.grad(scores.sum(), own, retain_graph=True)[0], scores.sigmoid()
        weights = (2 * settings.change_scale * other * (1 - other) * slopes.norm(dim=1)).softmax(0).detach()  # 10
        losses.append(-weights @ functional.logsigmoid(p_correct - other if correct else other - p_correct))  # 11
    return torch.stack(losses)
