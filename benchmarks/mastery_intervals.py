"""Do the mastery intervals hold on real held-out answers?

    python benchmarks/mastery_intervals.py [SET ...]

True mastery is never seen, but its error shows in the answers: two held-out answers of a student on one concept
both miss their predictions by that error, plus noise of their own. So the mean product of such misses measures the
squared error, whatever the model, and can be set against the one that the intervals claim.
"""

import sys

import numpy as np
import pandas as pd
from common import SHARED, print_table
from scipy.stats import norm

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.timeline import Timeline
from answercast.models.diagnosis.irt import GRID, fit_pooled
from answercast.models.diagnosis.mastery import USUAL_CONCEPT_SD, MasteryModel, sittings

SETS = ["eedi", "junyi", "assist09", "dbe", "assist09-forecast", "assist17-calendar", "ednet-calendar", "assist15"]
NEXT_ANSWERS, REPEATS = 20, 3
Z = norm.ppf(0.9)


def split(log, random):
    """With a clock, the answers before a random moment and the next few. Without one, 70% and 30% at random."""
    if log.catalog.clock == "none":
        held = random.random(len(log)) < 0.3
        return log.take(~held), log.take(held)
    rows = pd.Series(log.student).groupby(log.student)
    cut = random.uniform(0.3, 0.9, len(log.catalog.students))[log.student] * rows.transform("size")
    past_cut = (rows.cumcount() - np.ceil(cut)).to_numpy()
    return log.take(past_cut < 0), log.take((past_cut >= 0) & (past_cut < NEXT_ANSWERS))


def misses(known, held):
    """For each held-out answer and concept: its miss, and the standard error that the interval claims for it."""
    catalog, timeline = known.catalog, Timeline(known, "fill")
    curves, posterior = fit_pooled(known)
    model = MasteryModel.fit(timeline, curves, posterior.ability)
    table = model.table(timeline, threads=1)
    table = table.assign(student=table.student.cat.codes, concept=table.concept.cat.codes)
    concepts = catalog.question_concepts.clip(0 if not len(catalog.concepts) else -1)[held.question]
    rows = pd.DataFrame({"student": held.student, "question": held.question, "correct": held.correct})
    rows["sitting"] = sittings(held)
    rows = rows.assign(concept=list(concepts)).drop_duplicates(["student", "question"]).explode("concept")
    rows = rows.astype(int).merge(table)

    # Mastery is of a typical question. Read each question's own curve at the same ability.
    own = curves.probabilities(catalog.question_concepts, USUAL_CONCEPT_SD)
    for name in ("mastery", "low", "high"):
        ability = rows.groupby("concept")[name].transform(lambda at: np.interp(at, model.typical[at.name], GRID))
        rows[name] = ability.groupby(rows.question).transform(lambda at: np.interp(at, GRID, own[at.name]))
    return rows.assign(miss=rows.correct - rows.mastery, claimed=(rows.high - rows.low) / (2 * Z))


def coverage(rows, apart):
    """What the intervals cover if the errors are normal, with a 90% range from resampling students.

    It goes by the pairs of answers that share a student and a concept, and differ in the column `apart`.
    """
    cell = ["repeat", "student", "concept"]
    parts = rows.assign(pairs=1).groupby([*cell, apart])[["pairs", "miss", "claimed"]].sum()
    whole = parts.groupby(cell).sum()
    products = (whole**2 - (parts**2).groupby(cell).sum()).div(whole.pairs, axis=0).groupby("student").sum()
    draws = np.random.default_rng(0).poisson(size=(500, len(products))) @ products.to_numpy()
    error, claimed = np.sqrt((draws[:, 1:] / draws[:, :1]).clip(1e-9)).T
    low, middle, high = np.quantile(2 * norm.cdf(Z * claimed / error) - 1, [0.05, 0.5, 0.95])
    return f"{middle:.0%} ({low:.0%} to {high:.0%})"


if __name__ == "__main__":
    results = []
    for name in sys.argv[1:] or SETS:
        log = read_dataset(SHARED / "data" / name, Schema()).log
        log = log.take(log.labelled)
        log = log.take(log.timeline_order())
        splits = (split(log, np.random.default_rng(seed)) for seed in range(REPEATS))
        rows = pd.concat(misses(*parts).assign(repeat=repeat) for repeat, parts in enumerate(splits))
        found = {"set": name, "bias": f"{-rows.miss.mean():+.3f}", "coverage": coverage(rows, "question")}
        results.append(found | ({"across sittings": coverage(rows, "sitting")} if log.catalog.clock == "time" else {}))
    print_table(results)
