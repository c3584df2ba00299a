"""The report's sections on the models: how good the predictions are, and how training went."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.log import UNKNOWN, AnswerLog
from ...ensemble.baselines import ELO, QUESTION_MEAN
from ...ensemble.evaluation import ALL, Breakdown
from ...ensemble.metrics import history_bands, row_losses
from ..store.folder import RunFolder
from ..store.stages import restore_table
from .breakdown import report_sections
from .outputs import leaderboard
from .page import SHOWN, Bars, Lines, Part, Section, Table

MODES = {
    "fill": "These are fill scores: each hidden answer was predicted from the student's other answers, earlier and "
    "later. Predicting what a student does next is harder, and these scores would flatter it.",
    "forecast": "These are forecast scores: each answer was predicted from what came before it, as in real use.",
}
ENOUGH = 500
"""With fewer held-out answers, a breakdown of the scores would show only noise."""


def model_part(folder: RunFolder, log: AnswerLog) -> Part:
    manifest = folder.manifest()
    metrics, held = manifest["metrics"], restore_table(folder.read_stage(manifest["stages"]["holdout"]))
    records = {
        name: json.loads(folder.read_stage(stages[0])["training.json"])
        for name, stages in manifest["stages"]["models"].items()
    }
    seconds = pd.Series(metrics["seconds"]["stages"])
    sections = [
        *_predictions(metrics, held),
        *(_students(held, log) if len(held) >= ENOUGH else []),
        *_training(records, folder.path / "tuning.json"),
        Section("Time per stage", ["Seconds, in the fit that finished this run.", Bars(seconds, 1)]),
    ]
    return Part("The predictions", _in_words(metrics, held), sections)


def _in_words(metrics: dict[str, Any], held: pd.DataFrame) -> list[str]:
    final, simple, counts = metrics["holdout"]["final"], metrics["baseline"], metrics["data"]
    right = held.correct.mean()
    first = (
        f"On {len(held):,} answers that it had never seen, the model told right from wrong "
        f"{final['task1']['accuracy']:.1%} of the time. Going by each question's average gets "
        f"{simple['task1']['accuracy']:.1%}, and always guessing “{'right' if right >= 0.5 else 'wrong'}” "
        f"gets {max(right, 1 - right):.1%}."
    )
    if "task2" in final:
        first += (
            f" It named the very option chosen {final['task2']['accuracy']:.1%} of the time, against "
            f"{simple['task2']['accuracy']:.1%} for each question's most popular option."
        )
    size = "The log has {answers:,} answers by {students:,} students to {questions:,} questions.".format(**counts)
    size += " With so few held-out answers, these scores are rough." * (len(held) < ENOUGH)
    failed = [f"The model {name} failed and was left out: {reason}" for name, reason in metrics["failed"].items()]
    return [first, f"{MODES[metrics['mode']]} {size}", *failed]


def _losses(held: pd.DataFrame, name: str) -> np.ndarray:
    return row_losses(held[f"{name}.p_correct"].to_numpy(float), held.correct.to_numpy() == 1)


def _predictions(metrics: dict[str, Any], held: pd.DataFrame) -> Iterator[Section]:
    board, breakdown = leaderboard(metrics).drop(columns="seconds"), Breakdown.from_json(metrics["breakdown"])
    overall = breakdown.subsets.loc[ALL].sort_values("log_loss", kind="stable")
    bars = Bars(overall.log_loss, 4, *([overall.low, overall.high] if overall.low.notna().all() else []))
    intervals = ", with 95% intervals from resampling students" * (bars.low is not None)
    words = f"Log loss, where lower is better{intervals}. “final” makes the predictions."
    yield Section("Leaderboard", [words, bars])
    board = board.rename(columns=lambda name: name.replace("task1_", "").replace("task2_", "option ").replace("_", " "))
    yield Section("All scores", [Table(board)])

    if len(held) < ENOUGH:
        return
    yield from report_sections(breakdown)

    shares = held.filter(regex=r"^final\.p_option_").rename(columns=lambda name: name.removeprefix("final.p_option_"))
    if "option" in held and held.option.notna().any():
        confusion = pd.crosstab(held.option.astype(object), shares.idxmax(axis=1), normalize="index")
        words = "For each option that students chose, how often each option was the one predicted."
        yield Section("Option confusion", [words, Table(confusion.rename_axis("chosen"), heat=True)])


def _students(held: pd.DataFrame, log: AnswerLog) -> Iterator[Section]:
    rows = pd.DataFrame(
        {
            "log loss": _losses(held, "final"),
            **{f"{name}'s": _losses(held, name) for name in (ELO, QUESTION_MEAN)},
            "accuracy": (held["final.p_correct"] >= 0.5) == held.correct,
        }
    )

    def by(groups: Any) -> pd.DataFrame:
        grouped = rows.groupby(groups, observed=True)
        return grouped.mean().assign(answers=grouped.size())

    table = by(history_bands(held.history.to_numpy()))
    if len(table) > 1:
        blocks: list = [Bars(table["log loss"], 3), Table(table.rename_axis("answers known"))]
        yield Section("By length of history", ["Log loss, by how many of the student's answers were known.", *blocks])

    catalog, groups = log.catalog, dict(log.catalog.traits)
    if "group" in log.categories:
        groups["group"] = np.full(len(catalog.students), UNKNOWN)
        groups["group"][log.student] = log.categories["group"]
    student, tables = catalog.students.get_indexer(held.student.astype(str)), []
    for name, codes in groups.items():
        labels = [f"{'class' if name == 'group' else name} {value}" for value in catalog.values[name]]
        tables.append(by(pd.Categorical.from_codes(codes[student], labels)).nlargest(SHOWN // 2, "answers"))
    if tables := [table for table in tables if len(table) > 1]:
        table = pd.concat(tables).rename_axis("group")
        yield Section("By student group", ["The largest groups of each kind.", Table(table)])


def _training(records: dict[str, dict], tuning: Path) -> Iterator[Section]:
    curves = {}
    for name, record in records.items():
        if len(set(curve := record["curve"][1:])) > 1:  # the loss before any training would squash the rest
            line = pd.Series(curve, np.linspace(0, 100, len(curve))) - min(curve)
            curves[name] = line.iloc[:: 1 + len(curve) // 100]
    if curves:
        words = "Each model's validation loss above its own best, on the first fold."
        yield Section("Learning curves", [words, Lines(curves, "percent of training", "loss above the best")])
    for name, record in records.items():
        if (gains := pd.Series(record["importance"], dtype=float)).sum():
            words = f"Each feature's share, in percent, of what {name} added to the features' own first prediction."
            yield Section("Feature importance", [words, Bars((100 * gains / gains.sum()).nlargest(SHOWN), 1)])
    trials = json.loads(tuning.read_bytes()) if tuning.exists() else {}
    best = {name: pd.Series(values, dtype=float).cummin().ffill().dropna() for name, values in trials.items()}
    if gains := {name: own.iloc[0] - own for name, own in best.items() if len(own)}:
        words = "How far the best trial so far lowered each model's validation loss."
        yield Section("Tuning history", [words, Lines(gains, "trial", "gain on the first trial")])
