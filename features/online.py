"""An online logistic model. The logit is a sum of Gaussian terms, and each answer updates its terms in turn.

A term has one effect for each key: for each question, say, or each pair of student and concept. The update is
assumed-density filtering with independent effects. A row reads the state before any row of its own moment is added.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit

from ..data.log import UNKNOWN
from .arrays import Columns, find_sorted, lookup

MEAN, VARIANCE, COUNT, RESIDUAL, RECENT, LAST, IDLE = range(7)
STATISTICS = ("mean", "variance", "count", "residual", "recent", "last", "idle")
"""Of an effect: its posterior; its answers' count, mean and recent residual and last outcome; the time since."""
WIDTH = len(STATISTICS)


class Term(NamedTuple):
    keys: np.ndarray  # int64 [rows] or [rows, slots]. UNKNOWN has no effect, and a row's slots share its weight
    prior_variance: float
    half_life: float = np.inf  # on the clock: after this long without an answer, an effect has faded by half
    drift: float = 0.0  # the share of the prior variance that returns after each answer


class Stream(NamedTuple):
    """Rows in the order in which they are learned from."""

    earlier: np.ndarray  # for each row, the end of the rows that it sees
    correct: np.ndarray
    clock: np.ndarray
    offset: np.ndarray  # a known part of the logit
    offset_variance: np.ndarray


