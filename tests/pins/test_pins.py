"""Each family's columns and each model's output are pinned by version. Run this file to store new pins."""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from answercast.data.timeline import Timeline
from answercast.features.families.baseline import Baseline
from answercast.features.family import Column
from answercast.features.registry import FAMILIES
from answercast.features.table import Features
from answercast.models import REGISTRY, model_class
from answercast.models.base import Examples, Inputs, Outcomes, Runtime
from answercast.pipelines.store.folder import fingerprint
from answercast.testing.families import Subject
from answercast.testing.models import brief_settings
from answercast.testing.world import MODES, school, simulated_log

PINS = Path(__file__).with_name("pins.json")
KINDS = {kind.__name__: kind for kind in (*FAMILIES, Baseline)}
TOLERANCE = 0.01
"""Of a column's spread. Another CPU's rounding stays far below it."""


def summary(values):
    """The standard deviation, the share of NaN, the mean, and two projections that any row's change would move."""
    values = np.asarray(values, float).ravel()
    if not len(values):
        return [0.0] * 5
    known, steps = np.nan_to_num(values), np.arange(len(values))
    projections = [known @ np.sin(rate * steps**2) / np.sqrt(len(values)) for rate in (1, 2)]
    return [float(f"{own:.5g}") for own in (known.std(), np.isnan(values).mean(), known.mean(), *projections)]


def family_pin(kind):
    versions, output = {}, {}
    for mode in MODES:
        if kind().supports(school(mode).timeline):
            subject = Subject.of(school(mode), kind.name)
            versions |= {type(used).__name__: used.version for used in subject.maker.families.values()}
            for name, values in subject.before.items():
                flags = "".join(str(int(flag)) for flag in subject.family.describe(name)[1:])
                output[f"{mode}: {name} {flags}"] = summary(values)
    return versions, output


@cache
def invented_examples(mode):
    """Features from no family, so that neither a family's change nor its rounding moves a model."""
    log, random = simulated_log(), np.random.default_rng(0)
    log = log.take(log.student % 4 == 0)
    values = (random.integers(-16, 16, (len(log), 4)) / 8 + (log.correct == 1)[:, None] * [1, 0.5, 0, 0]).astype("f4")
    columns = [Column(f"invented.{place}", *(np.arange(4) == place).tolist()) for place in range(4)]
    key, base = np.eye(4, dtype="f4")[log.question % 4], values[:, 0] / 2
    inputs = Inputs(Timeline(log, mode), Features(columns, values, expit(base), base, log_softmax(-key, axis=1), key))
    held = log.student % 16 == 0
    return [Examples(own, Outcomes.of(own.timeline.log)) for own in map(inputs.take, (~held, held))]


def model_pin(name):
    kind, output = model_class(name), {}
    for mode in MODES[:2]:
        model, (train, valid) = kind(brief_settings(kind), Runtime()), invented_examples(mode)
        model.fit(train, valid)
        prediction = model.predict(valid.inputs, valid.outcomes.rows)
        output |= {f"{mode}: {part}": summary(values) for part, values in prediction._asdict().items()}
    return {name: kind.VERSION, "settings": fingerprint(brief_settings(kind).model_dump(mode="json"))}, output


def pin(name):
    """`version` has all that the output may change with."""
    versions, output = family_pin(KINDS[name]) if name in KINDS else model_pin(name)
    log = simulated_log()
    answers = fingerprint(*(own.tobytes() for own in (log.student, log.question, log.correct, log.option)))
    return {"version": versions | {"answers": answers}, "output": output}


def changes(old, new):
    """The outputs that came, went or moved."""
    old, new = old["output"], new["output"]
    moved = [key for key in old.keys() & new.keys() if not np.allclose(new[key], old[key], 1e-4, _allowed(old[key]))]
    return sorted([*old.keys() ^ new.keys(), *moved])


def _allowed(pinned):
    return TOLERANCE * pinned[0] + 1e-4


@pytest.mark.parametrize("name", [*KINDS, *REGISTRY])
def test_an_output_changes_only_with_its_version(name):
    old, new = json.loads(PINS.read_text()).get(name, {}), pin(name)
    assert new["version"] == old.get("version"), "Store the new pins: python tests/pins/test_pins.py"
    assert not changes(old, new), f"The output of {name} changed, so raise its version."


if __name__ == "__main__":
    stored = json.loads(PINS.read_text()) if PINS.exists() and "--force" not in sys.argv else {}
    pins = {name: pin(name) for name in (*KINDS, *REGISTRY)}
    same_version = [name for name in pins.keys() & stored.keys() if pins[name]["version"] == stored[name]["version"]]
    if unraised := sorted(name for name in same_version if changes(stored[name], pins[name])):
        sys.exit(f"Raise the version of {', '.join(unraised)}, or add --force if no release has had it.")
    pins |= {name: stored[name] for name in same_version}
    PINS.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(own)}' for name, own in pins.items()) + "\n}\n")
