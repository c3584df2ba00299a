"""A finished run: what `fit` returns and `load` opens."""

from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ..data.log import UNKNOWN
from ..data.readers.formats import Source
from ..data.storage import restore_log
from ..data.timeline import Timeline
from ..ensemble.metrics import Scores, as_table, score
from ..ensemble.predictor import Chances, Predictor
from ..errors import InputError
from ..features.maker import FeatureMaker
from ..models.base import Outcomes
from .modes import future_error, mostly_future
from .prepare import as_source
from .reports.diagnosis import Diagnosis, diagnose
from .reports.outputs import with_predictions
from .reports.report import write_report
from .reports.submission import fill_template, write_submissions
from .requests import Joined, join_request
from .settings import Settings
from .store.folder import RunFolder
from .store.stages import load_predictor, restore_table


def load(path: Path | str, *, device: str = "cpu", workers: int | None = None) -> "Run":
    """Open a run folder. Nothing in it is executed, and nothing outside it is needed."""
    return Run(Path(path), device, workers)


class Run:
    def __init__(self, path: Path, device: str = "cpu", workers: int | None = None) -> None:
        self.path, self._device, self._workers = path, device, workers or joblib.cpu_count()
        self._folder = RunFolder(path.absolute())
        self._manifest = RunFolder(path).manifest()
        if "stages" not in self._manifest:
            raise InputError(f"{path} holds a fit that has not finished. Run the same `fit` again to resume it.")
        self.settings = Settings.model_validate(self._manifest["settings"])
        self.metrics: dict[str, Any] = self._manifest["metrics"]
        self.mode = self.metrics["mode"]

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, mode={self.mode!r})"

    def leaderboard(self) -> pd.DataFrame:
        """Each model's scores on the sealed holdout, best first, and its training time summed over the folds."""
        table = as_table(self.metrics["holdout"] | {"question mean": self.metrics["baseline"]})
        return table.assign(seconds=pd.Series(self.metrics["seconds"]["models"]))

    def predict(self, data: Source | str, **columns: Any) -> pd.DataFrame:
        """The rows of `data`, with `p_correct` and one `p_option_<label>` per option.

        Labelled rows join the stored history for this call, in place of any stored copy. No row informs itself.
        """
        joined = self._join(as_source(data), columns, hide=False)
        return with_predictions(joined.file.table, self._chances(joined)["final"].take(joined.file.rows), self._options)

    def evaluate(self, data: Source | str, **columns: Any) -> dict[str, Scores]:
        """Every model's scores on a labelled file, laid out like `holdout` in the metrics.

        A fill run sees none of the file's labels. A forecast run sees each one from the next answer on.
        """
        joined = self._join(as_source(data), columns, hide=self.mode == "fill")
        outcomes = Outcomes.of(joined.file.log)
        if (outcomes.correct == UNKNOWN).all() and (outcomes.option == UNKNOWN).all():
            raise InputError(f"{joined.name} has no outcomes to score. Name their column with --correct.")
        return {name: score(chances, outcomes) for name, chances in self._chances(joined).items()}

    def diagnose(self, data: Source | str | None = None, **columns: Any) -> Diagnosis:
        """The questions, and the mastery of every student or of those in `data`, whose answers join the stored ones."""
        if data is None:
            return diagnose(self._stage("diagnosis"), self._history)
        file, timeline, *_ = self._join(as_source(data), columns, hide=False)
        return diagnose(self._stage("diagnosis"), timeline.take(np.isin(timeline.log.student, file.log.student)))

    def report(self) -> Path:
        """Write report.html again."""
        return write_report(self._folder, self.diagnose(), self._history.log)

    def submit(self, template: Path | str | None = None) -> list[Path]:
        """Write and check the submission zips again, and fill in another competition's `template` if given."""
        if "predictions" not in self._manifest["stages"]:
            raise InputError(f"{self.path} was fitted without test rows, so there is nothing to submit. Use `predict`.")
        predictions = restore_table(self._stage("predictions"))
        written = write_submissions(predictions, self._manifest["id_columns"], self.path)
        if template:
            fill_template(Path(template), predictions, self.path / "submission.csv")
            written.append(self.path / "submission.csv")
        return written

    def _stage(self, name: str) -> dict[str, bytes]:
        return self._folder.read_stage(self._manifest["stages"][name])

    @cached_property
    def _history(self) -> Timeline:
        return Timeline(restore_log(self._stage("history")), self.mode)

    @cached_property
    def _predictor(self) -> Predictor:
        maker = FeatureMaker.restore(self._stage("tables"))
        return load_predictor(self._folder, self._manifest["stages"], maker, self.settings, self._device)

    @property
    def _options(self) -> pd.Index:
        return self._history.log.catalog.options

    def _chances(self, joined: Joined) -> dict[str, Chances]:
        log, rows = joined.timeline.log, joined.rows
        if self.mode == "fill" and joined.adds_rows and mostly_future(log, rows[~log.labelled[rows]]):
            raise future_error(joined.name)
        return self._predictor.predict(joined.timeline, rows, self._workers)

    def _join(self, source: Source, columns: dict[str, Any], hide: bool) -> Joined:
        given = {field: value for field, value in columns.items() if value is not None}
        return join_request(self._history, source, self._manifest["schema"], given, hide)
