import io
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from answercast.data.readers.reading import read_dataset
from answercast.data.readers.schema import Schema
from answercast.data.storage import dump_log, restore_log


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({
        "student": rng.integers(40, size=900),
        "question": rng.integers(30, size=900),
        "correct": rng.integers(2, size=900),
        "time": 1.7e9 + rng.permutation(900) * 61,
        "group": rng.choice(["a", "b", None], 900),
        "confidence": rng.choice([25, 50, np.nan], 900),
    })  # fmt: skip
    log = read_dataset(table, Schema(), None).log
    return log.take(log.timeline_order())


def assert_same(left, right):
    assert type(left) is type(right)
    if isinstance(left, dict):
        assert list(left) == list(right)
        for key in left:
            assert_same(left[key], right[key])
    elif hasattr(left, "__dataclass_fields__"):
        for field in fields(left):
            assert_same(getattr(left, field.name), getattr(right, field.name))
    else:
        np.testing.assert_array_equal(left, right, strict=True)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(0)], ids=["sorted", "reversed", "empty"])
@pytest.mark.parametrize("shard_rows", [1, 100, 10_000])
def test_every_field_comes_back(log, rows, shard_rows):
    assert_same(restore_log(dump_log(log.take(rows), shard_rows)), log.take(rows))


def test_shards_hold_whole_students(log):
    shards = [
        pd.read_parquet(io.BytesIO(data)) for name, data in dump_log(log, 100).items() if name.endswith("parquet")
    ]
    assert len(shards) == 9
    assert sum(shard.student.nunique() for shard in shards) == 40


def test_the_same_log_gives_the_same_bytes(log):
    assert dump_log(restore_log(dump_log(log))) == dump_log(log) != dump_log(replace(log, correct=1 - log.correct))
