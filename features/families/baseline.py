"""The baseline that models start from and improve on: a linear blend of the families' strongest terms."""

import numpy as np
from scipy.special import log_softmax, softmax

from ...data.log import UNKNOWN
from ..arrays import Columns
from ..context import Context
from ..family import Family

RIDGE = 10.0


class Baseline(Family):
    """Its weights are saved by name, so a family may add or drop a term."""

    name = "base"

    def calibrate(self, sample: list[Context]) -> Columns:
        correct = np.concatenate([part.log.correct for part in sample])
        complete = {f"{own.name}.{name}" for own in sample[0].families.values() for name in own.complete_logit}
        weights = _fit_named([_outcome_terms(part) for part in sample], correct, "outcome", complete)
        if "shares" in sample[0].families:
            picked = np.concatenate([part.log.wrong_option for part in sample])
            weights |= _fit_named([_option_terms(part) for part in sample], picked, "option", complete)
        return weights

    def transform(self, context: Context) -> Columns:
        weights, wrong = context.tables[self.name], np.empty((len(context), 0))

        def blend(terms: Columns, task: str) -> np.ndarray:
            return np.asarray(sum(np.float32(weights[f"{task}.{name}"]) * values for name, values in terms.items()))

        if options := _option_terms(context):
            wrong = log_softmax(blend(options, "option"), axis=1)
        return {"logit": blend(_outcome_terms(context), "outcome"), "_wrong": wrong}


def _terms(context: Context) -> list[tuple[Family, str, np.ndarray]]:
    families = (family for family in context.families.values() if not isinstance(family, Baseline))
    return [(family, name, values) for family in families for name, values in context[family.name].items()]


def _outcome_terms(context: Context) -> Columns:
    found = {
        f"{own.name}.{name}": v for own, name, v in _terms(context) if v.ndim == 1 and own.has("in_baseline", name)
    }
    return {"intercept": np.ones(len(context), np.float32)} | {
        name: np.where(v == v, v, 0) for name, v in found.items()
    }


def _option_terms(context: Context) -> Columns:
    return {f"{own.name}.{name}": v for own, name, v in _terms(context) if v.ndim == 2 and not name.startswith("_")}


def _fit_named(parts: list[Columns], chosen: np.ndarray, task: str, complete: set[str]) -> Columns:
    terms = np.concatenate([np.stack(list(part.values()), axis=-1) for part in parts])[chosen != UNKNOWN]
    if terms.ndim == 2:  # the choice between a wrong answer, whose terms are 0, and a right one
        terms = np.stack([np.zeros_like(terms), terms], axis=1)
    weights = fit_conditional_logit(terms, chosen[chosen != UNKNOWN], np.isin([*parts[0]], [*complete]))
    return {f"{task}.{name}": np.array(weight) for name, weight in zip(parts[0], weights, strict=True)}


def fit_conditional_logit(terms: np.ndarray, chosen: np.ndarray, prior: np.ndarray | float = 0.0) -> np.ndarray:
    """The weights of a conditional logit over `terms` [rows, choices, terms], held near `prior`. Newton steps."""
    terms, rows = terms.astype(float), np.arange(len(terms))
    weights = np.zeros(terms.shape[2]) + prior

    def loss(weights: np.ndarray) -> float:
        return RIDGE * np.square(weights - prior).sum() / 2 - log_softmax(terms @ weights, axis=1)[rows, chosen].sum()

    for _ in range(12):
        shares = softmax(terms @ weights, axis=1)
        centred = terms - np.einsum("nc,nct->nt", shares, terms)[:, None]
        scaled = (centred * np.sqrt(shares)[..., None]).reshape(-1, len(weights))
        slope = centred[rows, chosen].sum(axis=0) - RIDGE * (weights - prior)
        step = np.linalg.solve(scaled.T @ scaled + RIDGE * np.eye(len(weights)), slope)
        current = loss(weights)
        while loss(weights + step) > current and abs(step).max() > 1e-3:
            step /= 2
        weights += step
        if abs(step).max() < 1e-2:
            break
    return weights
