"""The bundled isochrone grid: a population of single stars, and relations tabulated from it.

It derives from MIST (Choi et al. 2016; Dotter 2016), with temperatures, colours and bolometric
corrections calibrated on real stars. ``python -m tools.isochrones.build`` rebuilds it. Masses and
luminosities are solar, ages are in years, and ``log`` is to base 10.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

GRID_PATH = Path(__file__).parents[1] / "data" / "isochrones.npz"
GRID_VERSION = 1
SOLAR_TEFF, SOLAR_LOGG, SOLAR_BOLOMETRIC = 5772.0, 4.438, 4.74
#: The file holds each column of the population as integers, in these steps.
STEPS = {
    "fe_h": 0.05,
    "ln_teff": 0.001,
    "log_luminosity": 0.004,
    "log_mass": 0.002,
    "log_age": 0.0125,
    "ln_weight": 0.125,
}


def gravity(log_mass: np.ndarray, teff: np.ndarray, log_luminosity: np.ndarray) -> np.ndarray:
    """The log g of a star of this mass, temperature and luminosity."""
    return SOLAR_LOGG + log_mass + 4 * np.log10(teff / SOLAR_TEFF) - log_luminosity


@dataclass(frozen=True)
class Population:
    """Model stars, sorted by [Fe/H] and then by temperature.

    Attributes
    ----------
    weight
        The share of all stars of this [Fe/H] that the point stands for, from the initial mass
        function and the distribution of ages.
    """

    fe_h: np.ndarray
    ln_teff: np.ndarray
    log_luminosity: np.ndarray
    log_mass: np.ndarray
    log_age: np.ndarray
    weight: np.ndarray

    @property
    def teff(self) -> np.ndarray:
        """In K."""
        return np.exp(self.ln_teff)

    @property
    def logg(self) -> np.ndarray:
        """In cm/s2."""
        return gravity(self.log_mass, self.teff, self.log_luminosity)


@dataclass(frozen=True)
class Relation:
    """A function tabulated on evenly spaced axes. Beyond them it keeps the value at the edge.

    Attributes
    ----------
    limits : (axes, 2)
        The first and last node of each axis.
    """

    values: np.ndarray
    limits: np.ndarray

    def __call__(self, *coordinates: np.ndarray) -> np.ndarray:
        """Interpolate linearly. A NaN coordinate gives NaN."""
        places = np.array(np.broadcast_arrays(*coordinates), float)
        shape, places = places.shape[1:], places.reshape(len(coordinates), -1)
        last, (low, high) = np.array(self.values.shape)[:, None] - 1, self.limits.T[:, :, None]
        places = np.clip((places - low) / (high - low) * last, 0, last)
        found = map_coordinates(self.values, np.nan_to_num(places), order=1, mode="nearest")
        return np.where(np.isnan(places).any(axis=0), np.nan, found).reshape(shape)


@cache
def population() -> Population:
    """The bundled population."""
    with np.load(GRID_PATH) as stored:
        columns = {name: np.cumsum(stored[name]) * step for name, step in STEPS.items()}
    weight = np.exp(columns.pop("ln_weight"))
    return Population(**columns, weight=weight)


@cache
def relation(name: str) -> Relation:
    """One of the bundled relations, which `~gaiaspec_specutils.stellar.relations` describes."""
    with np.load(GRID_PATH) as stored:
        return Relation(stored[name].astype(float), stored[f"{name}_limits"])
