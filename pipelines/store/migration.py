"""Reading a run of format 1, as far as a refit needs: its answers, its test rows, and which files are its outputs."""

import json
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import tomli_w

from ...data.log import AnswerLog, Catalog
from ...data.profile import profiled
from ...data.readers.later import read_rows
from ...data.readers.schema import Schema
from ...data.storage import load_arrays
from ...errors import InputError
from ...files import RECORDS, adopt
from .folder import Files, RunFolder
from .journal import BEST, HISTORY, JOURNAL
from .stages import restore_table

MASTERY_COLUMNS = ["student", "concept", "mastery", "low", "high", "answers"]


def restore_old_log(files: Files) -> AnswerLog:
    text, arrays = json.loads(files["catalog.json"]), load_arrays(files["log.safetensors"])
    traits, categories, numbers = (
        {name: arrays.pop(f"{kind}.{name}") for name in text[kind]} for kind in ("traits", "categories", "numbers")
    )
    known: dict[str, Any] = {
        **{name: pd.Index(text[name], dtype="str") for name in ("students", "questions", "concepts", "options")},
        **{name: arrays.pop(name) for name in ("question_concepts", "concept_level", "birth")},
        **{name: text[name] for name in ("clock", "concept_names")},
    }
    values = {name: pd.Index(ids, dtype="str") for name, ids in text["values"].items()}
    rows: dict[str, Any] = arrays | {"categories": categories, "numbers": numbers}
    return profiled(AnswerLog(Catalog(**known, traits=traits, values=values), **rows))


def old_test_rows(log: AnswerLog, predictions: pd.DataFrame, schema: Schema) -> tuple[pd.DataFrame, np.ndarray]:
    """The test table, and each of its rows' position in the log, which format 1 did not keep."""
    table = predictions.iloc[:, : predictions.columns.get_loc("p_correct")]
    file, unlabelled = read_rows(table, schema, log.catalog), np.flatnonzero(~log.labelled)
    stored = _attempts(log.take(unlabelled)).assign(position=unlabelled).sort_values("attempt")
    asked = _attempts(file.log.take(file.rows)).reset_index().sort_values("attempt")
    found = pd.merge_asof(asked, stored, on="attempt", by=["student", "question"]).sort_values("index").position
    if found.isna().any():
        raise InputError("The test rows of this run are not among its stored answers. Fit it again from your files.")
    return table, found.to_numpy(int)


def _attempts(log: AnswerLog) -> pd.DataFrame:
    """Each row's student, question, and rank in time among the rows of that pair."""
    rows = pd.DataFrame({"student": log.student, "question": log.question, "time": log.time, "id": log.answer_id})
    rows["attempt"] = rows.groupby(["time", "id"], dropna=False).ngroup()
    return rows[["student", "question"]].assign(attempt=rows.groupby(["student", "question"]).attempt.rank("dense"))


def adopt_old_outputs(folder: RunFolder) -> None:
    """Format 1 kept no record of its outputs, so recognise them by their content, and record them now."""
    manifest = folder.manifest()
    if manifest["format"] > 1 or (done := folder.path / RECORDS / "adopted").exists():
        return
    for pattern, recognise in _output_tests(folder, manifest).items():
        for path in folder.path.glob(pattern):
            recognised = False
            with suppress(ValueError, KeyError, BadZipFile):
                recognised = path.is_file() and recognise(path)
            if recognised:
                adopt(path)
    done.parent.mkdir(exist_ok=True)
    done.touch()


def _output_tests(folder: RunFolder, manifest: dict[str, Any]) -> dict[str, Callable[[Path], bool]]:
    def stored(name: str) -> pd.DataFrame:
        return restore_table(folder.read_stage(manifest["stages"][name]))

    def header(path: Path) -> list[str]:
        return list(pd.read_csv(path, nrows=0))

    def is_predictions(path: Path) -> bool:
        table, probabilities = stored("predictions"), pd.read_csv(path, usecols=["p_correct"]).p_correct.astype(float)
        return len(header(path)) == table.shape[1] and np.allclose(probabilities, table.p_correct, rtol=0, atol=1e-9)

    def is_submission(path: Path) -> bool:
        with ZipFile(path) as archive:
            return [(own.filename, own.date_time[0]) for own in archive.infolist()] == [(f"{path.stem}.csv", 1980)]

    def is_filled_template(path: Path) -> bool:
        template = manifest["settings"]["template"]
        return bool(template) and Path(template).resolve() != path.resolve()

    def is_every_model(path: Path) -> bool:
        return any(f"{name}.p_correct" in pq.read_schema(path).names for name in manifest["stages"]["models"])

    def is_untouched_toml(path: Path) -> bool:
        return tomli_w.dumps(tomllib.loads(text := path.read_text("utf-8"))) == text

    def is_mastery(path: Path) -> bool:
        return header(path) == MASTERY_COLUMNS

    def is_questions(path: Path) -> bool:
        return header(path) == list(stored("diagnosis"))

    tuned = (folder.path / JOURNAL).exists()
    return {
        "predictions.csv": is_predictions,
        "submission_task_[12].zip": is_submission,
        "submission.csv": is_filled_template,
        **{f"{name}.parquet": is_every_model for name in ("oof", "holdout", "test")},
        **{f"{place}mastery.csv": is_mastery for place in ("", "diagnoses/*/")},
        **{f"{place}questions.csv": is_questions for place in ("", "diagnoses/*/")},
        "report.html": lambda path: b"<title>answercast: " in path.read_bytes(),
        "metrics.json": lambda path: path.read_text("utf-8") == json.dumps(manifest["metrics"], indent=1),
        "config.toml": is_untouched_toml,
        BEST: lambda path: tuned and is_untouched_toml(path),
        HISTORY: lambda path: tuned,
    }
