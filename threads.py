"""Running numpy, numba and model code side by side in threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds, which one student's forecast would feel


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`work` on each item, in order. BLAS gets one thread meanwhile: ours already fill the cores."""
    items = list(items)
    with _libraries().limit(limits=1, user_api="blas"):
        if threads == 1 or len(items) == 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, items))
