"""The computing stages of a fit, in order. `saving` turns their results into the run's files."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.storage import dump_log
from ..data.timeline import Timeline
from ..ensemble.baselines import ELO, QUESTION_MEAN, baselines
from ..ensemble.combiner import Combiner
from ..ensemble.evaluation import Evaluation, evaluate, hard_subsets
from ..ensemble.folds import TrainingSet, out_of_fold_rows
from ..ensemble.predictor import Predictor, Probabilities
from ..features.driver import FeatureMaker
from .job import Job
from .reports import outputs
from .reports.diagnosis import Diagnosis, diagnose, fit_diagnosis
from .runtime.budget import Clock
from .store.folder import Files, fingerprint
from .store.stages import dump_folds, load_predictor
from .training import Trained, extend_models, train_models


class Results(NamedTuple):
    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]  # every model's probabilities: "oof", "holdout" and, with test rows, "test"
    predictions: pd.DataFrame | None  # the test table with the final probabilities
    diagnosis: Diagnosis


class Fitting(Job):
    def compute(self) -> Results:
        """Only adds stages to the folder, so a run that is there stays whole."""
        screen, timeline, dataset = self.screen, self.problem.timeline, self.problem.dataset
        self.stage("history", self.data_key, lambda: dump_log(timeline.log))
        maker, data = self.features()
        clock = Clock.of(self.settings, self.began, screen.seconds, len(timeline), len(data.inputs.timeline))
        trained = train_models(self, data, clock)
        self.stages["models"] = trained.stages
        with screen.stage("stacking"):
            predictor, out_of_fold = self.stack(data, trained, maker)
        del data
        with screen.stage("holdout"):
            holdout, scores = self.score_holdout(predictor)
        if self.problem.folds.unit == "time" and self.settings.time_limit is None:
            with screen.stage("features"):
                data = self.problem.training_set(maker, self.workers, sealed=False)
            self.stages |= {"checked": trained.stages, "models": extend_models(self, trained, data)}
            del data
            predictor = self.predictor(maker)
        with screen.stage("predicting"):
            tested = self.predict_test(predictor)
        with screen.stage("diagnosis"):
            fitted = self.stage("diagnosis", self.key, lambda: fit_diagnosis(self.known()))
            diagnosis = diagnose(fitted, timeline, self.workers)
        tables, predictions = {"oof": out_of_fold, "holdout": holdout}, None
        if tested and dataset.test_table is not None:
            predictions = outputs.with_predictions(dataset.test_table, tested["final"], dataset.log.catalog.options)
            tables["test"] = outputs.every_model(dataset.log.take(dataset.test_rows), self.problem.folds, tested)
        return Results(self.metrics(scores, predictor, trained), tables, predictions, diagnosis)

    def known(self) -> Timeline:
        """Once the holdout is scored, its labels serve like any others."""
        return self.problem.without(np.zeros(len(self.problem.timeline), bool))

    def stack(self, data: TrainingSet, trained: Trained, maker: FeatureMaker) -> tuple[Predictor, pd.DataFrame]:
        rows, settings, members = out_of_fold_rows(data), self.settings, trained.out_of_fold(data)
        log, key = data.inputs.timeline.log.take(rows), data.inputs.features.key[rows]

        def make() -> Files:
            combiner = Combiner.fit(members, log, settings.of_stack(), settings.seed, data.folds.unit, settings.metric)
            return combiner.dump() | dump_folds(data.folds)

        self.stage("stack", fingerprint(trained.stages, settings.stack, settings.metric), make)
        probabilities = {name: Probabilities.of(member, key) for name, member in members.items()}
        return self.predictor(maker), outputs.every_model(log, data.folds, probabilities)

    def predictor(self, maker: FeatureMaker) -> Predictor:
        device = "cpu" if self.settings.ray else self.settings.device  # with Ray, the device is the workers'
        return load_predictor(self.folder, self.stages, maker, self.settings, device)

    def score_holdout(self, predictor: Predictor) -> tuple[pd.DataFrame, Evaluation]:
        """In fill mode every held-out label is hidden. A forecast sees the earlier ones, as it would in use."""
        problem, log = self.problem, self.problem.timeline.log
        seen = problem.timeline if problem.timeline.forecasts else Timeline(log.hide(problem.holdout), "fill")
        seen, rows = seen.take(~problem.copies), np.flatnonzero(problem.holdout[~problem.copies])
        held = log.take(problem.holdout)
        probabilities = predictor.predict(seen, rows, self.workers) | baselines(seen, rows)
        table = outputs.every_model(held, problem.folds, probabilities).assign(history=seen.history_length(rows))
        return table, evaluate(probabilities, held, hard_subsets(seen, rows, seen.log.hide(rows)))

    def predict_test(self, predictor: Predictor) -> dict[str, Probabilities]:
        problem, rows = self.problem, self.problem.dataset.test_rows

        def refit() -> Files:
            timeline, folds = self.known(), problem.folds
            return predictor.maker.refit(timeline, folds.table_fold(timeline.log), folds.tables, self.workers).dump()

        self.stages["tables"] = self.stages["features"]
        worthwhile = problem.holdout.sum() > 0.02 * problem.counts["answers"]  # or it would hardly move the tables
        if worthwhile and not problem.timeline.by_calendar:
            maker = FeatureMaker.restore(self.stage("tables", self.key, refit), problem.timeline)
            predictor = replace(predictor, maker=maker)
        return predictor.predict(problem.timeline, rows, self.workers) if len(rows) else {}

    def metrics(self, scores: Evaluation, predictor: Predictor, trained: Trained) -> dict[str, Any]:
        seconds = {name: sum(fit.seconds for fit in trained.of(name)) for name in trained.stages}
        return {
            "mode": self.settings.mode,
            "metric": self.settings.metric,
            "data": self.problem.counts,
            "baseline": scores[QUESTION_MEAN],
            "elo": scores[ELO],
            "holdout": {name: own for name, own in scores.items() if name not in (QUESTION_MEAN, ELO)},
            "breakdown": scores.breakdown.to_json(),
            "ensemble": predictor.combiner.describe(),
            "failed": trained.failed,
            "seconds": {"stages": dict(self.screen.seconds), "models": seconds},
        }
