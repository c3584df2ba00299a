"""report.html: how good a run's predictions are, and what it found."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.log import UNKNOWN, AnswerLog, Catalog
from ...ensemble.metrics import as_table, calibration, history_bands, resampled_means, row_losses
from ..store.folder import RunFolder
from ..store.stages import restore_table
from .diagnosis import Diagnosis
from .page import Bars, Lines, Section, Table, write_page

MODES = {
    "fill": "These are fill scores: each hidden answer was predicted from the student's other answers, earlier and "
    "later. Predicting what a student does next is harder, and these scores would flatter it.",
    "forecast": "These are forecast scores: each answer was predicted from what came before it, as in real use.",
}
SHOWN = 12
"""Rows in a list of groups, features or questions."""


def write_report(folder: RunFolder, diagnosis: Diagnosis, log: AnswerLog) -> Path:
    manifest = folder.manifest()
    metrics, held = manifest["metrics"], restore_table(folder.read_stage(manifest["stages"]["holdout"]))
    records = {
        name: json.loads(folder.read_stage(stages[0])["training.json"])
        for name, stages in manifest["stages"]["models"].items()
    }
    seconds = pd.Series(metrics["seconds"]["stages"])
    sections = [
        *_predictions(metrics, held),
        *_students(held, log),
        *_training(records, folder.path / "tuning.json"),
        Section("Time per stage", ["Seconds, in the fit that finished this run.", Bars(seconds, 1)]),
        _mastery(diagnosis.mastery, log.catalog),
        *_questions(diagnosis.questions),
    ]
    path = folder.path / "report.html"
    write_page(path, f"answercast: {folder.path.resolve().name}", _lead(metrics, held), sections)
    return path


def _lead(metrics: dict[str, Any], held: pd.DataFrame) -> list[str]:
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
    size += " With so few held-out answers, these scores are rough." * (len(held) < 500)
    failed = [f"The model {name} failed and was left out: {reason}" for name, reason in metrics["failed"].items()]
    return [first, f"{MODES[metrics['mode']]} {size}", *failed]


def _losses(held: pd.DataFrame, name: str) -> np.ndarray:
    return row_losses(held[f"{name}.p_correct"].to_numpy(float), held.correct.to_numpy() == 1)


def _predictions(metrics: dict[str, Any], held: pd.DataFrame) -> Iterator[Section]:
    board = as_table(metrics["holdout"] | {"question mean": metrics["baseline"]})
    draws = resampled_means(pd.DataFrame({name: _losses(held, name) for name in board.index}), held.student)
    bars = Bars(board.task1_log_loss, 4, draws.quantile(0.025), draws.quantile(0.975))
    words = (
        "Log loss, where lower is better, with 95% intervals from resampling students. “final” makes the predictions."
    )
    yield Section("Leaderboard", [words, bars])
    board = board.rename(columns=lambda name: name.replace("task1_", "").replace("task2_", "option ").replace("_", " "))
    yield Section("All scores", [Table(board)])

    curve, error = calibration(held["final.p_correct"].to_numpy(), held.correct.to_numpy())
    lines = Lines({"final": curve, "perfect": pd.Series([0.0, 1.0])}, "predicted chance", "share that were right")
    yield Section("Calibration", [f"Predicted chances differ from what happened by {error:.1%} on average.", lines])

    shares = held.filter(regex=r"^final\.p_option_").rename(columns=lambda name: name.removeprefix("final.p_option_"))
    if "option" in held and held.option.notna().any():
        confusion = pd.crosstab(held.option.astype(object), shares.idxmax(axis=1), normalize="index")
        words = "For each option that students chose, how often each option was the one predicted."
        yield Section("Option confusion", [words, Table(confusion.rename_axis("chosen"), heat=True)])


def _students(held: pd.DataFrame, log: AnswerLog) -> Iterator[Section]:
    rows = pd.DataFrame(
        {
            "log loss": _losses(held, "final"),
            "question mean's": _losses(held, "question mean"),
            "accuracy": (held["final.p_correct"] >= 0.5) == held.correct,
        }
    )

    def by(groups: Any) -> pd.DataFrame:
        grouped = rows.groupby(groups, observed=True)
        return grouped.mean().assign(answers=grouped.size())

    table = by(history_bands(held.history.to_numpy()))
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
    if tables and len(table := pd.concat(tables)):
        yield Section("By student group", ["The largest groups of each kind.", Table(table.rename_axis("group"))])


def _training(records: dict[str, dict], tuning: Path) -> Iterator[Section]:
    curves = {}
    for name, record in records.items():
        if curve := record["curve"][1:] or record["curve"]:  # the loss before any training would squash the rest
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


def _mastery(mastery: pd.DataFrame, catalog: Catalog) -> Section:
    mastery = mastery[mastery.answers > 0]
    mastery = mastery[mastery.concept.isin(mastery.concept.value_counts().index[: 2 * SHOWN])]
    bands = pd.cut(mastery.mastery, np.linspace(0, 1, 6), labels=[f"{low} to {low + 20}%" for low in range(0, 100, 20)])
    weakest_first = mastery.groupby("concept", observed=True).mastery.mean().sort_values().index
    counts = bands.groupby(mastery.concept, observed=True).value_counts(normalize=True).unstack()
    blocks: list = [
        "Mastery is the chance of answering a typical question of the concept. Each row shows how the students are "
        "spread over it, for the most practised concepts, weakest first.",
        Table(counts.loc[weakest_first, bands.cat.categories].rename(index=catalog.concept_names), heat=True),
    ]
    if mastery.student.nunique() <= 60:
        grid = mastery.pivot(index="student", columns="concept", values="mastery")[weakest_first]
        blocks += ["Each student's mastery.", Table(grid.rename(columns=catalog.concept_names), heat=True)]
    return Section("Concept mastery", blocks, wide=True)


def _questions(questions: pd.DataFrame) -> Iterator[Section]:
    questions = questions.set_index("question")
    shown = questions[["answers", "share_right", "difficulty", "discrimination"]].rename(
        columns={"share_right": "right"}
    )

    def with_options(rows: pd.DataFrame) -> pd.DataFrame:
        if "key" not in questions:
            return rows
        own = questions.loc[rows.index]
        rows = rows.assign(key=own.key)
        for side in ("weak", "strong"):
            picks = own.filter(regex=f"^{side}_pick_").rename(columns=lambda name: name.split("_pick_", 1)[1])
            rows[f"wrong options of {side}er students"] = [
                ", ".join(f"{label}: {share:.0%}" for label, share in row[row > 0].nlargest(3).items())
                for _, row in picks.iterrows()
            ]
        return rows

    flags = pd.Series("strong students fail it more", questions.index).where(questions.strong_fail_more)
    if "key" in questions:
        flags = flags.mask(questions.key_looks_wrong, "the key may be " + questions.likely_key.astype(str))
    if len(suspect := flags.dropna().to_frame("flag").join(shown)):
        words = f"Flagged: {len(suspect):,}. The most answered are here, and questions.csv has them all."
        yield Section("Suspect questions", [words, Table(with_options(suspect.nlargest(SHOWN, "answers")))], wide=True)
    hardest = shown[shown.answers >= min(shown.answers.median(), 30)].nlargest(SHOWN, "difficulty")
    words = "Difficulty allows for who was set the question. Discrimination is how well it tells strong from weak."
    yield Section("Hardest questions", [words, Table(with_options(hardest))], wide=True)
