"""The interface that every feature family shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from ..data.timeline import Timeline
from .arrays import Columns

if TYPE_CHECKING:
    from .context import Context

NEEDS: dict[str, Callable[[Timeline], bool]] = {
    "fill": lambda timeline: not timeline.forecasts,
    "forecast": lambda timeline: timeline.forecasts,
    "calendar": lambda timeline: timeline.by_calendar,
    "folds": lambda timeline: not timeline.by_calendar,
    "order": lambda timeline: timeline.ordered,
    "time": lambda timeline: timeline.log.catalog.counts_seconds,
    "options": lambda timeline: len(timeline.log.catalog.options) > 0,
    "classes": lambda timeline: timeline.has_classmates,
}
"""What a family may ask of the log. With "folds" it has tables, which a forecast by the calendar cannot use."""


class Column(NamedTuple):
    """A feature and its properties. Models choose what they read by these, never by a column's name."""

    name: str  # "family.feature"
    reads_labels: bool
    unsafe_for_trees: bool
    question_level: bool
    of_answer: bool

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]


class Family(ABC):
    """Some related features. A subclass needs a `name` and a `transform`; the rest has safe defaults."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the output changes, so that saved stages are made again."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Keys of `NEEDS`. Where the log lacks one, the family is absent."""
    uses: ClassVar[tuple[str, ...]] = ("difficulty",)
    """The families whose output or tables it reads."""
    scope: ClassVar[Literal["student", "class", "everybody"]] = "student"
    """Whose rows `transform` must be given together."""

    # The columns that have each property, as patterns such as "gap_*".
    reads_labels: ClassVar[tuple[str, ...]] = ("*",)
    """Depends on the student's own outcomes."""
    fill_only: ClassVar[tuple[str, ...]] = ()
    """Known only during or after the answer. A forecast never gets it."""
    unsafe_for_trees: ClassVar[tuple[str, ...]] = ()
    """A total with a part left out. Trees would recognise whose it is, learn the whole, and subtract."""
    question_level: ClassVar[tuple[str, ...]] = ()
    """Other folds' view of the row's own question, which a parameter for that question would learn to subtract."""
    of_answer: ClassVar[tuple[str, ...]] = ()
    """Describes the answer itself, so the sequence networks put it in that answer's token."""
    in_baseline: ClassVar[tuple[str, ...]] = ()
    """A term of the baseline logit."""
    complete_logit: ClassVar[tuple[str, ...]] = ()
    """Such a term that predicts well alone. Its weight is held near 1, and the others' near 0."""

    out_of_fold: ClassVar[bool] = True
    """If false, `fit` runs once on all students, and `transform` must itself leave out those of the row's fold."""

    tables_optional: ClassVar[bool] = False
    """If true, `transform` also works without the tables of `fit`, as it must in a forecast by the calendar."""

    def fit_unlabelled(self, context: "Context") -> Columns:
        """Tables from every row, with all labels hidden."""
        return {}

    def fit(self, context: "Context") -> Columns:
        """Tables from labels. It runs for each fold, on the students of the other folds."""
        return {}

    def calibrate(self, sample: list["Context"]) -> Columns:
        """A few constants, from a sample of the students whose tables are fitted."""
        return {}

    @abstractmethod
    def transform(self, context: "Context") -> Columns:
        """An array [rows] is a feature, NaN where unknown. An array [rows, options] is a logit of each wrong option.

        A name that starts with `_` is neither: it serves other families, or the baseline.
        """

    def summarise(self, context: "Context") -> Columns:
        """With the scope "everybody", in a forecast: tables that stand for all of these rows.

        Later rows then need not come with the whole log: `transform` finds the summary among its tables, and must
        not add again the rows that are not `wanted`. Without this method, each request reads the whole log.
        """
        raise NotImplementedError

    def overrides(self, *methods: str) -> bool:
        return any(getattr(type(self), name) is not getattr(Family, name) for name in methods)

    def supports(self, timeline: Timeline) -> bool:
        return all(NEEDS[need](timeline) for need in self.needs)

    def has(self, quality: str, column: str) -> bool:
        return any(fnmatchcase(column, pattern) for pattern in getattr(self, quality))

    def describe(self, column: str) -> Column:
        return Column(f"{self.name}.{column}", *(self.has(quality, column) for quality in Column._fields[1:]))
