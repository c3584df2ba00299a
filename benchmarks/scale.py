"""Time, memory and accuracy of a default fit on simulated challenges, beside the simulator's truth.

python benchmarks/scale.py ANSWERS [ANSWERS ...] [--folder FOLDER] [--tenth]
With --tenth, a second run on a tenth of the students is compared with the full one on their test rows.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import ANSWERCAST, measure, print_table

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.timeline import Timeline
from answercast.ensemble.metrics import row_losses
from answercast.features.driver import FeatureMaker
from answercast.features.families.ability import Ability
from answercast.features.families.difficulty import Difficulty

TRAIN, TEMPLATE = "data/train_data/train_task_1_2.csv", "starter_kit/submission_templates/submission_task_1_2.csv"
IDS = ["UserId", "QuestionId"]


def rasch(data):
    """The test rows' chances by a regularised Rasch model with concepts."""
    log = read_dataset(data, Schema()).log
    timeline = Timeline(log := log.take(log.timeline_order()), "fill")
    families, fold = {"difficulty": Difficulty(), "ability": Ability()}, np.ones(len(log), np.int8)
    maker = FeatureMaker.fit(timeline, fold, 2, families=families)  # fold 0 has nobody, so it learns from all
    logit = maker.context(timeline, fold, 0)["ability"]["rasch"]
    ids = {
        "UserId": log.catalog.students.astype(int)[log.student],
        "QuestionId": log.catalog.questions.astype(int)[log.question],
    }
    return pd.DataFrame(ids | {"p_correct": 1 / (1 + np.exp(-logit))})[~log.labelled]


def log_loss(data, predictions):
    labels = pd.concat(map(pd.read_csv, data.glob("data/test_data/*task_1.csv")))
    rows = labels.merge(predictions[[*IDS, "p_correct"]], on=IDS)
    return float(row_losses(rows.p_correct.to_numpy(float), rows.IsCorrect.to_numpy() == 1).mean())


def compare_with_a_tenth(data, run):
    part = shutil.copytree(data, data.with_name("tenth"), ignore=shutil.ignore_patterns("truth"), dirs_exist_ok=True)
    for name in (TRAIN, TEMPLATE):
        pd.read_csv(data / name, index_col=0).query("UserId % 10 == 0").to_csv(part / name)
    measure(ANSWERCAST, "fit", part, "--out", small := run.with_name("tenth-run"))
    tables = [pd.read_csv(own / "predictions.csv").query("UserId % 10 == 0") for own in (run, small)]
    return dict(
        zip(["that tenth, by the full run", "by its own run"], (log_loss(data, own) for own in tables), strict=True)
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("answers", type=int, nargs="+")
    parser.add_argument("--folder", type=Path, help="keep the simulations and the runs here")
    parser.add_argument("--tenth", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for answers in arguments.answers:
            data, run = ((arguments.folder or Path(scratch)) / f"{name}-{answers}" for name in ("data", "run"))
            if not data.exists():
                measure(ANSWERCAST, "simulate", "--answers", answers, "--out", data)
            cost = measure(ANSWERCAST, "fit", data, "--out", run)
            stages = json.loads((run / "metrics.json").read_text())["seconds"]["stages"]
            spent = {"answers": f"{answers:,}", "seconds": round(cost.seconds), "GB": f"{cost.gigabytes:.1f}"}
            print_table([spent | {name: round(seconds) for name, seconds in stages.items()}])
            tables = rasch(data), pd.read_csv(run / "predictions.csv"), pd.read_parquet(data / "truth/answers.parquet")
            simple, ours, truth = (log_loss(data, table) for table in tables)
            row = {
                "Rasch": simple,
                "answercast": ours,
                "truth": truth,
                "gap closed": f"{(simple - ours) / (simple - truth):.0%}",
            }
            print_table([row | (compare_with_a_tenth(data, run) if arguments.tenth else {})])


if __name__ == "__main__":
    main()
