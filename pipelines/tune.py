"""`tune`: an Optuna study for each model and for the stacker.

Asking and telling stay in this process, and workers only score folds. The study is one journal file.
"""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
import tomli_w
from optuna.trial import TrialState

from ..data.readers.formats import Source
from ..ensemble.combiner import Combiner
from ..ensemble.folds import Task, TrainingSet, fold_loss, out_of_fold_rows
from ..ensemble.objective import DESCRIPTIONS
from ..ensemble.settings import StackSettings
from ..errors import InputError
from ..files import check_replaceable
from ..models import model_class
from ..models.base import Runtime, Space
from .job import Job
from .plugins import Plugins, PluginSources
from .runtime.budget import Clock
from .runtime.executors import Executor
from .runtime.messages import command, logger
from .search import REDUCTION, Rung, Search, ladder
from .settings import CONFIG_FORMAT, overlay
from .store.folder import fingerprint
from .store.journal import BEST, HISTORY, open_journal
from .store.migration import adopt_old_outputs
from .training import train_models

FOLDS = 2
"""A trial that climbs every rung is scored on this many folds, if as many are trained."""
MEMBER = "with "
"""Begins the name of a parameter that says whether a model or member joins the stack."""


@command
def tune(
    data: Source | str,
    out: Path | str,
    *,
    trials: int = 20,
    test: Source | str | None = None,
    config: Path | str | None = None,
    plugins: PluginSources = None,
    estimators: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
    quiet: bool = False,
    **options: Any,
) -> Path:
    """Search until each model has had `trials` trials in all, and return the path of `best.toml`.

    Run again, it resumes. After `time_limit` seconds no model gets a new trial. A run in `out` is left as it is.
    """
    if trials < 1:
        raise InputError(f"--trials is {trials}. Give 1 or more.")
    added, verbosity = Plugins.gather(plugins, estimators), optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with Tuning.from_files(data, test, out, config, added, quiet, options) as job, job.folder.writing():
            job.run(trials, job.began + (time_limit or math.inf))
    finally:
        optuna.logging.set_verbosity(verbosity)
    best = job.folder.path / BEST
    logger.info(f"\nThe best settings are in {best}. Pass that to `fit --config`.")
    return best


