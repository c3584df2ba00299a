"""The files in ../shared/cases, against the counts that stand beside them."""

import pandas as pd
import pytest

from answercast.data.readers.reading import read_dataset, read_rows
from answercast.data.readers.schema import Schema
from answercast.errors import InputError

REFUSED = {"omitted-coded-9.csv", "scantron-no-header.csv"}


def test_every_case_gives_its_counts_or_names_its_obstacle(shared):
    for case in pd.read_csv(shared / "cases" / "expected.csv").itertuples():
        path = shared / "cases" / case.file
        if case.file in REFUSED:
            with pytest.raises(InputError, match=case.refusal_may_name):
                read_dataset(path, Schema())
            continue
        data = read_dataset(path, Schema())
        catalog = data.log.catalog
        later = read_rows(path / "train.csv" if (path / "train.csv").exists() else path, data.schema, catalog)
        for log in (data.log, later.log):
            counts = len(set(log.student)), log.labelled.sum(), (log.correct == 1).sum()
            assert counts == (case.students, case.answers, case.right_answers), case.file
        assert pd.isna(case.questions) or len(catalog.questions) == case.questions, case.file
        assert later.log.catalog.questions.equals(catalog.questions), case.file
