"""The models. A new one is a file with a `Model` subclass, and a line in `REGISTRY`."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from .base import Model

# Named rather than imported, so that a run of trees alone never pays for importing torch.
REGISTRY = {
    "lightgbm": "trees.Trees",
    "autoint": "autoint.AutoInt",
    "bst": "bst.BST",
    "irt": "cdm.irt.IRT",
    "mf": "cdm.mf.MF",
    "mirt": "cdm.mirt.MIRT",
    "neuralcd": "cdm.neuralcd.NeuralCD",
}
QUICK = ("lightgbm",)
"""The models of the `fast` preset."""


def model_class(name: str) -> type["Model"]:
    if name not in REGISTRY:
        raise InputError(f"There is no model named {name!r}. Choose from: {', '.join(REGISTRY)}.")
    module, _, attribute = REGISTRY[name].rpartition(".")
    return getattr(import_module(f".{module}", __name__), attribute)
