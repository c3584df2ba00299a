"""Which option is right, and what draws a student to each wrong one."""

import numpy as np

from ..data.log import UNKNOWN, AnswerLog
from ..data.timeline import Timeline
from .arrays import Columns, lookup, one_hot
from .difficulty import Rasch
from .factors import fit_loadings

RANK = 8
KEY_NEIGHBOURS = 8


def observed_keys(log: AnswerLog) -> np.ndarray:
    """The key that each row shows: as stated, or else the option of a right answer."""
    return np.where(log.key != UNKNOWN, log.key, np.where(log.correct == 1, log.option, UNKNOWN))


def _count(question: np.ndarray, option: np.ndarray, shape: tuple[int, int], weights: np.ndarray) -> np.ndarray:
    weights = weights * (option != UNKNOWN)
    return np.bincount(question * shape[1] + option.clip(0), weights, shape[0] * shape[1]).reshape(shape)


def fit_options(log: AnswerLog, rasch: Rasch) -> Columns:
    """Per question and option, from a labelled log: how often it is the key, and its pull on wrong answers."""
    shape = (len(log.catalog.questions), len(log.catalog.options))
    keys = _count(log.question, observed_keys(log), shape, np.ones(len(log)))
    wrong = log.take(log.wrong_option != UNKNOWN)
    picks = _count(wrong.question, wrong.option, shape, np.ones(len(wrong)))
    usual = (picks.sum(axis=0) + 1) / (picks.sum() + shape[1])
    usual_key = (keys.astype(bool).sum(axis=0) + 1) / (keys.astype(bool).sum() + shape[1])
    key = keys + 0.01 * usual_key * np.where(picks > 0, 0.05, 1)  # an option that was marked wrong is hardly the key
    key /= key.sum(axis=1, keepdims=True)
    share = picks + 3 * usual * (1.001 - key)
    share /= share.sum(axis=1, keepdims=True)

    expected = share.astype(np.float32)[wrong.question]
    residual = one_hot(wrong.option, shape[1]) - expected
    item = (wrong.question[:, None] * shape[1] + np.arange(shape[1], dtype=np.int32)).ravel()
    ability = rasch.ability[wrong.student]
    centre = np.bincount(wrong.question, ability, shape[0]) / (picks.sum(axis=1) + 1)
    lead = (ability - centre.astype(np.float32)[wrong.question])[:, None]
    trend = np.bincount(item, (residual * lead).ravel(), share.size)
    slope = trend / (np.bincount(item, (expected * lead**2).ravel(), share.size) + 8)
    students = np.repeat(wrong.student, shape[1])
    loadings = fit_loadings(students, item, residual.ravel(), expected.ravel(), share.size, RANK)
    return {
        "usual": usual,
        "usual_key": usual_key,
        "key": key,
        "share": share,
        "centre": centre,
        "slope": slope.reshape(shape),
        "loadings": loadings.reshape(*shape, RANK),
    }


def fit_key_changes(log: AnswerLog, fold: np.ndarray) -> Columns:
    """The keys seen over time, for the few questions that have had more than one."""
    key = observed_keys(log)
    shape = (len(log.catalog.questions), len(log.catalog.options))
    several = (_count(log.question, key, shape, np.ones(len(log))) > 0).sum(axis=1) > 1
    dated = ~np.isnan(log.time) & (log.catalog.clock == "time")
    rows = np.flatnonzero(several[log.question] & (key != UNKNOWN) & dated)
    rows = rows[np.lexsort((log.time[rows], log.question[rows]))]
    return {"question": log.question[rows], "time": log.time[rows], "key": key[rows], "fold": fold[rows]}


def key_chances(tables: Columns, changes: Columns, timeline: Timeline, fold: np.ndarray) -> np.ndarray:
    """P(option is the key) [rows, options], from other folds; where it has changed, from those nearest in time."""
    log = timeline.log
    chances = _of_question(tables, "key", "usual_key", log, fold)
    for question in np.intersect1d(log.question, changes["question"]):
        rows = np.flatnonzero(log.question == question)
        for own in np.unique(fold[rows]):
            asked, seen = rows[fold[rows] == own], (changes["question"] == question) & (changes["fold"] != own)
            running = np.cumsum(one_hot(np.append(UNKNOWN, changes["key"][seen]), chances.shape[1]), axis=0)
            place = np.searchsorted(changes["time"][seen], timeline.moment[asked])
            stop = place if timeline.forecasts else (place + KEY_NEIGHBOURS).clip(max=seen.sum())
            counts = running[stop] - running[(place - KEY_NEIGHBOURS).clip(0)] + 0.2 * chances[asked]
            chances[asked] = counts / counts.sum(axis=1, keepdims=True)
    return chances


