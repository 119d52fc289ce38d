"""What a benchmark case is, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

#: Repeat a quick call until this many seconds are spent, and keep its best time.
BUDGET = 1.0


@dataclass(frozen=True)
class Case:
    """One interface on one size of input, beside its peer.

    ``peer_items`` is the size that ``peer_run`` handles, where a slow peer gets a smaller input.
    """

    name: str
    items: int
    run: Callable[[], object]
    peer: str = ""
    peer_run: Callable[[], object] | None = None
    peer_items: int | None = None


def on_two_threads(call: Callable[[], object]) -> object:
    """Lift the limit of `best_time` for a call that takes its threads from NumPy's."""
    with threadpool_limits(2):
        return call()


def best_time(call: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    """The shortest of as many calls as fit in the budget, with one thread in every native pool."""
    times: list[float] = []
    with threadpool_limits(1):
        while sum(times) < BUDGET or (len(times) < 2 and sum(times) < 3 * BUDGET):
            start = clock()
            call()
            times.append(clock() - start)
    return min(times)
