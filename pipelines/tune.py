"""`tune`: an Optuna study for each model and for the stacker.

Asking and telling stay in this process, and workers only score folds. The study is one journal file.
"""

import itertools
import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
import tomli_w
from optuna.storages.journal import JournalStorage
from optuna.trial import TrialState

from ..data.readers.formats import Source
from ..ensemble.combiner import Combiner
from ..ensemble.folds import Task, TrainingSet, fold_loss, out_of_fold_rows
from ..ensemble.settings import StackSettings
from ..errors import InputError
from ..files import check_replaceable
from ..models import model_class
from ..models.base import Range, Runtime, Space
from .job import Job
from .runtime.budget import Clock
from .runtime.executors import Executor
from .runtime.messages import command, logger
from .settings import CONFIG_FORMAT, overlay
from .store.folder import fingerprint
from .store.journal import BEST, HISTORY, open_journal
from .store.migration import adopt_old_outputs
from .training import train_models

FOLDS = 2
"""A trial is scored on this many folds, and may be pruned after the first."""


@command
def tune(
    data: Source | str,
    out: Path | str,
    *,
    trials: int = 20,
    test: Source | str | None = None,
    config: Path | str | None = None,
    time_limit: float | None = None,
    quiet: bool = False,
    **options: Any,
) -> Path:
    """Search until each model has had `trials` trials in all, and return the path of `best.toml`.

    Run again, it resumes. After `time_limit` seconds no model gets a new trial. A run in `out` is left as it is.
    """
    if trials < 1:
        raise InputError(f"--trials is {trials}. Give 1 or more.")
    job = Tuning.from_files(data, test, out, config, quiet, options)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with job.folder.writing():
            job.run(trials, job.began + (time_limit or math.inf))
    finally:
        optuna.logging.set_verbosity(verbosity)
    best = job.folder.path / BEST
    logger.info(f"\nThe best settings are in {best}. Pass that to `fit --config`.")
    return best


