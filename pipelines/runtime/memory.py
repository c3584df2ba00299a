"""How much more memory this process may use. Under a limit, the machine's free memory says nothing of that."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def free_memory() -> int:
    return max(min([psutil.virtual_memory().available, *_left_by_ulimit(), *_left_by_cgroups()]), 0)


def _left_by_ulimit() -> Iterator[int]:
    """`ulimit -v` and `-d`, where the system enforces them."""
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _left_by_cgroups() -> Iterator[int]:
    """Every group above this process limits it. A container sees its own group at the root."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = PurePosixPath(name.lstrip("/"))
            for level in (group, *group.parents):
                if not controllers:  # version 2
                    yield from _left_in(CGROUPS / level, "memory.max", "memory.current", "")
                elif "memory" in controllers.split(","):
                    folder = CGROUPS / "memory" / level
                    yield from _left_in(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")


def _left_in(group: Path, limit: str, usage: str, prefix: str) -> Iterator[int]:
    """Nothing if the group has no limit. Cached files give way, so they do not count as used."""
    used = psutil.Process().memory_info().rss
    with suppress(OSError, ValueError):
        stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        cached = sum(int(stat.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
        used = int((group / usage).read_text()) - cached
    with suppress(OSError, ValueError):
        yield int((group / limit).read_text()) - used
