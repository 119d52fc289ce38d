"""The correlated noise of RVS mean spectra.

Gaia resamples its spectra through a cubic B-spline, so the noise is that of such a spline with
independent coefficients: neighbours 0.01 nm apart correlate at 0.79, 0.38, 0.10 and 0.01.
"""

from math import comb

import numpy as np

RVS_KNOT_SPACING = 0.0235  # nm
RVS_PIXEL = 0.01  # nm


def _spline(position: np.ndarray, degree: int) -> np.ndarray:
    """The centred cardinal B-spline, up to a constant factor."""
    reach = (degree + 1) / 2 - np.abs(position)
    steps = range((degree + 1) // 2)
    pieces = [(-1) ** k * comb(degree + 1, k) * np.maximum(reach - k, 0) ** degree for k in steps]
    return np.sum(pieces, axis=0)


def correlation(separation: np.ndarray) -> np.ndarray:
    """The correlation of RVS noise between pixels this many nm apart."""
    return _spline(separation / RVS_KNOT_SPACING, 7) / _spline(np.zeros(1), 7)


def draw_noise(wavelength: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """RVS-like noise of unit variance in every pixel, (count, pixels)."""
    position = (wavelength - wavelength.min()) / RVS_KNOT_SPACING + 1
    knots = position.astype(int) + np.arange(-1, 3)[:, None]
    weights = _spline(position - knots, 3)
    weights /= np.linalg.norm(weights, axis=0)
    coefficients = rng.standard_normal((count, knots.max() + 1))
    noise = np.zeros((count, len(wavelength)))
    for knot, weight in zip(knots, weights, strict=True):
        noise += coefficients[:, knot] * weight
    return noise
