"""Gaia's colour and absolute magnitude as functions of the labels, with their scatter.

``tools/calibrate_photometry.py`` prints the fitted numbers.
"""

from collections.abc import Iterable

import numpy as np
from numpy.polynomial.polynomial import polyval

from ..stellar import main_sequence
from ..teff.features import expected_reddening

SOLAR_TEFF, SOLAR_LOGG, SOLAR_BOLOMETRIC = 5772.0, 4.438, 4.74
#: The colour is linear in 1 / Teff between these temperatures, and is used within the range.
COLOUR_KNOTS = (3300.0, 3900.0, 4400.0, 4900.0, 5400.0, 5900.0, 6400.0, 7200.0, 8500.0)
COLOUR_RANGE = (3700.0, 7500.0)
#: Where the bolometric correction holds.
MAGNITUDE_RANGE = (3300.0, 8000.0)
#: The [Fe/H] taken for stars whose own is unknown.
TYPICAL_FE_H = -0.1
#: The temperatures at which the colour's scatter is measured.
SCATTER_KNOTS = (3700.0, 4100.0, 4500.0, 5000.0, 5700.0, 6400.0, 7200.0)

# Fitted to real stars.
COLOUR_COEFFICIENTS = (
    2.617, 1.953, 1.466, 1.126, 0.928, 0.777, 0.629, 0.41, 0.019, -0.133, 0.009, 0.035,
)  # fmt: skip
COLOUR_SCATTER = (0.144, 0.108, 0.041, 0.029, 0.026, 0.025, 0.031)
REDDENING_PER_EXTINCTION = 0.538

# Andrae et al. (2018), in powers of Teff less the Sun's, above and below 4000 K.
_WARM_CORRECTION = (0.06, 6.731e-5, -6.647e-8, 2.859e-11, -7.197e-15)
_COOL_CORRECTION = (1.749, 1.977e-3, 3.737e-7, -8.966e-11, -4.183e-14)


def colour(
    teff: np.ndarray,
    logg: np.ndarray,
    fe_h: np.ndarray,
    coefficients: Iterable[float] = COLOUR_COEFFICIENTS,
) -> np.ndarray:
    """BP - RP without reddening.

    The coefficients are dwarfs' colours at `COLOUR_KNOTS`, what giants add to them at 4000 and
    4800 K (nothing from 5500 K), and the slope with [Fe/H].
    """
    *dwarfs, cool_giant, warm_giant, metals = coefficients
    dwarf = np.interp(-1 / teff, -1 / np.array(COLOUR_KNOTS), dwarfs)
    giant = np.interp(teff, (4000, 4800, 5500), (cool_giant, warm_giant, 0.0))
    return dwarf + np.clip(4.0 - logg, 0, 1) * giant + metals * (fe_h - TYPICAL_FE_H)


def colour_scatter(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The error of `colour`, widened where the calibration has few stars.

    Those are hot giants, and stars far from the typical [Fe/H].
    """
    hot_giant = np.interp(teff, (5300, 6500), (0.0, 0.15)) * np.clip(4.0 - logg, 0, 1)
    metals = 0.6 * COLOUR_COEFFICIENTS[-1] * (fe_h - TYPICAL_FE_H)
    return np.sqrt(np.interp(teff, SCATTER_KNOTS, COLOUR_SCATTER) ** 2 + metals**2 + hot_giant**2)


def bolometric_correction(teff: np.ndarray) -> np.ndarray:
    """Bolometric magnitude minus G."""
    offset = np.clip(teff, *MAGNITUDE_RANGE) - SOLAR_TEFF
    warm, cool = polyval(offset, _WARM_CORRECTION), polyval(offset, _COOL_CORRECTION)
    return np.where(teff >= 4000, warm, cool)


def log_mass(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The base-10 logarithm of the typical mass, in solar masses.

    Torres et al. (2010) give it for dwarfs and subgiants, and the dwarf sequence below their
    limit of 0.6. Giants get 1.3, falling to 0.8 in the halo.
    """
    torres = polyval(np.log10(teff) - 4.1, (1.5689, 1.3787, 0.4243, 1.139))
    torres += logg**2 * (0.01969 * logg - 0.1425) + 0.1010 * fe_h
    sequence = main_sequence.log_mass(np.clip(teff, *main_sequence.TEFF_RANGE)) / np.log(10)
    dwarf = torres + np.interp(teff, (4200, 4800), (1, 0)) * (sequence + 0.1010 * fe_h - torres)
    giant = np.interp(fe_h, (-1.2, 0.0), (-0.08, 0.12))
    return dwarf + np.interp(logg, (3.2, 3.9), (1, 0)) * (giant - dwarf)


def absolute_g(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The absolute magnitude in G of a single star of typical mass."""
    log_area = log_mass(teff, logg, fe_h) + SOLAR_LOGG - logg
    log_luminosity = log_area + 4 * np.log10(teff / SOLAR_TEFF)
    return SOLAR_BOLOMETRIC - 2.5 * log_luminosity - bolometric_correction(teff)


def absolute_g_scatter(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The assumed error of `absolute_g`, from the mass and the bolometric correction."""
    mass = np.interp(logg, (1.0, 2.0, 3.2, 4.0), (0.35, 0.17, 0.15, 0.04))
    mass = np.hypot(mass, np.interp(teff, (3300, 4200), (0.15, 0.0)))
    correction = np.interp(teff, (3300, 4200), (0.25, 0.04))
    return np.sqrt((2.5 * mass) ** 2 + correction**2 + (0.06 * fe_h) ** 2)


def extinction_prior(parallax: np.ndarray, latitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The extinction in G through a smooth layer of dust, and an error that allows for clouds.

    A star of unknown place is put far away and near the Galactic plane, where the error is widest.
    """
    distance = 1 / np.fmax(parallax, 0.2)
    extinction = expected_reddening(distance, np.nan_to_num(latitude)) / REDDENING_PER_EXTINCTION
    return extinction, 0.03 + 1.2 * extinction
