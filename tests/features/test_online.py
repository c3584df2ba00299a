"""The online model, and the features that it gives by the calendar."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from answercast.data.timeline import Timeline
from answercast.features.driver import FeatureMaker
from answercast.features.online import COUNT, MEAN, OnlineModel, Stream, Term, fit_constants


def stream(correct, clock):
    return Stream(np.searchsorted(clock, clock), correct, clock, np.zeros(len(clock)), np.zeros(len(clock)))


def slow_filter(keys, settings, correct, clock):
    """One dictionary of (mean, variance, time) for all the terms, and tied rows read it together."""
    state, logits = {}, []

    def read(row):
        found = []
        for term, (prior, half_life, _) in enumerate(settings):
            mean, variance, then = state.get((term, keys[row, term]), (0, prior, clock[row]))
            kept = 1 / (1 + (clock[row] - then) / half_life)
            found.append((kept * mean, kept**2 * variance + (1 - kept**2) * prior))
        mean, variance = np.array(found).T
        return mean, variance, (1 + np.pi / 8 * variance.sum()) ** -0.5

    for now in np.unique(clock):
        tied = np.flatnonzero(clock == now)
        logits += [read(row)[0].sum() * read(row)[2] for row in tied]
        for row in tied[correct[tied] >= 0]:
            mean, variance, damping = read(row)
            p = expit(damping * mean.sum())
            for term, (prior, _, drift) in enumerate(settings):
                gain = damping * variance[term]
                narrowed = variance[term] - gain**2 * p * (1 - p)
                state[term, keys[row, term]] = (
                    mean[term] + gain * (correct[row] - p),
                    narrowed + drift * (prior - narrowed),
                    now,
                )
    return logits


@pytest.mark.parametrize("seed", range(3))
def test_the_filter_equals_a_slow_reference(seed):
    random, settings = np.random.default_rng(seed), [(0.8, np.inf, 0.01), (0.4, 5.0, 0.0)]
    keys, correct = random.integers(4, size=(80, 2)), random.integers(-1, 2, size=80)
    clock = np.sort(random.integers(40, size=80)).astype(float)
    terms = {str(place): Term(keys[:, place], *own) for place, own in enumerate(settings)}
    logits, statistics = OnlineModel(stream(correct, clock), terms, {}).run({})
    assert logits == pytest.approx(slow_filter(keys, settings, correct, clock), abs=1e-5)
    seen = (clock < clock[:, None]) & (correct >= 0) & (keys[:, 0] == keys[:, :1])
    assert (statistics[:, 0, COUNT] == seen.sum(axis=1)).all()


def test_the_constants_and_the_effects_are_recovered():
    random = np.random.default_rng(0)
    keys, covariate = random.integers(400, size=(20_000, 2)), random.normal(size=20_000)
    effects = random.normal(size=(2, 400)) * [[1.4], [0.1]]
    correct = random.random(20_000) < expit(effects[0, keys[:, 0]] + effects[1, keys[:, 1]] + 0.3 * covariate)
    terms = {"wide": Term(keys[:, 0], 0.5), "narrow": Term(keys[:, 1], 0.5)}
    model = OnlineModel(stream(correct, np.arange(20_000.0)), terms, {"x": covariate})
    constants = fit_constants([model])
    assert constants["wide.prior_variance"] == pytest.approx(1.96, rel=0.25)
    assert constants["narrow.prior_variance"] < 0.05
    assert constants["x.gain"] == pytest.approx(0.3, abs=0.05)
    assert np.corrcoef(model.run(constants)[1][-2000:, 0, MEAN], effects[0, keys[-2000:, 0]])[0, 1] > 0.93


@pytest.mark.parametrize("quantile", [0.3, 0.8])
def test_later_labels_reach_earlier_features_only_through_a_few_constants(simulated_log, quantile):
    log = simulated_log.take(simulated_log.labelled)
    later, fold = log.time >= np.quantile(log.time, quantile, method="lower"), np.zeros(len(log), np.int8)
    changed = replace(log, correct=np.where(later, 1 - log.correct, log.correct), option=(log.option + later) % 4)
    timelines = [Timeline(own, "forecast") for own in (log, changed)]
    first, second = (FeatureMaker.fit(timeline, fold, 1) for timeline in timelines)
    constants = [
        value for tables in (second.shared, *second.by_fold) for own in tables.values() for value in own.values()
    ]
    assert all(value.size == 1 for value in constants)
    assert len(constants) < 100
    second = replace(second, shared=first.shared)
    before, after = (
        maker.transform_all(own, fold, np.ones(len(log), bool), 1)
        for maker, own in zip((first, second), timelines, strict=True)
    )
    for ours, theirs in zip(before.arrays, after.arrays, strict=True):
        np.testing.assert_array_equal(ours[~later], theirs[~later])
    assert (before.base[later] != after.base[later]).mean() > 0.9
