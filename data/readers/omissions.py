"""Tell whether the blanks of a sheet are omissions, or questions that were never set."""

import numpy as np

from .schema import Blanks
from .tables import Column, counted, listed

MOST_OMITTED = 0.3  # of the cells
FEWEST_ALIKE, BOOKLET_SHARE = 5, 0.08  # the students that it takes to show a design


def choose_blanks(blank: np.ndarray) -> Blanks:
    """From [students, questions]. Blanks are by design if there are many, or if they are too regular for chance."""
    blank = blank[~blank.all(axis=1)]
    if not blank.any():
        return "wrong"
    per_student = blank.sum(axis=1)
    equally_long = np.bincount(per_student)[1:].max() >= max(FEWEST_ALIKE, 0.8 * len(blank))
    return "skip" if blank.mean() > MOST_OMITTED or equally_long or _in_booklets(blank, per_student) else "wrong"


def _in_booklets(blank: np.ndarray, per_student: np.ndarray) -> bool:
    """Whether most blanks lie in a few patterns that many students share."""
    several = per_student > 1
    _, first, sharing = np.unique(np.packbits(blank[several], axis=1), axis=0, return_index=True, return_counts=True)
    shared = sharing >= max(FEWEST_ALIKE, BOOKLET_SHARE * len(blank))
    return bool((per_student[several][first] * sharing)[shared].sum() > 0.6 * per_student.sum())


def describe_blanks(student: Column, omitted: np.ndarray, skipped: int, is_choice: bool) -> list[str]:
    """`is_choice` says that the omissions could be taken for questions that were not set."""
    notes = []
    if omitted.any():
        other_way = " If those questions were never set, pass --blanks skip." * bool(is_choice)
        notes.append(f"Counted {counted(omitted.sum(), 'blank')} as omitted, and so wrong.{other_way}")
    if (silent := omitted.all(axis=1)).any():
        names = listed(name or "" for name in student.text(np.flatnonzero(silent)).to_pylist())
        notes.append(f"Nothing was answered by {names}. Delete the row of anyone who was absent.")
    if skipped:
        notes.append(
            f"Left out {counted(skipped, 'blank')}, as questions that were not set. "
            "If they are omissions, pass --blanks wrong."
        )
    return notes
