import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import answercast
from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.simulate import simulate
from answercast.data.timeline import Timeline
from answercast.models import REGISTRY
from answercast.pipelines.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def challenge(tmp_path_factory):
    """A small simulated challenge in the official layout."""
    folder = tmp_path_factory.mktemp("challenge")
    simulate(6_000, folder, seed=3)
    return folder


@pytest.fixture(scope="session")
def simulated_log(challenge):
    log = read_dataset(challenge, Schema()).log
    return log.take(log.timeline_order())


@pytest.fixture(scope="session")
def timeline_of():
    """From a DataFrame to its timeline."""

    def make(frame, mode="fill", **columns):
        log = read_dataset(frame, Schema(**columns)).log
        return Timeline(log.take(log.timeline_order()), mode)

    return make


@pytest.fixture(scope="session")
def random_answers():
    """A seeded Rasch log with concepts, options, tied times, second attempts and blank outcomes."""

    @cache
    def make(seed, students=12, rows=300, questions=15, blank=0.15):
        random = np.random.default_rng(seed)
        student, question = random.integers(students, size=rows), random.integers(questions, size=rows)
        chance = 1 / (1 + np.exp(random.normal(size=questions)[question] - random.normal(size=students)[student]))
        right = random.random(rows) < chance
        option = np.where(right, question % 3, (question + random.integers(1, 3, size=rows)) % 3)
        asked = random.random(rows) < blank
        minutes = random.integers(max(rows // students, 40), size=rows) * 17
        return pd.DataFrame(
            {
                "answer_id": np.arange(rows),
                "student": [f"s{code}" for code in student],
                "question": [f"q{code}" for code in question],
                "concepts": [f"c{code % 4};d{code % 3}" for code in question],
                "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, "min"),
                "correct": np.where(asked, None, right.astype(int)),
                "option": np.where(asked, None, np.array(list("ABC"))[option]),
            }
        )

    return lambda *arguments, **options: make(*arguments, **options).copy()


@pytest.fixture(scope="session")
def sees():
    """[rows, rows]: whether row i may see row j, straight from the definition of the modes."""

    def matrix(timeline):
        log = timeline.log
        others = (log.student[:, None] == log.student) & ~np.eye(len(log), dtype=bool)
        if timeline.mode == "fill":
            return others
        return others & (log.time < np.nan_to_num(log.time, nan=np.inf)[:, None]) & log.labelled

    return matrix


@pytest.fixture(scope="session")
def brief():
    """Options for a run of every model that takes seconds."""
    model = {name: {"rounds": 20} if name == "lightgbm" else {"epochs": 2} for name in REGISTRY}
    return {"model": model, "folds": 2, "tables_per_fold": 1, "stack": {"epochs": 2}, "device": "cpu", "quiet": True}


@pytest.fixture(scope="session")
def fill_run(challenge, brief, tmp_path_factory):
    return answercast.fit(challenge, tmp_path_factory.mktemp("fill"), **brief)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. Returns the exit status and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["answercast", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run
