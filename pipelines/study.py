"""`study`: the EIRS paper's experiments, on any log."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ..data.log import UNKNOWN
from ..data.readers.formats import Source, as_source
from ..data.readers.later import read_rows
from ..data.splits import sealed_holdout
from ..data.timeline import Timeline
from ..ensemble.metrics import history_bands, score
from ..ensemble.predictor import Probabilities
from ..errors import InputError
from ..files import RECORDS, check_replaceable, claim
from ..models import BACKBONES, model_class
from ..models.base import Examples, Inputs, Outcomes, Runtime
from ..models.cdm.consistency import consistency_test
from ..models.cdm.model import CDM, CDMSettings
from .job import SMALL
from .prepare import prepare
from .problem import Problem
from .reports.page import Lines, Section, Table, write_page
from .reports.table_files import write_table
from .runtime import executors
from .runtime.messages import command, logger
from .runtime.screen import Screen
from .settings import Settings

AS_PUBLISHED: dict[str, Any] = {"features": (), "candidates": 100, "epochs": 30}
ARMS: dict[str, dict[str, Any]] = {
    "plain": {"ranking": 0},
    "PopRS": {"sampling": "popular"},
    "EIRS": {},
    "EIRS, uncertainty": {},
    "EIRS, uncertainty, exposure": {"features": ("exposure",)},
}
"""The first three are the paper's, and predict from trained student vectors. The others integrate the student out."""
PAPER_ARMS = tuple(ARMS)[:3]
DECAYS, WEIGHTS, SAMPLES = (0.5, 1.0, 2.0), (0.1, 0.3, 1.0), (1, 2, 3, 4, 5)
LONG_TAIL = "under 50"
TABLES = ("results", "by_history", "by_samples", "curves", "consistency")


class Material(NamedTuple):
    train: Examples
    valid: Examples
    test: Examples


class Fit(NamedTuple):
    backbone: str
    arm: str
    decay: float
    weight: float = WEIGHTS[1]
    samples: int = SAMPLES[-1]
    seed: int = 0


