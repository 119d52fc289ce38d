"""Gaia's colour and magnitude, and the mass, as functions of a single star's other properties."""

import numpy as np

from .isochrones import SOLAR_BOLOMETRIC, relation

#: The [Fe/H] taken for stars whose own is unknown, and its spread.
TYPICAL_FE_H, FE_H_SPREAD = -0.1, 0.25
#: Where colours and bolometric corrections are tabulated, in K.
TEFF_RANGE = (2700.0, 30000.0)


def colour(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """BP - RP without reddening."""
    return relation("colour")(fe_h, np.log(teff), logg)


def colour_scatter(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The error of `colour`, widened for warm giants and halo stars, of which few calibrate it."""
    measured = relation("colour_scatter")(colour(teff, logg, fe_h))
    warm_giant = np.interp(teff, (5300, 6500), (0.0, 0.08)) * np.clip(3.5 - logg, 0, 1)
    return np.sqrt(measured**2 + (0.02 * fe_h) ** 2 + warm_giant**2)


def bolometric_correction(teff: np.ndarray, logg: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The bolometric magnitude minus G."""
    return relation("bolometric_correction")(fe_h, np.log(teff), logg)


def correction_per_colour(teff: np.ndarray) -> np.ndarray:
    """The change in `bolometric_correction` of a star that is redder than `colour` by 1 mag."""
    return np.interp(teff, (4500, 5800, 7000), (-0.65, -0.35, 0.0))


def correction_scatter(teff: np.ndarray) -> np.ndarray:
    """The assumed error of `bolometric_correction`, for a star of known colour."""
    return np.interp(teff, (3000, 4200, 7500, 12000), (0.07, 0.02, 0.02, 0.05))


def log_luminosity(absolute_g: np.ndarray, correction: np.ndarray) -> np.ndarray:
    """The luminosity, from the unreddened absolute magnitude and its bolometric correction."""
    return 0.4 * (SOLAR_BOLOMETRIC - absolute_g - correction)


def log_mass(teff: np.ndarray, log_luminosity: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The mean mass of the stars near a point of the Hertzsprung-Russell diagram."""
    return relation("log_mass_mean")(fe_h, np.log(teff), log_luminosity)


def log_mass_scatter(teff: np.ndarray, log_luminosity: np.ndarray, fe_h: np.ndarray) -> np.ndarray:
    """The error of `log_mass`: the spread of those stars, and the error of the models."""
    spread = relation("log_mass_spread")(fe_h, np.log(teff), log_luminosity)
    return np.hypot(spread, model_errors(teff, log_luminosity)[0])


def model_errors(teff: np.ndarray, log_luminosity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The errors of log mass and log age that come from the choice of stellar models.

    They are half the rms difference between MIST and PARSEC, over a floor for what both share.
    """
    mass, age = (
        relation(f"{name}_difference")(np.log(teff), log_luminosity)
        for name in ("log_mass", "log_age")
    )
    return np.hypot(mass / 2, 0.01), np.hypot(age / 2, 0.04)


def model_teff_error(teff: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    """The assumed error of the grid's ln Teff. It is least near the Sun, which calibrates it."""
    dwarf = np.interp(teff, (3300, 4200, 5000, 6200, 8000), (0.025, 0.015, 0.007, 0.007, 0.015))
    return np.maximum(dwarf, np.interp(log_luminosity, (0.5, 1.0), (0.0, 0.012)))


def dwarf_band(teff: np.ndarray, fe_h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median log luminosity of dwarfs, and the width of their spread above it.

    The width is that of a Gaussian with the same 99th percentile. Turn-off stars and subgiants
    count, up to `BAND_HEIGHT` above the zero-age main sequence.
    """
    median, width = (relation(f"dwarf_{name}")(fe_h, np.log(teff)) for name in ("median", "width"))
    return median, width


#: In dex of luminosity. Three equal stars lie 0.48 above one.
BAND_HEIGHT = 0.5
