"""The single-star fit and the model, through each Python interface."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from astropy import units as u
from astropy.nddata import StdDevUncertainty
from harness import Case
from peers import thecannon_test_step
from samples import random_labels, simulated_stars
from specutils import Spectrum

import gaiaspec_specutils as gs

OTHER_RESOLVING_POWER = 8000


def _table(fitter: gs.RVSFitter, stars: object) -> object:
    return fitter(stars).table


def on_their_own_grids(count: int) -> list[Spectrum]:
    """Stars as seen from the ground: each with its own velocity, first pixel and step."""
    rng, model, spectra = np.random.default_rng(3), gs.CannonModel.read(), []
    for row in random_labels(count, seed=3):
        wavelength = rng.uniform(845.2, 845.5) + rng.uniform(0.02, 0.02004) * np.arange(1280)
        labels = {name: row[name] for name in model.label_names} | {"velocity": rng.normal(0, 35)}
        clean = model(labels, wavelength=wavelength * u.nm, resolving_power=OTHER_RESOLVING_POWER)
        error = StdDevUncertainty(np.full(len(wavelength), 0.01))
        flux = rng.normal(clean.data, error.array) * u.one
        spectra.append(Spectrum(flux=flux, spectral_axis=wavelength * u.nm, uncertainty=error))
    return spectra


def apart(count: int) -> list[Spectrum]:
    """Dwarfs, each as a spectrum of its own."""
    stack = simulated_stars(count, seed=11, giants=0)
    return [stack[row] for row in range(count)]


def each_alone(function: Callable[[Spectrum], object], spectra: list[Spectrum]) -> object:
    """Call a function once for every star."""
    return [function(spectrum) for spectrum in spectra]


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

    own = partial(gs.fit_labels, on_their_own_grids(100), resolving_power=OTHER_RESOLVING_POWER)
    yield Case("fit_labels, each on its own grid", 100, own, *peer)
    yield Case(
        "fit_labels, one star a call", 100, partial(each_alone, gs.fit_labels, apart(100)), *peer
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
