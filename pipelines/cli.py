"""The command line. Each command is a thin call into the Python API, which is imported only when it runs."""

import atexit
import gc
import inspect
import io
import sys
import tempfile
from collections.abc import Callable, Collection
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import typer
from typer import Argument, Option

import answercast

from ..data.readers.schema import Schema
from .runtime.messages import logger
from .runtime.screen import Screen
from .runtime.signals import exit_on_sigterm
from .settings import Settings

DEMO_ANSWERS = 20_000

app = typer.Typer(
    help="Predict whether a student answers a question correctly, and which option they pick.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, which hold students' data
)

Data = Annotated[Path, Argument(help="A table, a folder with train.csv, or a folder in the official Eedi layout.")]
RunPath = Annotated[Path, Argument(help="A folder made by `fit`.")]
File = Annotated[Path, Argument(help="A table of answers.")]
RunOut = Annotated[Path, Option(help="The run folder to write.")]
Config = Annotated[Path | None, Option(help="Settings in TOML, such as a run's config.toml.")]
Test = Annotated[Path | None, Option(help="The rows to predict, if DATA does not hold them.")]
Replace = Annotated[bool, Option("--replace", help="Delete a run of other students that --out holds.")]
Plugin = Annotated[list[Path] | None, Option(help="A Python file with your own families and models. It is executed.")]
Trust = Annotated[list[str] | None, Option(help="A type that the run's estimators may hold, beyond skops's own list.")]
TableOut = Annotated[Path, Option(help="The file to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.")]

SETTINGS = {name for name, field in Settings.model_fields.items() if field.description}
Command = Callable[..., None]


