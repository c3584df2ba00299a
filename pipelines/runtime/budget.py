"""Fitting a run into the time and the memory that there are."""

import heapq
import math
import time
from dataclasses import dataclass

from ...data.log import AnswerLog
from ...errors import InputError
from ...features.families.partners import OPTION_PAIRS, PARTNERS
from ...models import REGISTRY, model_class
from ..settings import Settings
from .memory import free_memory

# Seconds of one slowish core for each row. They only guide what is chosen before anything has been timed.
TABLE_SECONDS, FEATURE_SECONDS, TRAINING_SECONDS = 4e-6, 25e-6, 20e-6
START_UP, TORCH_START_UP = 2.0, 5.0


def within_time_limit(settings: Settings, rows: int) -> Settings:
    """Give up table folds, then model folds, then training rows, until features take a fair share of the limit."""
    if settings.time_limit is None:
        return settings
    allowed = 0.3 * (settings.time_limit - START_UP) * settings.cores
    folds, tables = settings.folds or 2, settings.tables_per_fold or 1
    while 2 * folds * tables * rows * TABLE_SECONDS > allowed and (tables > 1 or folds > 2):
        folds, tables = (folds, tables - 1) if tables > 1 else (folds - 1, 1)
    trained = min(settings.trained_folds or folds, folds)
    affordable = max(int(2 * allowed / (FEATURE_SECONDS + trained * TRAINING_SECONDS)), 20_000)
    chosen = {"folds": folds, "tables_per_fold": tables, "trained_folds": trained}
    return settings.model_copy(update=chosen | {"max_rows": min(settings.max_rows, affordable)})


@dataclass(frozen=True)
class Clock:
    """When training must end, by the speed that this machine showed on the features."""

    end: float = math.inf  # of the whole run, on the clock of `time.monotonic`
    pass_seconds: float = 0.0  # one core's time for the features of the training rows
    fixed_after: float = 0.0  # what follows training takes this long, and `after_per_model` more for each model
    after_per_model: float = 0.0

    @classmethod
    def of(cls, settings: Settings, began: float, seconds: dict[str, float], rows: int, trained_rows: int) -> "Clock":
        if settings.time_limit is None:
            return cls()
        predicting = 2 * seconds["features"] * rows / trained_rows
        after = 0.8 * seconds["tables"] + seconds["reading"] + 1.1 * predicting + 0.5
        end = began + settings.time_limit - START_UP
        return cls(end, seconds["features"] * settings.cores, after, 0.12 * predicting)

    def left(self, models: int) -> float:
        """The seconds until training must end."""
        return self.end - time.monotonic() - self.fixed_after - models * self.after_per_model

    def deadlines(self, fits: list[str], slots: int) -> list[float]:
        """On the clock of `time.time`, for fits of these models that start in this order. Time saved passes on."""
        busy_until, ends = [0.0] * slots, []
        for name in fits:
            ends.append(busy_until[0] + model_class(name).COST)
            heapq.heapreplace(busy_until, ends[-1])
        start_up = TORCH_START_UP / 2 * any(model_class(name).USES_TORCH for name in fits)
        seconds = self.left(len(set(fits))) - start_up
        return [time.time() + start_up + seconds * end / max(ends) for end in ends]

    def affordable(self, models: list[str], folds: int, slots: int) -> list[str]:
        """The models that have time to learn something, in the registry's order. The first always runs."""
        chosen: list[str] = []
        for name in sorted(models, key=list(REGISTRY).index):
            kinds = [model_class(own) for own in (*chosen, name)]
            needed = sum(kind.COST for kind in kinds) * folds / slots * self.pass_seconds * 0.6
            if not chosen or needed + TORCH_START_UP * any(kind.USES_TORCH for kind in kinds) < self.left(len(kinds)):
                chosen.append(name)
        return chosen


def memory_needed(log: AnswerLog, settings: Settings, workers: int) -> int:
    """Roughly, the bytes beyond those in use after reading."""
    catalog, options = log.catalog, len(log.catalog.options)
    tables = (settings.folds or 1) * (settings.tables_per_fold or 1)
    per_question = 450 + 4 * min(OPTION_PAIRS, PARTNERS * options**2) + 48 * options
    question_tables = 4 * tables * len(catalog.questions) * per_question
    trainers = 0 if settings.ray else min(workers, len(settings.model) * (settings.trained_folds or 1))
    training = min(len(log), settings.max_rows) * (550 + 8 * options) * (2 + 1.3 * trainers)
    training += 5e8 * trainers * any(model_class(name).USES_TORCH for name in settings.model)  # a process each
    predicting = (~log.labelled).sum() * (len(settings.model) + 2) * (options + 1) * 12
    return int(question_tables + len(log) * 100 + max(training, len(log) * (150 + 20 * options) + predicting))


def within_memory(log: AnswerLog, settings: Settings) -> Settings:
    """Use fewer workers if all of them would not fit, and refuse if one would not."""
    free = free_memory()
    for workers in range(settings.cores, 0, -1):
        if (needed := memory_needed(log, settings, workers)) <= free:
            return settings if workers == settings.cores else settings.model_copy(update={"workers": workers})
    raise InputError(
        f"This run needs about {needed / 1e9:.1f} GB more memory, and {free / 1e9:.1f} GB is free. Use --preset fast, "
        "a lower max_rows in a --config file, or a sample of the students."
    )
