"""The student just before the row, in an online model: ability, skill on the concepts, memory of the question, form."""

import numpy as np

from ..arrays import Columns, lookup, mean_over_slots, single
from ..context import Context
from ..family import Family
from ..online import COUNT, IDLE, MEAN, STATISTICS, OnlineModel, Stream, Term, fit_constants, pair_keys

DAY = 86_400.0
STUDENT_TERMS = ("student", "skill", "memory", "form", "spell")


class State(Family):
    name = "state"
    needs = ("forecast",)
    complete_logit = ("logit",)
    in_baseline = ("logit", "*_mean", "*_recent", "*_last", "*_count", "_*")

    def calibrate(self, sample: list[Context]) -> Columns:
        """By the calendar, the constants were fitted along with the questions'."""
        return {} if sample[0].timeline.by_calendar else fit_constants([self._model(part) for part in sample])

    def transform(self, context: Context) -> Columns:
        model = self._model(context)
        logit, statistics = model.run(context.tables["difficulty" if context.timeline.by_calendar else self.name])
        statistics[..., [COUNT, IDLE]] = np.log1p(statistics[..., [COUNT, IDLE]])
        columns = {
            f"{term}_{name}": values
            for term, own in zip(model.terms, statistics.transpose(1, 2, 0), strict=True)
            for name, values in zip(STATISTICS, own, strict=True)
        }
        lead = statistics[..., MEAN].sum(axis=1)
        return columns | {"logit": logit, "lead": lead, "_lead_by_easiness": lead * context.easiness}

    def _model(self, context: Context) -> OnlineModel:
        timeline = context.timeline
        clock = timeline.moment if context.log.catalog.counts_seconds else timeline.step
        stream = Stream(
            timeline.earlier, context.log.correct, clock, context.easiness, context["difficulty"]["_variance"]
        )
        return OnlineModel(stream, student_terms(context), practice(context))


def student_terms(context: Context) -> dict[str, Term]:
    """Form lasts for a sitting, and a good or bad spell for days.

    Effects fade with seconds or, where there is only an order, with answers.
    """
    log, timed = context.log, context.log.catalog.counts_seconds
    return {
        "student": Term(log.student, 0.5, drift=1e-3),
        "skill": Term(pair_keys(log.student, context.concepts), 0.3, 100 * DAY if timed else 1000.0, 0.01),
        "memory": Term(pair_keys(log.student, log.question), 0.5, 30 * DAY if timed else 300.0, 0.05),
        "form": Term(log.student, 0.15, 3600.0 if timed else 30.0, 0.01),
    } | ({"spell": Term(log.student, 0.1, 10 * DAY, 0.01)} if timed else {})


def practice(context: Context) -> Columns:
    """What a student gains by having met the concepts and the question, whatever the outcomes were."""
    timeline, ones = context.timeline, np.ones((len(context), 1))
    on_concepts = mean_over_slots(timeline.totals(ones, context.concepts)[..., 0], context.concepts)
    found = {
        "practice": np.log1p(on_concepts),
        "repeats": 4 * np.log1p(timeline.totals(ones, context.log.question)[:, 0]),
    }
    if context.log.catalog.counts_seconds:
        since = timeline.moment - lookup(timeline.moment, timeline.before(1, context.log.question)[:, 0], -np.inf)
        found["freshness"] = 6 / (1 + np.nan_to_num(since, posinf=1e18).clip(0) / DAY) ** 0.3
    return single(found)
