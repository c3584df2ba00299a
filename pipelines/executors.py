"""Where tasks run: in this process, in its threads, or in worker processes."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import joblib
import psutil

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    work: Callable[[Shared, Task], Result], shared: Shared, tasks: list[Task], workers: int, threads: bool
) -> Iterator[tuple[Task, Result | Exception]]:
    """Yield each task with its result, or with the error that it raised, as it finishes.

    Workers are fresh processes that do not import the caller's script, and they map the arrays of `shared` from
    one copy in shared memory.
    """
    calls = (joblib.delayed(_attempt)(work, shared, task) for task in tasks)
    options: dict[str, Any] = {"backend": "threading"}
    if not threads:
        options = {"backend": "loky", "inner_max_num_threads": 1, "initializer": _exit_with, "initargs": (os.getpid(),)}
    with joblib.parallel_config(**options):
        parallel = joblib.Parallel(max(min(workers, len(tasks)), 1), return_as="generator_unordered", batch_size=1)
    yield from parallel(calls)


def _attempt(work: Callable[[Shared, Task], Result], shared: Shared, task: Task) -> tuple[Task, Result | Exception]:
    try:
        return task, work(shared, task)
    except Exception as error:
        return task, error


def _exit_with(parent: int) -> None:
    """End this worker when its parent is gone, as after a SIGKILL."""

    def watch(process: psutil.Process) -> None:
        while process.is_running() and os.getppid() == first_parent:
            time.sleep(0.3)
        os._exit(1)

    first_parent = os.getppid()
    threading.Thread(target=watch, args=(psutil.Process(parent),), daemon=True).start()