def with_options(settings: Collection[str] = (), columns: bool = True) -> Callable[[Command], Command]:
    """Turn a command's `**options` into one option for each of these fields of `Settings`, and for each of `Schema`.

    A field can name its option, as in `json_schema_extra={"flag": "--plugin"}`.
    """

    def decorate(command: Command) -> Command:
        own = {name: p for name, p in inspect.signature(command).parameters.items() if p.kind != p.VAR_KEYWORD}
        fields = [(name, field, "Settings") for name, field in Settings.model_fields.items() if name in settings]
        fields += [(name, field, "Columns and spellings") for name, field in Schema.model_fields.items() if columns]
        for name, field, panel in fields:
            flags = [str(field.json_schema_extra["flag"])] if isinstance(field.json_schema_extra, dict) else []
            option = Option(*flags, help=field.description, rich_help_panel=panel)
            annotation = Annotated[field.annotation | None, option]  # type: ignore[name-defined]
            own.setdefault(name, Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        command.__signature__ = inspect.Signature(list(own.values()))  # type: ignore[attr-defined]
        command.__annotations__ = {name: parameter.annotation for name, parameter in own.items()}
        return command

    return decorate


def _show_version(asked: bool) -> None:
    if asked:
        print(f"answercast {answercast.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: RunOut = Path("runs/demo"), replace: Replace = False) -> None:
    """Simulate a small challenge and fit it."""
    from ..data.simulate import simulate

    with tempfile.TemporaryDirectory() as folder:
        simulate(DEMO_ANSWERS, Path(folder))
        answercast.fit(folder, out, replace=replace)


@app.command()
@with_options(SETTINGS)
def fit(
    data: Data,
    out: RunOut,
    test: Test = None,
    config: Config = None,
    plugin: Plugin = None,
    replace: Replace = False,
    **options: Any,
) -> None:
    """Train every model, stack them, and predict the test rows. Run again, it resumes."""
    answercast.fit(data, out, test=test, config=config, plugins=plugin, replace=replace, **options)


@app.command()
@with_options(SETTINGS - {"template"})
def folds(
    data: Data, out: TableOut, test: Test = None, config: Config = None, plugin: Plugin = None, **options: Any
) -> None:
    """Write the folds and the holdout that `fit` will use with the same options."""
    from .reports.table_files import check_table_path, write_table

    check_table_path(out, writer="folds")
    table = answercast.folds(data, test=test, config=config, plugins=plugin, **options)
    write_table(table, out, writer="folds")
    logger.info(f"Wrote the folds of {len(table):,} rows to {out}.")


@app.command()
@with_options(SETTINGS - {"mode"}, columns=False)
def refit(run: RunPath, plugin: Plugin = None, trust: Trust = None, **options: Any) -> None:
    """Train again from the run's stored answers and settings."""
    answercast.load(run, plugins=plugin, trusted=trust).refit(**options)


@app.command()
@with_options(SETTINGS - {"template"})
def tune(
    data: Data,
    out: RunOut,
    trials: Annotated[int, Option(help="Trials for each model, those of earlier calls included.")] = 20,
    test: Test = None,
    config: Config = None,
    plugin: Plugin = None,
    time_limit: Annotated[float | None, Option(min=1, help="Seconds after which no model gets a new trial.")] = None,
    **options: Any,
) -> None:
    """Search for better settings with Optuna, and write best.toml for `fit --config`. Run again, it resumes."""
    answercast.tune(
        data, out, trials=trials, test=test, config=config, plugins=plugin, time_limit=time_limit, **options
    )


@app.command()
@with_options({"workers"})
def study(
    data: Data,
    out: Annotated[Path, Option(help="The folder to write.")],
    labels: Annotated[Path | None, Option(help="The test rows with their outcomes. Without it, a holdout.")] = None,
    seeds: Annotated[int, Option(min=1)] = 3,
    models: Annotated[str | None, Option(help="Some of irt,mf,mirt,neuralcd.")] = None,
    **options: Any,
) -> None:
    """Rerun the EIRS paper's experiments: plain training, popularity sampling and EIRS."""
    answercast.study(data, out, labels=labels, seeds=seeds, models=models, **options)


@app.command()
@with_options()
def predict(
    run: RunPath, file: File, out: TableOut, plugin: Plugin = None, trust: Trust = None, **columns: Any
) -> None:
    """Predict each row of FILE. Its labelled rows count as history for the others."""
    from .reports.table_files import check_table_path, write_table

    if out.exists() and file.exists() and out.samefile(file):
        raise answercast.InputError(f"--out would overwrite {file}. Give it another name.")
    check_table_path(out, writer="predict")
    predictions = answercast.load(run, plugins=plugin, trusted=trust).predict(file, **columns)
    write_table(predictions, out, writer="predict")
    logger.info(f"Wrote {len(predictions):,} predictions to {out}.")


@app.command()
@with_options()
def evaluate(
    run: RunPath,
    file: File,
    compare: Annotated[list[str] | None, Option(help="A column of your own probabilities of a right answer.")] = None,
    plugin: Plugin = None,
    trust: Trust = None,
    **columns: Any,
) -> None:
    """Score the run on a labelled file, beside the baselines."""
    from .reports.breakdown import screen_tables
    from .reports.outputs import ranked

    loaded, screen = answercast.load(run, plugins=plugin, trusted=trust), Screen()
    scores = loaded.evaluate(file, compare=compare, **columns)
    screen.table(ranked(scores, loaded.settings.metric), f"Scores on {file} ({loaded.mode} mode)")
    rivals = [name for name in scores if name not in loaded.metrics["holdout"]]
    for table, title in screen_tables(scores.breakdown, rivals):
        screen.table(table, title)


@app.command()
@with_options()
def diagnose(
    run: RunPath,
    file: Annotated[Path | None, Argument(help="A table of answers, whose students alone are diagnosed.")] = None,
    out: Annotated[Path | None, Option(help="The folder to write. By default RUN, or RUN/diagnoses/FILE.")] = None,
    plugin: Plugin = None,
    trust: Trust = None,
    **columns: Any,
) -> None:
    """Write mastery.csv, questions.csv, scores.csv and summary.csv."""
    diagnosis = answercast.load(run, plugins=plugin, trusted=trust).diagnose(file, **columns)
    for path in diagnosis.write(out or (run / "diagnoses" / file.stem if file else run)):
        logger.info(f"Wrote {path}.")


@app.command()
def report(run: RunPath, plugin: Plugin = None, trust: Trust = None) -> None:
    """Write report.html again."""
    logger.info(f"Wrote {answercast.load(run, plugins=plugin, trusted=trust).report()}.")


@app.command()
def submit(
    run: RunPath, template: Annotated[Path | None, Option(help="A sample submission to fill in.")] = None
) -> None:
    """Write and check the submission zips again."""
    for path in answercast.load(run).submit(template):
        logger.info(f"Wrote {path}.")


@app.command()
def simulate(
    answers: Annotated[int, Option(help="Training answers. A quarter as many test rows come with them.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    seed: Annotated[int, Option(min=0)] = 0,
    growing: Annotated[
        bool, Option("--growing", help="A school that keeps adding questions and students, as a plain table.")
    ] = False,
) -> None:
    """Write a simulated challenge in the official Eedi layout, or a growing school to forecast."""
    from ..data.simulate import simulate, simulate_growing_school

    (simulate_growing_school if growing else simulate)(answers, out, seed)
    logger.info(f"Wrote {answers:,} answers to {out}.")


@app.command()
def download(
    name: Annotated[Literal["eedi"], Argument(help="The data set.")],
    out: Annotated[Path, Option(help="The folder to unpack into.")],
) -> None:
    """Download, check and unpack the official archives."""
    from ..data.datasets.download import download_eedi

    download_eedi(out)


def main() -> None:
    # Importing the libraries makes a million objects that live on. Collecting among them costs a small fit a fifth.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a student's name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with exit_on_sigterm():
            app(prog_name="answercast")
    except answercast.InputError as error:
        _fail(str(error))
    except OSError as error:  # a full disk, or a folder that cannot be written
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}. Fix that and run the same command again.")
    except MemoryError:
        _fail("There is not enough memory. Finished work is kept: run the same command with fewer --workers.")


def _fail(message: str) -> NoReturn:
    logger.error(f"Error: {message}")
    sys.exit(2)
