"""`fit`: from files to a finished run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..data.readers.formats import Source
from . import saving
from .fitting import Fitting
from .plugins import Plugins, PluginSources
from .run import Run
from .runtime.messages import command
from .store.journal import BEST, remove_tuning
from .store.migration import adopt_old_outputs


@command
def fit(
    data: Source | str,
    out: Path | str,
    *,
    test: Source | str | None = None,
    config: Path | str | None = None,
    plugins: PluginSources = None,
    estimators: Mapping[str, Any] | None = None,
    replace: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Run:
    """Learn from `data`, predict its test rows, and save the run in the folder `out`.

    `data` is a DataFrame, a table or a folder. `options` are those of the command line, with underscores.
    `plugins` are files or classes with families and models, and `estimators` are scikit-learn classifiers by name.
    Stages that `out` already holds for the same data and settings are reused. A different run in `out` stays
    usable until this one has finished, and is then replaced. For a run of other students, that needs `replace`.
    """
    with Fitting.from_files(data, test, out, config, Plugins.gather(plugins, estimators), quiet, options) as job:
        return _finish(job, config, replace)


def _finish(job: Fitting, config: Path | str | None, replace: bool) -> Run:
    folder = job.folder
    saving.check_template_fits(job)
    with folder.writing():
        other_students = saving.replaces_other_students(job, allowed=replace)
        adopt_old_outputs(folder)
        saving.check_outputs(job)
        results = job.compute()
        with job.screen.stage("saving"):
            if other_students:
                saving.remove_diagnoses(folder.path)
                if not config or Path(config).resolve() != (folder.path / BEST).resolve():
                    remove_tuning(folder.path)
            saving.commit(job, results)
            saving.write_outputs(job, results)
        run = Run(folder.path, workers=job.workers, plugins=job.plugins)
    saving.announce(job, results)
    return run
