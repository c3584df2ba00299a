"""A hash of what a user's class does, the same in every process, wherever the class was defined.

A notebook's class has no source file, so the hash is of compiled code. It follows the helpers and the values that the
code names, and stops at installed libraries.
"""

import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from .store.folder import fingerprint

LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def code_hash(value: Any) -> str:
    return fingerprint(_describe(value, ()))


def _describe(value: Any, within: tuple[int, ...]) -> Any:
    """As JSON. `within` has the ids of the objects that led here, so that recursion ends."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if id(value) in within:
        return "again"
    if (parts := _parts(value)) is None:
        return _opaque(value)
    described = [_describe(part, (*within, id(value))) for part in parts]
    return sorted(described, key=str) if isinstance(value, set | frozenset) else described


def _parts(value: Any) -> list | None:
    match value:
        case list() | tuple() | set() | frozenset():
            return list(value)
        case dict():
            return list(value.items())
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case ModuleType():
            return [value.__name__ if _is_library(value.__name__) else Path(str(value.__file__)).read_bytes()]
        case FunctionType() if not _is_library(value.__globals__.get("__name__", "")):
            used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, used]
        case type() if not _is_library(value.__module__):
            return [value.__bases__, sorted((name, own) for name, own in vars(value).items() if _counts(name, own))]
        case property():
            return [value.fget]
        case cached_property():
            return [value.func]
        case partial():
            return [value.func, value.args, value.keywords]
        case type():
            return [value.__module__, value.__qualname__]
        case _ if hasattr(type(value), "get_params"):  # a scikit-learn estimator
            return [type(value), value.get_params(deep=False), *_fitted(value)]
        case _ if hasattr(value, "__wrapped__"):  # a decorated function
            return [value.__wrapped__]
        case FunctionType():
            return [value.__module__, value.__qualname__]
        case _ if not _is_library(type(value).__module__):
            return [type(value), getattr(value, "__dict__", None)]
    return None


def _fitted(estimator: Any) -> list:
    return sorted((name, own) for name, own in vars(estimator).items() if name.endswith("_"))


def _opaque(value: Any) -> str:
    with suppress(Exception):  # whatever cannot be pickled, such as a lock, goes by its type
        return str(joblib.hash(value))
    return type(value).__qualname__


def _counts(name: str, attribute: Any) -> bool:
    """Python's own bookkeeping does not."""
    return isinstance(attribute, FunctionType) or not name.startswith(("__", "_abc_"))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_library(name: str) -> bool:
    if name.partition(".")[0] == "answercast":
        return True
    if name == "__main__" or name not in sys.modules:
        return False
    file = getattr(sys.modules[name], "__file__", None)
    return file is None or file.startswith(LIBRARIES)
