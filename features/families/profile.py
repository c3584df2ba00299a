"""Which questions are set together, and where the student's own lie among them. No label is read."""

import numpy as np
from scipy import sparse

from ..arrays import Columns, lookup, numbered, unit_rows
from ..context import Context
from ..family import Family

WIDTH, SHOWN = 32, 8


class Profile(Family):
    """It is learned from whole histories, so a forecast must do without it."""

    name = "profile"
    needs = ("fill",)
    uses = reads_labels = ()

    def fit_unlabelled(self, context: Context) -> Columns:
        """`vectors` lie close for questions that are set to the same students."""
        from sklearn.utils.extmath import randomized_svd

        log = context.log
        shape = (len(log.catalog.students), len(log.catalog.questions))
        times_set = np.bincount(log.question, minlength=shape[1])
        scale = (np.bincount(log.student)[log.student] * times_set[log.question]) ** -0.5
        matrix = sparse.csr_array((scale.astype(np.float32), (log.student, log.question)), shape)
        _, strength, axes = randomized_svd(matrix, WIDTH + 1, n_oversamples=7, n_iter=5, random_state=0)
        vectors = np.zeros((shape[1], WIDTH), np.float32)
        vectors[:, : len(axes) - 1] = (axes.T * strength)[:, 1:]  # the first axis is popularity
        return {"vectors": unit_rows(vectors) * (times_set > 0)[:, None]}

    def transform(self, context: Context) -> Columns:
        timeline, question = context.timeline, lookup(context.tables[self.name]["vectors"], context.log.question)
        sums = np.add.reduceat(question * timeline.present[:, None], timeline.bounds[:-1])
        student = unit_rows(np.repeat(sums, np.diff(timeline.bounds), axis=0) + question * ~timeline.present[:, None])
        shown = numbered("student", student[:, :SHOWN]) | numbered("question", question[:, :SHOWN])
        return shown | {"_student": student, "_question": question}