@dataclass(frozen=True)
class Search:
    """One study. Its first trial is the settings that the user started from."""

    study: optuna.Study
    storage: JournalStorage
    space: Space
    start: dict[str, Any]

    def trials(self, *states: TrialState) -> list[optuna.trial.FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)

    def finished(self) -> int:
        return len(self.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL))

    def ask(self, count: int) -> list[optuna.Trial]:
        """The trials that a kill left unfinished come first."""
        study_id = self.storage.get_study_id_from_name(self.study.study_name)
        trials = [
            optuna.Trial(self.study, self.storage.get_trial_id_from_study_id_trial_number(study_id, left.number))
            for left in self.trials(TrialState.RUNNING)[: max(count, 0)]
        ]
        trials += [self.study.ask() for _ in range(count - len(trials))]
        for trial, (name, values) in itertools.product(trials, self.space.items()):
            own = self.start[name]  # a preset may start outside the usual space
            if isinstance(values, Range):
                suggest: Callable = trial.suggest_int if isinstance(values.low, int) else trial.suggest_float
                suggest(name, min(values.low, own), max(values.high, own), log=min(values.low, own) > 0)
            else:
                trial.suggest_categorical(name, values if own in values else [*values, own])
        return trials

    def tell(self, trial: optuna.Trial, fold: int, loss: float | Exception, folds: int) -> None:
        if isinstance(loss, Exception):
            trial.set_user_attr("error", f"{type(loss).__name__}: {loss}")
            self.study.tell(trial, state=TrialState.FAIL)
        elif fold + 1 == folds:
            self.study.tell(trial, (sum(self.record(trial).intermediate_values.values()) + loss) / folds)
        else:
            trial.report(loss, fold)
            if trial.should_prune():
                self.study.tell(trial, state=TrialState.PRUNED)

    def record(self, trial: optuna.Trial) -> optuna.trial.FrozenTrial:
        return self.study.get_trials(deepcopy=False)[trial.number]

    def needs(self, trial: optuna.Trial, fold: int) -> bool:
        record = self.record(trial)
        return not record.state.is_finished() and fold not in record.intermediate_values

    def best(self) -> dict[str, Any]:
        return self.study.best_params if self.trials(TrialState.COMPLETE) else {}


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
        searches, due = dict(self.searches), sum(max(trials - own.finished(), 0) for own in self.searches.values())
        with self.screen.stage("trials", due) as advance, self.executor(data, searches) as executor:
            while time.monotonic() < deadline and (
                behind := {name: own for name, own in searches.items() if own.finished() < trials}
            ):
                self.round(behind, trials, data.folds.trained, executor, advance)
        if sum(bool(own.trials(TrialState.COMPLETE)) for own in searches.values()) > 1:
            self.tune_stacker(data, min(trials, *(own.finished() for own in searches.values())))
        self.screen.table(self.write_results(), "Validation loss, of the outcome plus that of the wrong option")

    def open(self, name: str, space: Space, start: dict[str, Any]) -> Search:
        study = optuna.create_study(storage=self.storage, study_name=name, direction="minimize", load_if_exists=True)
        key = fingerprint(self.key, self.versions["models"].get(name), start)
        if study.user_attrs.get("key", key) != key:
            raise InputError(
                f"{self.folder.path} holds a study of other data or settings, whose trials would not compare with "
                "new ones. Give --out another folder."
            )
        study.set_user_attr("key", key)
        # The seed moves with the study, or a resumed one would draw its first trials again.
        study.sampler = optuna.samplers.TPESampler(seed=self.settings.seed + len(study.trials), n_startup_trials=6)
        study.pruner = optuna.pruners.MedianPruner(n_startup_trials=3)
        if not study.trials:
            study.enqueue_trial({setting: start[setting] for setting in space})
        return Search(study, self.storage, space, start)

    def round(
        self, searches: dict[str, Search], trials: int, folds: int, executor: Executor, advance: Callable[[], None]
    ) -> None:
        """Enough trials of each model to fill the workers, fold by fold."""
        each, asked = -(-executor.slots // len(searches)), {}
        for name in sorted(searches, key=lambda name: -model_class(name).COST):
            for trial in searches[name].ask(min(each, trials - searches[name].finished())):
                asked[name, trial.number] = trial
        for fold in range(folds):
            runtime = Runtime(self.settings.seed + fold, self.settings.device)
            tasks = [
                Task(name, model_class(name).Settings(**searches[name].start | trial.params), fold, runtime, number)
                for (name, number), trial in asked.items()
                if searches[name].needs(trial, fold)
            ]
            for task, loss in executor.run(fold_loss, tasks):
                searches[task.model].tell(asked[task.model, task.trial], fold, loss, folds)
        for _ in asked:
            advance()
        self.write_results()

    def tune_stacker(self, data: TrainingSet, trials: int) -> None:
        """On the models as the user gave them, so that trials stay comparable when the search goes on."""
        search = self.searches["stack"] = self.open("stack", StackSettings.SPACE, self.settings.stack)
        if search.finished() >= trials:
            return
        members = train_models(self, data, Clock()).out_of_fold()
        log = data.inputs.timeline.log.take(out_of_fold_rows(data))
        with self.screen.stage("stacker", trials - search.finished()) as advance:
            while search.finished() < trials:
                [trial] = search.ask(1)
                try:
                    settings = StackSettings(**search.start | trial.params)
                    search.tell(
                        trial, 0, Combiner.fit(members, log, settings, self.settings.seed, data.folds.unit).held_loss, 1
                    )
                except FloatingPointError as error:
                    search.tell(trial, 0, error, 1)
                advance()

    def write_results(self) -> pd.DataFrame:
        """Write best.toml, and the history that the report shows. Returns a summary."""
        best = {name: search.best() for name, search in self.searches.items()}
        given = {name: value for name, value in self.given.as_given().items() if name not in ("ray", "workers")}
        tuned = {"stack": best.pop("stack", {}), "model": best}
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
