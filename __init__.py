"""Predict whether a student answers a question correctly, and which option they pick.

`fit` learns from an answer log and returns a `Run`; `load` opens a saved one.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .numba_cache import ensure_numba_cache

if TYPE_CHECKING:
    from .pipelines.fit import fit
    from .pipelines.folds import folds
    from .pipelines.run import Run, load
    from .pipelines.study import study
    from .pipelines.tune import tune

__version__ = "0.2.0.dev0"
__all__ = ["InputError", "Run", "fit", "folds", "load", "study", "tune"]

_HOMES = {"fit": "fit", "folds": "folds", "load": "run", "Run": "run", "study": "study", "tune": "tune"}

ensure_numba_cache()


def __getattr__(name: str) -> Any:
    """Import on first use, so that `answercast --help` does not wait for pandas and numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".pipelines.{_HOMES[name]}", __name__), name)
