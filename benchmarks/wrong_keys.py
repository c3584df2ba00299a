"""How many planted wrong keys are found in classes of 30, and how many sound questions are flagged.

    python benchmarks/wrong_keys.py

Each class answers 25 questions, of which 2 get a wrong key. Its answers are simulated, or drawn from a real log.
"""

from functools import partial

import numpy as np
import pandas as pd
from common import SHARED, print_table
from scipy.special import expit

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.models.diagnosis.questions import analyse_items

CLASSES, STUDENTS, QUESTIONS, OPTIONS = 200, 30, 25, 4


def read(source):
    log = read_dataset(source, Schema()).log
    log = log.take(log.labelled)
    return log.take(log.timeline_order())


def simulated_class(random, guessing, difficulty=0.0):
    """The [students, questions] options chosen, and the keys. Some wrong options tempt more than others."""
    key, pull = random.integers(OPTIONS, size=QUESTIONS), random.normal(0, 0.7, (QUESTIONS, OPTIONS))
    pull[np.arange(QUESTIONS), key] = -np.inf
    lead = random.normal(size=(STUDENTS, 1)) - random.normal(difficulty, 1, QUESTIONS)
    knows = expit(1.2 * random.lognormal(0, 0.3, QUESTIONS) * lead)
    right = random.random(knows.shape) < guessing + (1 - guessing) * knows
    return np.where(right, key, (pull + random.gumbel(size=(STUDENTS, *pull.shape))).argmax(axis=2)), key


def real_classes(path):
    """Students who answered most of the same questions. Those whose key the whole log doubts are left out."""
    log = read(SHARED / "data" / path)
    chosen = np.full((len(log.catalog.students), len(log.catalog.questions)), -1)
    chosen[log.student, log.question] = log.option
    table = analyse_items(log).table.query("not key_looks_wrong and key.notna()")
    chosen, key = (
        chosen[:, log.catalog.questions.get_indexer(table.question)],
        log.catalog.options.get_indexer(table.key),
    )

    def draw(random):
        while True:
            answered = chosen[chosen[:, random.integers(len(key))] >= 0] >= 0
            questions = np.argsort(-answered.mean(axis=0) - 0.2 * random.random(len(key)))[:QUESTIONS]
            students = np.flatnonzero((chosen[:, questions] >= 0).mean(axis=1) > 0.75)
            if len(students) >= STUDENTS:
                return chosen[np.ix_(random.choice(students, STUDENTS, replace=False), questions)], key[questions]

    return draw


def flags(chosen, key, random):
    """Whether each question is flagged, once the first two have a wrong key."""
    order, options = random.permutation(QUESTIONS), max(OPTIONS, np.median(chosen.max(axis=0)).astype(int) + 1)
    chosen, key = chosen[:, order], key[order]
    key[:2] = (key[:2] + random.integers(1, options, 2)) % options
    student, question = np.nonzero(chosen >= 0)
    rows = {"student": student, "question": question, "option": chosen[student, question], "key": key[question]}
    return analyse_items(read(pd.DataFrame(rows))).table.key_looks_wrong


if __name__ == "__main__":
    sources = {
        "simulated, guessing 0.2": partial(simulated_class, guessing=0.2),
        "simulated, no guessing": partial(simulated_class, guessing=0),
        "simulated, no guessing, hard": partial(simulated_class, guessing=0, difficulty=0.7),
        **{path: real_classes(path) for path in ("formats/exam-wide.csv", "eedi", "dbe")},
    }
    results, random = [], np.random.default_rng(1)
    for name, draw in sources.items():
        found = np.array([flags(*draw(random), random) for _ in range(CLASSES)])
        results.append(
            {"answers": name, "wrong keys": f"{found[:, :2].mean():.0%}", "sound": f"{found[:, 2:].mean():.1%}"}
        )
    print_table(results)
    table = analyse_items(read(SHARED / "data/ednet-calendar")).table
    print(f"ednet-calendar: {(table.key_looks_wrong | table.strong_fail_more).sum()} of {len(table):,} flagged")
