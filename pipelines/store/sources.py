"""What a run is made from, which is all that a refit needs: its answers, its test rows, and the settings given."""

from typing import Any

import numpy as np

from ...data.log import AnswerLog
from ...data.readers.reading import Dataset
from ...data.readers.schema import Schema
from ...data.storage import dump_arrays, load_arrays, restore_log
from ...errors import InputError
from ..runtime.messages import logger
from ..settings import OF_THIS_MACHINE, Settings
from .folder import Files, Snapshot
from .migration import old_test_rows, restore_old_log
from .old_settings import given_settings
from .stages import dump_table, restore_table


def dump_test_rows(dataset: Dataset) -> Files:
    return dump_table(dataset.test_table) | {"rows.safetensors": dump_arrays({"position": dataset.test_rows})}


def stored_log(saved: Snapshot) -> AnswerLog:
    """In timeline order."""
    return (restore_old_log if saved.manifest()["format"] == 1 else restore_log)(saved.stage("history"))


def stored_dataset(saved: Snapshot) -> Dataset:
    manifest, log = saved.manifest(), stored_log(saved)
    schema, table, rows = Schema.model_validate(manifest["schema"]), None, np.empty(0, int)
    if "test" in manifest["stages"]:
        files = saved.stage("test")
        table, rows = restore_table(files), load_arrays(files["rows.safetensors"])["position"]
    elif "predictions" in manifest["stages"]:
        table, rows = old_test_rows(log, restore_table(saved.stage("predictions")), schema)
    return Dataset(log, rows, table, schema, [], manifest["id_columns"])


def stored_settings(saved: Snapshot) -> dict[str, Any]:
    """What the user gave, less any setting of a model that this version no longer takes."""
    manifest = saved.manifest()
    given = given_settings(manifest) if manifest["format"] == 1 else manifest["given"]
    given = {name: value for name, value in given.items() if name not in OF_THIS_MACHINE}
    model = {
        name: {key: value for key, value in own.items() if _still_valid(name, {key: value})}
        for name, own in given.get("model", {}).items()
    }
    return given | {"model": {name: own for name, own in model.items() if own}}


def _still_valid(model: str, setting: dict[str, Any]) -> bool:
    try:
        Settings.model_validate({"model": {model: setting}}).of_model(model)
    except InputError as error:
        logger.warning(f"A saved setting is dropped. {error}")
        return False
    return True
