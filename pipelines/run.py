"""A finished run: what `fit` returns and `load` opens."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from threading import Lock
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd

from ..data.log import UNKNOWN
from ..data.readers.formats import Source, as_source
from ..data.timeline import Timeline
from ..ensemble.baselines import baselines
from ..ensemble.evaluation import Evaluation, evaluate, hard_subsets
from ..ensemble.predictor import Predictor, Probabilities
from ..errors import InputError
from ..features.driver import FeatureMaker
from ..files import claim
from .comparing import own_predictions
from .modes import future_error, mostly_future
from .plugins import Plugins, PluginSources
from .refit import is_outdated, refit, upgrade
from .reports.diagnosis import Diagnosis, diagnose
from .reports.outputs import leaderboard, with_predictions
from .reports.report import write_report
from .reports.submission import fill_template, write_submissions
from .requests import Everybody, Joined, join_request
from .runtime.messages import command, logger
from .saving import SUBMISSION
from .settings import Settings
from .store.folder import RunFolder, Snapshot
from .store.migration import adopt_old_outputs
from .store.sources import stored_log
from .store.stages import load_predictor, restore_table


def load(
    path: Path | str,
    *,
    device: str = "cpu",
    workers: int | None = None,
    plugins: PluginSources = None,
    trusted: Iterable[str] | None = None,
) -> "Run":
    """Open a run folder. Nothing in it is executed.

    Its models need the `plugins` that it was fitted with, and `trusted` names the types that its estimators may hold.
    """
    return Run(Path(path), device, workers, Plugins.gather(plugins, trusted=trusted))


class Run:
    """The run as it was when it was opened. A later fit in its folder does not change it."""

    def __init__(
        self, path: Path, device: str = "cpu", workers: int | None = None, plugins: Plugins | None = None
    ) -> None:
        self._plugins = plugins or Plugins()
        self.path, self._device, self._workers = path, device, workers or joblib.cpu_count()
        self._folder, self._upgrading = RunFolder(path.absolute()), Lock()
        self._open(RunFolder(path).snapshot())

    def __reduce__(self) -> tuple:
        """A copy, as for another process, opens the folder again."""
        return Run, (self._folder.path, self._device, self._workers, self._plugins)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, mode={self.mode!r})"

    def leaderboard(self) -> pd.DataFrame:
        """Each model's scores on the sealed holdout, best first, and its training time summed over the folds."""
        return leaderboard(self.metrics)

    @command
    def predict(self, data: Source | str, *, quiet: bool = False, **columns: Any) -> pd.DataFrame:
        """The rows of `data`, with `new_student`, `new_question`, `p_correct` and one `p_option_<label>` per option.

        Labelled rows join the stored history for this call, in place of any stored copy. No row informs itself.
        """
        joined = self._join(as_source(data), columns, hide=False, everybody=self._everybody)
        final = self._probabilities(joined, final_only=True)["final"].take(joined.file.rows)
        marked = joined.file.table.assign(new_student=joined.new_student, new_question=joined.new_question)
        return with_predictions(marked, final, self._options)

    @command
    def evaluate(
        self, data: Source | str, *, compare: str | list[str] | None = None, quiet: bool = False, **columns: Any
    ) -> Evaluation:
        """The scores on a labelled file of every model, of the baselines, and of the columns named in `compare`.

        A fill run sees none of the file's labels. A forecast run sees each one from the next answer on.
        """
        whole_log = Everybody(self._predictor.last_time, summary=None)  # which the baselines learn from
        joined = self._join(as_source(data), columns, hide=self.mode == "fill", everybody=whole_log)
        log, timeline, rows = joined.file.log, joined.timeline, joined.rows
        if not log.labelled.any() and (log.option == UNKNOWN).all():
            raise InputError(f"{joined.name} has no outcomes to score. Name their column with --correct.")
        theirs = own_predictions(joined, [compare] if isinstance(compare, str) else compare or [])
        ours = self._probabilities(joined) | baselines(timeline, rows)
        theirs = {f"{name} (yours)" if name in ours else name: own for name, own in theirs.items()}
        return evaluate(ours | theirs, log, hard_subsets(timeline, rows, self._history.log))

    @command
    def features(
        self, data: Source | str, *, guard_leaks: bool = True, quiet: bool = False, **columns: Any
    ) -> pd.DataFrame:
        """The numeric features that `predict` would work from, for each row of `data`. NaN is unknown.

        `guard_leaks` leaves out those from which trees could read back a training row's own label.
        """
        joined = self._join(as_source(data), {"member": []} | columns, hide=False, everybody=self._everybody)
        values = self._predictor.features(joined.timeline, joined.rows, self._workers, joined.past)
        made = self._predictor.maker.columns
        table = pd.DataFrame(values[joined.file.rows], joined.file.table.index, [column.name for column in made])
        return table.drop(columns=[column.name for column in made if guard_leaks and column.unsafe_for_trees])

    def embeddings(self, model: str) -> pd.DataFrame:
        """A model's parameters or vectors for each question, by question id. They are those of its first fold."""
        catalog, models = self._history.log.catalog, self._predictor.models
        if model not in models:
            raise InputError(f"{self.path} has no model named {model!r}. It has: {', '.join(models)}.")
        if (table := models[model][0].embeddings(catalog)) is None:
            raise InputError(f"The model {model} has no parameters for each question. Use one such as irt or lstm.")
        return table.set_axis(catalog.questions[table.index].rename("question"))

    @command
    def diagnose(self, data: Source | str | None = None, *, quiet: bool = False, **columns: Any) -> Diagnosis:
        """The questions, and the mastery of every student or of those in `data`, whose answers join the stored ones."""
        if data is None:
            return diagnose(self._current.stage("diagnosis"), self._history)
        file, timeline, rows, *_ = self._join(as_source(data), {"member": []} | columns, hide=False, everybody=None)
        own = timeline.log.take(np.sort(rows))
        students = timeline.take(np.isin(timeline.log.student, file.log.student))
        return diagnose(self._current.stage("diagnosis"), students, scored=own if own.labelled.any() else None)

    @command
    def refit(self, *, quiet: bool = False, **options: Any) -> Self:
        """Train again from the stored answers and the settings given to `fit`, which `options` may change."""
        self._open(refit(self._folder, self._plugins, quiet, {"workers": self._workers} | options))
        return self

    @command
    def report(self) -> Path:
        """Write report.html again, for the run that the folder holds now."""
        run = self._latest()
        claim(self._folder.path / "report.html")
        return write_report(run._current, run.diagnose(), run._history.log)

    def submit(self, template: Path | str | None = None) -> list[Path]:
        """Write and check the submission zips again, and fill in another competition's `template` if given."""
        saved = self._latest()._saved
        if "predictions" not in saved.manifest()["stages"]:
            raise InputError(f"{self.path} was fitted without test rows, so there is nothing to submit. Use `predict`.")
        predictions = restore_table(saved.stage("predictions"))
        written = write_submissions(predictions, saved.manifest()["id_columns"], self.path)
        if template:
            fill_template(Path(template), predictions, self.path / SUBMISSION)
            written.append(self.path / SUBMISSION)
        return written

    def _open(self, saved: Snapshot) -> None:
        self._saved, manifest = saved, saved.manifest()
        self.settings = Settings.model_validate(manifest["settings"])
        self.metrics: dict[str, Any] = manifest["metrics"]
        self.mode = self.metrics["mode"]
        for cached in ("_current", "_history", "_predictor", "_everybody"):
            vars(self).pop(cached, None)

    def _latest(self) -> "Run":
        """Before writing outputs into the folder, since they must describe the run that is there."""
        adopt_old_outputs(self._folder)
        return Run(self._folder.path, self._device, self._workers, self._plugins) if self._superseded else self

    @property
    def _superseded(self) -> bool:
        return self._folder.manifest() != self._saved.manifest()

    @cached_property
    def _current(self) -> Snapshot:
        """The run with stages that this version can use. It is upgraded if need be."""
        with self._upgrading:
            if is_outdated(self._saved, self._plugins):
                in_place = not (self._folder.read_only or self._superseded)
                folder = self._folder if in_place else self._temporary_folder()
                machine = {"device": self._device, "workers": self._workers}
                self._open(upgrade(self._saved, folder, self._plugins, machine))
            return self._saved

    def _temporary_folder(self) -> RunFolder:
        """It goes when this object does."""
        path = Path(tempfile.mkdtemp(prefix="answercast-run-"))
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return RunFolder(path)

    @cached_property
    def _history(self) -> Timeline:
        return Timeline(stored_log(self._current), self.mode)

    @cached_property
    def _predictor(self) -> Predictor:
        saved, log = self._current, self._history.log
        with self._plugins.for_run(saved).active():
            maker = FeatureMaker.restore(saved.stage("tables"), self._history)
            predictor = load_predictor(saved, saved.manifest()["stages"], maker, self.settings, self._device)
        return replace(predictor, last_time=log.time[log.labelled].max())

    @cached_property
    def _everybody(self) -> Everybody | None:
        maker, history = self._predictor.maker, self._history
        summary = cache(lambda: maker.summarise(history)) if history.by_calendar and maker.can_summarise else None
        return Everybody(self._predictor.last_time, summary) if maker.of_scope("everybody") else None

    @property
    def _options(self) -> pd.Index:
        return self._history.log.catalog.options

    def _probabilities(self, joined: Joined, final_only: bool = False) -> dict[str, Probabilities]:
        log, rows = joined.timeline.log, joined.rows
        if self.mode == "fill" and joined.adds_rows and mostly_future(log, rows[~log.labelled[rows]]):
            raise future_error(joined.name)
        return self._predictor.predict(joined.timeline, rows, self._workers, joined.past, final_only)

    def _join(self, source: Source, columns: dict[str, Any], hide: bool, everybody: Everybody | None) -> Joined:
        given = {field: value for field, value in columns.items() if value is not None}
        joined = join_request(self._history, source, self._current.manifest()["schema"], given, hide, everybody)
        for note in joined.notes:
            logger.info(note)
        return joined
