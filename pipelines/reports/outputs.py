"""The tables that a run writes."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...data.log import AnswerLog
from ...ensemble.predictor import Chances
from ...files import atomic_write
from .submission import OPTION_PREFIX

FORMULA = r"[\t\r]|\s*[=+\-@]"
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def chance_columns(chances: Chances, options: pd.Index, prefix: str = "") -> dict[str, np.ndarray]:
    names = ["p_correct", *(OPTION_PREFIX + label for label in options)]
    return {prefix + name: column for name, column in zip(names, [chances.correct, *chances.option.T], strict=True)}


def with_predictions(table: pd.DataFrame, chances: Chances, options: pd.Index) -> pd.DataFrame:
    """The table's own columns, then `p_correct` and one `p_option_<label>` per option. Old predictions give way."""
    stale = [name for name in table.columns if name == "p_correct" or str(name).startswith(OPTION_PREFIX)]
    columns = {name: column.astype(float).round(7) for name, column in chance_columns(chances, options).items()}
    return table.drop(columns=stale).assign(**columns)


def every_model(log: AnswerLog, chances: dict[str, Chances]) -> pd.DataFrame:
    """Each row's ids and, where known, its outcome, then `<model>.p_correct` and `<model>.p_option_<label>`."""
    catalog = log.catalog
    columns = {
        "student": pd.Categorical.from_codes(log.student, catalog.students),
        "question": pd.Categorical.from_codes(log.question, catalog.questions),
    }
    if log.labelled.any():
        columns["correct"] = log.correct
        if len(catalog.options):
            columns["option"] = pd.Categorical.from_codes(log.option, catalog.options)
    for name, own in chances.items():
        columns |= chance_columns(own, catalog.options, f"{name}.")
    return pd.DataFrame(columns)


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    with atomic_write(path) as temporary:
        table.to_parquet(temporary, index=False, use_dictionary=list(table.select_dtypes(exclude="float").columns))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).columns:
        safe[name] = _defused(table[name].astype("string"))
    header = _defused(pd.Series(table.columns, dtype="string")).tolist()
    with atomic_write(path) as temporary:
        safe.to_csv(temporary, index=False, header=header, lineterminator="\n")


def _defused(text: pd.Series) -> pd.Series:
    risky = text.str.match(f"(?:{FORMULA})", na=False)
    return text.mask(risky & ~text.str.fullmatch(NUMBER, na=False), "'" + text) if risky.any() else text