@command
def study(
    data: Source | str,
    out: Path | str,
    *,
    labels: Source | str | None = None,
    seeds: int = 3,
    quiet: bool = False,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """Compare plain training, PopRS and EIRS, write the tables and study.html into `out`, and return the tables.

    The scores are on `labels`, the test rows with their outcomes, or else on the sealed holdout.
    """
    out, screen, ours = Path(out), Screen(quiet), {"study.html", *(f"{name}.csv" for name in TABLES)}
    if out.is_file() or {path.name for path in out.glob("*")} - {*ours, RECORDS}:
        raise InputError(f"{out} holds something other than a study, so it is left alone. Give --out a new folder.")
    check_replaceable(out / name for name in sorted(ours))
    settings = Settings.gather(None, options | {"mode": "fill", "models": options.get("models") or BACKBONES})
    if others := set(settings.model) - set(BACKBONES):
        raise InputError(f"The study is of {', '.join(BACKBONES)}. Leave {', '.join(others)} out of --models.")
    problem = prepare(data, labels, settings, screen)
    with screen.stage("features"):
        material = _material(problem, labels)
    workers = settings.cores if len(problem.timeline) >= SMALL else 1
    with executors.local(material, workers, processes=True) as executor:
        tables = Experiments(material, executor, screen).run(list(settings.model), seeds)
    log = material.train.inputs.timeline.log
    tables["consistency"] = pd.DataFrame([consistency_test(log.take(log.labelled))])
    _write_page(claim(out / "study.html"), tables, seeds)
    for name, table in tables.items():
        write_table(table, out / f"{name}.csv")
    auc = tables["results"].groupby(["backbone", "arm", "students"], sort=False).auc.mean().unstack(sort=False)
    screen.table(auc.set_axis(auc.index.map(": ".join)), "AUC, for all students and for those with under 50 answers")
    logger.info(f"\nThe study is in {out / 'study.html'}.")
    return tables


def _material(problem: Problem, labels: Source | str | None) -> Material:
    """Every arm learns from the same rows, and is chosen and stopped on the same twentieth of them."""
    dataset, log, kept = problem.dataset, problem.timeline.log, ~problem.copies
    truth = np.where(problem.holdout, log.correct, UNKNOWN)
    if labels is not None:
        file, truth = (
            read_rows(
                as_source(labels), dataset.schema.model_copy(update={"extra": None, "member": None}), log.catalog
            ),
            np.full(len(log), UNKNOWN),
        )
        truth[dataset.test_rows] = file.log.correct[file.rows]
        if (truth[kept] == UNKNOWN).all():
            raise InputError("--labels needs a file of the test rows with their outcomes, and this one has none.")
    tested = truth != UNKNOWN
    checked = sealed_holdout(Timeline(log.hide(tested | problem.copies), "fill"), share=0.05, salt="study")
    problem = replace(problem, holdout=tested | checked)
    timeline, threads = problem.without(problem.holdout), problem.settings.cores
    fold, everyone = problem.folds.table_fold(timeline.log), np.ones(len(timeline), bool)
    inputs = Inputs(timeline, problem.fit_features(threads).transform_all(timeline, fold, everyone, threads))
    outcomes = (timeline.log.correct, np.where(checked, log.correct, UNKNOWN)[kept], truth[kept])
    return Material(*(Examples(inputs, Outcomes(own, np.full(len(own), UNKNOWN))) for own in outcomes))


def _run_fit(material: Material, fit: Fit) -> tuple[list[float], Probabilities]:
    own: dict[str, Any] = {"table_decay": fit.decay, "ranking": fit.weight, "kept": fit.samples}
    model = cast(CDM, model_class(fit.backbone)(CDMSettings(**AS_PUBLISHED | own | ARMS[fit.arm]), Runtime(fit.seed)))
    model.keeps_students = fit.arm in PAPER_ARMS
    model.fit(material.train, material.valid)
    inputs, rows = material.test.inputs, material.test.outcomes.rows
    return model.curve, Probabilities.of(model.predict(inputs, rows), inputs.features.key[rows])


class Experiments:
    def __init__(self, material: Material, executor: executors.Executor, screen: Screen) -> None:
        self.executor, self.screen, self.done = executor, screen, dict[Fit, tuple[list[float], Probabilities]]()
        rows = material.test.outcomes.rows
        self.outcomes = material.test.outcomes.take(rows)
        self.history = material.test.inputs.timeline.history_length(rows)

    def run(self, backbones: list[str], seeds: int) -> dict[str, pd.DataFrame]:
        """A backbone's arms share one weight decay. Each ranking arm then chooses its weight from the same three."""
        tried = self.validate("decay", (Fit(*own) for own in product(backbones, PAPER_ARMS, DECAYS)))
        decay = tried.groupby(["backbone", "decay"]).loss.mean().unstack().idxmin(axis=1)
        ranking = product(backbones, PAPER_ARMS[1:], WEIGHTS)
        tried = self.validate("weight", (Fit(name, arm, decay[name], weight) for name, arm, weight in ranking))
        weight = tried.set_index(["backbone", "arm", "weight"]).loss.unstack().idxmin(axis=1)

        def chosen(name: str, arm: str, seed: int) -> Fit:
            return Fit(name, arm, decay[name], weight.get((name, arm.split(",")[0]), 0.0), seed=seed)

        fits = [chosen(*own) for own in product(backbones, ARMS, range(seeds))]
        sampled = [
            chosen(backbones[0], arm, seed)._replace(samples=samples)
            for arm, samples, seed in product(PAPER_ARMS[1:], SAMPLES, range(seeds))
        ]
        self.validate("arms", fits + sampled)
        bands, everyone = history_bands(self.history), {"all": self.history >= 0}
        curves = [
            fit._asdict() | {"epoch": epoch, "validation_loss": loss}
            for fit in fits
            for epoch, loss in enumerate(self.done[fit][0])
        ]
        return {
            "results": self.scores(fits, everyone | {LONG_TAIL: self.history < 50}),
            "by_history": self.scores(fits, {band: bands == band for band in bands.categories}),
            "by_samples": self.scores(sampled, everyone),
            "curves": pd.DataFrame(curves),
        }

    def validate(self, name: str, fits: Iterable[Fit]) -> pd.DataFrame:
        fits = list(fits)
        new = [fit for fit in dict.fromkeys(fits) if fit not in self.done]
        with self.screen.stage(name, len(new)) as advance:
            for fit, result in self.executor.run(_run_fit, new):
                if isinstance(result, Exception):
                    raise result
                self.done[fit] = result
                advance()
        return pd.DataFrame(fits).assign(loss=[min(self.done[fit][0]) for fit in fits])

    def scores(self, fits: list[Fit], groups: dict[str, np.ndarray]) -> pd.DataFrame:
        return pd.DataFrame(
            fit._asdict() | {"students": name} | score(self.done[fit][1].take(rows), self.outcomes.take(rows))["task1"]
            for fit, (name, rows) in product(fits, groups.items())
            if rows.any()
        ).astype({"auc": float})


def _write_page(path: Path, tables: dict[str, pd.DataFrame], seeds: int) -> None:
    def summary(table: pd.DataFrame, metrics: list[str]) -> Table:
        grouped = table.groupby([table.backbone + ": " + table.arm, "students"], sort=False)[metrics]
        text = grouped.mean().map("{:.4f}".format) + grouped.std().fillna(0).map(" ± {:.4f}".format)
        text = text.unstack(sort=False)
        return Table(text.set_axis([f"{metric}, {students}" for metric, students in text.columns], axis=1))

    by_samples, curves = tables["by_samples"], tables["curves"].query("seed == 0 and epoch > 0")
    samples = {arm: own.groupby("samples").auc.mean().fillna(0.5) for arm, own in by_samples.groupby("arm")}
    sections = [
        Section("Results", [summary(tables["results"], ["auc", "accuracy", "rmse"])], wide=True),
        Section("By length of history", [summary(tables["by_history"], ["auc"])], wide=True),
        Section(f"Number of samples, {by_samples.backbone[0]}", [Lines(samples, "samples", "AUC")]),
        Section("Consistency", [Table(tables["consistency"].T.set_axis(["value"], axis=1))]),
    ]
    for backbone, own in curves.groupby("backbone", sort=False):
        lines = {arm: line.set_index("epoch").validation_loss for arm, line in own.groupby("arm", sort=False)}
        sections.append(Section(f"Convergence, {backbone}", [Lines(lines, "epoch", "validation log loss")]))
    lead = f"Plain training, popularity sampling (PopRS) and EIRS: the mean and standard deviation over {seeds} seeds."
    write_page(path, "The EIRS study", [lead], sections)
