"""Forecasts by the calendar: does the holdout tell the later score, and are predictions right on average?

python benchmarks/calendar_forecasts.py [--sets school SET ...] [--seeds 5] [--answers 60000] [options for `fit`]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import ANSWERCAST, SHARED, measure, print_table
from sklearn.metrics import log_loss

import answercast
from answercast.data.simulate import simulate_growing_school

SETS = ["school", "ednet-calendar", "assist17-calendar", "dbe-calendar"]
BASELINES = ["online elo", "question mean"]


def fit(data, out, options):
    cost = measure(ANSWERCAST, "fit", data, "--out", out, *options)
    return answercast.load(out), round(cost.seconds)


def school(folder, answers, seed, options):
    """The truth's own gap is sampling noise, most of which ours shares. `gap less truth's` is what remains."""
    simulate_growing_school(answers, folder / "data", seed)
    run, seconds = fit(folder / "data", folder / "run", options)
    held = len(pd.read_parquet(run.path / "holdout.parquet"))
    truth = pd.read_parquet(folder / "data/truth/answers.parquet")[answers - held : answers]
    scores = run.evaluate(folder / "data/later.csv", compare="p_true", quiet=True)
    later = {name: own["task1"]["log_loss"] for name, own in scores.items()}
    holdout, true_holdout = run.metrics["holdout"]["final"]["task1"]["log_loss"], log_loss(truth.correct, truth.p_true)
    gap = later["final"] - holdout
    return {
        "seed": seed,
        "holdout": holdout,
        "later": later["final"],
        "gap": gap,
        "gap less truth's": gap - (later["p_true"] - true_holdout),
        "truth, holdout": true_holdout,
        "truth, later": later["p_true"],
        **{f"{name}, later": later[name] for name in BASELINES},
        "seconds": seconds,
    }


def real_set(folder, name, options):
    run, _ = fit(SHARED / "data" / name, folder, options)
    subsets = run.evaluate(SHARED / "data" / "labels" / f"{name}.csv", quiet=True).subsets
    for subset, final in subsets.xs("final", level="model").iterrows():
        yield {
            "set": name,
            "subset": subset,
            "answers": int(final.answers),
            "log loss": final.log_loss,
            **{baseline: subsets.log_loss[subset, baseline] for baseline in BASELINES},
            "mean prediction": final.mean_prediction,
            "share right": final.share_right,
            "bias": final.mean_prediction - final.share_right,
        }


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--answers", type=int, default=60_000, help="in the simulated school's past")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "school" in arguments.sets:
            rows = [
                school(Path(scratch, str(seed)), arguments.answers, seed, options) for seed in range(arguments.seeds)
            ]
            print_table([*rows, {name: np.mean([row[name] for row in rows]) for name in rows[0]} | {"seed": "mean"}])
        if names := [name for name in arguments.sets if name != "school"]:
            print_table([row for name in names for row in real_set(Path(scratch, name), name, options)])


if __name__ == "__main__":
    main()
