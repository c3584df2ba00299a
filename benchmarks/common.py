"""What the benchmarks share. They print Markdown tables, for the docs."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
ANSWERCAST = Path(sys.executable).with_name("answercast")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def measure(*command):
    """Run a command, sampling it and its workers. Memory that they share is counted once."""
    began, cpu, peak = time.perf_counter(), {}, 0
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            used = [member.memory_info() for member in family]
        except psutil.Error:
            continue
        shared = [getattr(own, "shared", 0) for own in used]
        peak = max(peak, sum(own.rss for own in used) - sum(shared) + max(shared))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{command} failed")
    return Cost(time.perf_counter() - began, sum(cpu.values()), peak / 1e9)


def print_table(rows):
    """`rows` are dicts. Floats get four decimals."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    for line in lines:
        print("| " + " | ".join(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in line) + " |")
    print(flush=True)