def _of_question(tables: Columns, name: str, fallback: str, log: AnswerLog, fold: np.ndarray) -> np.ndarray:
    found = lookup(tables[name], log.question, np.nan, fold)
    return np.where(np.isnan(found), tables[fallback][fold], found)


def wrong_shares(tables: Columns, log: AnswerLog, fold: np.ndarray) -> np.ndarray:
    return _of_question(tables, "share", "usual", log, fold)


def wrong_picks(log: AnswerLog) -> np.ndarray:
    """One-hot [rows, options] for wrong answers, zero for the rest."""
    return one_hot(log.wrong_option, len(log.catalog.options))


def lift(picks: np.ndarray, share: np.ndarray, strength: float = 4.0) -> np.ndarray:
    """How much more than its usual `share` each option was picked, as a shrunken log ratio."""
    return np.log((picks + strength * share) / ((picks.sum(axis=1, keepdims=True) + strength) * share))


def option_columns(
    timeline: Timeline, tables: Columns, fold: np.ndarray, key: np.ndarray, pulls: Columns, topic: np.ndarray
) -> Columns:
    """What options say about a right answer: habits that favour the key, and whether the student's slips are those
    of strong students."""
    log = timeline.log
    share, picked = wrong_shares(tables, log, fold), wrong_picks(log)
    slope, expected = lookup(tables["slope"], log.question, fold=fold), share * picked.any(axis=1, keepdims=True)
    slips = np.column_stack([((picked - expected) * slope).sum(axis=1), (expected * slope**2).sum(axis=1)])
    columns: Columns = {name: (pulls[name] * key).sum(axis=1) for name in ("habit", "run") if name in pulls}
    for name, keys in {"slips": None, "topic_slips": topic}.items():
        lead, weight = timeline.totals(slips, keys).T
        columns[name] = lead / (weight + 1)
    return columns | {"concentration": (share**2).sum(axis=1)}


def option_pulls(
    timeline: Timeline, tables: Columns, fold: np.ndarray, key: np.ndarray, ability: np.ndarray
) -> Columns:
    """Signs [rows, options] that a wrong answer lands on each option. Each is on the scale of a log chance."""
    log = timeline.log
    share, picked = wrong_shares(tables, log, fold), wrong_picks(log)
    expected = share * picked.any(axis=1, keepdims=True)
    loadings = lookup(tables["loadings"], log.question, fold=fold)
    evidence = timeline.totals(np.einsum("no,nok->nk", picked - expected, loadings))
    taste = evidence / (1 + timeline.totals(np.einsum("no,nok->nk", expected, loadings**2)))
    lead = ability - lookup(tables["centre"], log.question, fold=fold)
    pulls = {
        "share": np.log(share),
        "not_key": np.log(1.001 - key),
        "ability": lookup(tables["slope"], log.question, fold=fold) * lead[:, None],
        "taste": np.einsum("nk,nok->no", taste, loadings),
        "habit": np.log((timeline.totals(picked) + 8) / (timeline.totals(expected) + 8)),
        "repeat": np.minimum(timeline.totals(picked, log.question), 1),
    }
    # Some students follow the crowd to the most tempting option, and some answer at random.
    typical = pulls["share"].clip(-3) - (share * pulls["share"].clip(-3)).sum(axis=1, keepdims=True)
    follows, spread = timeline.totals(np.column_stack([(picked * typical).sum(1), (expected * typical**2).sum(1)])).T
    pulls["follows"] = typical * (follows / (spread + 8))[:, None]
    if timeline.ordered:
        near = np.column_stack([timeline.before(2), timeline.after(2)])
        pulls["run"] = lookup(one_hot(log.option, share.shape[1]), near).sum(axis=1)
    return pulls
