"""The peers' side of peers.py. It runs in their environment, on one thread, and prints one JSON value last."""

import json
import sys
import tempfile
import time
from unittest.mock import MagicMock, patch

import numpy as np
import pandas as pd
import torch


def answers_a_second(model, loss, batch, steps):
    optimiser = torch.optim.Adam(model.parameters())
    for step in range(-2, steps):
        if step == 0:
            began = time.perf_counter()
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    return steps * batch / (time.perf_counter() - began)


def autogluon(train, test, seconds):
    from autogluon.tabular import TabularPredictor

    ids = dict.fromkeys(("student", "question", "concept"), "category")  # Parquet gives them back as numbers
    train, test = (pd.read_parquet(path).astype(ids) for path in (train, test))
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("correct", eval_metric="log_loss", path=folder, verbosity=0).fit(
            train,
            presets="best_quality",
            time_limit=seconds,
            num_stack_levels=0,
            dynamic_stacking=False,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        return -predictor.evaluate(test)["log_loss"]


def rechub_bst(width, heads, questions, batch=256, history=50):
    from torch_rechub.basic.features import SequenceFeature, SparseFeature
    from torch_rechub.models.ranking import BST

    past = SequenceFeature("past", questions, width, pooling="concat", shared_with="question")
    model = BST(
        [SparseFeature("gender", 4, 8)], [past], [SparseFeature("question", questions, width)], {"dims": [128]}, heads
    )
    rows = {"gender": torch.randint(4, (batch,)), "question": torch.randint(1, questions, (batch,))}
    rows["past"], right = torch.randint(1, questions, (batch, history)), torch.rand(batch).round()
    return answers_a_second(model, lambda: torch.nn.functional.binary_cross_entropy(model(rows), right), batch, 6)


def deepctr_autoint(width, heads, layers, sizes, batch):
    with patch("threading.Thread"):  # importing it would start a thread that looks online for a newer version
        from deepctr_torch.inputs import SparseFeat
        from deepctr_torch.models import AutoInt

    fields = [SparseFeat(f"field{place}", size, width) for place, size in enumerate(sizes)]
    model = AutoInt([], fields, layers, heads, dnn_hidden_units=())
    rows, right = (
        torch.stack([torch.randint(size, (batch,)) for size in sizes], 1).float(),
        torch.rand(batch, 1).round(),
    )

    def loss():
        return torch.nn.functional.binary_cross_entropy(model(rows), right) + model.get_regularization_loss()

    return answers_a_second(model, loss, batch, 25)


def educdm_neuralcd(train, valid):
    """Trains until validation AUC stops rising. Returns the best, and the seconds up to it."""
    sys.modules["longling"] = sys.modules["longling.ML"] = sys.modules["longling.ML.PytorchHelper"] = MagicMock()
    from EduCDM import NCDM

    train, valid = pd.read_parquet(train), pd.read_parquet(valid)
    sizes = pd.concat([train, valid]).max() + 1

    def loader(rows):
        concepts = np.eye(sizes.concept, dtype="f4")[rows.concept]
        columns = (rows.student.to_numpy("i8"), rows.question.to_numpy("i8"), concepts, rows.correct.to_numpy("f4"))
        return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*map(torch.tensor, columns)), 256, True)

    model, curve, began = NCDM(sizes.concept, sizes.question, sizes.student), [], time.perf_counter()
    while len(curve) < 3 or curve[-1] == max(curve):
        model.train(loader(train), epoch=1)
        curve.append((model.eval(loader(valid))[0], time.perf_counter() - began))
    return max(curve)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
