"""The single-star fit and the model, through each Python interface."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Case
from peers import thecannon_test_step
from samples import random_labels, simulated_stars

import gaiaspec_specutils as gs


def _table(fitter: gs.RVSFitter, stars: object) -> object:
    return fitter(stars).table


def cases(data: Path | None, scratch: Path) -> Iterator[Case]:
    model, one_thread = gs.CannonModel.read(), gs.RVSFitter(threads=1)
    for count in (1, 100, 10_000):
        stars, labels = simulated_stars(count, seed=11), random_labels(count)
        fewer = min(count, 1000)
        peer = "thecannon test step", thecannon_test_step(fewer), fewer
        yield Case("fit_labels", count, partial(gs.fit_labels, stars), *peer)
        yield Case("RVSFitter", count, partial(_table, one_thread, stars), *peer)
        calling = "CannonModel call", partial(model, labels)
        yield Case("simulate_rvs", count, partial(gs.simulate_rvs, labels), *calling)
    both = partial(_table, gs.RVSFitter(threads=2), stars)
    yield Case(
        "RVSFitter, two threads", count, both, "one thread", partial(_table, one_thread, stars)
    )

    priors = {"logg": (labels["logg"], 0.1)}
    plain = "fit_labels", partial(gs.fit_labels, stars)
    yield Case("fit_labels, priors", count, partial(gs.fit_labels, stars, priors=priors), *plain)
    rows = labels["source_id",]
    rows["parallax"], rows["parallax_error"] = 10.0, 0.1
    rows["phot_g_mean_mag"], rows["bp_rp"] = 9.5, 0.85
    constrained = partial(gs.fit_labels, stars, photometry=rows)
    yield Case("fit_labels, photometry", count, constrained, *plain)

    path = scratch / "model.npz"
    yield Case("CannonModel.write", 1, partial(model.write, path, overwrite=True))
    yield Case("CannonModel.read", 1, partial(gs.CannonModel.read, path))
