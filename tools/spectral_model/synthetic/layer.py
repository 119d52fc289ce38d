"""The synthetic layer of the model: polynomials fitted to a grid of synthetic spectra."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gaiaspec_specutils.cannon.model.core import Domain, SpectralModel

from ..real_stars import read_stars
from .domain import build_domain
from .emulator import BASIS_PROFILE, SCALING, SUN, fit_emulator
from .grid import Grid
from .molecules import missing_bands
from .solar import corrected

_KEPT = ("training_spectra", "synthesis", "emulation_error")


def synthetic_layer(core: SpectralModel) -> SpectralModel:
    """A model without anything that was learned from real FGK stars, but for the Sun."""
    bare, provenance = core.without_correction(), {key: core.provenance[key] for key in _KEPT}
    scatter = np.outer(provenance["emulation_error"], np.ones(len(core.wavelength)))
    parts = bare.scaling, bare.surface, bare.wavelength, bare.basis, scatter, bare.domain
    return SpectralModel(*parts, np.zeros_like(core.floor), provenance=provenance)


def from_synthesis(work: Path, data: Path) -> SpectralModel:
    """The layer of the ``grid.npz`` and ``sun.npz`` that the synthesis left in a folder."""
    training, left_out = corrected(Grid.read(work / "grid.npz"), work / "sun.npz").split()
    first = _emulated(training, left_out)
    bands = missing_bands(first, read_stars(data))
    return _emulated(bands.added_to(training), bands.added_to(left_out), first.domain)


def _emulated(training: Grid, left_out: Grid, domain: Domain | None = None) -> SpectralModel:
    rng = np.random.default_rng(0)
    surface, basis = fit_emulator(training, rng)
    core = SpectralModel(
        scaling=SCALING,
        surface=surface,
        wavelength=training.wavelength,
        basis=basis,
        scatter=np.zeros((len(surface.regimes), len(training.wavelength))),
        domain=domain or build_domain(training.labels, rng),
        floor=np.zeros((len(surface.regimes), len(SUN))),
    )
    provenance = {
        "training_spectra": len(training.flux),
        "synthesis": "LTE, MARCS atmospheres, Gaia-ESO and VALD lines adjusted to the Sun",
        "emulation_error": _emulation_error(core, left_out, rng).round(5).tolist(),
    }
    return synthetic_layer(replace(core, provenance=provenance))


def _emulation_error(core: SpectralModel, left_out: Grid, rng: np.random.Generator) -> np.ndarray:
    """For each regime, the typical rms by which the polynomials miss spectra they never saw."""
    labels, flux = left_out.at_many_speeds(rng)
    points = SCALING.coordinates(labels)
    miss = BASIS_PROFILE(core.wavelength, flux - core.surface(points)[:, 0] @ core.basis)
    shares = core.surface.regimes.weights(points) + 1e-9
    return np.exp(shares.T @ np.log(miss.std(axis=1)) / shares.sum(axis=0))
