"""Spectra at other wavelengths than their own."""

import numpy as np


def interpolate(wavelength: np.ndarray, values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Local cubic interpolation along the last axis, held constant beyond the ends."""
    at = np.clip(at, wavelength[0], wavelength[-1])
    first = np.clip(np.searchsorted(wavelength, at) - 2, 0, len(wavelength) - 4)
    result = np.zeros((*values.shape[:-1], len(at)))
    for k in range(4):
        weight = np.ones(len(at))
        for other in {0, 1, 2, 3} - {k}:
            node = wavelength[first + other]
            weight *= (at - node) / (wavelength[first + k] - node)
        result += values[..., first + k] * weight
    return result
