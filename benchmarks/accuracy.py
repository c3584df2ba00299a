"""Fit each benchmark set, and score its test rows beside the peers' figures.

python benchmarks/accuracy.py [SET ...] [--runs FOLDER] [options for `fit`, such as --preset best]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import ANSWERCAST, SHARED, measure, print_table

import answercast
from answercast.ensemble.metrics import calibration_error, cluster_bootstrap

SETS = ["eedi", "dbe", "junyi", "assist09", "assist09-forecast"]


def column(table, *names):
    return table[next(name for name in names if name in table)]


def gain_on_trees(run, labels, task):
    """The accuracy of `final` less LightGBM's, in points, with a 95% interval from resampling students."""
    test, hits = pd.read_parquet(run.path / "test.parquet"), {}
    for name in ("final", "lightgbm"):
        if task == 1:
            hits[name] = (test[f"{name}.p_correct"] >= 0.5) == column(
                labels, "IsCorrect", "is_correct", "correct", "score"
            )
        else:
            picked = test.filter(like=f"{name}.p_option_").idxmax(axis=1).str.rsplit("_", n=1).str[-1]
            hits[name] = picked == column(labels, "AnswerValue", "option").astype(str)
    gain = 100 * (hits["final"].astype(float) - hits["lightgbm"])
    low, high = np.quantile(cluster_bootstrap(gain.to_numpy()[:, None], test.student.to_numpy()), [0.025, 0.975])
    return f"{gain.mean():+.2f} ({low:+.2f} to {high:+.2f})"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--runs", type=Path, help="keep the runs here")
    arguments, options = parser.parse_known_args()
    targets = pd.read_csv(SHARED / "targets.csv", index_col=["set", "task"]).astype(object).fillna("")
    headline, checks, models = [], [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sets:
            out, path = (arguments.runs or Path(scratch)) / name, SHARED / "data" / "labels" / f"{name}.csv"
            cost = measure(ANSWERCAST, "fit", SHARED / "data" / name, "--out", out, *options)
            run, labels = answercast.load(out), pd.read_csv(path)
            scores = run.evaluate(path)
            for task, final in enumerate(scores["final"].values(), start=1):
                key, place = f"task{task}", {"set": name, "task": task}
                single = {model: own[key]["log_loss"] for model, own in scores.items() if key in own}
                for model, loss in single.items():
                    models.setdefault(model, {"model": model})[f"{name} {task}"] = loss
                spent = {
                    "seconds": round(cost.seconds),
                    "CPU seconds": round(cost.cpu_seconds),
                    "GB": f"{cost.gigabytes:.1f}",
                }
                peers = targets.loc[name, task][["simple", "autogluon", "winner"]].to_dict()
                ours = {metric: final.get(metric, "") for metric in ("log_loss", "accuracy", "auc")}
                headline.append(place | peers | ours | (spent if task == 1 else {}))
                checks.append(
                    place
                    | {"holdout log loss": run.metrics["holdout"]["final"][key]["log_loss"]}
                    | {"calibration error": calibration_error(scores.calibration.loc["final"]) if task == 1 else ""}
                    | {"accuracy over LightGBM": gain_on_trees(run, labels, task) if run.mode == "fill" else ""}
                )
            if run.mode == "fill":
                for model, own in scores.items():
                    models[model][f"{name} AUC"] = own["task1"]["auc"]
    for table in (headline, checks, list(models.values())):
        print_table(table)


if __name__ == "__main__":
    main()
