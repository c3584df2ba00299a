import numpy as np
import pandas as pd
from scipy.special import expit

from answercast.models.diagnosis.questions import analyse_items


def exam(random, students=30):
    """25 questions whose true key is option 0. Each wrong option has a pull and a trend of its own."""
    ability = random.normal(size=(students, 1))
    knows = expit(1.2 * random.lognormal(0, 0.3, 25) * (ability - random.normal(size=25)))
    pull = random.normal(0, 0.7, (25, 3)) + random.normal(0, 0.25, (25, 3)) * ability[..., None]
    wrong = 1 + (pull + random.gumbel(size=pull.shape)).argmax(axis=2)
    option = np.where(random.random(knows.shape) < knows + (1 - knows) * random.beta(6, 24, 25), 0, wrong)
    student, question = np.indices(option.shape).reshape(2, -1)
    return pd.DataFrame({"student": student, "question": question, "option": option.ravel(), "key": 0})


def test_in_classes_of_30_most_wrong_keys_are_found_and_few_sound_ones_flagged(timeline_of):
    random, tables = np.random.default_rng(0), []
    for _ in range(60):
        frame = exam(random)
        frame.loc[frame.question < 2, "key"] = 1
        tables.append(analyse_items(timeline_of(frame).log).table)
    table = pd.concat(tables)
    miskeyed, sound = table[table.index < 2], table[table.index >= 2]
    assert miskeyed.key_looks_wrong.mean() > 0.8
    assert (miskeyed.likely_key.dropna() == "0").mean() > 0.85
    assert (sound.key_looks_wrong | sound.strong_fail_more).mean() < 0.02


def test_a_key_that_nobody_chose_is_flagged(timeline_of):
    frame = exam(np.random.default_rng(0))
    frame.loc[frame.question == 0, ["option", "key"]] = 2, 1
    table = analyse_items(timeline_of(frame).log).table
    assert table.loc[0, ["key", "key_looks_wrong", "likely_key"]].tolist() == ["1", True, "2"]


def test_a_few_students_flag_nothing_however_often_they_answer(timeline_of):
    frame = exam(np.random.default_rng(0))
    ranked = (frame.option == 0).groupby(frame.student).sum().sort_values().index
    rows = [(student, 25, option, 0) for student, option in zip(ranked[[0, -2, -1]], [0, 2, 2], strict=True)] * 8
    frame = pd.concat([frame, pd.DataFrame(rows, columns=frame.columns)], ignore_index=True)
    table = analyse_items(timeline_of(frame.assign(order=frame.index)).log).table
    assert table.loc[25, ["answers", "students", "key_looks_wrong", "strong_fail_more"]].tolist() == [
        24,
        3,
        False,
        False,
    ]


def test_a_sparse_real_log_has_few_flags(shared, timeline_of):
    table = analyse_items(timeline_of(shared / "data/ednet-calendar").log).table
    assert (table.key_looks_wrong | table.strong_fail_more).mean() < 0.002


def test_the_case_of_an_easy_question_with_a_wrong_key(shared, timeline_of):
    table = analyse_items(timeline_of(shared / "cases/wrong-key-easy-question.csv").log).table
    assert table.set_index("question").likely_key.dropna().to_dict() == {"Q3": "C"}
