import json

import pytest


@pytest.mark.parametrize(
    ("name", "options", "answers"),
    [
        ("assistments-raw.csv", [], 1548),
        ("datashop-student-step.txt", ["--concepts", "KC (Original)"], 230),
        ("exam-wide.csv", [], 600 * 32),
    ],
)
def test_real_exports_need_no_options(cli, shared, tmp_path, name, options, answers):
    assert cli("fit", shared / "data" / "formats" / name, "--out", tmp_path, "--preset", "fast", *options)[0] == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["data"]["answers"] == answers
