"""LightGBM: a binary model for the outcome, and a multi-class one for the option of a wrong answer."""

import json
import time
from collections.abc import Callable
from typing import Any, ClassVar

import lightgbm
import numpy as np
from pydantic import Field
from scipy.special import log_softmax

from ..data.log import UNKNOWN
from ..features.recipe import code_columns, code_sizes
from .base import Examples, Inputs, Model, ModelSettings, Prediction, Range, starting_point

BLOCK_ROWS = 4096
FINE_IDS = ("student", "question", "group", "quiz", "scheme", "subject", "subject_level_3")
TOTALS = (
    *("recipe.broad_subject_history", "process.overall", "process.overall_weight", "ability.overall"),
    *("difficulty", "class.overall", "class.topic"),
)
"""Each is a total with a part left out. Trees would recognise whose it is, learn the whole, and subtract."""


class TreeSettings(ModelSettings):
    skip: tuple[str, ...] = (*FINE_IDS, *TOTALS)
    rounds: int = Field(2000, ge=1)
    patience: int = Field(30, ge=1)
    learning_rate: float = Field(0.1, gt=0)
    leaves: int = Field(20, ge=2)
    leaf_rows: int = Field(200, ge=1)
    l2: float = Field(50.0, ge=0)
    column_share: float = Field(0.4, gt=0, le=1)
    row_share: float = Field(0.7, gt=0, le=1)
    bins: int = Field(63, ge=2)
    random_splits: bool = True


class Trees(Model[TreeSettings]):
    Settings = TreeSettings
    SPACE: ClassVar = {
        "learning_rate": Range(0.03, 0.15),
        "leaves": Range(8, 96),
        "leaf_rows": Range(20, 1000),
        "l2": Range(1.0, 500.0),
        "column_share": Range(0.15, 0.8),
        "row_share": Range(0.5, 1.0),
        "random_splits": [True, False],
    }
    PRESETS: ClassVar = {
        "fast": {"learning_rate": 0.15, "patience": 10, "column_share": 0.3, "random_splits": False},
        "best": {"learning_rate": 0.04, "patience": 80},
        # LightGBM's own defaults on the 17 features
        "paper": {
            "features": ("recipe",), "skip": (), "from_base": False,
            "rounds": 100, "leaves": 31, "learning_rate": 0.1, "leaf_rows": 20, "l2": 0, "column_share": 1,
            "row_share": 1, "bins": 255, "random_splits": False,
        },
    }  # fmt: skip

    def fit(self, train_on: Examples, valid: Examples) -> None:
        log = train_on.inputs.timeline.log
        self.numbers = [name for name in train_on.inputs.features.names if self.settings.reads(name)]
        self.ids = [name for name in code_sizes(log) if name not in self.settings.skip]
        self.boosters: dict[str, lightgbm.Booster] = {}
        parts = (train_on, valid)
        starts = [starting_point(part.inputs.features, self.settings.from_base) for part in parts]
        heads: dict[str, tuple[dict, list]] = {
            "outcome": ({"objective": "binary"}, [part.outcomes.correct for part in parts])
        }
        if (options := len(log.catalog.options)) > 1:
            heads["option"] = (
                {"objective": "multiclass", "num_class": options},
                [p.outcomes.wrong_option for p in parts],
            )
        for place, (head, (objective, labels)) in enumerate(heads.items()):
            if all((label != UNKNOWN).any() for label in labels):
                sets = [
                    self._dataset(head, part.inputs, label, start[place])
                    for part, label, start in zip(parts, labels, starts, strict=True)
                ]
                self.boosters[head] = self._boost(objective, sets[0], sets[1].set_reference(sets[0]))

    def _matrix(self, head: str, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        """The ids, then the numeric features, then what is known about each option."""
        features, codes = inputs.features, code_columns(inputs.timeline.log.take(rows))
        places = [features.names.index(name) for name in self.numbers]
        extra = [features.wrong, features.key] if head == "option" and self.settings.from_base else []
        matrix = np.empty((len(rows), len(self.ids) + len(places) + sum(own.shape[1] for own in extra)), np.float32)
        for first in range(0, len(rows), BLOCK_ROWS):  # all at once would hold three copies
            block = slice(first, first + BLOCK_ROWS)
            ids, numbers = [codes[name][block, None] for name in self.ids], features.values[rows[block]]
            matrix[block] = np.hstack([*ids, numbers.take(places, axis=1), *(own[rows[block]] for own in extra)])
        return matrix

    def _dataset(self, head: str, inputs: Inputs, label: np.ndarray, start: np.ndarray) -> lightgbm.Dataset:
        rows = np.flatnonzero(label != UNKNOWN)
        matrix, ids = self._matrix(head, inputs, rows), list(range(len(self.ids)))
        return lightgbm.Dataset(matrix, label[rows], init_score=start[rows].astype(float), categorical_feature=ids)

    def _boost(self, objective: dict[str, Any], train: lightgbm.Dataset, valid: lightgbm.Dataset) -> lightgbm.Booster:
        settings = self.settings
        parameters = objective | {
            "learning_rate": settings.learning_rate,
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.leaf_rows,
            "lambda_l2": settings.l2,
            "feature_fraction": settings.column_share,
            "bagging_fraction": settings.row_share,
            "bagging_freq": 1,
            "max_bin": settings.bins,
            "extra_trees": settings.random_splits,
            "bin_construct_sample_cnt": 50_000,
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "seed": self.runtime.seed,
            "num_threads": self.runtime.threads,
            "verbosity": -1,
        }
        curve: list[float] = []
        stop = _early_stop(curve, settings.patience, self.runtime.deadline)
        booster = lightgbm.train(parameters, train, settings.rounds, [valid], callbacks=[stop])
        self.curve = self.curve or curve
        return booster

    def predict(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        outcome, option = starting_point(inputs.features, self.settings.from_base).take(wanted)
        added = {
            head: booster.predict(self._matrix(head, inputs, wanted), raw_score=True, num_threads=self.runtime.threads)
            for head, booster in self.boosters.items()
        }
        option = option + added.get("option", 0)
        return Prediction(outcome + added.get("outcome", 0), log_softmax(option, axis=1) if option.size else option)

    def importance(self) -> dict[str, float]:
        gains = self.boosters["outcome"].feature_importance("gain")
        return dict(zip([*self.ids, *self.numbers], gains.tolist(), strict=True))

    def dump(self) -> dict[str, bytes]:
        files = {f"{head}.txt": booster.model_to_string() for head, booster in self.boosters.items()}
        files["columns.json"] = json.dumps({"numbers": self.numbers, "ids": self.ids})
        return {name: text.encode() for name, text in files.items()}

    def restore(self, files: dict[str, bytes]) -> None:
        columns = json.loads(files["columns.json"])
        self.numbers, self.ids = columns["numbers"], columns["ids"]
        texts = {name.removesuffix(".txt"): text for name, text in files.items() if name.endswith(".txt")}
        self.boosters = {head: lightgbm.Booster(model_str=text.decode()) for head, text in texts.items()}


def _early_stop(curve: list[float], patience: int, deadline: float) -> Callable[[Any], None]:
    """A callback that records the validation loss, and ends at its best round when patience or time runs out."""

    def check(state: Any) -> None:
        curve.append(state.evaluation_result_list[0][2])
        best = int(np.argmin(curve))
        if len(curve) > best + patience or len(curve) == state.end_iteration or time.time() > deadline:
            raise lightgbm.EarlyStopException(best, state.evaluation_result_list)

    return check
