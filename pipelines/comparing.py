"""The user's own predictions, from columns of the file that is being evaluated."""

import numpy as np
import pandas as pd

from ..data.readers.tables import listed, quoted
from ..ensemble.predictor import Probabilities
from ..errors import InputError
from .requests import Joined
from .runtime.messages import logger


def own_predictions(joined: Joined, columns: list[str]) -> dict[str, Probabilities]:
    """By the column's name, for each row of the file's log."""
    if columns:
        logger.info(f"Scored as your own predictions: {listed(columns)}.")
    no_options = np.empty((len(joined.file.log), 0))
    return {name: Probabilities(_read(joined, name), no_options) for name in columns}


def _read(joined: Joined, name: str) -> np.ndarray:
    log, rows, table = joined.file.log, joined.file.rows, joined.file.table
    if name not in table:
        names = listed([str(own) for own in table])
        raise InputError(f"{joined.name} has no column {quoted(name)} for --compare. It has {names}.")
    cells = table[name].astype("string").str.replace(",", ".")  # a decimal comma
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := log.labelled[rows] & ~((values >= 0) & (values <= 1))).any():
        first = table[name].iloc[bad.argmax()]
        found = "is blank" if pd.isna(first) else f"has {quoted(str(first))}"
        raise InputError(
            f"{joined.name}, column {quoted(name)}: --compare needs a probability from 0 to 1 for every answer. "
            f"{bad.sum():,} lack one, and the first of them {found}."
        )
    probabilities = np.empty(len(log))
    probabilities[rows] = values
    return probabilities
