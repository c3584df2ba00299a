import sys

import psutil
import pytest

from answercast.pipelines.runtime import memory

MB = 2**20
V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", str(2**63 - 4096))
V2 = ("memory.max", "memory.current", "inactive_file", "max")


@pytest.mark.parametrize(("line", "root", "names"), [("4:cpu,memory:/jobs/7", "memory", V1), ("0::/jobs/7", "", V2)])
@pytest.mark.parametrize("limited", ["", "jobs", "jobs/7"])
def test_a_limit_on_any_group_above_the_process_counts(tmp_path, monkeypatch, line, root, names, limited):
    limit, usage, cached, unlimited = names
    (tmp_path / "cgroup").write_text(f"{line}\n")
    for level in ("", "jobs", "jobs/7"):
        (group := tmp_path / root / level).mkdir(exist_ok=True)
        (group / limit).write_text(f"{100 * MB if level == limited else unlimited}\n")
        (group / usage).write_text(f"{90 * MB}\n")
        (group / "memory.stat").write_text(f"{cached} {30 * MB}\n")
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.free_memory() == 40 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce it")
def test_ulimit_counts():
    process = psutil.Process()
    soft, hard = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 200 * MB, hard))
    try:
        free = memory.free_memory()
    finally:
        process.rlimit(psutil.RLIMIT_AS, (soft, hard))
    assert 100 * MB < free < 220 * MB
