"""Which option is the key, and how wrong answers are shared among the others, from other students' answers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...data.log import UNKNOWN, AnswerLog, Catalog
from ..arrays import Columns, lookup, membership, one_hot, single, take_rows
from ..context import Context
from ..family import Family
from ..tallies import Tally

STRENGTH = 3.0
"""The shares on a question's concepts count as this many of its own wrong answers."""
OFFERED_ODDS = 20.0
"""That a question has an option which other questions have."""
KEY_NEIGHBOURS = 8


class Tallies(NamedTuple):
    """Counts [rows, options] from the answers that each row may see."""

    keys: np.ndarray  # answers that show the option to be the question's key
    picks: np.ndarray  # wrong answers to the question
    concept_picks: np.ndarray  # [rows, slots, options]: wrong answers on each of its concepts
    all_keys: np.ndarray
    all_picks: np.ndarray


class Shares(Family):
    name = "shares"
    needs = ("options", "folds")
    uses = reads_labels = ()
    complete_logit = ("share", "in_use")

    def fit(self, context: Context) -> Columns:
        log, size = context.log, len(context.log.catalog.questions)
        keys, picks = (_count(log, option, size) for option in (observed_keys(log), log.wrong_option))
        concepts = membership(log.catalog.question_concepts, len(log.catalog.concepts)).T > 0
        tables = {"keys": keys, "picks": picks, "concept_picks": concepts @ picks}
        tables |= {"all_keys": (keys > 0).sum(axis=0), "all_picks": picks.sum(axis=0)}
        return single(tables) | _key_changes(log, (keys > 0).sum(axis=1) > 1)

    def transform(self, context: Context) -> Columns:
        tables, log = context.tables[self.name], context.log
        place, asked = pd.factorize(log.question)
        keys, picks = lookup(tables["keys"], asked), lookup(tables["picks"], asked)
        concept_picks = lookup(tables["concept_picks"], log.catalog.question_concepts[asked])
        tallies = Tallies(keys, picks, concept_picks, tables["all_keys"], tables["all_picks"])
        columns = take_rows(_shares(log.catalog, asked, tallies), place)
        for question in np.intersect1d(asked, tables["changed_question"]):
            rows = np.flatnonzero(log.question == question)
            nearest = _nearest_keys(tables, question, context.timeline.moment[rows])
            columns["_key"][rows] = _normalised(nearest + 0.2 * columns["_key"][rows])
        return _with_own_keys(columns | {"not_key": np.log(1.001 - columns["_key"])}, log)


class OnlineShares(Family):
    name = "shares"
    needs = ("options", "calendar")
    scope = "everybody"
    uses = ()
    complete_logit = ("share", "in_use")

    def transform(self, context: Context) -> Columns:
        log, tables, (latest, tallies) = context.log, context.tables[self.name], self._tallies(context)
        sums = {name: tally.so_far(context, tables.get(name)) for name, tally in tallies.items()}
        # A key may change, so the latest answer that shows one decides.
        keys = one_hot(latest, len(log.catalog.options)) + 0.01 * np.minimum(sums.pop("keys"), 1)
        return _with_own_keys(_shares(log.catalog, log.question, Tallies(keys, **sums)), log)

    def summarise(self, context: Context) -> Columns:
        log, order = context.log, context.timeline.everybody.order
        key, latest = observed_keys(log), np.full(len(log.catalog.questions), UNKNOWN)
        shown = order[(key[order] != UNKNOWN) & log.labelled[order]]
        latest[log.question[shown]] = key[shown]
        return {"latest": latest} | {name: tally.summary(context) for name, tally in self._tallies(context)[1].items()}

    def _tallies(self, context: Context) -> tuple[np.ndarray, dict[str, Tally]]:
        """Also gives, for each row, the key that was last seen on its question."""
        log, picked, key = context.log, wrong_picks(context.log), observed_keys(context.log)
        shown = context.timeline.everybody.before(1, log.question, (key != UNKNOWN) & context.wanted)[:, 0]
        stored = lookup(context.tables[self.name].get("latest", key[:0]), log.question, UNKNOWN)
        latest, keys, same = (
            np.where(shown == UNKNOWN, stored, key[shown]),
            one_hot(key, picked.shape[1]),
            0 * log.question,
        )
        return latest, {
            "keys": Tally(keys, log.question),
            "picks": Tally(picked, log.question),
            "concept_picks": Tally(picked, context.concepts),
            "all_keys": Tally(keys * (latest == UNKNOWN)[:, None], same),
            "all_picks": Tally(picked, same),
        }


