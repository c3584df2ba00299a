"""Answer logs and arrays as bytes, with no pickles."""

import json

import numpy as np
import pandas as pd
import safetensors.numpy

from .log import AnswerLog, Catalog

INDEXES = ("students", "questions", "concepts", "options")


def dump_arrays(arrays: dict[str, np.ndarray]) -> bytes:
    return safetensors.numpy.save({name: np.require(array, requirements="C") for name, array in arrays.items()})


def load_arrays(data: bytes) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(data)


def dump_log(log: AnswerLog) -> dict[str, bytes]:
    catalog = log.catalog
    text = {name: getattr(catalog, name).tolist() for name in INDEXES} | {
        "clock": catalog.clock,
        "values": {name: index.tolist() for name, index in catalog.values.items()},
        "concept_names": catalog.concept_names,
    }
    arrays = {name: value for name, value in (vars(log) | vars(catalog)).items() if isinstance(value, np.ndarray)}
    for kind, group in {"categories": log.categories, "numbers": log.numbers, "traits": catalog.traits}.items():
        text[kind] = list(group)
        arrays |= {f"{kind}.{name}": array for name, array in group.items()}
    return {"catalog.json": json.dumps(text).encode(), "log.safetensors": dump_arrays(arrays)}


def restore_log(files: dict[str, bytes]) -> AnswerLog:
    text, arrays = json.loads(files["catalog.json"]), load_arrays(files["log.safetensors"])

    def group(kind: str) -> dict[str, np.ndarray]:
        return {name: arrays.pop(f"{kind}.{name}") for name in text[kind]}

    catalog = Catalog(
        **{name: pd.Index(text[name], dtype="str") for name in INDEXES},
        question_concepts=arrays.pop("question_concepts"),
        concept_level=arrays.pop("concept_level"),
        birth=arrays.pop("birth"),
        question_key=arrays.pop("question_key", np.empty(0, np.int8)),
        clock=text["clock"],
        traits=group("traits"),
        values={name: pd.Index(ids, dtype="str") for name, ids in text["values"].items()},
        concept_names=text["concept_names"],
    )
    categories, numbers = group("categories"), group("numbers")
    return AnswerLog(catalog, **arrays, categories=categories, numbers=numbers)
