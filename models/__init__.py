"""The models. A new one is a file with a `Model` subclass, and a line in `REGISTRY`."""

from collections.abc import Mapping
from contextvars import ContextVar
from importlib import import_module
from types import MappingProxyType
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from .base import Model

# Named rather than imported, so that a run of trees alone never pays for importing torch.
# A time limit drops models from the end.
REGISTRY = {
    "lightgbm": "trees.Trees",
    "lstm": "networks.lstm.LSTM",
    "bst": "networks.bst.BST",
    "autoint": "networks.autoint.AutoInt",
    "mirt": "cdm.mirt.MIRT",
    "irt": "cdm.irt.IRT",
    "mf": "cdm.mf.MF",
    "neuralcd": "cdm.neuralcd.NeuralCD",
}
PRESET_MODELS = {"fast": ["lightgbm"], "paper": ["lightgbm", "bst", "autoint", "mirt", "irt", "mf", "neuralcd"]}
"""The other presets use every model."""
BACKBONES = [name for name, path in REGISTRY.items() if path.startswith("cdm.")]
ADDED_MODELS: ContextVar[Mapping[str, type["Model"]]] = ContextVar("added models", default=MappingProxyType({}))
"""The plug-ins and estimators of the call that is running. They join the models of any preset."""


def model_class(name: str) -> type["Model"]:
    if name in (added := ADDED_MODELS.get()):
        return added[name]
    if name not in REGISTRY:
        known = ", ".join([*REGISTRY, *added])
        raise InputError(f"There is no model named {name!r}. Choose from: {known}. Your own needs its --plugin.")
    module, _, attribute = REGISTRY[name].rpartition(".")
    return getattr(import_module(f".{module}", __name__), attribute)
