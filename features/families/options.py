"""What draws this student to each wrong option, and what their slips say about a right answer."""

import numpy as np

from ...data.log import UNKNOWN
from ..arrays import Columns, lookup, one_hot, single
from ..context import Context
from ..factors import fit_loadings
from ..family import Family
from .shares import wrong_picks

RANK = 8


class Options(Family):
    name = "options"
    needs = ("options",)
    uses = ("difficulty", "shares", "ability")
    tables_optional = True

    def fit(self, context: Context) -> Columns:
        """For each question and option: how its pull changes with ability, and which other options it goes with."""
        rows = np.flatnonzero(context.log.wrong_option != UNKNOWN)
        wrong, expected = context.log.take(rows), context["shares"]["_share"][rows]
        questions, options = len(wrong.catalog.questions), len(wrong.catalog.options)
        residual, size = one_hot(wrong.option, options) - expected, questions * options
        item = (wrong.question[:, None] * options + np.arange(options, dtype=np.int32)).ravel()
        ability = context.tables["difficulty"]["ability"][wrong.student]
        centre = np.bincount(wrong.question, ability, questions) / (np.bincount(wrong.question, None, questions) + 1)
        lead = (ability - centre.astype(np.float32)[wrong.question])[:, None]
        slope = np.bincount(item, (residual * lead).ravel(), size) / (
            np.bincount(item, (expected * lead**2).ravel(), size) + 8
        )
        loadings = fit_loadings(np.repeat(wrong.student, options), item, residual.ravel(), expected.ravel(), size, RANK)
        return single(
            {"centre": centre, "slope": slope.reshape(-1, options), "loadings": loadings.reshape(-1, options, RANK)}
        )

    def transform(self, context: Context) -> Columns:
        timeline, log, shares = context.timeline, context.log, context["shares"]
        picked, share = wrong_picks(log), shares["_share"]
        expected = share * picked.any(axis=1, keepdims=True)
        # Some students follow the crowd to the most tempting option, and some answer at random.
        typical = shares["share"].clip(-3) - (share * shares["share"].clip(-3)).sum(axis=1, keepdims=True)
        follows, weight = timeline.totals(
            np.column_stack([(picked * typical).sum(1), (expected * typical**2).sum(1)])
        ).T
        columns = {
            "habit": np.log((timeline.totals(picked) + 8) / (timeline.totals(expected) + 8)),
            "repeat": np.minimum(timeline.totals(picked, log.question), 1),
            "follows": typical * (follows / (weight + 8))[:, None],
        }
        if timeline.ordered:
            near = np.column_stack([timeline.before(2), timeline.after(2)])
            columns["run"] = lookup(one_hot(log.option, share.shape[1]), near).sum(axis=1)
        columns |= {
            f"key_{name}": (columns[name] * shares["_key"]).sum(axis=1) for name in ("habit", "run") if name in columns
        }
        return columns | (self._from_tables(context, picked, expected) if context.tables[self.name] else {})

    def _from_tables(self, context: Context, picked: np.ndarray, expected: np.ndarray) -> Columns:
        timeline = context.timeline
        centre, slope, loadings = (
            lookup(context.tables[self.name][name], context.log.question) for name in ("centre", "slope", "loadings")
        )
        evidence = timeline.totals(np.einsum("no,nok->nk", picked - expected, loadings))
        taste = evidence / (1 + timeline.totals(np.einsum("no,nok->nk", expected, loadings**2)))
        columns = {"taste": np.einsum("nk,nok->no", taste, loadings)}
        if "ability" in context.families:
            columns["ability"] = slope * (context["ability"]["overall"] - centre)[:, None]
        # Whether the student's slips are those of strong students.
        slips = np.column_stack([((picked - expected) * slope).sum(axis=1), (expected * slope**2).sum(axis=1)])
        for name, keys in {"slips": None, "topic_slips": context.topic}.items():
            lead, weight = timeline.totals(slips, keys).T
            columns[name] = lead / (weight + 1)
        return columns
