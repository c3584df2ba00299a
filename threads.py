"""Running numpy, numba and model code side by side in threads."""

import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds, which one student's forecast would feel


class _SingleThreadedBlas:
    """The limit is the whole process's, so among overlapping callers the first sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(_libraries().select(user_api="blas").limit(limits=1))
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.close()


_single_threaded_blas = _SingleThreadedBlas()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`work` on each item, in order. BLAS gets one thread meanwhile: ours already fill the cores."""
    items = list(items)
    with _single_threaded_blas:
        if threads == 1 or len(items) == 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, items))


def lightgbm_threads(wanted: int) -> int:
    """On macOS, LightGBM and torch each bring an OpenMP runtime, and crash unless LightGBM keeps to one thread."""
    return 1 if sys.platform == "darwin" else wanted
