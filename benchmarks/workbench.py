"""Training rows with their features, for the benchmarks that fit models directly."""

import tempfile
import time
from pathlib import Path

from answercast.data.simulate import simulate
from answercast.ensemble.folds import split
from answercast.models import model_class
from answercast.models.base import Runtime
from answercast.pipelines.prepare import prepare
from answercast.pipelines.runtime.messages import quietly
from answercast.pipelines.runtime.screen import Screen
from answercast.pipelines.settings import Settings


def training_set(data):
    """`data` is a path, or a number of answers to simulate. The sealed holdout's labels are not in it."""
    with tempfile.TemporaryDirectory() as folder, quietly(True):
        if isinstance(data, int):
            simulate(data, data := Path(folder))
        problem = prepare(data, None, Settings(models=["lightgbm"], folds=5), Screen(quiet=True))
    threads = problem.settings.cores
    return problem.training_set(problem.fit_features(threads), threads)


def first_fold(data):
    return split(training_set(data), 0)


def first_rows(examples, count):
    return examples._replace(inputs=examples.inputs.take(slice(count)), outcomes=examples.outcomes.take(slice(count)))


def timed_fit(name, examples, preset="default", device="cpu", **settings):
    """The fitted model, and the answers that it trained on each second on one thread, validation included."""
    kind = model_class(name)
    model = kind(kind.Settings(**kind.PRESETS.get(preset, {}) | settings), Runtime(device=device))
    began = time.perf_counter()
    model.fit(*examples)
    epochs = min(len(model.curve) - 1, model.settings.epochs)
    return model, epochs * len(examples[0].outcomes.rows) / (time.perf_counter() - began)
