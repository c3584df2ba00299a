"""The coded answer log: what readers produce, and all that features and models see."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

UNKNOWN = -1
"""The code of a missing or hidden value. Missing numbers are NaN."""

Clock = Literal["none", "order", "elapsed", "time"]
"""What `AnswerLog.time` holds: nothing, a rank within the student's answers, seconds since the student's own start,
or seconds since 1970. Only the last is shared by all students."""


@dataclass(frozen=True)
class Catalog:
    """What the codes of a log stand for, and what is known of each student and question.

    A code is a position in an index of text ids. Reading more rows only appends to the indexes, so a code
    keeps its meaning, and a code beyond a fitted model's tables is an id that the model has not seen.
    """

    students: pd.Index
    questions: pd.Index
    concepts: pd.Index
    options: pd.Index  # empty if the log has no chosen options
    question_concepts: np.ndarray  # int32 [questions, 1 or more], root to leaf, padded on the right with UNKNOWN
    concept_level: np.ndarray  # int8 [concepts]: depth in the subject tree, 0 for a root or where there is no tree
    birth: np.ndarray  # float64 [students]: seconds since 1970
    clock: Clock = "none"
    traits: dict[str, np.ndarray] = field(default_factory=dict)  # int32 [students] each: gender, premium
    values: dict[str, pd.Index] = field(default_factory=dict)  # the ids behind each trait and each category
    concept_names: dict[str, str] = field(default_factory=dict)  # by concept id, where the subject table has them
    question_key: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))  # where stated; may be short
    other_keys: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by question id: options that are right too
    precision: float = 0.0  # of the training times, in seconds: 86,400 for dates, 60 for minutes; 0 without times
    has_retries: bool = True  # students of the training data answer a question more than once
    has_history: bool = True  # the clock puts a fair share of the training answers after others of their student
    answered_questions: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))  # codes, as of training
    # Extra columns of the question and student tables: float32 numbers, or int32 codes into `values`.
    question_extras: dict[str, np.ndarray] = field(default_factory=dict)  # [questions] each
    student_extras: dict[str, np.ndarray] = field(default_factory=dict)  # [students] each

    @property
    def counts_seconds(self) -> bool:
        return self.clock in ("elapsed", "time")


@dataclass(frozen=True)
class AnswerLog:
    """One row per answer. A row whose `correct` is UNKNOWN was set, but its outcome is not known."""

    catalog: Catalog
    student: np.ndarray  # int32
    question: np.ndarray  # int32
    correct: np.ndarray  # int8: 1, 0 or UNKNOWN
    option: np.ndarray  # int8: the option chosen
    key: np.ndarray  # int8: the right option, only where the input states it
    time: np.ndarray  # float64, on the catalog's clock
    answer_id: np.ndarray  # uint64: a hash of the input's answer id, 0 if it has none
    categories: dict[str, np.ndarray] = field(default_factory=dict)  # int32 each: group, quiz, scheme, extras
    numbers: dict[str, np.ndarray] = field(default_factory=dict)  # float32 each: confidence, extras
    members: dict[str, np.ndarray] = field(default_factory=dict)  # float32 each: someone else's P(right); no features
    row: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))  # int32: position in its table, from 0
    omitted: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # left blank, so wrong and with no option

    def __post_init__(self) -> None:
        if not len(self.row):  # answers that came from no table
            object.__setattr__(self, "row", np.full(len(self), UNKNOWN, np.int32))
        if not len(self.omitted):
            object.__setattr__(self, "omitted", np.zeros(len(self), bool))

    def __len__(self) -> int:
        return len(self.student)

    @property
    def labelled(self) -> np.ndarray:
        return self.correct != UNKNOWN

    @property
    def wrong_option(self) -> np.ndarray:
        """The option of each wrong answer, and UNKNOWN for the other rows."""
        return np.where(self.correct == 0, self.option, np.int8(UNKNOWN))

    def map_columns(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Apply `change` to every per-row array."""
        columns = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "catalog"}
        changed: dict = {
            name: {key: change(array) for key, array in column.items()} if isinstance(column, dict) else change(column)
            for name, column in columns.items()
        }
        return replace(self, **changed)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The given rows (positions or a mask), with the same catalog."""
        return self.map_columns(lambda column: column[rows])

    def hide(self, rows: np.ndarray) -> Self:
        """A copy from which the outcomes of `rows` are physically absent."""
        hidden = {name: getattr(self, name).copy() for name in ("correct", "option", "key")}
        for column in hidden.values():
            column[rows] = UNKNOWN
        omitted = self.omitted.copy()
        omitted[rows] = False
        return replace(self, **hidden, omitted=omitted)

    def timeline_order(self) -> np.ndarray:
        """The positions that sort the log by student, then time.

        Rows without a time come last. Ties go by concept and question, so that neither a label nor a row's place
        in its file decides the order, and related questions lie together.
        """
        place, questions = pd.factorize(self.question, sort=True)
        rank = np.argsort(np.lexsort(self.catalog.question_concepts[questions].T[::-1]))
        return np.concatenate([
            rows[np.lexsort((self.answer_id[rows], rank[place[rows]], self.time[rows], self.student[rows]))]
            for rows in whole_groups(self.student, 10_000)  # small sorts stay in the cache
        ])  # fmt: skip


def whole_groups(codes: np.ndarray, rows: int) -> list[np.ndarray]:
    """The positions of `codes` in sorted parts of about `rows`. Equal codes stay together, and low ones come first."""
    ordered = np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes)))
    cuts = np.unique(np.searchsorted(ordered, ordered[::rows] >> 32 << 32))[1:]
    return [np.sort(part & 0xFFFF_FFFF) for part in np.split(ordered, cuts)]
