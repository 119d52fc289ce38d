"""Air wavelengths."""

import numpy as np
from astropy import units as u
from specutils.utils.wcs_utils import refraction_index


def vacuum_wavelength(air: np.ndarray) -> np.ndarray:
    """Standard air wavelengths, in nm, as they are in vacuum."""
    return air * refraction_index(np.maximum(air, 200.0) * u.nm, method="Morton2000")
