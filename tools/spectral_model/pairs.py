"""Simulated field dwarfs, and pairs of them."""

from dataclasses import replace

import numpy as np

import gaiaspec_specutils as gs
from gaiaspec_specutils.io import SpectrumBatch
from gaiaspec_specutils.stellar import main_sequence
from gaiaspec_specutils.training.mismatch import imperfect

from ..synthesis.domain import alpha_trend


def dwarfs(
    count: int,
    rng: np.random.Generator,
    teff: tuple[float, float] = (4100, 7000),
    fast: bool = True,
) -> np.ndarray:
    """Labels of disc dwarfs. If ``fast``, most F stars and a tenth of the rest rotate fast."""
    temperature = rng.uniform(*teff, count)
    evolution = np.interp(temperature, [4900, 5800], [0.03, 0.25]) * np.abs(rng.normal(size=count))
    logg = np.maximum(main_sequence.gravity(temperature) + 0.05 - evolution, 3.6)
    fe_h = np.clip(rng.normal(-0.1, 0.28, count), -1.2, 0.45)
    alpha_fe = alpha_trend(fe_h) + rng.normal(0, 0.04, count)
    spun = fast & (rng.random(count) < np.where(temperature > 6200, 0.7, 0.1))
    vbroad = np.where(spun, 10 * 12 ** rng.random(count), rng.uniform(2, 9, count))
    return np.column_stack([temperature, logg, fe_h, alpha_fe, vbroad])


def companion_teff(teff: np.ndarray, mass_ratio: np.ndarray | float) -> np.ndarray:
    """The temperature of a main-sequence companion."""
    ladder = np.linspace(3000, 8000, 500)
    log_mass = main_sequence.log_mass(teff) + np.log(mass_ratio)
    return np.interp(log_mass, main_sequence.log_mass(ladder), ladder)


def imperfect_pairs(
    model: gs.CannonModel,
    primaries: np.ndarray,
    mass_ratio: np.ndarray | float,
    split: np.ndarray | float,
    rng: np.random.Generator,
) -> SpectrumBatch:
    """Primaries at rest, with slowly turning companions ``split`` km/s away, and model errors."""
    teff = companion_teff(primaries[:, 0], mass_ratio)
    labels = dict(zip(model.label_names, primaries.T, strict=True))
    labels |= {"teff": teff, "logg": main_sequence.gravity(teff), "vbroad": 4.0, "velocity": split}
    companion = model.predict(labels, None, None)[0].flux
    ratio = np.exp(main_sequence.log_flux(teff) - main_sequence.log_flux(primaries[:, 0]))[:, None]
    clean = model.predict(primaries, None, None)[0].flux
    spectra = imperfect(model, primaries, np.zeros(len(primaries)), rng)
    return replace(spectra, flux=spectra.flux + (companion - clean) * ratio / (1 + ratio))