class Tuning(Job):
    def run(self, trials: int, deadline: float) -> None:
        adopt_old_outputs(self.folder)
        check_replaceable(self.folder.path / name for name in (BEST, HISTORY))
        self.storage = open_journal(self.folder.path)
        self.searches = {
            name: self.open(name, model_class(name).SPACE, own) for name, own in self.settings.model.items()
        }
        _, data = self.features()
        data = data._replace(folds=replace(data.folds, trained=min(data.folds.trained, FOLDS)))
        searches, rungs = dict(self.searches), ladder(len(data.inputs.timeline), data.folds.trained)
        due = sum(own.due(trials) for own in searches.values())
        with self.screen.stage("trials", due) as advance, self.executor(data, searches) as executor:
            while time.monotonic() < deadline and (
                behind := {name: own for name, own in searches.items() if own.due(trials)}
            ):
                self.round(behind, trials, rungs, executor, advance)
        working = [name for name, own in searches.items() if own.trials(TrialState.COMPLETE)]
        if len(working) + len(data.inputs.timeline.log.members) > 1:
            self.tune_stacker(data, trials - max(own.due(trials) for own in searches.values()))
        self.screen.table(self.write_results(), f"Validation {DESCRIPTIONS[self.settings.metric]}")

    def open(self, name: str, space: Space, start: dict[str, Any]) -> Search:
        study = optuna.create_study(storage=self.storage, study_name=name, direction="minimize", load_if_exists=True)
        versions = self.versions["models"].get(name, self.versions["models"])  # the stack depends on them all
        key = fingerprint(self.key, versions, start, self.settings.metric)
        if study.user_attrs.get("key", key) != key:
            raise InputError(
                f"{self.folder.path} holds a study of other data, settings or code, whose trials would not compare "
                "with new ones. Give --out another folder."
            )
        study.set_user_attr("key", key)
        # The seed moves with the study, or a resumed one would draw its first trials again.
        study.sampler = optuna.samplers.TPESampler(seed=self.settings.seed + len(study.trials), n_startup_trials=6)
        study.pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=REDUCTION)
        if not study.trials:
            study.enqueue_trial({setting: start[setting] for setting in space})
        return Search(study, self.storage, space, start)

    def round(
        self,
        searches: dict[str, Search],
        trials: int,
        rungs: list[Rung],
        executor: Executor,
        advance: Callable[[], None],
    ) -> None:
        """Enough trials of each model to fill the workers, rung by rung."""
        each, asked = -(-executor.slots // len(searches)), {}
        for name in sorted(searches, key=lambda name: -model_class(name).COST):
            for trial in searches[name].ask(min(each, searches[name].due(trials))):
                asked[name, trial.number] = trial
        for at, rung in enumerate(rungs):
            tasks = [
                self.task(name, trial, rung) for (name, _), trial in asked.items() if searches[name].needs(trial, at)
            ]
            for task, loss in executor.run(fold_loss, tasks):
                searches[task.model].tell(asked[task.model, task.trial], at, loss, rungs)
        for _ in asked:
            advance()
        self.write_results()

    def task(self, name: str, trial: optuna.Trial, rung: Rung) -> Task:
        kind, runtime = model_class(name), Runtime(self.settings.seed + rung.fold, self.settings.device)
        settings = kind.Settings(**self.searches[name].start | trial.params)
        return Task(name, kind, settings, rung.fold, runtime, trial.number, rung.share, self.settings.metric)

    def tune_stacker(self, data: TrainingSet, trials: int) -> None:
        """On the models as the user gave them, so that trials stay comparable when the search goes on."""
        settings, log = self.settings, data.inputs.timeline.log.take(out_of_fold_rows(data))
        joins = {MEMBER + name: name not in settings.stack["skip"] for name in (*settings.model, *log.members)}
        space = StackSettings.SPACE | {name: [True, False] for name in joins}
        search = self.searches["stack"] = self.open("stack", space, settings.stack | joins)
        if not search.due(trials):
            return
        members = train_models(self, data, Clock()).out_of_fold(data)
        with self.screen.stage("stacker", search.due(trials)) as advance:
            while search.due(trials):
                [trial] = search.ask(1)
                tried = StackSettings(**settings.stack | _stack_settings(trial.params))
                try:
                    combiner = Combiner.fit(members, log, tried, settings.seed, data.folds.unit, settings.metric)
                    search.tell(trial, 0, combiner.held_loss, [Rung()])
                except FloatingPointError as error:
                    search.tell(trial, 0, error, [Rung()])
                advance()

    def write_results(self) -> pd.DataFrame:
        """Write best.toml, and the history that the report shows. Returns a summary."""
        best = {name: search.best() for name, search in self.searches.items()}
        given = {name: value for name, value in self.given.as_given().items() if name not in ("ray", "workers")}
        tuned = {"stack": _stack_settings(best.pop("stack", {})), "model": best}
        self.folder.write(BEST, tomli_w.dumps(CONFIG_FORMAT | overlay(given, tuned)))
        history = {
            name: [trial.value if trial.state == TrialState.COMPLETE else None for trial in search.study.trials]
            for name, search in self.searches.items()
        }
        self.folder.write(HISTORY, json.dumps(history))
        losses = pd.DataFrame({name: pd.Series(values, dtype=float) for name, values in history.items()})
        failed = {name: len(search.trials(TrialState.FAIL)) for name, search in self.searches.items()}
        summary = {"first": losses.head(1).min(), "best": losses.min(), "trials": pd.Series(history).map(len)}
        return pd.DataFrame(summary | {"failed": failed}).rename_axis("model")


def _stack_settings(params: dict[str, Any]) -> dict[str, Any]:
    """A trial's parameters as fields of `StackSettings`."""
    joins = {name.removeprefix(MEMBER): value for name, value in params.items() if name.startswith(MEMBER)}
    skip = {"skip": [name for name, joined in joins.items() if not joined]} if joins else {}
    return {name: value for name, value in params.items() if not name.startswith(MEMBER)} | skip
