"""Answer logs and arrays as bytes, with no pickles.

A log is `log.json`, which lays out the fields of its dataclasses, with the catalog's arrays in safetensors and the
rows in Parquet shards. A new field of `Catalog` or `AnswerLog` is stored with no change here.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from .log import AnswerLog, Catalog

SHARD_ROWS = 1_000_000
SHARD_PREFIX = "answers-"


def dump_arrays(arrays: dict[str, np.ndarray]) -> bytes:
    return safetensors.numpy.save({name: np.require(array, requirements="C") for name, array in arrays.items()})


def load_arrays(data: bytes) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(data)


def dump_log(log: AnswerLog, shard_rows: int = SHARD_ROWS) -> dict[str, bytes]:
    """The same log gives the same bytes. Rows keep their order, so in timeline order a shard has whole students."""
    arrays: dict[str, np.ndarray] = {}
    columns: dict[str, np.ndarray] = {}
    layout = {
        "catalog": {f.name: _describe(getattr(log.catalog, f.name), f.name, arrays) for f in fields(log.catalog)},
        "rows": {f.name: _describe(getattr(log, f.name), f.name, columns) for f in fields(log) if f.name != "catalog"},
    }
    files = {"log.json": json.dumps(layout).encode(), "catalog.safetensors": dump_arrays(arrays)}
    for number, (start, stop) in enumerate(pairwise(_shard_bounds(log.student, shard_rows))):
        shard = pa.table({name: column[start:stop] for name, column in columns.items()})
        pq.write_table(shard, sink := pa.BufferOutputStream(), store_schema=False)
        files[f"{SHARD_PREFIX}{number:05}.parquet"] = sink.getvalue().to_pybytes()
    return files


def restore_log(files: Mapping[str, bytes]) -> AnswerLog:
    layout, arrays = json.loads(files["log.json"]), load_arrays(files["catalog.safetensors"])
    shards = [pq.read_table(pa.BufferReader(files[name])) for name in sorted(files) if name.startswith(SHARD_PREFIX)]
    columns = {name: np.concatenate([shard[name].to_numpy() for shard in shards]) for name in shards[0].column_names}
    catalog = Catalog(**{name: _rebuild(entry, arrays) for name, entry in layout["catalog"].items()})
    return AnswerLog(catalog, **{name: _rebuild(entry, columns) for name, entry in layout["rows"].items()})


def _shard_bounds(student: np.ndarray, rows: int) -> list[int]:
    """A shard ends where the student first changes at or after each multiple of `rows`."""
    changes = np.append(np.flatnonzero(student[1:] != student[:-1]) + 1, len(student))
    cuts = changes[np.searchsorted(changes, np.arange(rows, len(student), rows))]
    return [0, *np.union1d(cuts, [len(student)]).tolist()]


def _describe(value: Any, name: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """`value` as JSON. Its arrays go into `arrays`, under names that begin with `name`."""
    match value:
        case pd.Index():
            return {"index": value.tolist()}
        case np.ndarray() if value.dtype.kind in "OU":
            return {"text": value.tolist()}
        case np.ndarray():
            arrays[name] = value
            return {"array": name}
        case dict():
            return {"dict": {key: _describe(item, f"{name}.{key}", arrays) for key, item in value.items()}}
        case tuple():
            return {"tuple": value}
    return {"value": value.item() if isinstance(value, np.generic) else value}


def _rebuild(entry: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    match entry:
        case {"index": ids}:
            return pd.Index(ids, dtype="str")
        case {"text": texts}:
            return np.array(texts, object)
        case {"array": name}:
            return arrays[name]
        case {"dict": items}:
            return {key: _rebuild(item, arrays) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(items)
    return entry["value"]
