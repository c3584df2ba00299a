"""Read JSON lines, or one JSON array, as records."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...errors import InputError

NESTED_ANSWERS = ("responses", "answers")


def read_json_records(path: Path) -> list[dict[str, Any]]:
    with pa.input_stream(path) as stream:
        content = stream.read().strip()
    records: list[dict[str, Any]] = []
    for number, line in enumerate([content] if content.endswith(b"]") else content.splitlines(), 1):
        try:
            parsed = json.loads(line) if line.strip() else []
        except ValueError as error:
            raise InputError(f"{path}, line {number:,} is not JSON ({error}). Write one object a line.") from error
        for record in parsed if isinstance(parsed, list) else [parsed]:
            if not isinstance(record, dict):
                raise InputError(f"{path}, line {number:,} holds something other than objects. Write one a line.")
            records.extend(_unnested(record))
    return records


def _unnested(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A record for each of the answers that this one holds, by question or as a list of objects."""
    for name in NESTED_ANSWERS:
        rest, answers = {key: value for key, value in record.items() if key != name}, record.get(name)
        if isinstance(answers, dict):
            return (rest | {"item_id": question, "response": answer} for question, answer in answers.items())
        if isinstance(answers, list) and answers and all(isinstance(answer, dict) for answer in answers):
            return (rest | answer for answer in answers)
    return iter([record])
