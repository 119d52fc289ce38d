"""Activity and binarity, beside the peer's fit of single stars alone."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench_fit import apart, each_alone
from harness import Case
from peers import thecannon_test_step
from samples import simulated_stars

import gaiaspec_specutils as gs


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    for count in (1, 100, 2000):
        dwarfs, fewer = simulated_stars(count, seed=11, giants=0), min(count, 500)
        peer = "thecannon test step", thecannon_test_step(fewer), fewer
        for function in (gs.characterize, gs.fit_binary, gs.calcium_activity):
            yield Case(f"{function.__name__}, dwarfs", count, partial(function, dwarfs), *peer)
    mixed = partial(gs.characterize, simulated_stars(count, seed=11))
    yield Case("characterize, half giants", count, mixed, *peer)
    alone = partial(each_alone, gs.characterize, apart(100))
    yield Case("characterize, one star a call", 100, alone, *peer)
