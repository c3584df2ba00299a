from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from answercast.data.log import UNKNOWN


@pytest.fixture(params=[(mode, seed) for mode in ("fill", "forecast") for seed in range(3)], ids=str)
def timeline(request, timeline_of, random_answers):
    mode, seed = request.param
    return timeline_of(random_answers(seed), mode)


def test_totals_are_sums_over_the_visible_rows(timeline, sees):
    values = np.random.default_rng(0).normal(size=(len(timeline), 2))
    keys = np.where(timeline.log.question % 5 == 0, UNKNOWN, timeline.log.question % 4)
    same = (keys[:, None] == keys) & (keys != UNKNOWN)
    assert timeline.totals(values) == pytest.approx(sees(timeline) @ values, abs=1e-5)
    assert timeline.totals(values, keys) == pytest.approx((sees(timeline) & same) @ values, abs=1e-5)


def test_totals_by_several_keys_give_a_sum_for_each(timeline, sees):
    concepts = timeline.log.catalog.question_concepts[timeline.log.question]
    found = timeline.totals(np.ones((len(timeline), 1)), concepts)[..., 0]
    for slot in range(concepts.shape[1]):
        shares = (concepts[:, slot, None, None] == concepts).any(axis=2)
        assert (found[:, slot] == (sees(timeline) & shares).sum(axis=1)).all()


def test_neighbours_are_the_nearest_visible_labelled_rows(timeline, sees):
    keys, rows = timeline.log.question % 2, np.arange(len(timeline))
    usable = sees(timeline) & timeline.log.labelled & (keys[:, None] == keys)
    before, after = timeline.before(2, keys), timeline.after(2, keys)
    for row in rows:
        assert list(before[row]) == [*rows[usable[row] & (rows < row)][::-1], UNKNOWN, UNKNOWN][:2]
        assert list(after[row]) == [*rows[usable[row] & (rows > row)], UNKNOWN, UNKNOWN][:2]


def test_find_gives_the_last_visible_row_on_a_question(timeline, sees):
    log = timeline.log
    wanted = (log.question + 1) % len(log.catalog.questions)
    matches = sees(timeline) & (wanted[:, None] == log.question)
    expected = [max(np.flatnonzero(row), default=UNKNOWN) for row in matches]
    assert list(timeline.find(wanted[:, None])[:, 0]) == expected


@pytest.mark.parametrize("size", [2, 6, 100])
def test_windows_cover_each_row_once_and_hold_its_nearest_history(timeline, sees, size):
    start, stop, low, high = timeline.windows(size)
    assert [row for pair in zip(start, stop, strict=True) for row in range(*pair)] == list(range(len(timeline)))
    assert (high - low).max() <= 2 * size
    usable = sees(timeline) & timeline.log.labelled
    for window in range(len(start)):
        history = set(timeline.known[low[window] : high[window]])
        for row in range(start[window], stop[window]):
            assert set(timeline.log.student[list(history)]) <= {timeline.log.student[row]}
            assert set(np.flatnonzero(usable[row, :row])[-(size // 2) :]) <= history


def test_a_forecast_knows_when_its_sitting_began_but_not_how_long_it_took(timeline_of):
    minutes = np.array([0, 2, 9, 100, 103, 104])
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, "min")
    frame = pd.DataFrame({"student": "a", "question": range(6), "time": times, "correct": [1, 0, 1, 1, 0, None]})
    moment = timeline_of(frame, "forecast").moment
    assert list((moment - moment[0]) / 60) == [0, 0, 0, 100, 100, 100]


@pytest.mark.parametrize("shift", [-2, -1, 1, 3])
def test_a_neighbour_is_so_many_visible_rows_away(timeline, sees, shift):
    timeline = replace(timeline, asked=~timeline.log.labelled & (timeline.log.question % 2 == 0))
    rows, visible = np.arange(len(timeline)), sees(timeline) & ~timeline.asked
    for row, found in enumerate(timeline.neighbour(shift)):
        side = rows[visible[row] & (rows > row)] if shift > 0 else rows[visible[row] & (rows < row)][::-1]
        assert found == [*side, *[UNKNOWN] * 3][abs(shift) - 1]


def test_everybodys_totals_are_over_all_students_visible_rows(timeline):
    log = timeline.log
    visible = (log.time < log.time[:, None]) & log.labelled if timeline.forecasts else ~np.eye(len(log), dtype=bool)
    found = timeline.everybody.totals(np.ones((len(log), 1)), log.question)[:, 0]
    assert (found == (visible & (log.question == log.question[:, None])).sum(axis=1)).all()
