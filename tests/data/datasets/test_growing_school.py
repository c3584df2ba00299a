import numpy as np
import pandas as pd
import pytest

from answercast.data.datasets.growing_school import draw_growing_school
from answercast.data.simulate import simulate, simulate_growing_school
from answercast.errors import InputError


@pytest.fixture(scope="module")
def rows():
    return draw_growing_school(100_000, np.random.default_rng(0))


def test_outcomes_are_drawn_from_the_true_probabilities(rows):
    bands = rows.groupby(pd.qcut(rows.p_true, 10))
    np.testing.assert_allclose(bands.correct.mean(), bands.p_true.mean(), atol=0.015)


def test_late_in_the_calendar_one_stretch_is_like_the_next(rows):
    counts = pd.DataFrame({"answers": 1, "right": rows.correct, "repeats": rows.duplicated(["student", "question"])})
    counts = counts.assign(students=~rows.duplicated("student"), questions=~rows.duplicated("question"))
    first, second = (counts[rows.time.dt.to_period("Q") == quarter].sum() for quarter in ("2023Q3", "2023Q4"))
    assert first.min() > 500
    np.testing.assert_allclose(first, second, rtol=0.12)


def test_a_repeated_question_is_forgotten_and_spacing_slows_that(rows):
    by_pair = rows.groupby(["student", "question"])
    rows = rows.assign(days=by_pair.time.diff().dt.total_seconds() / 86_400, was_right=by_pair.correct.shift() == 1)
    by_delay = rows.groupby(pd.cut(rows.days, [0, 1, 5, 20, np.inf])).p_true.mean()
    assert by_delay.is_monotonic_decreasing
    assert by_delay.iloc[-1] > rows.p_true[rows.days.isna()].mean()

    rows["days_before"] = rows.groupby(["student", "question"]).days.shift()
    tested = rows[rows.was_right & rows.days.between(5, 20)]
    assert tested.p_true[tested.days_before > 3].mean() > tested.p_true[tested.days_before < 1].mean()


def test_the_files_repeat_for_a_seed_and_keep_the_truth_from_a_fit(tmp_path):
    def written(seed):
        simulate_growing_school(1_001, tmp_path, seed)
        return pd.read_csv(tmp_path / "train.csv"), pd.read_csv(tmp_path / "later.csv")

    past, later = written(1)
    assert (len(past), len(later), "p_true" in past) == (1_001, 250, False)
    assert past.time.max() <= later.time.min()
    assert pd.read_parquet(tmp_path / "truth/answers.parquet").p_true.tail(250).tolist() == later.p_true.tolist()
    assert written(1)[0].equals(past)
    assert not written(2)[0].equals(past)
    with pytest.raises(InputError, match="another kind"):
        simulate(1_000, tmp_path)
