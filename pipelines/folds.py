"""`folds`: the splits that `fit` will use, so that outside models can share them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.readers.formats import Source
from .plugins import Plugins, PluginSources
from .prepare import prepare
from .reports.outputs import row_ids
from .runtime.messages import command
from .runtime.screen import Screen
from .settings import Settings

PARTS = ["train", "holdout", "unused", "test"]


@command
def folds(
    data: Source | str,
    *,
    test: Source | str | None = None,
    config: Path | str | None = None,
    plugins: PluginSources = None,
    quiet: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Each answer's `row`, ids, `fold` and `part`, as a `fit` with the same arguments would have them.

    The `part` is train, holdout, test, or unused for a duplicate student's rows and for those with no outcome.
    """
    with Plugins.gather(plugins).active():
        problem = prepare(data, test, Settings.given(config, options), Screen(quiet))
    log = problem.timeline.log
    tested = np.isin(np.arange(len(log)), problem.dataset.test_rows)
    part = np.select([tested, problem.copies | ~log.labelled, problem.holdout], [3, 2, 1], 0)
    table = row_ids(log, problem.folds).assign(part=pd.Categorical.from_codes(part, PARTS))
    return table.iloc[np.lexsort((log.row, tested))].reset_index(drop=True)
