"""LightGBM: a binary model for the outcome, and a multi-class one for the option of a wrong answer."""

import json
import time
from collections.abc import Callable
from typing import Any, ClassVar

import lightgbm
import numpy as np
from pydantic import Field
from scipy.special import log_softmax

from ..data.log import UNKNOWN, Catalog
from ..features.family import Column
from ..features.ids import id_columns, is_fine
from ..threads import lightgbm_threads
from .base import Examples, Inputs, Model, ModelSettings, Prediction, Range, starting_point
from .forest import Forest

BLOCK_ROWS = 4096
HEADS = ("outcome", "option")
MORE_ROUNDS = 1.2
"""With the held-back rows too, trees grow for this much longer."""


class TreeSettings(ModelSettings):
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
        "fast": {
            "skip": ("peers", "process"), "learning_rate": 0.15, "patience": 10, "column_share": 0.3,
            "random_splits": False,
        },
        "best": {"learning_rate": 0.04, "patience": 80},
        # LightGBM's own defaults on the 17 features
        "paper": {
            "features": ("recipe",), "guard_leaks": False, "from_base": False,
            "rounds": 100, "leaves": 31, "learning_rate": 0.1, "leaf_rows": 20, "l2": 0, "column_share": 1,
            "row_share": 1, "bins": 255, "random_splits": False,
        },
    }  # fmt: skip

    def is_safe(self, column: Column) -> bool:
        return not column.unsafe_for_trees

    def is_safe_id(self, name: str, catalog: Catalog) -> bool:
        return not is_fine(name, catalog)

    def fit(self, train_on: Examples, valid: Examples) -> None:
        self.numbers, self.ids = self.feature_names(train_on.inputs), list(self.id_sizes(train_on.inputs.timeline.log))
        texts = {}
        for head in HEADS[: 1 + (train_on.inputs.features.key.shape[1] > 1)]:
            if all((_labels(head, part) != UNKNOWN).any() for part in (train_on, valid)):
                train, curve = self._dataset(head, train_on), list[float]()
                stop = _early_stop(curve, self.settings.patience, self.runtime.deadline)
                checked = [self._dataset(head, valid).set_reference(train)]
                parameters = self._parameters(head, train_on)
                booster = lightgbm.train(parameters, train, self.settings.rounds, checked, callbacks=[stop])
                texts[head] = booster.model_to_string()
                if head == "outcome":
                    self.curve, self.gains = curve, booster.feature_importance("gain").tolist()
        self._keep(texts)

    def extend(self, everything: Examples) -> None:
        texts = {}
        for head, forest in self.forests.items():
            rounds, data = round(forest.rounds * MORE_ROUNDS), self._dataset(head, everything)
            texts[head] = lightgbm.train(self._parameters(head, everything), data, rounds).model_to_string()
        self._keep(texts)

    def _keep(self, texts: dict[str, str]) -> None:
        self.texts, self.forests = texts, {head: Forest.parse(text) for head, text in texts.items()}

    def _matrix(self, head: str, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        """The ids, then the numeric features, then what is known about each option."""
        features, codes = inputs.features, id_columns(inputs.timeline.log.take(rows), self.ids)
        places = features.places(self.numbers)
        extra = [features.wrong, features.key] if head == "option" and self.settings.from_base else []
        matrix = np.empty((len(rows), len(self.ids) + len(places) + sum(own.shape[1] for own in extra)), np.float32)
        for first in range(0, len(rows), BLOCK_ROWS):  # all at once would hold three copies
            block = slice(first, first + BLOCK_ROWS)
            ids, numbers = [codes[name][block, None] for name in self.ids], features.values[rows[block]]
            matrix[block] = np.hstack([*ids, numbers.take(places, axis=1), *(own[rows[block]] for own in extra)])
        return matrix

    def _dataset(self, head: str, examples: Examples) -> lightgbm.Dataset:
        label, start = _labels(head, examples), starting_point(examples.inputs.features, self.settings.from_base)
        rows, ids = np.flatnonzero(label != UNKNOWN), list(range(len(self.ids)))
        matrix, first = self._matrix(head, examples.inputs, rows), start[HEADS.index(head)][rows].astype(float)
        return lightgbm.Dataset(matrix, label[rows], init_score=first, categorical_feature=ids)

    def _parameters(self, head: str, examples: Examples) -> dict[str, Any]:
        settings, options = self.settings, examples.inputs.features.key.shape[1]
        objective = {"objective": "binary"} if head == "outcome" else {"objective": "multiclass", "num_class": options}
        return objective | {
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
            "num_threads": lightgbm_threads(self.runtime.threads),
            "verbosity": -1,
        }

    def predict(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        outcome, option = starting_point(inputs.features, self.settings.from_base).take(wanted)
        added = {head: forest.predict(self._matrix(head, inputs, wanted)) for head, forest in self.forests.items()}
        option = option + added.get("option", 0)
        return Prediction(outcome + added["outcome"][:, 0], log_softmax(option, axis=1) if option.size else option)

    def importance(self) -> dict[str, float]:
        return dict(zip([*self.ids, *self.numbers], self.gains, strict=True))

    def dump(self) -> dict[str, bytes]:
        files = {f"{head}.txt": text for head, text in self.texts.items()}
        files["columns.json"] = json.dumps({"numbers": self.numbers, "ids": self.ids})
        return {name: text.encode() for name, text in files.items()}

    def restore(self, files: dict[str, bytes]) -> None:
        columns = json.loads(files["columns.json"])
        self.numbers, self.ids = columns["numbers"], columns["ids"]
        self._keep({head: files[f"{head}.txt"].decode() for head in HEADS if f"{head}.txt" in files})


def _labels(head: str, examples: Examples) -> np.ndarray:
    return examples.outcomes.correct if head == "outcome" else examples.outcomes.wrong_option


def _early_stop(curve: list[float], patience: int, deadline: float) -> Callable[[Any], None]:
    """A callback that records the validation loss, and ends at its best round when patience or time runs out."""

    def check(state: Any) -> None:
        curve.append(state.evaluation_result_list[0][2])
        best = int(np.argmin(curve))
        if len(curve) > best + patience or len(curve) == state.end_iteration or time.time() > deadline:
            raise lightgbm.EarlyStopException(best, state.evaluation_result_list)

    return check
