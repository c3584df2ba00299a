"""Training a run again from its stored answers, on request or because other versions of the code made it."""

from typing import Any

from ..data.readers.schema import Schema
from ..errors import InputError
from ..files import is_ours
from . import saving
from .fitting import Fitting
from .job import code_versions
from .plugins import Plugins
from .runtime.messages import logger
from .settings import Settings
from .store.folder import FORMAT, RunFolder, Snapshot, fingerprint
from .store.migration import adopt_old_outputs


def refit(folder: RunFolder, plugins: Plugins, quiet: bool, options: dict[str, Any]) -> Snapshot:
    """Like a `fit` of the stored answers, with `options` over the settings that were given then."""
    options = {name: value for name, value in options.items() if value is not None}
    if fixed := options.keys() & {"mode", "columns", *Schema.model_fields}:
        raise InputError(f"A refit reads no file, so it cannot change {', '.join(sorted(fixed))}. Use `fit`.")
    with folder.writing():
        adopt_old_outputs(folder)
        if is_ours(submission := folder.path / saving.SUBMISSION):  # it has the template's layout
            options.setdefault("template", submission)
        saved = folder.snapshot()
        with Fitting.from_store(saved, folder, plugins.for_run(saved, others_too=True), quiet, options) as job:
            saving.check_template_fits(job)
            saving.check_outputs(job)
            results = job.compute()
        with job.screen.stage("saving"):
            saving.commit(job, results)
            saving.write_outputs(job, results)
        saving.announce(job, results)
        return folder.snapshot()


def is_outdated(saved: Snapshot, plugins: Plugins) -> bool:
    manifest = saved.manifest()
    if manifest["format"] < FORMAT:
        return True
    versions = code_versions(Settings.model_validate(manifest["settings"]), plugins.for_run(saved))
    return fingerprint(manifest["versions"]) != fingerprint(versions)


def upgrade(saved: Snapshot, folder: RunFolder, plugins: Plugins, options: dict[str, Any]) -> Snapshot:
    """Refit `saved` into `folder`, its own or an empty one, and keep the outputs and predictions that it has."""
    logger.warning(f"Upgrading {saved.path}: another version made its models, so they are trained again.")
    with folder.writing(wait=True):
        if folder.path == saved.path and not is_outdated(saved := folder.snapshot(), plugins):
            return saved  # another process upgraded it while we waited
        adopt_old_outputs(folder)
        predictions = saved.stage("predictions") if "predictions" in saved.manifest()["stages"] else None
        with Fitting.from_store(saved, folder, plugins.for_run(saved), False, options) as job:
            saving.commit(job, job.compute(), predictions)
        return folder.snapshot()
