"""What is known before a table is read, and helps to tell its layout."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ..log import UNKNOWN, Catalog
from .cells import read_options
from .columns import recognise
from .schema import Schema
from .tables import Table


@dataclass(frozen=True)
class Context:
    schema: Schema
    question_ids: Iterable[str] = ()  # of the run, or of the table of questions
    options: frozenset[str] = frozenset()
    has_keys: bool = False  # so options can be graded with no key beside them
    later: bool = False  # the table is not the first that the run reads

    @cached_property
    def questions(self) -> frozenset[str]:
        return frozenset(self.question_ids)

    @classmethod
    def beside(cls, schema: Schema, questions: Table | None) -> Self:
        """For training data, with its table of questions if it has one."""
        if questions is None:
            return cls(schema)
        roles = recognise(questions, schema, wanted=("question", "key")).roles
        ids = questions.column(roles["question"][0]).values.to_pylist() if "question" in roles else []
        keys = read_options(questions.column(roles["key"][0])).values.to_pylist() if "key" in roles else []
        return cls(schema, ids, frozenset(keys), bool(keys))

    @classmethod
    def of_run(cls, schema: Schema, catalog: Catalog) -> Self:
        keyed = bool((catalog.question_key != UNKNOWN).any())
        return cls(schema, catalog.questions, frozenset(catalog.options.tolist()), keyed, later=True)

    def after(self, train: Table) -> Self:
        """For a test table, which is read as the training table was."""
        if not train.conventions.is_sheet:
            return replace(self, later=True)
        schema = self.schema.model_copy(update={"blanks": self.schema.blanks or train.conventions.blanks})
        asked = self.questions.union(train.column("question").values.to_pylist())
        keys = read_options(train.column("key")).values.to_pylist() if "key" in train.names else []
        options = self.options.union(keys)
        return replace(self, schema=schema, question_ids=asked, options=options, has_keys=bool(options), later=True)
