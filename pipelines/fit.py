"""`fit`: from files to a finished run."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.readers.formats import Source
from ..data.storage import dump_log
from ..data.timeline import Timeline
from ..ensemble.combiner import Combiner
from ..ensemble.folds import TrainingSet, out_of_fold_rows
from ..ensemble.metrics import question_means, score
from ..ensemble.predictor import Chances, Predictor
from ..errors import InputError
from ..features.maker import FeatureMaker
from ..models.base import Outcomes
from .job import Job
from .reports import outputs
from .reports.diagnosis import Diagnosis, diagnose, fit_diagnosis
from .reports.report import write_report
from .reports.submission import check_template, fill_template, write_submissions
from .run import Run
from .runtime.budget import Clock
from .store.folder import Files, fingerprint
from .store.stages import dump_folds, dump_table, load_predictor
from .training import Trained, train_models

RESULTS = (
    *("predictions.csv", "oof.parquet", "holdout.parquet", "test.parquet", "mastery.csv", "questions.csv"),
    *("submission_task_1.zip", "submission_task_2.zip", "submission.csv", "report.html"),
)
"""They must not outlive the run that wrote them."""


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
    job = Fitting(data, test, out, config, quiet, options)
    job.check_template()
    with job.folder.writing():
        run = job.run()
    held = job.problem.holdout.sum()
    job.screen.table(run.leaderboard(), f"Scores on the sealed holdout ({held:,} answers, {run.mode} mode)")
    job.screen.say(f"\nThe run is in {run.path}. Open {run.path / 'report.html'} to see it.")
    return run


class Fitting(Job):
    """The stages of one fit, in order."""

    def run(self) -> Run:
        screen, timeline = self.screen, self.problem.timeline
        self.stage("history", self.data_key, lambda: dump_log(timeline.log))
        if self.folder.manifest().get("stages", self.stages)["history"] != self.stages["history"]:
            screen.say(f"{self.folder.path} holds a run of other data, which this one replaces when it is done.")
        maker, data = self.features()
        clock = Clock.of(self.settings, self.began, screen.seconds, len(timeline), len(data.inputs.timeline))
        trained = train_models(self, data, clock)
        self.stages["models"] = trained.stages
        with screen.stage("stacking"):
            predictor, out_of_fold = self.stack(data, trained, maker)
        del data
        with screen.stage("holdout"):
            holdout, scores = self.score_holdout(predictor)
        with screen.stage("predicting"):
            tested = self.predict_test(predictor)
        with screen.stage("diagnosis"):
            fitted = self.stage("diagnosis", self.key, lambda: fit_diagnosis(self.known()))
            diagnosis = diagnose(fitted, timeline, self.workers)
        with screen.stage("saving"):
            metrics = self.metrics(scores, predictor, trained)
            run = self.save(metrics, {"oof": out_of_fold, "holdout": holdout}, tested, diagnosis)
            self.folder.keep_only({*(stage for stage in self.stages.values() if isinstance(stage, str)), *trained.fits})
        return run

    def check_template(self) -> None:
        dataset, template = self.problem.dataset, self.settings.template
        if template and dataset.test_table is None:
            raise InputError("--template needs test rows to match its own to. Add a test.csv, or pass --test.")
        if template:
            check_template(Path(template), dataset.test_table, list(dataset.log.catalog.options))

    def known(self) -> Timeline:
        """Once the holdout is scored, its labels serve like any others."""
        return self.problem.without(np.zeros(len(self.problem.timeline), bool))

    def stack(self, data: TrainingSet, trained: Trained, maker: FeatureMaker) -> tuple[Predictor, pd.DataFrame]:
        rows, settings, members = out_of_fold_rows(data), self.settings, trained.out_of_fold()
        log, key = data.inputs.timeline.log.take(rows), data.inputs.features.key[rows]

        def make() -> Files:
            return Combiner.fit(members, log, settings.of_stack(), settings.seed).dump() | dump_folds(data.folds)

        self.stage("stack", fingerprint(trained.stages, settings.stack), make)
        table = outputs.every_model(log, {name: Chances.of(member, key) for name, member in members.items()})
        device = "cpu" if settings.ray else settings.device  # with Ray, the device is the workers'
        return load_predictor(self.folder, self.stages, maker, settings, device), table

    def score_holdout(self, predictor: Predictor) -> tuple[pd.DataFrame, dict]:
        """In fill mode every held-out label is hidden. A forecast sees the earlier ones, as it would in use."""
        problem, log = self.problem, self.problem.timeline.log
        seen = problem.timeline if problem.timeline.forecasts else Timeline(log.hide(problem.holdout), "fill")
        seen, rows = seen.take(~problem.copies), np.flatnonzero(problem.holdout[~problem.copies])
        held = log.take(problem.holdout)
        chances = predictor.predict(seen, rows, self.workers)
        chances["question mean"] = question_means(problem.without(problem.holdout).log, held)
        table = outputs.every_model(held, chances).assign(history=seen.history_length(rows))
        return table, {name: score(own, Outcomes.of(held)) for name, own in chances.items()}

    def predict_test(self, predictor: Predictor) -> dict[str, Chances]:
        problem, rows = self.problem, self.problem.dataset.test_rows

        def refit() -> Files:
            timeline, folds = self.known(), problem.folds
            return predictor.maker.refit(timeline, folds.table_fold(timeline.log), folds.tables, self.workers).dump()

        self.stages["tables"] = self.stages["features"]
        if problem.holdout.sum() > 0.02 * problem.counts["answers"]:  # or its labels would hardly move the tables
            predictor = replace(predictor, maker=FeatureMaker.restore(self.stage("tables", self.key, refit)))
        return predictor.predict(problem.timeline, rows, self.workers) if len(rows) else {}

    def metrics(self, scores: dict, predictor: Predictor, trained: Trained) -> dict[str, Any]:
        seconds = {name: sum(fit.seconds for fit in trained.of(name)) for name in trained.stages}
        return {
            "mode": self.settings.mode,
            "data": self.problem.counts,
            "baseline": scores.pop("question mean"),
            "holdout": scores,
            "ensemble": predictor.combiner.describe(),
            "failed": trained.failed,
            "seconds": {"stages": dict(self.screen.seconds), "models": seconds},
        }

    def save(
        self, metrics: dict, tables: dict[str, pd.DataFrame], tested: dict[str, Chances], diagnosis: Diagnosis
    ) -> Run:
        folder, dataset = self.folder, self.problem.dataset
        self.keep_table("holdout", tables["holdout"])
        if tested and dataset.test_table is not None:
            predictions = outputs.with_predictions(dataset.test_table, tested["final"], dataset.log.catalog.options)
            tables["test"] = outputs.every_model(dataset.log.take(dataset.test_rows), tested)
            self.keep_table("predictions", predictions)

        # From here on the folder holds this run. If we are stopped, the same command writes the files below again.
        described = {"settings": self.settings.model_dump(mode="json"), "schema": dataset.schema.model_dump()}
        folder.write_manifest({"stages": self.stages, "metrics": metrics, "id_columns": dataset.id_columns} | described)
        for name in RESULTS:
            (folder.path / name).unlink(missing_ok=True)
        folder.write("config.toml", self.settings.to_toml())
        folder.write("metrics.json", json.dumps(metrics, indent=1))
        for name, table in tables.items():
            outputs.write_parquet(table, folder.path / f"{name}.parquet")
        if tested:
            outputs.write_csv(predictions, folder.path / "predictions.csv")
            write_submissions(predictions, dataset.id_columns, folder.path)
            if self.settings.template:
                fill_template(Path(self.settings.template), predictions, folder.path / "submission.csv")
        diagnosis.write(folder.path)
        write_report(folder, diagnosis, dataset.log)
        return Run(folder.path, workers=self.workers)

    def keep_table(self, name: str, table: pd.DataFrame) -> None:
        files = dump_table(table)
        self.stage(name, fingerprint(*files.values()), lambda: files)
