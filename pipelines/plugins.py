"""The user's own families, models and estimators, which count only within the call that they were given to."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

from ..errors import InputError
from ..features.family import NEEDS, Family
from ..features.registry import ADDED_FAMILIES, built_in_names
from ..models import ADDED_MODELS, REGISTRY
from ..models.base import Model
from ..models.estimator import dump_estimator, estimator_class, load_estimator, types_to_trust
from .code_hash import code_hash
from .store.folder import Files, Snapshot

PluginSource = str | PathLike | type
PluginSources = PluginSource | Iterable[PluginSource] | None
RESERVED = ("stack", "final", "question mean")
"""Rows of the leaderboard that are no model's."""


class Plugin(NamedTuple):
    kind: Any  # a subclass of Family or of Model
    version: str  # as declared, with a hash of the code
    origin: str  # a file's or a class's name, by which a run asks for it


@dataclass(frozen=True)
class Plugins:
    families: dict[str, Plugin] = field(default_factory=dict)
    models: dict[str, Plugin] = field(default_factory=dict)  # the estimators among them
    estimators: Files = field(default_factory=dict)  # unfitted, as a run stores them
    trusted: set[str] = field(default_factory=set)  # the types that skops may load, beyond its own list
    sources: tuple[PluginSource, ...] = ()

    def __reduce__(self) -> tuple:
        """A file's classes cannot be imported by name, so a copy reads the file again."""
        return Plugins.gather, (self.sources, None, self.trusted)

    @classmethod
    def gather(
        cls, sources: PluginSources, estimators: Mapping[str, Any] | None = None, trusted: Iterable[str] | None = None
    ) -> Self:
        """This runs the files among `sources`."""
        listed = [sources] if isinstance(sources, str | PathLike | type) else sources or []
        given = tuple(dict.fromkeys(Path(own).absolute() if isinstance(own, str | PathLike) else own for own in listed))
        plugins = cls(trusted={trusted} if isinstance(trusted, str) else set(trusted or ()), sources=given)
        for source in given:
            for kind in _classes_in(source) if isinstance(source, Path) else [source]:
                plugins._add_class(kind, source.name if isinstance(source, Path) else None)
        for name, estimator in (estimators or {}).items():
            saved = {f"{name}.skops": dump_estimator(name, estimator)}
            plugins.trust(saved)
            plugins._add_estimators(saved)
        return plugins

    def for_run(self, saved: Snapshot, others_too: bool = False) -> Self:
        """Those that the run was fitted with, and its stored estimators. It raises if one was not given."""
        manifest = saved.manifest()
        needed = manifest.get("plugins", {})
        kept: dict[str, Any] = {}
        for part, label in (("families", "family"), ("models", "model")):
            given, origins = getattr(self, part), needed.get(part, {})
            if missing := [f"{label} {name} (from {origins[name]})" for name in origins if name not in given]:
                raise InputError(
                    f"{saved.path} needs the plug-in {', '.join(missing)}. A run never executes code by itself: "
                    "give it with --plugin FILE.py, or with load(path, plugins=[...])."
                )
            kept[part] = {name: given[name] for name in (self.describe()[part] if others_too else origins)}
        plugins = replace(self, **kept, estimators={})
        if "estimators" in manifest["stages"]:
            plugins._add_estimators(saved.stage("estimators"))
        return plugins

    def chosen(self, models: list[str] | None) -> Self:
        """If the user named the `models`, a plug-in's other models are left out. Estimators always join."""
        kept = {*(models or self.models), *self._estimator_names}
        return replace(self, models={name: own for name, own in self.models.items() if name in kept})

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within the block, and for this thread alone, the registries know these too."""
        families = ADDED_FAMILIES.set(tuple(own.kind for own in self.families.values()))
        models = ADDED_MODELS.set({name: own.kind for name, own in self.models.items()})
        try:
            yield
        finally:
            ADDED_FAMILIES.reset(families)
            ADDED_MODELS.reset(models)

    def describe(self) -> dict[str, dict[str, str]]:
        """What a run must ask for."""
        return {
            "families": {name: own.origin for name, own in self.families.items()},
            "models": {name: own.origin for name, own in self.models.items() if name not in self._estimator_names},
        }

    def trust(self, files: Files) -> None:
        """For files that we made just now, from the user's own objects."""
        self.trusted.update(types_to_trust(files))

    def trusts(self, files: Files) -> bool:
        return types_to_trust(files) <= self.trusted

    @property
    def _estimator_names(self) -> list[str]:
        return [file.removesuffix(".skops") for file in self.estimators]

    def _add_class(self, kind: Any, file: str | None) -> None:
        if not _is_plugin(kind):
            raise InputError(f"The plug-in {kind!r} is not a file, nor a complete subclass of Family or Model.")
        origin = file or f"the class {kind.__name__}"
        if issubclass(kind, Model):
            if not hasattr(kind, "Settings"):
                raise InputError(f"The model {kind.__name__} has no `Settings`. Give it Settings = ModelSettings.")
            name = vars(kind).get("name", kind.__name__.lower())
            self._add_model(name, Plugin(kind, f"{kind.VERSION}-{code_hash(kind)}", origin))
            return
        known = [*built_in_names(), *self.families]
        _check_name(getattr(kind, "name", None), known, f"family {kind.__name__}")
        for quality, allowed in (("uses", known), ("needs", list(NEEDS))):
            if not set(getattr(kind, quality)) <= set(allowed):
                raise InputError(f"The family {kind.name}: `{quality}` must be a tuple from {', '.join(allowed)}.")
        self.families[kind.name] = Plugin(kind, f"{kind.version}-{code_hash(kind)}", origin)

    def _add_estimators(self, files: Files) -> None:
        self.estimators.update(files)
        for name, saved in zip(self._estimator_names[-len(files) :], files.values(), strict=True):
            kind = estimator_class(load_estimator(saved, self.trusted), self.trusted)
            self._add_model(name, Plugin(kind, code_hash([kind.VERSION, kind.LIBRARY, kind.template]), "estimators"))

    def _add_model(self, name: str, plugin: Plugin) -> None:
        _check_name(name, [*REGISTRY, *RESERVED, *self.models], f"model from {plugin.origin}")
        self.models[name] = plugin


def _check_name(name: Any, taken: list[str], what: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"The {what} needs a name of lower-case letters, digits and underscores, not {name!r}.")
    if name in taken:
        raise InputError(f"The {what} is named {name!r}, which is taken. Give it another name.")


def _is_plugin(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Family | Model) and not inspect.isabstract(kind)


def _classes_in(path: Path) -> list[type]:
    """The public families and models that a file defines.

    Its module is not left among the imported ones, so its classes travel to worker processes by value.
    """
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the plug-in {path}: {error.strerror}.") from None
    module = ModuleType(f"answercast_plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look for it there
    try:
        exec(compile(source, path, "exec"), vars(module))  # an import could take stale bytecode after a quick edit
    finally:
        sys.modules.pop(module.__name__, None)
    own = [value for name, value in vars(module).items() if _is_plugin(value) and not name.startswith("_")]
    if not (own := [kind for kind in dict.fromkeys(own) if kind.__module__ == module.__name__]):
        raise InputError(f"The plug-in {path} defines no subclass of Family or Model that has all of its methods.")
    return own
