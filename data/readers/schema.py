"""What a user may say about their files."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

DateOrder = Literal["dmy", "mdy", "ymd"]
ElapsedUnit = Literal["s", "ms"]
Blanks = Literal["wrong", "skip"]


class Schema(BaseModel):
    """Column names and spellings. Whatever is left out is recognised from the file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    student: str | None = Field(default=None, description="Column of student ids.")
    question: list[str] | None = Field(default=None, description="Column, or columns, that name the question.")
    question_columns: list[str] | None = Field(
        default=None, description="In a sheet: the columns that are questions, by name or by a pattern such as 'Q*'."
    )
    correct: str | None = Field(default=None, description="Column that says whether the answer was right.")
    option: str | None = Field(default=None, description="Column of the option chosen.")
    key: str | None = Field(default=None, description="Column of the right option.")
    time: str | None = Field(default=None, description="Column of dates or epoch numbers.")
    order: str | None = Field(default=None, description="Column of numbers that put each student's answers in order.")
    concepts: str | None = Field(default=None, description="Column of the question's concepts.")
    answer_id: str | None = Field(default=None, description="Column that identifies an answer.")
    group: str | None = Field(default=None, description="Column of the student's class.")
    quiz: str | None = Field(default=None, description="Column of the quiz or assignment.")
    confidence: str | None = Field(default=None, description="Column of the confidence that the student stated.")
    extra: list[str] | None = Field(default=None, description="Further columns to use as features.")
    member: list[str] | None = Field(
        default=None, description="Column of someone else's probabilities of a right answer, to join the stack."
    )
    ignore: list[str] | None = Field(
        default=None, description="Columns to leave unused although their names are recognised."
    )
    row_order: bool | None = Field(default=None, description="Take a row's position in its file as its order in time.")
    pass_mark: float | None = Field(
        default=None,
        allow_inf_nan=False,
        description="The lowest score that counts as right, or its share of the maximum where the file states one.",
    )
    blanks: Blanks | None = Field(
        default=None, description="Whether a sheet's blank cells are wrong answers, or questions that were not set."
    )
    missing: list[str] | None = Field(
        default=None, description="Outcomes or options that mean no answer, such as 9,99. 'none' if all are scores."
    )
    elapsed_unit: ElapsedUnit | None = Field(
        default=None, description="The unit of times that count from each student's own start."
    )
    date_order: DateOrder | None = Field(default=None, description="How to read a date such as 01/02/2024.")
    concept_separator: str | None = Field(
        default=None,
        min_length=1,
        description="What separates the concepts in a cell, or 'none' if each cell is one name.",
    )
    encoding: str | None = Field(default=None, description="Encoding of text files, such as utf-8 or cp1252.")

    @field_validator("question", "question_columns", "extra", "member", "ignore", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names

    @field_validator("missing", mode="before")
    @classmethod
    def _codes_as_text(cls, codes: object) -> object:
        if codes is None:
            return None
        given = codes if isinstance(codes, list | tuple | set) else [codes]
        texts = (f"{code:g}" if isinstance(code, float) else str(code) for code in given)
        return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def flag(field: str) -> str:
    """The command-line option that sets a field."""
    return "--" + field.replace("_", "-")
