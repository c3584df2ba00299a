"""Making a fit's results the folder's run, and writing its outputs in place of the last run's."""

import json
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..files import RECORDS, check_replaceable, claim, is_replaceable, remove_if_ours
from .fitting import Results
from .job import Job
from .reports.diagnosis import DIAGNOSIS_FILES
from .reports.outputs import leaderboard
from .reports.report import write_report
from .reports.submission import check_template, fill_template, write_submissions
from .reports.table_files import write_table
from .runtime.messages import logger
from .settings import OF_THIS_MACHINE
from .store.folder import Files
from .store.sources import dump_test_rows, stored_log
from .store.stages import dump_table

CONFIG, SUBMISSION = "config.toml", "submission.csv"
ALWAYS = ("metrics.json", "oof.parquet", "holdout.parquet", *DIAGNOSIS_FILES, "report.html")
OF_TEST_ROWS = ("predictions.csv", "test.parquet", "submission_task_1.zip")
OUTPUTS = (*ALWAYS, *OF_TEST_ROWS, "submission_task_2.zip", SUBMISSION)
"""They must not outlive the run that wrote them."""


def check_template_fits(job: Job) -> None:
    dataset, template = job.problem.dataset, job.settings.template
    if template and dataset.test_table is None:
        raise InputError("--template needs test rows to match its own to. Add a test.csv, or pass --test.")
    if template:
        check_template(Path(template), dataset.test_table, list(dataset.log.catalog.options))


def check_outputs(job: Job) -> None:
    """Refuse, before any training, if a file of the user's has the name of an output."""
    check_replaceable(job.folder.path / name for name in _output_names(job))


def _output_names(job: Job) -> list[str]:
    dataset, names = job.problem.dataset, [*ALWAYS, *[SUBMISSION] * bool(job.settings.template)]
    if dataset.test_table is not None:
        names += [*OF_TEST_ROWS, *["submission_task_2.zip"] * bool(len(dataset.log.catalog.options))]
    return names


def replaces_other_students(job: Job, allowed: bool) -> bool:
    """Whether most students of the folder's run are not in the new data. That is refused unless it is `allowed`."""
    folder = job.folder
    history = folder.manifest().get("stages", {}).get("history")
    if history in (None, f"history-{job.data_key}"):
        return False
    others, students = True, job.problem.timeline.log.catalog.students
    with suppress(InputError):  # the stored answers are damaged, so nobody can tell
        others = stored_log(folder.snapshot()).catalog.students.isin(students).mean() < 0.5
    if others and not allowed:
        raise InputError(
            f"{folder.path} holds a run of other students. Give --out another folder, or add --replace to delete that "
            "run with its diagnoses and tuning."
        )
    logger.info(f"{folder.path} holds a run of other data, which this one replaces when it is done.")
    return bool(others)


def remove_diagnoses(run: Path) -> None:
    """Those that `diagnose RUN FILE` wrote."""
    for folder in run.glob("diagnoses/*/"):
        for path in list(folder.iterdir()):
            remove_if_ours(path)
        for emptied in (folder / RECORDS, folder, folder.parent):
            with suppress(OSError):
                emptied.rmdir()


def commit(job: Job, results: Results, predictions: Files | None = None) -> None:
    """Replace the manifest: from then on the folder holds this run. `predictions` stand in for the results' own."""
    dataset = job.problem.dataset
    job.keep("holdout", dump_table(results.tables["holdout"]))
    if results.predictions is not None:
        job.keep("test", dump_test_rows(dataset))
        job.keep("predictions", predictions or dump_table(results.predictions))
    if job.plugins.estimators:
        job.keep("estimators", job.plugins.estimators)
    job.folder.write_manifest(
        {
            "stages": job.stages,
            "versions": job.versions,
            "plugins": job.plugins.describe(),
            "given": {name: value for name, value in job.given.as_given().items() if name not in OF_THIS_MACHINE},
            "settings": job.settings.model_dump(mode="json"),
            "schema": dataset.schema.model_dump(),
            "id_columns": dataset.id_columns,
            "metrics": results.metrics,
        }
    )
    job.folder.remove_unused_stages()


def write_outputs(job: Job, results: Results) -> None:
    """If we are stopped here, the same command writes them again."""
    folder, dataset, template = job.folder, job.problem.dataset, job.settings.template
    for name in set(OUTPUTS).difference(_output_names(job)):
        remove_if_ours(folder.path / name)
    if is_replaceable(folder.path / CONFIG):
        folder.write(CONFIG, job.settings.to_toml())
    else:  # editing it and fitting again is usual
        logger.info(f"{folder.path / CONFIG} has changes of yours, so it is left as it is.")
    folder.write("metrics.json", json.dumps(results.metrics, indent=1))
    for name, table in results.tables.items():
        write_table(table, folder.path / f"{name}.parquet")
    if results.predictions is not None:
        write_table(results.predictions, folder.path / "predictions.csv")
        write_submissions(results.predictions, dataset.id_columns, folder.path)
        if template:
            fill_template(Path(template), results.predictions, folder.path / SUBMISSION)
    results.diagnosis.write(folder.path)
    claim(folder.path / "report.html")
    write_report(folder, results.diagnosis, dataset.log)


def announce(job: Job, results: Results) -> None:
    held, path = job.problem.holdout.sum(), job.folder.path
    title = f"Scores on the sealed holdout ({held:,} answers, {job.settings.mode} mode)"
    job.screen.table(leaderboard(results.metrics), title)
    logger.info(f"\nThe run is in {path}. Open {path / 'report.html'} to see it.")
