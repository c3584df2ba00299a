"""Grade points out of a maximum."""

import re
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..log import UNKNOWN
from . import cells
from .outcomes import NO_CODES, RIGHT, WRONG
from .schema import Schema
from .tables import Column, counted, matching

UNGRADED = "(requires|needs) grading|not (yet )?graded|ungraded|excused"
POINTS = r"\d+(?:[.,]\d+)?"
UNIT = r"(?:pts?|points?|marks?)\.?"
STATED_MAXIMUM = re.compile(
    rf"""(?P<name>.*?\S)\s*(?:
        [(\[]\s*(?:max\w*[.:]?|out\ of|/)\s*({POINTS})\s*(?:{UNIT})?\s*[)\]]
        | [(\[]\s*({POINTS})\s*{UNIT}\s*[)\]]
        | \s/\s*({POINTS})
    )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
FEWEST_TO_DOUBT = 20  # ones under a higher maximum, with no other score anywhere
Points = TypeVar("Points", bound=Column)


def number(text: str) -> float:
    return float(text.replace(",", "."))


def split_maximum(heading: str) -> tuple[str, float | None]:
    """The name and the maximum in a heading such as `Q1 (2 pts)`, `Q1 [max 2]` or `Q1 /2`."""
    if match := STATED_MAXIMUM.fullmatch(re.sub(r"#\d+$", "", heading)):
        return match["name"], number(next(filter(None, match.groups()[1:])))
    return heading, None


def grade_points(points: Points, maximum: np.ndarray, schema: Schema) -> tuple[Points, list[str]]:
    """1 or 0 for each row that has points, and a note on the partial scores."""
    share = 1 if schema.pass_mark is None else schema.pass_mark
    if not 0 < share <= 1:
        raise InputError(
            f"{points.source} states each question's maximum, so the pass mark is a share of it. "
            f"Give --pass-mark above 0 and up to 1, in place of {share:g}."
        )
    weighted = maximum > 1
    if (
        matching(points.values, f"{RIGHT}|{WRONG}").all()
        and (weighted & points.matches(RIGHT)).sum() >= FEWEST_TO_DOUBT
    ):
        return points, ["Every cell is 1 or 0, whatever its question's maximum, so 1 is taken for a right answer."]
    earned = cells.read_numbers(points, "If the cell means that there was no answer, pass it to --missing.")
    if NO_CODES not in (schema.missing or []) and (beyond := earned > 2 * maximum + 1).any():
        code = f"{earned[beyond.argmax()]:g}"
        points.fail(
            int(beyond.argmax()),
            f"{code} is far above the maximum. If it is a code for no answer, pass --missing={code}. "
            f"If it is a student's score, pass --missing={NO_CODES}. If the row is no student, delete it.",
        )
    right = earned >= share * maximum - 1e-9
    codes = np.where(points.blank, UNKNOWN, right).astype(np.int32)
    partial = (earned > 0) & (earned < maximum)
    rule = f"{(partial & right).sum():,} reach the pass mark of {share:.0%}"
    if schema.pass_mark is None:
        rule = "only full marks are right, unless --pass-mark gives a share"
    notes = [f"Found {counted(partial.sum(), 'partial score')}; {rule}."] if partial.any() else []
    return replace(points, values=pa.array(["0", "1"]), codes=codes), notes
