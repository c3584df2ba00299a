import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy  # noqa: F401  (loads a BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from answercast.threads import in_threads, lightgbm_threads


def test_overlapping_calls_give_blas_its_threads_back():
    first_in, second_in = Event(), Event()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        before = threadpool_info()
        first = pool.submit(in_threads, lambda _: (first_in.set(), second_in.wait()), [0], 1)
        first_in.wait()
        in_threads(lambda _: (second_in.set(), first.result()), [0], 1)
        assert threadpool_info() == before


@pytest.mark.parametrize(("platform", "threads"), [("darwin", 1), ("linux", 8), ("win32", 8)])
def test_lightgbm_gets_one_thread_on_macos(monkeypatch, platform, threads):
    monkeypatch.setattr(sys, "platform", platform)
    assert lightgbm_threads(8) == threads
