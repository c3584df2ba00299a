"""Makes the runs in this folder from invented answers. Run it with release 0.1.0 first on PYTHONPATH."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import answercast

HERE = Path(__file__).parent
TINY = {"epochs": 1, "width": 4, "hidden": 4, "features": ["recipe"]}
COMMON = {"folds": 2, "tables_per_fold": 1, "stack": {"epochs": 1}, "workers": 1, "quiet": True}


def answers() -> pd.DataFrame:
    """A Rasch log with options, concepts and second attempts, in no order."""
    random, rows = np.random.default_rng(0), 400
    student, question = random.integers(16, size=rows), random.integers(10, size=rows)
    right = 1.5 * (random.normal(size=16)[student] - random.normal(size=10)[question]) > random.logistic(size=rows)
    option = np.where(right, question, question + random.integers(1, 3, size=rows)) % 3
    return pd.DataFrame(
        {
            "student": [f"s{code}" for code in student],
            "question": [f"q{code}" for code in question],
            "concepts": [f"c{code % 3}" for code in question],
            "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(random.permutation(rows) * 77, "min"),
            "correct": right.astype(int),
            "option": np.array(list("ABC"))[option],
        }
    )


def main() -> None:
    assert answercast.__version__ == "0.1.0"
    log = answers()
    train, test = log[:340], log[340:][["student", "question", "time"]]
    upcoming = pd.DataFrame({"student": ["s1", "s2", "new"], "question": ["q1", "q2", "q3"]})
    paper = {"lightgbm": {"rounds": 5}, "autoint": TINY | {"heads": 1, "head_width": 4, "layers": 1, "subjects": 3}}
    runs = {
        "fill": (train, {"test": test, "preset": "fast", "model": {"lightgbm": {"rounds": 10, "leaves": 7}}}),
        "forecast": (log, {"test": upcoming, "models": "lightgbm,lstm", "model": {"lstm": TINY}}),
        "paper": (train, {"test": test, "preset": "paper", "models": "lightgbm,autoint", "model": paper}),
    }
    for name, (data, options) in runs.items():
        with tempfile.TemporaryDirectory() as folder:
            run = answercast.fit(data, Path(folder, name), **COMMON, **options)
            assert not run.metrics["failed"]
            shutil.make_archive(str(HERE / name), "zip", run.path)


if __name__ == "__main__":
    main()
