"""The command line. Each command is a thin call into the Python API, which is imported only when it runs."""

import inspect
import io
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import answercast

from ..data.readers.schema import Schema
from .runtime.screen import Screen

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
Mode = Annotated[Literal["fill", "forecast"] | None, Option(help="Fill in missing answers, or forecast next ones.")]
Preset = Annotated[Literal["fast", "default", "best", "paper"] | None, Option(help="How much time to spend.")]
Models = Annotated[str | None, Option(help="The models to use, such as lightgbm,bst.")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda or mps.")]
Seed = Annotated[int | None, Option(help="Seeds the folds and the training, never the holdout.")]
Workers = Annotated[int | None, Option(help="How many cores to use. By default, all.")]
Test = Annotated[Path | None, Option(help="The rows to predict, if DATA does not hold them.")]
Ray = Annotated[str | None, Option(help="The address of a Ray cluster to train on.")]
Template = Annotated[Path | None, Option(help="Another competition's sample submission, filled in as submission.csv.")]


def with_column_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `**columns` into one option for each field of `Schema`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    for name, field in Schema.model_fields.items():
        option = Option(help=field.description, rich_help_panel="Columns and spellings")
        annotation = Annotated[field.annotation, option]  # type: ignore[name-defined]
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return command


@app.command()
def demo(out: RunOut = Path("runs/demo")) -> None:
    """Simulate a small challenge and fit it."""
    from ..data.simulate import simulate

    with tempfile.TemporaryDirectory() as folder:
        simulate(DEMO_ANSWERS, Path(folder))
        answercast.fit(folder, out)


@app.command()
@with_column_options
def fit(
    data: Data,
    out: RunOut,
    test: Test = None,
    mode: Mode = None,
    preset: Preset = None,
    models: Models = None,
    config: Config = None,
    time_limit: Annotated[float | None, Option(help="Seconds for the whole run.")] = None,
    device: Device = None,
    seed: Seed = None,
    workers: Workers = None,
    ray: Ray = None,
    template: Template = None,
    **columns: Any,
) -> None:
    """Train every model, stack them, and predict the test rows. Run again, it resumes."""
    answercast.fit(**_flat(locals()))


@app.command()
@with_column_options
def tune(
    data: Data,
    out: RunOut,
    trials: Annotated[int, Option(help="Trials for each model, those of earlier calls included.")] = 20,
    test: Test = None,
    mode: Mode = None,
    preset: Preset = None,
    models: Models = None,
    config: Config = None,
    time_limit: Annotated[float | None, Option(min=1, help="Seconds after which no model gets a new trial.")] = None,
    device: Device = None,
    seed: Seed = None,
    workers: Workers = None,
    ray: Ray = None,
    **columns: Any,
) -> None:
    """Search for better settings with Optuna, and write best.toml for `fit --config`. Run again, it resumes."""
    answercast.tune(**_flat(locals()))


@app.command()
@with_column_options
def study(
    data: Data,
    out: Annotated[Path, Option(help="The folder to write.")],
    labels: Annotated[Path | None, Option(help="The test rows with their outcomes. Without it, a holdout.")] = None,
    seeds: Annotated[int, Option(min=1)] = 3,
    models: Annotated[str | None, Option(help="Some of irt,mf,mirt,neuralcd.")] = None,
    workers: Workers = None,
    **columns: Any,
) -> None:
    """Rerun the EIRS paper's experiments: plain training, popularity sampling and EIRS."""
    answercast.study(**_flat(locals()))


def _flat(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name != "columns"} | arguments["columns"]


@app.command()
@with_column_options
def predict(
    run: RunPath, file: File, out: Annotated[Path, Option(help="The CSV file to write.")], **columns: Any
) -> None:
    """Predict each row of FILE. Its labelled rows count as history for the others."""
    from .reports.outputs import write_csv

    if out.exists() and file.exists() and out.samefile(file):
        raise answercast.InputError(f"--out would overwrite {file}. Give it another name.")
    predictions = answercast.load(run).predict(file, **columns)
    write_csv(predictions, out)
    Screen().say(f"Wrote {len(predictions):,} predictions to {out}.")


@app.command()
@with_column_options
def evaluate(run: RunPath, file: File, **columns: Any) -> None:
    """Score the run on a labelled file."""
    from ..ensemble.metrics import as_table

    loaded = answercast.load(run)
    Screen().table(as_table(loaded.evaluate(file, **columns)), f"Scores on {file} ({loaded.mode} mode)")


@app.command()
@with_column_options
def diagnose(
    run: RunPath,
    file: Annotated[Path | None, Argument(help="A table of answers, whose students alone are diagnosed.")] = None,
    out: Annotated[Path | None, Option(help="The folder to write. By default RUN, or RUN/diagnoses/FILE.")] = None,
    **columns: Any,
) -> None:
    """Write mastery.csv and questions.csv."""
    if out and (out / "questions.csv").exists() and not (out / "mastery.csv").exists():
        raise answercast.InputError(f"{out} has a questions.csv that is not a diagnosis. Give --out another folder.")
    diagnosis = answercast.load(run).diagnose(file, **columns)
    for path in diagnosis.write(out or (run / "diagnoses" / file.stem if file else run)):
        Screen().say(f"Wrote {path}.")


@app.command()
def report(run: RunPath) -> None:
    """Write report.html again."""
    Screen().say(f"Wrote {answercast.load(run).report()}.")


@app.command()
def submit(run: RunPath, template: Template = None) -> None:
    """Write and check the submission zips again."""
    for path in answercast.load(run).submit(template):
        Screen().say(f"Wrote {path}.")


@app.command()
def simulate(
    answers: Annotated[int, Option(help="Training answers. A quarter as many test rows come with them.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write a simulated challenge in the official Eedi layout."""
    from ..data.simulate import simulate

    simulate(answers, out, seed)
    Screen().say(f"Wrote {answers:,} answers to {out}.")


@app.command()
def download(
    name: Annotated[Literal["eedi"], Argument(help="The data set.")],
    out: Annotated[Path, Option(help="The folder to unpack into.")],
) -> None:
    """Download, check and unpack the official archives."""
    from ..data.datasets.download import download_eedi

    download_eedi(out)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the letters of a student's name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="answercast")
    except answercast.InputError as error:
        Screen(stderr=True).say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:  # a full disk, or a folder that cannot be written
        place = f"{error.filename}: " if error.filename else ""
        Screen(stderr=True).say(f"Error: {place}{error.strerror or error}. Fix that and run the same command again.")
        sys.exit(2)
