"""The model stages of a fit: every model on every fold, each kept as soon as it is done."""

import json
import time
from dataclasses import dataclass, field

from ..data.storage import dump_arrays, load_arrays
from ..ensemble.folds import FoldFit, Task, TrainingSet, fit_fold
from ..models import model_class
from ..models.base import Prediction, Runtime
from .executors import run_tasks
from .folder import Files, RunFolder, fingerprint
from .screen import Screen
from .settings import Settings

SMALL = 10_000
"""Below this many rows, starting worker processes takes longer than they save."""


def dump_fit(fit: FoldFit) -> Files:
    record = json.dumps({"curve": fit.curve, "seconds": fit.seconds}).encode()
    return fit.files | {"training.json": record, "out_of_fold.safetensors": dump_arrays(fit.out_of_fold._asdict())}


def restore_fit(files: Files) -> FoldFit:
    out_of_fold = Prediction(**load_arrays(files["out_of_fold.safetensors"]))
    return FoldFit(files, out_of_fold, **json.loads(files["training.json"]))


@dataclass
class Trained:
    stages: dict[str, list[str]]  # for each model that works, its stage on each fold
    fits: dict[str, FoldFit] = field(default_factory=dict)  # by stage
    failed: dict[str, str] = field(default_factory=dict)  # why each other model was left out

    def of(self, model: str) -> list[FoldFit]:
        return [self.fits[stage] for stage in self.stages[model]]


def train_models(
    data: TrainingSet, settings: Settings, key: str, folder: RunFolder, screen: Screen, workers: int, deadline: float
) -> Trained:
    """`key` stands for the data and features. `deadline` is on the clock of `time.monotonic`."""
    folds = range(data.folds.trained)
    keys = {
        name: fingerprint(key, values, settings.device, settings.time_limit) for name, values in settings.model.items()
    }
    trained = Trained({name: [f"{name}-{fold}-{own}" for fold in folds] for name, own in keys.items()})
    waiting = []
    for name, stages in trained.stages.items():
        for fold, stage in enumerate(stages):
            if files := folder.find_stage(stage):
                trained.fits[stage] = restore_fit(files)
            else:
                waiting.append((name, fold))
    if trained.fits:
        screen.say(f"Reusing {len(trained.fits)} finished model folds.")

    waiting.sort(key=lambda job: -model_class(job[0]).COST)  # the longest first, so that the workers end together
    threaded = all(model_class(name).THREADED for name, _ in waiting)
    side_by_side = min(workers, max(len(waiting), 1)) if threaded or len(data.inputs.timeline) >= SMALL else 1
    per_cost = (deadline - time.monotonic()) * side_by_side / (sum(model_class(name).COST for name, _ in waiting) or 1)
    tasks = [
        Task(
            name,
            settings.of_model(name),
            fold,
            Runtime(settings.seed + fold, settings.device, 1, per_cost * model_class(name).COST),
        )
        for name, fold in waiting
    ]
    with screen.stage("models", len(tasks)) as advance:
        for task, result in run_tasks(fit_fold, data, tasks, side_by_side, threaded):
            if isinstance(result, Exception):
                trained.failed[task.model] = f"{type(result).__name__}: {result}"
            else:
                stage = trained.stages[task.model][task.fold]
                folder.write_stage(stage, dump_fit(result))
                trained.fits[stage] = result
            advance()
    for name, reason in trained.failed.items():
        screen.say(f"The model {name} failed and is left out. {reason}")
        del trained.stages[name]
    return trained
