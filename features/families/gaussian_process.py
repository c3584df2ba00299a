"""A Gaussian process over the student's residuals, and those residuals pooled by each kind of similarity."""

import numpy as np

from ...data.log import UNKNOWN
from ..arrays import Columns, lookup, unit_rows
from ..context import Context
from ..factors import fit_loadings
from ..family import Family
from ..kernels import KINDS, KernelInputs, fit_kernel, posterior_columns
from .difficulty import fitted_probability

RANK = 8


class GaussianProcess(Family):
    name = "process"
    needs = ("fill",)
    uses = ("difficulty", "profile")
    unsafe_for_trees = ("overall", "overall_weight")
    in_baseline = ("mean", "_*")

    def fit(self, context: Context) -> Columns:
        known, log = context.timeline.known, context.log
        p = fitted_probability(context)[known]
        cells = (log.student[known], log.question[known], log.correct[known] - p, p * (1 - p))
        return {"loadings": fit_loadings(*cells, len(log.catalog.questions), RANK)}

    def calibrate(self, sample: list[Context]) -> Columns:
        weights = fit_kernel([(part.timeline, self.inputs(part)) for part in sample])
        return {f"kernel.{kind}": np.array(weight) for kind, weight in zip(KINDS, weights, strict=True)}

    def transform(self, context: Context) -> Columns:
        kernel = np.array([context.tables[self.name][f"kernel.{kind}"] for kind in KINDS])
        columns = posterior_columns(context.timeline, self.inputs(context), kernel, context.wanted)
        mean, easiness = columns["mean"], context.easiness
        return columns | {
            "_mean_by_easiness": mean * easiness,
            "_signed_square": mean * abs(mean),
            "_square": mean**2,
            "_variance_by_easiness": columns["variance"] * easiness,
        }

    def inputs(self, context: Context) -> KernelInputs:
        timeline, log = context.timeline, context.log
        level = lookup(log.catalog.concept_level, context.concepts, UNKNOWN)
        depth = level if log.catalog.concept_level.any() else level + 1  # sharing the root of a tree says nothing
        quiz = log.categories.get("quiz", np.full(len(log), UNKNOWN))
        return KernelInputs(
            concepts=context.concepts.astype(np.int32),
            concept_weights=unit_rows(np.sqrt(depth.clip(0), dtype=np.float32)),
            labels=np.column_stack([context.topic, log.question, quiz]).astype(np.int32),
            set_with=context["profile"]["_question"],
            factors=lookup(context.tables[self.name]["loadings"], log.question),
            places=np.column_stack([context.easiness, timeline.step, timeline.moment]),
            residual=context.residual,
            weight=context.prior * (1 - context.prior),
        )
