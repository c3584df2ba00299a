"""What `fit` and `tune` start from: the problem, the run folder's stages, the features, and somewhere to run tasks."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from .. import __version__
from ..data.readers.formats import Source
from ..data.storage import dump_log
from ..ensemble.folds import TrainingSet
from ..features.maker import FeatureMaker
from ..models import model_class
from .prepare import prepare
from .runtime import executors
from .runtime.screen import Screen
from .settings import Settings
from .store.folder import Files, RunFolder, fingerprint

SMALL = 10_000
"""Below this many rows, starting worker processes takes longer than they save."""
PER_GPU = 2
"""Each process keeps its own copy of the data on the device."""


class Job:
    """Making one reads and checks the input, and writes nothing."""

    def __init__(
        self,
        data: Source | str,
        test: Source | str | None,
        out: Path | str,
        config: Path | str | None,
        quiet: bool,
        options: dict[str, Any],
    ) -> None:
        self.began, self.screen, self.folder = time.monotonic(), Screen(quiet), RunFolder(Path(out))
        self.folder.check_writable()
        self.given = Settings.gather(config, options)
        self.problem = prepare(data, test, self.given, self.screen)
        self.settings, self.workers = self.problem.settings, self.problem.settings.cores
        self.stages: dict[str, Any] = {}
        plan = self.settings.model_dump(include={"mode", "seed", "folds", "tables_per_fold", "fold_unit", "max_rows"})
        self.data_key = fingerprint(*dump_log(self.problem.timeline.log).values())
        self.key = fingerprint(__version__, self.data_key, plan)

    def stage(self, name: str, key: str, make: Callable[[], Files]) -> Files:
        """The stage's files, from the folder if it has them whole."""
        stage = self.stages[name] = f"{name}-{key}"
        if (files := self.folder.find_stage(stage)) is None:
            self.folder.write_stage(stage, files := make())
        return files

    def features(self) -> tuple[FeatureMaker, TrainingSet]:
        problem, settings, screen = self.problem, self.settings, self.screen
        screen.say(", ".join(f"{count:,} {name}" for name, count in problem.counts.items()) + ".")
        sample = f", trained on a sample of {settings.max_rows:,} rows" * (len(problem.timeline) > settings.max_rows)
        screen.say(
            f"Mode {settings.mode}, preset {settings.preset}: {', '.join(settings.model)}, "
            f"on {settings.trained_folds} of {settings.folds} folds of {settings.fold_unit}{sample}. "
            f"Workers: {self.workers}."
        )
        with screen.stage("tables"):
            files = self.stage("features", self.key, lambda: problem.fit_features(self.workers).dump())
            maker = FeatureMaker.restore(files)
        with screen.stage("features"):
            return maker, problem.training_set(maker, self.workers)

    def executor(self, data: TrainingSet, models: Iterable[str]) -> AbstractContextManager[executors.Executor]:
        if self.settings.ray:
            return executors.cluster(data, self.settings.ray, self.settings.device)
        if not any(model_class(name).USES_TORCH for name in models):
            return executors.local(data, self.workers, processes=False)

        from ..models.networks.devices import resolve_device

        workers = self.workers if resolve_device(self.settings.device) == "cpu" else min(self.workers, PER_GPU)
        return executors.local(data, workers if len(data.inputs.timeline) >= SMALL else 1, processes=True)
