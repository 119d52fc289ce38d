"""Smooth fits to the dwarf sequence of Pecaut & Mamajek (2013), as functions of Teff in K.

``tools/fit_main_sequence.py`` prints the coefficients.
"""

import numpy as np
from numpy.polynomial import Chebyshev

#: The temperatures of the spectral types that were fitted, and those where the fits may be used.
FITTED_RANGE = (2800.0, 8600.0)
TEFF_RANGE = (2900.0, 8200.0)
_NEPERS_PER_MAGNITUDE = 0.4 * np.log(10)


def _curve(*coefficients: float) -> Chebyshev:
    return Chebyshev(coefficients, domain=np.log(FITTED_RANGE))


# 0.035 rms about 44 spectral types
_MAGNITUDE = _curve(
    5.9860, -5.3849, 0.9353, -0.3169, 0.2384, 0.0874, -0.1488, 0.0414, -0.0206, 0.0422
)
# 0.013 rms about 44 spectral types
_LOG_MASS = _curve(-0.1953, 0.5951, -0.1526, 0.0912, -0.0395, -0.0204, 0.0299, -0.0158)
# 0.045 rms about 44 spectral types
_LOGG = _curve(4.5701, -0.5401, 0.0306, -0.0029)
_MAGNITUDE_SLOPE = _MAGNITUDE.deriv()


def log_flux(teff: np.ndarray) -> np.ndarray:
    """The natural logarithm of the flux in Cousins I, up to a constant."""
    return -_NEPERS_PER_MAGNITUDE * _MAGNITUDE(np.log(teff))


def log_flux_slope(teff: np.ndarray) -> np.ndarray:
    """The derivative of `log_flux`, per K."""
    return -_NEPERS_PER_MAGNITUDE * _MAGNITUDE_SLOPE(np.log(teff)) / teff


def log_mass(teff: np.ndarray) -> np.ndarray:
    """The natural logarithm of the mass in solar masses."""
    return np.log(10) * _LOG_MASS(np.log(teff))


def gravity(teff: np.ndarray) -> np.ndarray:
    """The typical log g."""
    return _LOGG(np.log(teff))
