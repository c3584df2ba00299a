"""Fit each benchmark set, and score its test rows beside the peers' figures.

python benchmarks/accuracy.py [SET ...] [--runs FOLDER] [--before ANSWERCAST] [options for `fit`]
`--before` is the `answercast` program of an earlier release, whose fits are timed too.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import ANSWERCAST, SHARED, measure, print_table
from sklearn.metrics import log_loss, roc_auc_score

import answercast
from answercast.ensemble.metrics import calibration_curve, calibration_error

SETS = ["eedi", "dbe", "junyi", "assist09", "assist09-upcoming", "assist09-forecast", "assist15", "assist17"]
SETS += ["ednet-calendar", "assist17-calendar", "dbe-calendar"]
OUTCOMES, OPTIONS = ["IsCorrect", "is_correct", "correct", "score"], ["AnswerValue", "option"]
KNOWLEDGE_TRACING = ["assist15", "assist17"]  # their published AUC leaves out each student's first answer


def predictions(run, labels):
    if (run.path / "predictions.csv").exists():
        return pd.read_csv(run.path / "predictions.csv")
    shown = labels if run.mode == "forecast" else labels.drop(columns=labels.columns.intersection(OUTCOMES))
    return run.predict(shown, quiet=True)


def scores(name, run):
    """For each task, the scores on the test rows."""
    labels = pd.read_csv(SHARED / "data" / "labels" / f"{name}.csv")
    found, right = predictions(run, labels), labels.filter(OUTCOMES).iloc[:, 0].to_numpy()
    p = found.p_correct.to_numpy()
    ranked = labels.user_id.duplicated().to_numpy() if name in KNOWLEDGE_TRACING else slice(None)
    yield {
        "log loss": log_loss(right, p),
        "accuracy": ((p >= 0.5) == right).mean(),
        "AUC": roc_auc_score(right[ranked], p[ranked]),
        "calibration error": calibration_error(calibration_curve(p, right)),
    }
    for column in labels.columns.intersection(OPTIONS):
        shares = found.filter(like="p_option_")
        chosen = shares.columns.get_indexer("p_option_" + labels[column].astype(str))
        given = shares.to_numpy()[np.arange(len(chosen)), chosen]
        yield {"log loss": -np.log(given.clip(1e-6)).mean(), "accuracy": (shares.to_numpy().argmax(1) == chosen).mean()}


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--runs", type=Path, help="keep the runs here")
    parser.add_argument("--before", type=Path)
    arguments, options = parser.parse_known_args()
    targets = pd.read_csv(SHARED / "targets.csv", index_col=["set", "task"])[["simple", "autogluon", "winner"]]
    rows, models = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sets:
            data, out = SHARED / "data" / name, (arguments.runs or Path(scratch)) / name
            cost = measure(ANSWERCAST, "fit", data, "--out", out, *options)
            spent = {
                "seconds": round(cost.seconds),
                "CPU seconds": f"{cost.cpu_seconds:.1f}",
                "GB": f"{cost.gigabytes:.1f}",
            }
            if arguments.before:
                before = measure(arguments.before, "fit", data, "--out", Path(scratch, f"{name}-before"), *options)
                spent["CPU seconds before"] = f"{before.cpu_seconds:.1f}"
            run = answercast.load(out)
            for task, own in enumerate(scores(name, run), start=1):
                peers = targets.loc[name, task].dropna().to_dict() if (name, task) in targets.index else {}
                holdout = {"holdout's": run.metrics["holdout"]["final"][f"task{task}"]["log_loss"]}
                rows.append({"set": name, "task": task} | peers | own | holdout | (spent if task == 1 else {}))
            for model, loss in run.leaderboard().task1_log_loss.items():
                models.setdefault(model, {"holdout log loss": model})[name] = loss
    print_table(rows)
    print_table(list(models.values()))


if __name__ == "__main__":
    main()
