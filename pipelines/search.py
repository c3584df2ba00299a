"""One Optuna study, with successive halving: a trial climbs to the next rung only if it is among the best."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.storages.journal import JournalStorage
from optuna.trial import TrialState

from ..models.base import Range, Space

REDUCTION = 3
"""A rung has this many times the students of the one below, and one in this many trials climbs to it."""
FEWEST_ROWS = 20_000
"""On fewer, a ninth of the students would only ever favour the smallest models."""


class Rung(NamedTuple):
    fold: int = 0
    share: float = 1.0  # of the fold's training students


def ladder(rows: int, folds: int) -> list[Rung]:
    """Growing shares of the first fold's students, and then each fold whole."""
    shares = [REDUCTION**-2] * (rows >= FEWEST_ROWS * REDUCTION**2) + [1 / REDUCTION]
    return [*(Rung(0, share) for share in shares), *(Rung(fold) for fold in range(folds))]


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

    def due(self, trials: int) -> int:
        """How many of `trials` are yet to finish. With nothing to search, one is enough."""
        return max((trials if self.space else 1) - self.finished(), 0)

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

    def tell(self, trial: optuna.Trial, rung: int, loss: float | Exception, rungs: list[Rung]) -> None:
        """A trial's value is its mean loss on the whole folds. The first is never pruned, so the best is no worse."""
        if isinstance(loss, Exception):
            trial.set_user_attr("error", f"{type(loss).__name__}: {loss}")
            self.study.tell(trial, state=TrialState.FAIL)
        elif rung + 1 == len(rungs):
            reported = self.record(trial).intermediate_values
            earlier = [reported[REDUCTION**at] for at in range(rung) if rungs[at].share == 1]
            self.study.tell(trial, float(np.mean([*earlier, loss])))
        else:
            trial.report(loss, REDUCTION**rung)
            if trial.should_prune() and trial.number:
                self.study.tell(trial, state=TrialState.PRUNED)

    def record(self, trial: optuna.Trial) -> optuna.trial.FrozenTrial:
        return self.study.get_trials(deepcopy=False)[trial.number]

    def needs(self, trial: optuna.Trial, rung: int) -> bool:
        record = self.record(trial)
        return not record.state.is_finished() and REDUCTION**rung not in record.intermediate_values

    def best(self) -> dict[str, Any]:
        return self.study.best_params if self.trials(TrialState.COMPLETE) else {}
