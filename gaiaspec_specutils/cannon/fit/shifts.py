"""Spectra that are far from rest: finding the shift, and moving bins between frames."""

import numpy as np

from ..model.profile import LIGHT_SPEED
from .solver.kernels import kernel

SEARCH_STEP = 8.0  # km/s
_TEMPLATES = 8
_GAP = 0.25  # nm. Bins further apart have a gap between them.


def moved(values: np.ndarray, wavelength: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """Each row of binned values, redshifted by its own velocity. Rows at rest are not touched."""
    if not velocity.any():
        return values
    result = values.copy()
    for row in np.flatnonzero(velocity):
        shifted = wavelength * (1 + velocity[row] / LIGHT_SPEED)
        result[row] = np.interp(wavelength, shifted, values[row])
    return result


def resampled(
    flux: np.ndarray, wavelength: np.ndarray, at: np.ndarray, velocity: np.ndarray
) -> np.ndarray:
    """Binned spectra of given velocities, at other wavelengths in their rest frames.

    Bad bins are NaN. So is the result beside them, in gaps of the grid and beyond its ends.
    """
    result = np.empty((len(flux), len(at)), np.float32)
    _resample(flux, wavelength, np.array(at, float), 1 + velocity / LIGHT_SPEED, result)
    return result


@kernel
def _resample(
    fluxes: np.ndarray, wavelength: np.ndarray, at: np.ndarray, stretch: np.ndarray, out: np.ndarray
) -> None:
    last = len(wavelength) - 1
    for row in range(len(fluxes)):
        flux, i = fluxes[row], 0
        for j in range(len(at)):
            x = at[j] * stretch[row]
            while i < last - 1 and wavelength[i + 1] < x:
                i += 1
            step = wavelength[i + 1] - wavelength[i]
            t, b, c = (x - wavelength[i]) / step, flux[i], flux[i + 1]
            # A straight line would broaden the lines, so the neighbours bend it into a cubic.
            a, d = flux[max(i - 1, 0)], flux[min(i + 2, last)]
            bend = t * (t - 1) * ((2 - t) * (a - 2 * b + c) + (1 + t) * (b - 2 * c + d)) / 6
            value = b + t * (c - b) + (0.0 if np.isnan(bend) else bend)
            out[row, j] = value if -0.5 < t < 1.5 and step < _GAP else np.nan


class VelocitySearch:
    """Cross-correlation with a few unlike spectra of the model."""

    def __init__(self, wavelength: np.ndarray, spectra: np.ndarray, max_velocity: float) -> None:
        steps = int(max_velocity / SEARCH_STEP)
        velocities = SEARCH_STEP * np.arange(-steps, steps + 1)
        chosen = _spread(spectra, _TEMPLATES)
        self._velocity = np.repeat(velocities, len(chosen))
        templates = moved(np.tile(chosen, (len(velocities), 1)), wavelength, self._velocity)
        position = (wavelength - wavelength.mean()) / np.ptp(wavelength)
        self._smooth = np.linalg.qr(np.vander(position, 5))[0].astype(np.float32)
        self._templates = self._lines(templates).T
        self._squares = self._templates**2

    def __call__(self, flux: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The velocity at which each star matches best. Bad bins have no weight."""
        good = weight > 0
        filled = np.where(good, flux, 1.0)
        for _ in range(3):
            filled = np.where(good, flux, filled - self._lines(filled))
        match = (self._lines(filled) * weight) @ self._templates
        return self._velocity[(match / np.sqrt(weight @ self._squares)).argmax(axis=1)]

    def _lines(self, spectra: np.ndarray) -> np.ndarray:
        return spectra - spectra @ self._smooth @ self._smooth.T


def _spread(spectra: np.ndarray, count: int) -> np.ndarray:
    """The most typical spectrum, then each time the one least like those chosen."""
    shapes = spectra - spectra.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    chosen = [int((shapes @ shapes.mean(axis=0)).argmax())]
    while len(chosen) < count:
        chosen.append(int((shapes @ shapes[chosen].T).max(axis=1).argmin()))
    return spectra[chosen]
