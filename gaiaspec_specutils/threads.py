"""Threads within one process, for work that NumPy and Arrow do outside the interpreter's lock."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

#: More than this only wait for each other.
MAX_THREADS = 4

T = TypeVar("T")
R = TypeVar("R")


@cache
def linear_algebra() -> ThreadpoolController:
    """NumPy's own thread pools, which only slow down products as small as a fit's."""
    return ThreadpoolController().select(user_api="blas")


def default_threads() -> int:
    """As many as NumPy's linear algebra may use, which honours ``OMP_NUM_THREADS``, up to a few."""
    return min([MAX_THREADS, *(pool.num_threads for pool in linear_algebra().lib_controllers)])


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, on threads, while the caller makes the next item. Few items exist at once."""
    if threads == 1:
        yield from map(function, items)
        return
    running: deque[Future[R]] = deque()
    # Threads that save and restore these two settings in turn could leave them changed.
    with threadpool_limits(1), warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
