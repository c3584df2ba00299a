"""The model stages of a fit: every model on every fold, each kept as soon as it is done."""

import json
from dataclasses import dataclass, field

from ..data.storage import dump_arrays, load_arrays
from ..ensemble.combiner import outside_members
from ..ensemble.folds import FoldFit, Task, TrainingSet, extend_model, fit_fold, out_of_fold_rows
from ..errors import InputError
from ..models import model_class
from ..models.base import Model, Prediction, Runtime
from .job import Job
from .runtime.budget import Clock
from .runtime.messages import logger
from .store.folder import Files, fingerprint


def dump_fit(fit: FoldFit) -> Files:
    record = json.dumps({"curve": fit.curve, "importance": fit.importance, "seconds": fit.seconds}).encode()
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

    def out_of_fold(self, data: TrainingSet) -> dict[str, Prediction]:
        """What the stack learns from: each model's predictions, and each outside member's."""
        models = {name: Prediction.join(fit.out_of_fold for fit in self.of(name)) for name in self.stages}
        return models | outside_members(data.inputs, out_of_fold_rows(data))


def train_models(job: Job, data: TrainingSet, clock: Clock) -> Trained:
    settings, folds = job.settings, range(data.folds.trained)
    names = list(settings.model) if settings.time_limit is None else _affordable(job, len(folds), clock)
    keys = {name: fingerprint(job.model_key(name), settings.device, settings.time_limit) for name in names}
    trained = Trained({name: [f"{name}-{fold}-{key}" for fold in folds] for name, key in keys.items()})
    waiting = []
    for name, stages in trained.stages.items():
        for fold, stage in enumerate(stages):
            if files := _find_fit(job, stage):
                trained.fits[stage] = restore_fit(files)
            else:
                waiting.append((name, fold))
    if trained.fits:
        logger.info(f"Reusing {len(trained.fits)} finished model folds.")
    waiting.sort(key=lambda own: -model_class(own[0]).COST)  # the longest first, so that the workers end together

    threads = max(job.workers // (len(names) * len(folds)), 1)  # more than one only if cores would stand idle

    with job.screen.stage("models", len(waiting)) as advance, job.executor(data, dict(waiting)) as executor:
        deadlines = clock.deadlines([name for name, _ in waiting], executor.slots)
        tasks = [
            _task(job, name, fold, Runtime(settings.seed + fold, settings.device, threads, deadline))
            for (name, fold), deadline in zip(waiting, deadlines, strict=True)
        ]
        for task, result in executor.run(fit_fold, tasks):
            if isinstance(result, Exception):
                trained.failed[task.model] = f"{type(result).__name__}: {result}"
            else:
                stage = trained.stages[task.model][task.fold]
                _keep_fit(job, stage, result)
                trained.fits[stage] = result
            advance()
    for name, reason in trained.failed.items():
        logger.info(f"The model {name} failed and is left out. {reason}")
        del trained.stages[name]
    if not trained.stages:
        raise InputError(f"Every model failed, the last with {reason}. Try other --models or settings.")
    return trained


def extend_models(job: Job, trained: Trained, everything: TrainingSet) -> dict[str, list[str]]:
    """Each model's stages once those that can have learned from the latest rows too, which were held back."""
    settings, stages, tasks = job.settings, dict(trained.stages), []
    for name, [stage] in trained.stages.items():
        if model_class(name).extend is not Model.extend:
            stages[name] = [f"{stage}-extended"]
            if not _find_fit(job, stages[name][0]):
                runtime = Runtime(settings.seed, settings.device)
                tasks.append(_task(job, name, 0, runtime)._replace(files=trained.fits[stage].files))
    with (
        job.screen.stage("extending", len(tasks)) as advance,
        job.executor(everything, [task.model for task in tasks]) as executor,
    ):
        for task, files in executor.run(extend_model, tasks):
            if isinstance(files, Exception):
                raise files
            _keep_fit(job, stages[task.model][0], trained.of(task.model)[0]._replace(files=files))
            advance()
    return stages


def _task(job: Job, name: str, fold: int, runtime: Runtime) -> Task:
    return Task(name, model_class(name), job.settings.of_model(name), fold, runtime)


def _find_fit(job: Job, stage: str) -> Files | None:
    """An estimator that the folder holds is trained again, sooner than loaded with types that nobody vouched for."""
    files = job.folder.find_stage(stage)
    return files if files and job.plugins.trusts(files) else None


def _keep_fit(job: Job, stage: str, fit: FoldFit) -> None:
    job.plugins.trust(fit.files)
    job.folder.write_stage(stage, dump_fit(fit))


def _affordable(job: Job, folds: int, clock: Clock) -> list[str]:
    """The user's own models always run."""
    own = job.plugins.models
    names = [*clock.affordable([name for name in job.settings.model if name not in own], folds, job.workers), *own]
    if dropped := [name for name in job.settings.model if name not in names]:
        logger.info(f"The time limit leaves no room for {', '.join(dropped)}.")
    return names
