"""Simulated active stars and binaries, built without the code that fits them."""

import numpy as np
from astropy import units as u
from star_samples import DWARF, rebuilt

import gaiaspec_specutils as gs

LINES = np.array([850.036, 854.444, 866.452])
#: Angelo et al.'s share of the light for a 5000 K companion of a 5800 K star.
SHARE = 0.2305
PRIMARY = DWARF | {"teff": 5800.0, "vbroad": 5.0}
SECONDARY = PRIMARY | {"teff": 5000.0, "logg": 4.55}


def copies(labels=DWARF, count=1, snr=100, seed=0, **options):
    """A stack of one star with different noise."""
    columns = {name: np.full(count, value) for name, value in labels.items()}
    return gs.simulate_rvs(columns, snr=snr, seed=seed, **options)


def with_emission(spectra, width, lines=LINES):
    """The spectra with emission of this equivalent width, in nm, in each line."""
    distance = np.subtract.outer(spectra.spectral_axis.to_value(u.nm), lines)
    profile = np.exp(-((distance / 0.045) ** 2) / 2).sum(axis=1) / (0.045 * np.sqrt(2 * np.pi))
    return rebuilt(spectra, flux=spectra.data + width * profile)


def binaries(split, count=1, snr=200, seed=0, secondary=SECONDARY, share=SHARE, velocity=0.0):
    """A stack of one pair with different noise. The secondary is ``split`` km/s to the red."""
    model, primary = gs.CannonModel.read(), PRIMARY | {"velocity": velocity}
    change = model(secondary | {"velocity": velocity + split}).data - model(primary).data
    spectra = copies(primary, count, snr, seed)
    return rebuilt(spectra, flux=spectra.data + share * change)


def flagged(table, flag):
    """Which rows have a flag."""
    return np.array([flag in text.split(",") for text in table["flags"]])
