"""`fit`: from files to a finished run."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from .. import __version__
from ..data.files import Source
from ..data.storage import dump_log
from ..data.timeline import Timeline
from ..ensemble.combiner import Combiner
from ..ensemble.folds import TrainingSet, out_of_fold_rows
from ..ensemble.predictor import Chances, Predictor
from ..errors import InputError
from ..features.maker import FeatureMaker
from ..models.base import Outcomes, Prediction
from . import outputs
from .folder import Files, RunFolder, fingerprint
from .prepare import Problem, prepare
from .run import Run, as_source
from .saved import dump_folds, dump_table, load_predictor
from .scores import question_means, score
from .screen import Screen
from .settings import Settings
from .submission import check_template, fill_template, write_submissions
from .training import Trained, train_models

TEST_RESULTS = ("predictions.csv", "test.parquet", "submission_task_1.zip", "submission_task_2.zip", "submission.csv")
"""Only some runs have these, so they must not outlive the run that wrote them."""


def fit(
    data: Source | str,
    out: Path | str,
    *,
    test: Source | str | None = None,
    config: Path | str | None = None,
    quiet: bool = False,
    **options: Any,
) -> Run:
    """Learn from `data`, predict its test rows, and save the run in the folder `out`.

    `data` is a DataFrame, a table or a folder. `options` are those of the command line, with underscores.
    Stages that `out` already holds for the same data and settings are reused. A different run in `out` stays
    usable until this one has finished, and is then replaced.
    """
    began, screen, folder = time.monotonic(), Screen(quiet), RunFolder(Path(out))
    folder.check_writable()
    settings = Settings.gather(config, options)
    problem = prepare(as_source(data), None if test is None else as_source(test), settings, screen)
    if settings.template:
        if problem.dataset.test_table is None:
            raise InputError("--template needs test rows to match its own to. Add a test.csv, or pass --test.")
        check_template(Path(settings.template), problem.dataset.test_table, list(problem.timeline.log.catalog.options))
    with folder.writing():
        Fitting(problem, folder, screen, began).run()
    run = Run(folder.path, workers=settings.workers)
    screen.table(
        run.leaderboard(), f"Scores on the sealed holdout ({problem.holdout.sum():,} answers, {run.mode} mode)"
    )
    screen.say(f"\nThe run is in {folder.path}.")
    return run


class Fitting:
    """The stages of one fit, in order."""

    def __init__(self, problem: Problem, folder: RunFolder, screen: Screen, began: float) -> None:
        self.problem, self.folder, self.screen, self.began = problem, folder, screen, began
        self.settings, self.log = problem.settings, problem.timeline.log
        self.workers = self.settings.workers or joblib.cpu_count()
        self.stages: dict[str, Any] = {}
        history = dump_log(self.log)
        plan = self.settings.model_dump(include={"mode", "seed", "folds", "tables_per_fold", "fold_unit", "max_rows"})
        self.key = fingerprint(__version__, *history.values(), plan)
        self.stage("history", self.key, lambda: history)

    def run(self) -> None:
        problem, screen = self.problem, self.screen
        self.announce()
        with screen.stage("features"):
            maker = FeatureMaker.restore(
                self.stage("features", self.key, lambda: problem.fit_features(self.workers).dump())
            )
            data = problem.training_set(maker, self.workers)
        trained = train_models(
            data, self.settings, self.key, self.folder, screen, self.workers, self.training_deadline()
        )
        if not trained.stages:
            raise InputError("Every model failed, for the reasons above. Try other --models or settings.")
        self.stages["models"] = trained.stages
        with screen.stage("stacking"):
            predictor = self.stack(data, trained, maker)
        del data
        with screen.stage("holdout"):
            held = self.predict_holdout(predictor)
        with screen.stage("predicting"):
            tested = self.predict_test(predictor)
        with screen.stage("saving"):
            self.save(predictor, trained, held, tested)

    def stage(self, name: str, key: str, make: Callable[[], Files]) -> Files:
        """The stage's files, from the folder if it has them whole."""
        stage = self.stages[name] = f"{name}-{key}"
        if (files := self.folder.find_stage(stage)) is None:
            self.folder.write_stage(stage, files := make())
        return files

    def announce(self) -> None:
        settings, counts = self.settings, self.problem.counts()
        self.screen.say(", ".join(f"{count:,} {name}" for name, count in counts.items()) + ".")
        sample = f", trained on a sample of {settings.max_rows:,} rows" * (len(self.log) > settings.max_rows)
        self.screen.say(
            f"Mode {settings.mode}, preset {settings.preset}: {', '.join(settings.model)}, "
            f"on {settings.trained_folds} of {settings.folds} folds of {settings.fold_unit}{sample}."
        )
        earlier = self.folder.manifest().get("stages")
        if earlier and earlier["history"] != self.stages["history"]:
            self.screen.say(
                f"{self.folder.path} holds a run of other data or settings, which this one replaces when it is done."
            )

    def training_deadline(self) -> float:
        """What follows training takes about twice as long as the features did, and a little more for each model."""
        if self.settings.time_limit is None:
            return math.inf
        return (
            self.began
            + self.settings.time_limit
            - self.screen.seconds["features"] * (1.5 + 0.15 * len(self.settings.model))
        )

    def stack(self, data: TrainingSet, trained: Trained, maker: FeatureMaker) -> Predictor:
        rows, settings = out_of_fold_rows(data), self.settings
        log, key = data.inputs.timeline.log.take(rows), data.inputs.features.key[rows]
        members = {name: Prediction.join(fit.out_of_fold for fit in trained.of(name)) for name in trained.stages}

        def make() -> Files:
            return Combiner.fit(members, log, settings.of_stack(), settings.seed).dump() | dump_folds(data.folds)

        self.stage("stack", fingerprint(trained.stages, settings.stack), make)
        self.out_of_fold = outputs.every_model(log, {name: Chances.of(member, key) for name, member in members.items()})
        return load_predictor(self.folder, self.stages, maker, settings, settings.device)

    def predict_holdout(self, predictor: Predictor) -> dict[str, Chances]:
        """In fill mode every held-out label is hidden. A forecast sees the earlier ones, as it would in use."""
        problem, distinct = self.problem, ~self.problem.copies
        timeline = problem.timeline if problem.timeline.forecasts else Timeline(self.log.hide(problem.holdout), "fill")
        chances = predictor.predict(timeline.take(distinct), np.flatnonzero(problem.holdout[distinct]), self.workers)
        return chances | {
            "question_mean": question_means(problem.without(problem.holdout).log, self.log.take(problem.holdout))
        }

    def predict_test(self, predictor: Predictor) -> dict[str, Chances]:
        """Now that the holdout is scored, its labels join the history and the question tables."""
        problem, rows = self.problem, self.problem.dataset.test_rows

        def refit() -> Files:
            timeline, folds = problem.without(np.zeros(len(self.log), bool)), problem.folds
            return predictor.maker.refit(timeline, folds.table_fold(timeline.log), folds.tables, self.workers).dump()

        predictor = replace(predictor, maker=FeatureMaker.restore(self.stage("tables", self.key, refit)))
        return predictor.predict(problem.timeline, rows, self.workers) if len(rows) else {}

    def save(
        self, predictor: Predictor, trained: Trained, held: dict[str, Chances], tested: dict[str, Chances]
    ) -> None:
        problem, folder, dataset = self.problem, self.folder, self.problem.dataset
        holdout = self.log.take(problem.holdout)
        scores = {name: score(chances, Outcomes.of(holdout)) for name, chances in held.items()}
        metrics = {
            "mode": self.settings.mode,
            "data": problem.counts(),
            "baseline": scores.pop("question_mean"),
            "holdout": scores,
            "ensemble": predictor.combiner.describe(),
            "failed": trained.failed,
            "seconds": {
                "stages": self.screen.seconds,
                "models": {name: sum(fit.seconds for fit in trained.of(name)) for name in trained.stages},
            },
        }
        if tested and dataset.test_table is not None:
            predictions = outputs.with_predictions(dataset.test_table, tested["final"], self.log.catalog.options)
            files = dump_table(predictions)
            self.stage("predictions", fingerprint(*files.values()), lambda: files)

        # From here on the folder holds this run. If we are stopped, the same command writes the files below again.
        for name in TEST_RESULTS:
            (folder.path / name).unlink(missing_ok=True)
        described = {"settings": self.settings.model_dump(mode="json"), "schema": dataset.schema.model_dump()}
        folder.write_manifest({"stages": self.stages, "metrics": metrics, "id_columns": dataset.id_columns} | described)
        folder.write("config.toml", self.settings.to_toml())
        folder.write("metrics.json", json.dumps(metrics, indent=1))
        outputs.write_parquet(self.out_of_fold, folder.path / "oof.parquet")
        outputs.write_parquet(outputs.every_model(holdout, held), folder.path / "holdout.parquet")
        if tested:
            outputs.write_parquet(
                outputs.every_model(self.log.take(dataset.test_rows), tested), folder.path / "test.parquet"
            )
            outputs.write_csv(predictions, folder.path / "predictions.csv")
            write_submissions(predictions, dataset.id_columns, folder.path)
            if self.settings.template:
                fill_template(Path(self.settings.template), predictions, folder.path / "submission.csv")
        single = [stage for stage in self.stages.values() if isinstance(stage, str)]
        folder.keep_only({*single, *trained.fits})
