"""Where tasks run: in this process, in its threads, in worker processes, or on a Ray cluster."""

import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, NamedTuple

import joblib
import psutil

from ...ensemble.folds import Task
from ...errors import InputError

Work = Callable[[Any, Any], Any]
"""A function of the shared data and one task."""


class Executor(NamedTuple):
    slots: int
    run: Callable[[Work, Iterable[Any]], Iterator[tuple[Any, Any]]]
    """Yields each task with its result, or with the error that it raised, as it finishes."""


@contextmanager
def local(shared: Any, workers: int, processes: bool, code: str = "") -> Iterator[Executor]:
    """Worker processes are fresh, do not import the caller's script, and map the arrays of `shared` from one copy.

    They serve a later call only if it has the same `code`, since they would keep an edited module as they imported it.
    """
    options: dict[str, Any] = {"backend": "threading"}
    if processes:
        # joblib replaces a worker that has grown, between tasks. That suits us, and is nothing to warn of.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        options = {"backend": "loky", "inner_max_num_threads": 1, "initializer": _exit_with}
        options["initargs"] = (os.getpid(), code)
    with joblib.parallel_config(**options):
        parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)

    def run(work: Work, tasks: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        tasks = list(tasks)
        try:
            for place, result in parallel(joblib.delayed(_attempt)(work, shared, *own) for own in enumerate(tasks)):
                yield tasks[place], result
        except BrokenProcessPool:
            raise InputError(
                "A worker process was killed, most likely for lack of memory. Finished work is kept: run the same "
                "command again, with fewer --workers if it happens again."
            ) from None

    with parallel:
        yield Executor(workers, run)


@contextmanager
def cluster(shared: Any, address: str, device: str) -> Iterator[Executor]:
    """`shared` goes to Ray's object store once. The task of a node that is lost runs again on another."""
    if address == "local":  # Ray would start a cluster that listens on every interface and reports usage
        raise InputError("--ray takes the address of a running cluster. To use this machine, leave it out.")
    try:
        import ray
    except ImportError:
        raise InputError('--ray needs the ray extra. In the answercast folder, run: pip install ".[ray]"') from None
    if not (connected := ray.is_initialized()):
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"--ray {address}: {error}") from None

    def run(work: Work, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        tasks = list(tasks)
        running = [
            attempt.options(num_gpus=gpus * task.uses_torch).remote(work, stored, place, task)
            for place, task in enumerate(tasks)
        ]
        while running:
            [done], running = ray.wait(running)
            try:
                place, result = ray.get(done)
                yield tasks[place], result
            except ray.exceptions.RayError as error:
                raise InputError(f"The Ray cluster could not run a task. Finished work is kept. {error}") from None

    try:
        resources, stored = ray.cluster_resources(), ray.put(shared)
        slots, gpus = max(int(resources.get("CPU", 0)), 1), 0.5 * (device != "cpu" and "GPU" in resources)
        attempt = ray.remote(max_retries=5)(_attempt)
        yield Executor(slots, run)
    finally:
        if not connected:
            ray.shutdown()


def _attempt(work: Work, shared: Any, place: int, task: Any) -> tuple[int, Any]:
    """The task does not travel back: a class that came by value would overwrite the caller's own."""
    try:
        return place, work(shared, task)
    except Exception as error:
        return place, error


def _exit_with(parent: int, code: str) -> None:
    """Leave Ctrl-C to the parent, and end this worker when the parent is gone, as after a SIGKILL."""

    def watch() -> None:
        while psutil.pid_exists(parent) and (os.getppid() == parent or psutil.WINDOWS):
            time.sleep(0.3)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
