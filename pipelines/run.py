"""A finished run: what `fit` returns and `load` opens."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from ..data.files import Source
from ..data.log import UNKNOWN, AnswerLog
from ..data.merge import merge
from ..data.reading import Rows, read_rows
from ..data.schema import Schema
from ..data.storage import restore_log
from ..data.timeline import Timeline
from ..ensemble.predictor import Chances, Predictor
from ..errors import InputError
from ..features.classmates import has_classmates
from ..features.maker import FeatureMaker
from ..models.base import Outcomes
from .diagnosis import Diagnosis, diagnose
from .folder import RunFolder
from .modes import future_error, mostly_future
from .outputs import with_predictions
from .prepare import as_source, source_name
from .report import write_report
from .saved import load_predictor, restore_table
from .scores import Scores, as_table, score
from .settings import Settings, check
from .submission import fill_template, write_submissions


def load(path: Path | str, *, device: str = "cpu", workers: int | None = None) -> "Run":
    """Open a run folder. Nothing in it is executed, and nothing outside it is needed."""
    return Run(Path(path), device, workers)


class Joined(NamedTuple):
    """A file's rows among the stored history that bears on them."""

    file: Rows
    timeline: Timeline
    rows: np.ndarray  # the position in the timeline of each row of the file's log
    adds_rows: bool
    name: str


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
        history, name = self._history, source_name(source)
        given = {field: value for field, value in columns.items() if value is not None}
        file = read_rows(source, check(Schema, self._manifest["schema"] | given, "The options"), history.log.catalog)
        file = replace(file, log=_within_options(file.log, self._options))
        stored = self._related(file.log)
        log, rows = merge(stored, file.log, untimed_is_new=history.forecasts)
        if history.forecasts and np.isnan(log.time[rows][log.labelled[rows]]).any():
            raise InputError(
                f"{name} has answers without a time, and a forecast must know which came first. "
                f"Fill them in, or name the column with --{history.log.catalog.clock}."
            )
        if hide:
            log = log.hide(rows)
        order = log.timeline_order()
        return Joined(file, Timeline(log.take(order), self.mode), np.argsort(order)[rows], len(log) > len(stored), name)

    def _related(self, asked: AnswerLog) -> AnswerLog:
        """The stored rows of the students in `asked`, and of their classes."""
        stored = self._history.log
        students = np.unique(asked.student)
        first, stop = np.searchsorted(stored.student, students), np.searchsorted(stored.student, students, "right")
        rows = np.repeat(stop - np.cumsum(stop - first), stop - first) + np.arange((stop - first).sum())
        if has_classmates(self._history):
            group = stored.categories["group"]
            classes = np.setdiff1d(np.append(group[rows], asked.categories["group"]), UNKNOWN)
            rows = np.union1d(rows, np.flatnonzero(np.isin(group, classes)))
        return stored.take(rows)


def _within_options(log: AnswerLog, options: pd.Index) -> AnswerLog:
    """An option that the fit never met has no probability, so its rows count by their outcome alone."""
    option, key = (np.where(codes < len(options), codes, np.int8(UNKNOWN)) for codes in (log.option, log.key))
    return replace(log, catalog=replace(log.catalog, options=options), option=option, key=key)
