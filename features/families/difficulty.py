"""What other students' answers say about the row's question."""

import numpy as np
from scipy.special import expit

from ...data.log import UNKNOWN
from ..arrays import (
    Columns,
    lookup,
    mean_over_slots,
    single,
    soften,
    take_rows,
)
from ..context import Context
from ..family import Family
from ..online import COUNT, MEAN, RECENT, RESIDUAL, VARIANCE, OnlineModel, Stream, Term, fit_constants, pair_keys
from ..rasch import fit_rasch
from .paths import path_keys
from .state import STUDENT_TERMS, practice, student_terms


class Difficulty(Family):
    """From a Rasch model of the other folds. An unseen question falls back on its concepts."""

    name = "difficulty"
    needs = ("folds",)
    uses = reads_labels = ()
    unsafe_for_trees = question_level = ("*",)
    in_baseline = ("easiness",)

    def fit_unlabelled(self, context: Context) -> Columns:
        return single({"popularity": np.log1p(np.bincount(context.log.question))})

    def fit(self, context: Context) -> Columns:
        return fit_rasch(context.log.take(context.timeline.known))

    def calibrate(self, sample: list[Context]) -> Columns:
        """The prior variances of ability and of the knack for a topic, which stay as they are in a refit."""
        return {"student_variance": np.mean([part.tables[self.name]["prior_variance"][[1, 3]] for part in sample], 0)}

    def transform(self, context: Context) -> Columns:
        tables, question, concepts = context.tables[self.name], context.log.question, context.concepts
        topic = tables["intercept"] + mean_over_slots(lookup(tables["concept"], concepts), concepts)
        easiness, unseen = topic + lookup(tables["question"], question), tables["prior_variance"][2]
        variance = lookup(tables["variance"], question, unseen)
        return {
            "easiness": easiness,
            "topic_easiness": topic,
            "certainty": 1 - variance / unseen,
            "rate": lookup(tables["rate"], question, np.nan),
            "crowd": lookup(tables["crowd"], question),
            "_popularity": lookup(tables["popularity"], question),
            "_variance": variance,
            "_prior": _prior(easiness, tables.get("student_variance", tables["prior_variance"][[1, 3]]).sum()),
        }


class OnlineDifficulty(Family):
    """As of the row's time, from an online model of every student's earlier answers."""

    name = "difficulty"
    needs = ("calendar",)
    scope = "everybody"
    uses = ()
    in_baseline = ("easiness",)

    def calibrate(self, sample: list[Context]) -> Columns:
        return fit_constants([self._model(part) for part in sample])

    def transform(self, context: Context) -> Columns:
        constants, model = context.tables[self.name], self._model(context)
        statistics = context.timeline.everybody.restore_order(model.run(constants)[1])
        found = dict(zip(model.terms, statistics.transpose(1, 2, 0), strict=True))
        shared = [name for name in found if name not in STUDENT_TERMS]
        columns = {name: found[name][MEAN] for name in shared}
        easiness, variance = (np.sum([found[name][which] for name in shared], axis=0) for which in (MEAN, VARIANCE))
        for name in ("question", "concept"):
            columns |= {f"{name}_residual": found[name][RESIDUAL], f"{name}_recent": found[name][RECENT]}
        return columns | {
            "easiness": easiness,
            "overall_recent": found["overall"][RECENT],
            "certainty": 1 - found["question"][VARIANCE] / constants["question.prior_variance"],
            "_popularity": np.log1p(found["question"][COUNT]),
            "_variance": variance,
            "_prior": _prior(easiness, variance + constants["student.prior_variance"]),
        }

    def summarise(self, context: Context) -> Columns:
        model = self._model(context)
        model.run(context.tables[self.name], describe=False)
        return model.summary()

    def _model(self, context: Context) -> OnlineModel:
        timeline, log = context.timeline, context.log
        terms = {
            "overall": Term(np.zeros(len(log), np.int64), 0.5, drift=1e-5),
            "question": Term(log.question, 0.7, drift=1e-3),
            "concept": Term(context.concepts, 0.3),
            "discrimination": Term(pair_keys(log.question, _ability_band(context)), 0.05),
        }
        terms |= {name: Term(log.categories[name], 0.1) for name in ("group", "quiz") if name in log.categories}
        terms |= {name: Term(keys, 0.1) for name, keys in path_keys(context).items()}
        terms |= student_terms(context)
        everybody, nothing = timeline.everybody, np.zeros(len(log), np.float32)
        correct = np.where(context.wanted, log.correct, UNKNOWN)[everybody.order]
        stream = Stream(everybody.timeline.earlier, correct, timeline.moment[everybody.order], nothing, nothing)
        ordered = {name: term._replace(keys=term.keys[everybody.order]) for name, term in terms.items()}
        return OnlineModel(stream, ordered, take_rows(practice(context), everybody.order))


def fitted_probability(context: Context) -> np.ndarray:
    """While a fold is fitted: each row's probability from its question and its student's overall ability."""
    return expit(context.easiness + context.tables["difficulty"]["ability"][context.log.student]).astype(np.float32)


def _ability_band(context: Context) -> np.ndarray:
    """One of four, by the student's share of right answers so far."""
    log = context.log
    right, answers = context.timeline.totals(np.column_stack([log.correct == 1, log.labelled])).T
    return np.digitize((right + 3.25) / (answers + 5), [0.55, 0.68, 0.8])


def _prior(easiness: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return expit(soften(easiness.astype(float), variance)).clip(0.01, 0.99)