def _shares(catalog: Catalog, question: np.ndarray, tallies: Tallies) -> Columns:
    keys, picks, concept_picks, all_keys, all_picks = tallies
    used = (catalog.question_concepts[question] != UNKNOWN)[..., None]
    usual = np.broadcast_to(_normalised(all_picks + 1), picks.shape)
    by_concept = _normalised(concept_picks + 5 * usual[:, None])
    # An option that nobody picks on one of the question's concepts is most likely not on offer.
    offered = np.where(used, by_concept / usual[:, None], 1).min(axis=1).clip(max=0.5) * 2
    usual = _normalised(usual * offered)

    stated = one_hot(lookup(catalog.question_key, question, UNKNOWN), picks.shape[1])
    guess = _normalised((all_keys + 1) * offered) * np.where(picks > 0, 0.05, 1)  # a wrong pick is hardly the key
    key = _normalised(keys + stated * np.where(keys.any(axis=1, keepdims=True), 0.005, 1) + 0.003 * guess)
    share = _normalised(picks + STRENGTH * usual * (1.001 - key))
    # So is one that many wrong answers to the question itself have all passed over.
    odds = OFFERED_ODDS * (STRENGTH / (STRENGTH + picks.sum(axis=1, keepdims=True))) ** 2
    unpicked = (picks == 0) * (1 - key)
    return {
        "share": np.log(share),
        "not_key": np.log(1.001 - key),
        "offered": np.log(offered) * unpicked,
        "in_use": np.log(odds / (1 + odds)) * unpicked,
        "concentration": (share**2).sum(axis=1),
        "key_certainty": key.max(axis=1).round(1),
        "_share": share,
        "_key": key,
    }


def _with_own_keys(columns: Columns, log: AnswerLog) -> Columns:
    """Where a row states another key than the known one, the two options change places."""
    known, is_sure = columns["_key"].argmax(axis=1), columns["_key"].max(axis=1) > 0.9
    rows = np.flatnonzero((log.key != UNKNOWN) & (log.key != known) & is_sure)[:, None]
    pair = np.column_stack([known[rows], log.key[rows]])
    for values in (values for values in columns.values() if values.ndim == 2):
        values[rows, pair] = values[rows, pair[:, ::-1]]
    return columns


def _normalised(counts: np.ndarray) -> np.ndarray:
    return (counts / counts.sum(axis=-1, keepdims=True)).astype(np.float32)


def _count(log: AnswerLog, option: np.ndarray, questions: int) -> np.ndarray:
    options = len(log.catalog.options)
    cells = log.question * options + option.clip(0)
    return np.bincount(cells, option != UNKNOWN, questions * options).reshape(questions, options)


def _key_changes(log: AnswerLog, has_changed: np.ndarray) -> Columns:
    """The keys seen over time, for the few questions that have had more than one."""
    key, dated = observed_keys(log), ~np.isnan(log.time) & (log.catalog.clock == "time")
    rows = np.flatnonzero(has_changed[log.question] & (key != UNKNOWN) & dated)
    rows = rows[np.lexsort((log.time[rows], log.question[rows]))]
    return {"changed_question": log.question[rows], "changed_time": log.time[rows], "changed_key": key[rows]}


def _nearest_keys(tables: Columns, question: int, times: np.ndarray) -> np.ndarray:
    """Counts [times, options] of the keys that were seen nearest in time."""
    seen = tables["changed_question"] == question
    running = np.cumsum(one_hot(np.append(UNKNOWN, tables["changed_key"][seen]), tables["keys"].shape[1]), axis=0)
    place = np.searchsorted(tables["changed_time"][seen], times)
    return running[(place + KEY_NEIGHBOURS).clip(max=seen.sum())] - running[(place - KEY_NEIGHBOURS).clip(0)]


def observed_keys(log: AnswerLog) -> np.ndarray:
    """The key that each row shows: as stated, or else the option of a right answer."""
    return np.where(log.key != UNKNOWN, log.key, np.where(log.correct == 1, log.option, UNKNOWN))


def wrong_picks(log: AnswerLog) -> np.ndarray:
    """One-hot [rows, options] for wrong answers, zero for the rest."""
    return one_hot(log.wrong_option, len(log.catalog.options))


def lift(picks: np.ndarray, share: np.ndarray, strength: float = 4.0) -> np.ndarray:
    """How much more than its usual `share` each option was picked, as a shrunken log ratio."""
    return np.log((picks + strength * share) / ((picks.sum(axis=1, keepdims=True) + strength) * share))
