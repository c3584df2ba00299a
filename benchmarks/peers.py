"""answercast beside its peers, each on one core.

python benchmarks/peers.py PEER_PYTHON [JOB ...], where PEER_PYTHON has peer-requirements.txt installed.
The jobs are eedi, dbe and junyi (against AutoGluon), bst, autoint and neuralcd.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import ANSWERCAST, SHARED, measure, print_table
from workbench import first_fold, first_rows, timed_fit

import answercast
from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema
from answercast.ensemble.metrics import auc
from answercast.models.base import Examples, Inputs, Outcomes

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
EEDI_IDS = 118_971 + 27_613 + 11_844 + 17_305  # students, questions, classes and quizzes


def peer(job, *arguments):
    command = [sys.argv[1], Path(__file__).with_name("peer_jobs.py"), job, json.dumps(arguments, default=str)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
    return sys.exit(done.stderr[-2000:]) if done.returncode else json.loads(done.stdout.splitlines()[-1])


def as_frame(log):
    concepts = log.catalog.question_concepts[log.question].max(axis=1)
    return pd.DataFrame({"student": log.student, "question": log.question, "concept": concepts, "correct": log.correct})


def against_autogluon(name, folder):
    data, labels = SHARED / "data" / name, SHARED / "data" / "labels" / f"{name}.csv"
    cost = measure(ANSWERCAST, "fit", data, "--out", folder / name, "--preset", "fast", "--workers", 1)
    ours = answercast.load(folder / name).evaluate(labels)["final"]["task1"]["log_loss"]
    dataset = read_dataset(data, Schema())
    logs = {
        "train": dataset.log.take(dataset.log.labelled),
        "test": read_rows(labels, dataset.schema, dataset.log.catalog).log,
    }
    for part, log in logs.items():
        as_frame(log).assign(time=log.time).dropna(axis=1, how="all").to_parquet(folder / part)
    row = {"job": name, "fast: CPU seconds": round(cost.cpu_seconds, 1), "fast: log loss": ours}
    for label, limit in {"AutoGluon, our time": round(cost.cpu_seconds), "AutoGluon, 300 s": 300}.items():
        row[label] = peer("autogluon", folder / "train", folder / "test", limit)
    return [row]


def compared(job, theirs, ours):
    return {"job": job, "peer": f"{theirs:,.0f}", "answercast": f"{ours:,.0f}", "times": f"{ours / theirs:.1f}"}


def bst(folder):
    examples = first_fold(60_000)
    theirs = peer("rechub_bst", 128, 8, len(examples[0].inputs.timeline.log.catalog.questions))
    timed_fit("bst", examples, epochs=1)  # warms up
    heads = {"8 heads of 16, as the peer": {"heads": 8, "head_width": 16}, "the paper's 12 heads of 64": {}}
    return [
        compared(f"BST, width 128, {name}", theirs, timed_fit("bst", examples, "paper", epochs=2, patience=2, **own)[1])
        for name, own in heads.items()
    ]


def autoint(folder):
    def enlarged(examples):
        timeline = examples.inputs.timeline
        log = replace(timeline.log, catalog=replace(timeline.log.catalog, students=pd.RangeIndex(EEDI_IDS)))
        return examples._replace(inputs=Inputs(replace(timeline, log=log), examples.inputs.features))

    (train, valid), rows = [enlarged(own) for own in first_fold(60_000)], []
    examples = train, first_rows(valid, 500)  # the peer is timed with no validation at all
    timed_fit("autoint", examples, epochs=1)
    for width in (64, 16):
        sizes = {"width": width, "heads": 2, "head_width": width // 2, "layers": 3}
        model, ours = timed_fit("autoint", examples, "paper", epochs=2, patience=2, **sizes)
        fields = [*model.shape.ids.values(), *[16] * (len(model.network.continuous) + 2)]
        theirs = peer("deepctr_autoint", width, 2, 3, fields, model.settings.batch_rows)
        rows.append(compared(f"AutoInt, width {width}", theirs, ours))
    return rows


def neuralcd(folder):
    """Both learn a vector for each student from nine tenths of their rows, and are checked on the rest."""
    inputs = first_fold(SHARED / "data" / "junyi")[0].inputs
    log = inputs.timeline.log
    held = log.labelled & (np.random.default_rng(0).random(len(log)) < 0.1)
    as_frame(log.take(log.labelled & ~held)).to_parquet(folder / "train")
    as_frame(log.take(held)).to_parquet(folder / "valid")
    best, seconds = peer("educdm_neuralcd", folder / "train", folder / "valid")
    inputs = Inputs(replace(inputs.timeline, log=log.hide(held)), inputs.features)
    examples = [Examples(inputs, Outcomes.of(own)) for own in (log.hide(held), log.hide(~held))]
    timed_fit("neuralcd", examples, epochs=1)
    began = time.perf_counter()
    model, _ = timed_fit("neuralcd", examples, "paper", ranking=0)
    ours = time.perf_counter() - began
    reached = auc(model.predict(inputs, np.flatnonzero(held)).logit, log.correct[held] == 1)
    results = {"peer": f"{seconds:.0f} s to {best:.4f}", "answercast": f"{ours:.1f} s to {reached:.4f}"}
    return [{"job": "NeuralCD on junyi, time to AUC"} | results | {"times": f"{seconds / ours:.1f}"}]


def main():
    networks = {"bst": bst, "autoint": autoint, "neuralcd": neuralcd}
    with tempfile.TemporaryDirectory() as scratch:
        for job in sys.argv[2:] or ["eedi", "dbe", "junyi", *networks]:
            print_table(networks[job](Path(scratch)) if job in networks else against_autogluon(job, Path(scratch)))


if __name__ == "__main__":
    main()