class OnlineModel:
    """Some terms over a stream. `covariates` are added to the logit, each times a constant gain."""

    def __init__(self, stream: Stream, terms: dict[str, Term], covariates: Columns) -> None:
        self.stream = Stream(
            *(np.require(a, kind, "C") for a, kind in zip(stream, ["i8", "i1", "f8", "f4", "f4"], strict=True))
        )
        self.terms, self.covariates = terms, covariates
        slots, self.keys, size = [], {}, 0
        for name, term in terms.items():
            keys = term.keys.reshape(len(term.keys), -1)
            codes, self.keys[name] = pd.factorize(keys.ravel())
            slots.append(np.where(keys == UNKNOWN, UNKNOWN, codes.reshape(keys.shape) + size).astype(np.int32))
            size += len(self.keys[name])
        self.slots = np.ascontiguousarray(np.hstack(slots))
        self.bounds = np.cumsum([0, *(own.shape[1] for own in slots)])

    def defaults(self) -> dict[str, float]:
        """The constants that can be fitted, by name."""
        found = {f"{name}.gain": 0.0 for name in self.covariates}
        for name, term in self.terms.items():
            found |= {f"{name}.{k}": v for k, v in term._asdict().items() if k != "keys" and 0 < v < np.inf}
        return found

    def run(self, tables: dict, describe: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Each row's logit, and the STATISTICS [rows, terms, statistics] of its terms.

        `tables` holds the constants, and may hold the `summary` of earlier rows to go on from.
        """
        settings = np.array([
            [tables.get(f"{name}.{field}", getattr(term, field)) for field in Term._fields[1:]]
            for name, term in self.terms.items()
        ], float)  # fmt: skip
        gains = sum(np.float32(tables[f"{name}.gain"]) * values for name, values in self.covariates.items())
        stream = self.stream._replace(offset=(self.stream.offset + gains).astype(np.float32))
        statistics = np.zeros((len(self.slots) * describe, len(self.terms), WIDTH), np.float32)
        self.state = np.concatenate([self._first_state(tables, name) for name in self.terms])
        return _filter(stream, self.slots, self.bounds, settings, self.state, statistics), statistics

    def _first_state(self, tables: dict, name: str) -> np.ndarray:
        if f"{name}.keys" not in tables:
            return np.zeros((len(self.keys[name]), WIDTH))
        return lookup(tables[f"{name}.state"], find_sorted(tables[f"{name}.keys"], self.keys[name]))

    def summary(self) -> Columns:
        """Every effect's state after the last `run`."""
        states = np.split(self.state, np.cumsum([len(keys) for keys in self.keys.values()]))
        found: Columns = {}
        for (name, keys), state in zip(self.keys.items(), states, strict=False):
            order = np.argsort(keys)
            found |= {f"{name}.keys": keys[order], f"{name}.state": state[order]}
        return found

    def loss(self, constants: dict) -> float:
        """The summed log loss of forecasting each labelled row."""
        logit, correct = self.run(constants, describe=False)[0], self.stream.correct
        return float(
            np.log1p(np.exp(logit * (1 - 2 * correct).astype(np.float32))).sum(where=correct != UNKNOWN, dtype=float)
        )


def fit_constants(models: list[OnlineModel], sweeps: int = 2) -> Columns:
    """The constants that forecast the models' own rows best, one at a time. A weak prior settles a small log."""
    start = models[0].defaults()

    def constants(steps: np.ndarray) -> dict[str, float]:
        return {
            name: 0.15 * step if name.endswith("gain") else first * np.exp(step * (1 + name.endswith("half_life")))
            for (name, first), step in zip(start.items(), steps, strict=True)
        }

    steps = _descend(lambda at: sum(model.loss(constants(at)) for model in models) + at @ at / 4, len(start), sweeps)
    return {name: np.array(value) for name, value in constants(steps).items()}


def _descend(loss: Callable[[np.ndarray], float], size: int, sweeps: int) -> np.ndarray:
    """Coordinate descent from zero, each move to the bottom of a parabola through three points."""
    at = np.zeros(size)
    here = loss(at)
    for reach in 0.8 ** np.arange(1, sweeps + 1):
        for axis in np.eye(size) * reach:
            lower, upper = loss(at - axis), loss(at + axis)
            move = np.clip((lower - upper) / (2 * max(lower + upper - 2 * here, 1e-9)), -2.5, 2.5)
            here, best = min((here, 0), (lower, -1), (upper, 1), (loss(at + move * axis), move))
            at = at + best * axis
    return at


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One key for each pair of codes; UNKNOWN if either is. `second` may have slots."""
    first = first.astype(np.int64).reshape(-1, *[1] * (second.ndim - 1))
    return np.where((first == UNKNOWN) | (second == UNKNOWN), UNKNOWN, first << 32 | second)


@njit(cache=True, nogil=True, error_model="numpy")
def _filter(
    stream: Stream, slots: np.ndarray, bounds: np.ndarray, settings: np.ndarray, state: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """`state` [effects, WIDTH] is updated in place. There IDLE holds the time of the last answer."""
    earlier, correct, clock, offset, offset_variance = stream
    logits, added, read = np.empty(len(slots), np.float32), 0, UNKNOWN
    mean, variance, load = np.empty((3, slots.shape[1]))
    score = damping = 0.0
    for row in range(len(slots) + 1):
        while added < (earlier[row] if row < len(slots) else row):
            if correct[added] != UNKNOWN:
                if read != added:
                    score, spread = _read(slots, added, bounds, settings, state, clock[added], mean, variance, load)
                    score, damping = score + offset[added], _damping(spread + offset_variance[added])
                p = 1 / (1 + np.exp(-damping * score))
                for term in range(len(settings)):
                    for slot in range(bounds[term], bounds[term + 1]):
                        effect = slots[added, slot]
                        if effect == UNKNOWN:
                            continue
                        gain, residual = damping * load[slot] * variance[slot], correct[added] - p
                        narrowed = variance[slot] - gain * gain * p * (1 - p)
                        state[effect, MEAN] = mean[slot] + gain * residual
                        state[effect, VARIANCE] = narrowed + settings[term, 2] * (settings[term, 0] - narrowed)
                        state[effect, COUNT] += 1
                        state[effect, RESIDUAL] += residual
                        state[effect, RECENT] += 0.2 * (residual - state[effect, RECENT])
                        state[effect, LAST] = 2 * correct[added] - 1
                        state[effect, IDLE] = clock[added]
                read = UNKNOWN
            added += 1
        if row < len(slots):
            score, spread = _read(slots, row, bounds, settings, state, clock[row], mean, variance, load)
            score, damping, read = score + offset[row], _damping(spread + offset_variance[row]), row
            logits[row] = damping * score
            if len(out):
                _describe(slots, row, bounds, state, clock[row], mean, variance, load, out)
    return logits


@njit(inline="always")
def _damping(variance: float) -> float:
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


@njit(inline="always", error_model="numpy")
def _read(
    slots: np.ndarray,
    row: int,
    bounds: np.ndarray,
    settings: np.ndarray,
    state: np.ndarray,
    now: float,
    mean: np.ndarray,
    variance: np.ndarray,
    load: np.ndarray,
) -> tuple[float, float]:
    """Fill in each slot's faded posterior and its weight. Returns the mean and variance of their sum."""
    score = spread = 0.0
    for term in range(len(settings)):
        prior, half_life, used = settings[term, 0], settings[term, 1], 0
        for slot in range(bounds[term], bounds[term + 1]):
            used += slots[row, slot] != UNKNOWN
        weight = 1.0 if used < 2 else 1 / used
        for slot in range(bounds[term], bounds[term + 1]):
            effect = slots[row, slot]
            if effect == UNKNOWN:
                continue
            kept = 1.0 if state[effect, COUNT] else 0.0
            if half_life < np.inf and now > state[effect, IDLE]:
                kept *= half_life / (half_life + now - state[effect, IDLE])
            mean[slot], load[slot] = kept * state[effect, MEAN], weight
            variance[slot] = prior + kept * kept * (state[effect, VARIANCE] - prior)
            score += weight * mean[slot]
            spread += weight * weight * variance[slot]
    return score, spread


@njit(inline="always", error_model="numpy")
def _describe(
    slots: np.ndarray,
    row: int,
    bounds: np.ndarray,
    state: np.ndarray,
    now: float,
    mean: np.ndarray,
    variance: np.ndarray,
    load: np.ndarray,
    out: np.ndarray,
) -> None:
    for term in range(len(bounds) - 1):
        idle = np.inf
        for slot in range(bounds[term], bounds[term + 1]):
            effect, weight = slots[row, slot], load[slot]
            if effect == UNKNOWN:
                continue
            count = state[effect, COUNT]
            out[row, term, MEAN] += weight * mean[slot]
            out[row, term, VARIANCE] += weight * weight * variance[slot]
            out[row, term, COUNT] += weight * count
            out[row, term, RESIDUAL] += weight * state[effect, RESIDUAL] / (count + 2)
            out[row, term, RECENT] += weight * state[effect, RECENT]
            out[row, term, LAST] += weight * state[effect, LAST]
            if count:
                idle = min(idle, max(now - state[effect, IDLE], 0.0))
        out[row, term, IDLE] = idle if idle < np.inf else np.nan
