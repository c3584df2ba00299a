"""What each model and feature family adds, on out-of-fold training rows. No holdout or test label is read.

python benchmarks/ablation.py RUNS, where RUNS was kept by `accuracy.py --runs`.

A model is left out of the blend. A family is hidden from LightGBM (the `fast` settings, two folds); the
baseline logit that it starts from stays, so the table understates `difficulty`, `ability`, `process` and `class`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import SHARED, print_table
from scipy.special import logit
from workbench import training_set

from answercast.ensemble.blend import fit_blend
from answercast.ensemble.folds import Task, fold_loss
from answercast.models.base import Outcomes, Prediction, Runtime
from answercast.models.trees import Trees, TreeSettings
from answercast.threads import in_threads


def blend_loss(table, names):
    members = [Prediction(logit(table[f"{name}.p_correct"].to_numpy()), np.empty((len(table), 0))) for name in names]
    outcomes = Outcomes(table.correct.to_numpy(), np.full(len(table), -1))
    return outcomes.loss(fit_blend(members, outcomes).predict(members))


def tree_loss(data, family):
    settings = TreeSettings(**Trees.PRESETS["fast"] | {"skip": (family,)})
    return np.mean(
        in_threads(lambda fold: fold_loss(data, Task("lightgbm", Trees, settings, fold, Runtime())), range(2), 2)
    )


def main():
    rows = {}
    for run in sorted(Path(sys.argv[1]).iterdir()):
        table, seconds = pd.read_parquet(run / "oof.parquet"), json.loads((run / "metrics.json").read_text())["seconds"]
        whole = blend_loss(table, names := list(seconds["models"]))
        gains = {name: blend_loss(table, [own for own in names if own != name]) - whole for name in names}
        for name in names:
            rows.setdefault(name, {"part": name, "cost": []})["cost"].append(seconds["models"][name])
        data = training_set(SHARED / "data" / run.name)
        whole, read = tree_loss(data, ""), Trees(TreeSettings(), Runtime()).feature_names(data.inputs)
        for family, columns in pd.Series([name.split(".")[0] for name in read]).value_counts(sort=False).items():
            if family != "base":
                gains[family] = tree_loss(data, family) - whole
                rows.setdefault(family, {"part": family, "cost": []})["cost"].append(columns)
        for name, gain in gains.items():
            rows[name][run.name] = f"{1000 * gain:.1f}"
    unit = {name: "s" if name in names else "columns" for name in rows}
    print_table([row | {"cost": f"{np.mean(row['cost']):.0f} {unit[name]}"} for name, row in rows.items()])


if __name__ == "__main__":
    main()
