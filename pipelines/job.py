"""What `fit` and `tune` start from: the problem, the run folder's stages, the features, and somewhere to run tasks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from .. import __version__
from ..data.duplicates import find_twins
from ..data.readers.formats import Source
from ..data.storage import dump_log
from ..data.timeline import Timeline
from ..ensemble.folds import TrainingSet
from ..errors import InputError
from ..features.driver import FeatureMaker
from ..features.registry import choose_families, family_versions
from ..models import REGISTRY, model_class
from .plugins import RESERVED, Plugins
from .prepare import prepare
from .problem import Problem, pose
from .reports.diagnosis import DIAGNOSIS_VERSION
from .runtime import executors
from .runtime.messages import logger
from .runtime.screen import Screen
from .settings import Settings
from .store.folder import Files, RunFolder, Snapshot, fingerprint
from .store.sources import stored_dataset, stored_settings

PLAN = {"mode", "seed", "holdout_from", "folds", "tables_per_fold", "fold_unit", "max_rows"}
"""The settings that every stage depends on."""
SMALL = 10_000
"""Below this many rows, starting worker processes takes longer than they save."""
PER_GPU = 2
"""Each process keeps its own copy of the data on the device."""


def code_versions(settings: Settings, plugins: Plugins) -> dict[str, dict[str, Any]]:
    """The versions of the code that these settings use, by kind and name. A run made by other versions is refitted.

    A model's version goes into the keys of its own stages, and every other kind into the keys of all.
    """
    families = family_versions() | {f"plug-in {name}": own.version for name, own in plugins.families.items()}
    added = plugins.models
    models = {name: added[name].version if name in added else model_class(name).VERSION for name in settings.model}
    return {"families": families, "diagnosis": {"version": DIAGNOSIS_VERSION}, "models": models}


class Job:
    """Making one writes nothing. `given` is what the user set, and `settings` is that with the rest decided."""

    def __init__(self, problem: Problem, given: Settings, folder: RunFolder, screen: Screen, plugins: Plugins) -> None:
        self.began, self.plugins = screen.seconds.began, plugins
        self.problem, self.given, self.folder, self.screen = problem, given, folder, screen
        self.settings, self.workers = problem.settings, problem.settings.cores
        self.stages: dict[str, Any] = {}
        self.versions = code_versions(self.settings, plugins)
        plan = self.settings.model_dump(include=PLAN) | {
            "families": [*choose_families(problem.timeline, self.settings.reads)]
        }
        self.data_key = fingerprint(*dump_log(problem.timeline.log).values())
        self.key = fingerprint(__version__, self.versions | {"models": None}, self.data_key, plan)

    @classmethod
    @contextmanager
    def from_files(
        cls,
        data: Source | str,
        test: Source | str | None,
        out: Path | str,
        config: Path | str | None,
        plugins: Plugins,
        quiet: bool,
        options: dict[str, Any],
    ) -> Iterator[Self]:
        """The job can be used within the block, where its plug-ins are active."""
        screen, folder = Screen(quiet), RunFolder(Path(out))
        folder.check_writable()
        given = Settings.given(config, options)
        with (plugins := plugins.chosen(given.models)).active():
            _check_members(given.with_models())  # a bad setting is refused before any reading
            yield cls(prepare(data, test, given, screen), given, folder, screen, plugins)

    @classmethod
    @contextmanager
    def from_store(
        cls, saved: Snapshot, folder: RunFolder, plugins: Plugins, quiet: bool, options: dict[str, Any]
    ) -> Iterator[Self]:
        """The stored answers were ordered and checked for the run's mode, so that stays. The rest is decided afresh."""
        screen, mode = Screen(quiet), saved.manifest()["metrics"]["mode"]
        with plugins.active():
            given = Settings.given(stored_settings(saved), options)
        with (plugins := plugins.chosen(given.models)).active():
            with screen.stage("reading"):
                dataset, settings = stored_dataset(saved), given.model_copy(update={"mode": mode})
                timeline = Timeline(dataset.log, mode)
                problem = pose(dataset, timeline, find_twins(dataset.log), settings, str(saved.path))
            yield cls(problem, given, folder, screen, plugins)

    def model_key(self, name: str) -> str:
        return fingerprint(self.key, self.versions["models"].get(name), self.settings.model[name])

    def keep(self, name: str, files: Files) -> None:
        """Store a stage that is named after its content."""
        self.stage(name, fingerprint(*files.values()), lambda: files)

    def stage(self, name: str, key: str, make: Callable[[], Files]) -> Files:
        """The stage's files, from the folder if it has them whole."""
        stage = self.stages[name] = f"{name}-{key}"
        if (files := self.folder.find_stage(stage)) is None:
            self.folder.write_stage(stage, files := make())
        return files

    def features(self) -> tuple[FeatureMaker, TrainingSet]:
        problem, settings, screen = self.problem, self.settings, self.screen
        logger.info(", ".join(f"{count:,} {name}" for name, count in problem.counts.items()) + ".")
        sample = f", trained on a sample of {settings.max_rows:,} rows" * (len(problem.timeline) > settings.max_rows)
        logger.info(
            f"Mode {settings.mode}, preset {settings.preset}: {', '.join(settings.model)}, "
            f"{problem.folds.describe()}{sample}. "
            f"Workers: {self.workers}."
        )
        with screen.stage("tables"):
            files = self.stage("features", self.key, lambda: problem.fit_features(self.workers).dump())
            maker = FeatureMaker.restore(files, problem.timeline)
        with screen.stage("features"):
            return maker, problem.training_set(maker, self.workers)

    def executor(self, data: TrainingSet, models: Iterable[str]) -> AbstractContextManager[executors.Executor]:
        if self.settings.ray:
            return executors.cluster(data, self.settings.ray, self.settings.device)
        if not any(model_class(name).USES_TORCH for name in models):
            return executors.local(data, self.workers, processes=False)

        from ..models.networks.devices import resolve_device

        workers = self.workers if resolve_device(self.settings.device) == "cpu" else min(self.workers, PER_GPU)
        code = fingerprint([own.version for own in (*self.plugins.families.values(), *self.plugins.models.values())])
        return executors.local(data, workers if len(data.inputs.timeline) >= SMALL else 1, True, code)


def _check_members(settings: Settings) -> None:
    members = settings.columns.member or []
    if taken := {*REGISTRY, *RESERVED, *settings.model}.intersection(members):
        raise InputError(f"--member {min(taken)}: the leaderboard has that name already. Rename the column.")
    if unknown := set(settings.of_stack().skip).difference(REGISTRY, settings.model, members):
        raise InputError(f"[stack]: skip: there is no model or member named {min(unknown)!r}.")
