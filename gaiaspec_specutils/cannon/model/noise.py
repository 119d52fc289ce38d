"""The correlated noise of RVS mean spectra.

Mean spectra are interpolated from coarser pixels, so their noise is like white noise smoothed
with a triangle. Its correlation is then a cubic B-spline, which matches what real residuals show:
0.79, 0.38, 0.10 and 0.01 for neighbours one to four pixels apart.
"""

import numpy as np

RVS_KNOT_SPACING = 0.0235  # nm
#: The area under the correlation: RVS noise averages down as if independent over this many nm.
RVS_NOISE_LENGTH = 1.5 * RVS_KNOT_SPACING
RVS_PIXEL = 0.01  # nm
_DRAWS_PER_KNOT = 2


def correlation(separation: np.ndarray) -> np.ndarray:
    """The correlation of RVS noise between pixels this many nm apart."""
    distance = np.abs(separation) / RVS_KNOT_SPACING
    return np.maximum(2 - distance, 0) ** 3 / 4 - np.maximum(1 - distance, 0) ** 3


def draw_noise(wavelength: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """RVS-like noise of unit variance in every pixel, (count, pixels)."""
    reach = _DRAWS_PER_KNOT
    position = (wavelength - wavelength.min()) * reach / RVS_KNOT_SPACING + reach
    cells = position.astype(int) + np.arange(1 - reach, reach + 1)[:, None]
    weights = reach - np.abs(position - cells)
    weights /= np.linalg.norm(weights, axis=0)
    white = rng.standard_normal((count, cells.max() + 1))
    noise = np.zeros((count, len(wavelength)))
    for cell, weight in zip(cells, weights, strict=True):
        noise += np.take(white, cell, axis=1) * weight
    return noise
