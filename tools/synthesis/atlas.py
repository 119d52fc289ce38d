"""The observed Sun, and the profile, shift and continuum that relate a model to it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pysme.util import vac2air
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d
from scipy.optimize import least_squares
from transfer import WAVELENGTH

CALCIUM_CENTRES = np.array([8498.02, 8542.09, 8662.14])
#: Five terms over 27 nm are too stiff to follow the calcium wings.
CONTINUUM_TERMS = np.polynomial.legendre.legvander(np.linspace(-1, 1, WAVELENGTH.size), 4)
#: The calcium cores form in the chromosphere, out of LTE. The ends lack neighbours to blur with.
FITTED = np.abs(WAVELENGTH[:, None] - CALCIUM_CENTRES).min(axis=1) > 1.0
FITTED[:5] = FITTED[-5:] = False
#: The scale of residuals beyond which pixels lose weight.
NOISE = 0.002


@dataclass(frozen=True)
class Match:
    """The atlas at rest and normalised on `WAVELENGTH`, with its profile and its km/s."""

    observed: np.ndarray
    kernel: np.ndarray
    velocity: float

    def smooth(self, flux: np.ndarray) -> np.ndarray:
        """Blur a model by the atlas's profile and the Sun's rotation and macroturbulence."""
        return convolve1d(flux, self.kernel, mode="nearest")


def read_atlas(data: Path) -> CubicSpline:
    """Return the solar irradiance, near 1, as a function of air wavelength in Angstrom."""
    path = data / "sun" / "sao2010_840-876nm.csv"
    vacuum_nm, irradiance = np.loadtxt(path, delimiter=",", skiprows=1).T
    return CubicSpline(vac2air(vacuum_nm * 10), irradiance / np.median(irradiance))


def match_atlas(atlas: CubicSpline, model: np.ndarray) -> Match:
    """Fit the velocity, a generalised Gaussian profile and the continuum to a model."""

    def build(parameters: np.ndarray) -> Match:
        velocity, width, exponent = parameters[:3]
        kernel = np.exp(-(np.abs(np.arange(-20, 21) / width) ** exponent))
        at_rest = atlas(WAVELENGTH * (1 + velocity / 299792.458))
        return Match(at_rest / (CONTINUUM_TERMS @ parameters[3:]), kernel / kernel.sum(), velocity)

    def residual(parameters: np.ndarray) -> np.ndarray:
        match = build(parameters)
        return (match.observed - match.smooth(model))[FITTED]

    start = np.r_[0.5, 3.6, 2.0, np.eye(CONTINUUM_TERMS.shape[1])[0]]
    return build(least_squares(residual, start, loss="soft_l1", f_scale=NOISE, x_scale="jac").x)
