import copy

import numpy as np
import pytest
import torch

from answercast.data.splits import student_folds
from answercast.features.driver import FeatureMaker
from answercast.models.base import Inputs, Runtime
from answercast.models.networks.autoint import SubjectHistory
from answercast.models.networks.batches import as_rows, make_batches
from answercast.models.networks.bst import BST, BSTNetwork, BSTSettings
from answercast.models.networks.network import Shape
from answercast.models.networks.optimiser import Adam
from answercast.models.networks.training import TrainingSettings, train


@pytest.fixture(params=["fill", "forecast"])
def prepared(request, timeline_of, random_answers):
    timeline = timeline_of(random_answers(0, students=6, rows=120), request.param)
    fold = student_folds(timeline.log, 2, 0)[timeline.log.student] * (not timeline.by_calendar)
    inputs = Inputs(timeline, FeatureMaker.fit(timeline, fold, 2).transform_all(timeline, fold, np.ones(120, bool), 1))
    shape = Shape.of(inputs, BST(BSTSettings(), Runtime()))
    batches = make_batches(timeline, np.arange(120), timeline.windows(128), 50, "cpu")
    return timeline, shape, as_rows(inputs, shape, "cpu"), batches


def attend_to_history(network, rows, target, history):
    """One target, one head at a time, with no masks and no padding."""
    token = network.describe(rows, torch.tensor([target]))
    recalled = []
    for head, query in enumerate(network.query(token)[0].chunk(network.heads)):
        scores, values = [network.blank[head, 0, 0]], [torch.zeros_like(query)]
        for other in history:
            key, value = (part[0].chunk(network.heads)[head] for part in network.remember(rows, torch.tensor([other])))
            steps, minutes = rows.step[target] - rows.step[other], (rows.moment[target] - rows.moment[other]) / 60
            pair = [rows.topic[target] == rows.topic[other], steps.abs().log1p(), steps.sign(), minutes.abs().log1p()]
            scores.append(query @ key / len(query) ** 0.5 + network.pair[head] @ torch.tensor(pair))
            values.append(value)
        recalled.append(torch.stack(scores).softmax(0) @ torch.stack(values))
    return network.combine(rows, torch.tensor([target]), token, torch.cat(recalled)[None])[0]


@torch.no_grad()
def test_one_pass_bst_equals_a_per_target_reference(prepared, sees):
    timeline, shape, rows, batches = prepared
    torch.manual_seed(0)
    network = BSTNetwork(shape, BSTSettings(heads=3, head_width=4)).eval()
    for parameter in network.parameters():
        parameter.normal_(0, 0.3)
    network.scaler.adapt(rows.numbers)
    visible = sees(timeline) & timeline.log.labelled
    assert sorted(row for batch in batches for row in batch.rows.tolist()) == list(range(len(timeline)))
    for batch in batches:
        for row, state in zip(batch.rows.tolist(), network.encode(rows, batch), strict=True):
            expected = attend_to_history(network, rows, row, np.flatnonzero(visible[row]))
            torch.testing.assert_close(state, expected, atol=1e-4, rtol=1e-4)


def test_the_subject_history_is_the_smoothed_accuracy_so_far(prepared, sees):
    timeline, shape, rows, batches = prepared
    history, log = SubjectHistory(shape, subjects=50), timeline.log
    history.adapt(rows.concepts)
    earlier = np.tril(sees(timeline)) & log.labelled
    for concept in range(shape.concepts):
        on_it = earlier & (log.catalog.question_concepts[log.question] == concept).any(axis=1)
        expected = (on_it @ (2.0 * log.correct - 1)) / (on_it.sum(axis=1) + 1)
        for batch in batches:
            found = history(rows, batch)[:, history.column[concept + 1] - 1]
            assert found.numpy() == pytest.approx(expected[batch.rows], abs=1e-6)


def test_training_stops_early_and_keeps_the_weights_that_validated_best():
    line = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(line.weight)
    settings = TrainingSettings(epochs=100, learning_rate=0.02, weight_decay=0)
    curve = train(
        line,
        lambda: range(10),
        lambda batch, progress: (line.weight.sum() - 5) ** 2,
        lambda: (line.weight.item() - 1) ** 2,
        10,
        settings,
        Runtime(),
    )
    assert len(curve) == np.argmin(curve) + 1 + settings.patience
    assert line.weight.item() == pytest.approx(1, abs=0.15)


def test_the_optimiser_equals_torchs_own():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 1))
    theirs, ids = copy.deepcopy(ours), torch.tensor([0, 2, 2])
    groups = [
        {"params": [theirs[0].weight], "weight_decay": 0.2},
        {"params": [theirs[1].weight], "weight_decay": 0.3, "decoupled_weight_decay": True},
        {"params": [theirs[1].bias]},
    ]
    mine, reference = Adam(ours, 0.1, 0.2, 0.3), torch.optim.Adam(groups, 0.1, betas=(0.9, 0.99))
    for _ in range(4):
        reference.zero_grad()
        for network, optimiser in ((ours, mine), (theirs, reference)):
            network(ids).square().sum().backward()
            optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
