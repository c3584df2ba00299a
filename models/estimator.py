"""Any scikit-learn classifier as a model of the outcome. It is saved by skops, which loads only trusted types."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import sklearn
from scipy.special import logit
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from ..data.storage import dump_arrays, load_arrays
from ..errors import InputError
from ..features.family import Column
from .base import Examples, Inputs, Model, ModelSettings, Prediction

FLOOR = 1e-4


class Estimator(Model[ModelSettings]):
    """It reads the numeric features that are safe for trees. The wrong options are left to the baseline."""

    Settings = ModelSettings
    LIBRARY = sklearn.__version__
    """An estimator that another version saved may not load, so the run is then refitted."""
    template: ClassVar[Any]
    trusted: ClassVar[Collection[str]]

    def is_safe(self, column: Column) -> bool:
        return not column.unsafe_for_trees

    def fit(self, train_on: Examples, valid: Examples) -> None:
        self.extend(train_on)

    def extend(self, everything: Examples) -> None:
        rows = everything.outcomes.rows
        table, self.classifier = self._table(everything.inputs, rows), _prepared(self.template, self.runtime.seed)
        self.filling = np.empty(0) if _takes_nan(self.template) else table.mean().fillna(0).to_numpy()
        self.classifier.fit(self._filled(table), everything.outcomes.correct[rows])

    def predict(self, inputs: Inputs, wanted: np.ndarray) -> Prediction:
        p = self.classifier.predict_proba(self._filled(self._table(inputs, wanted)))[:, 1].astype(float)
        return Prediction(logit(p.clip(FLOOR, 1 - FLOOR)), inputs.features.wrong[wanted])

    def _table(self, inputs: Inputs, rows: np.ndarray) -> pd.DataFrame:
        names = self.feature_names(inputs)
        return pd.DataFrame(inputs.features.values[rows[:, None], inputs.features.places(names)], columns=names)

    def _filled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.fillna(pd.Series(self.filling, table.columns)) if len(self.filling) else table

    def dump(self) -> dict[str, bytes]:
        import skops.io

        filling = dump_arrays({"filling": self.filling})
        return {"classifier.skops": skops.io.dumps(self.classifier), "filling.safetensors": filling}

    def restore(self, files: dict[str, bytes]) -> None:
        self.classifier = load_estimator(files["classifier.skops"], self.trusted)
        self.filling = load_arrays(files["filling.safetensors"])["filling"]


def estimator_class(template: Any, trusted: Collection[str] = ()) -> Any:
    return type(type(template).__name__, (Estimator,), {"template": template, "trusted": trusted})


def dump_estimator(name: str, estimator: Any) -> bytes:
    """An unfitted copy, checked to load again."""
    import skops.io  # it imports all of scikit-learn

    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(f"The estimator {name} is not an instance of a scikit-learn classifier.")
    try:
        saved = skops.io.dumps(clone(estimator))
        skops.io.loads(saved, skops.io.get_untrusted_types(data=saved))
    except Exception as error:
        raise InputError(
            f"The estimator {name} cannot be saved without pickle: {error}. Its classes and functions must be "
            "importable by name, so it cannot hold a lambda."
        ) from error
    return saved


def load_estimator(saved: bytes, trusted: Collection[str]) -> Any:
    import skops.io

    if unknown := sorted(types_to_trust({"estimator.skops": saved}).difference(trusted)):
        raise InputError(
            "An estimator of this run holds types that skops does not load unasked. If you trust the run's maker, "
            f"add {' '.join(f'--trust {name}' for name in unknown)}, or use load(path, trusted={unknown})."
        )
    return skops.io.loads(saved, list(trusted))


def types_to_trust(files: dict[str, bytes]) -> set[str]:
    """The types in the skops files among these that are not on skops's own list."""
    if not (saved := [content for name, content in files.items() if name.endswith(".skops")]):
        return set()
    import skops.io

    return {name for content in saved for name in skops.io.get_untrusted_types(data=content)}


def _prepared(template: Any, seed: int) -> Any:
    """A copy that gives probabilities, with the run's seed wherever the user set none."""
    from sklearn.calibration import CalibratedClassifierCV

    unseeded = [key for key, value in template.get_params().items() if key.endswith("random_state") and value is None]
    classifier = clone(template).set_params(**dict.fromkeys(unseeded, seed))
    return classifier if hasattr(classifier, "predict_proba") else CalibratedClassifierCV(classifier, cv=3)


def _takes_nan(estimator: Any) -> bool:
    """A pipeline does if its steps all do, up to one that imputes."""
    for _, step in getattr(estimator, "steps", [("only", estimator)]):
        if type(step).__name__.endswith("Imputer"):
            return True
        if step not in (None, "passthrough") and not get_tags(step).input_tags.allow_nan:
            return False
    return True
