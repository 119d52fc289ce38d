"""Spectra that are far from rest: finding the shift, and moving bins between frames."""

import numpy as np

from ..model.profile import LIGHT_SPEED

SEARCH_STEP = 8.0  # km/s
_TEMPLATES = 8


def moved(values: np.ndarray, wavelength: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """Each row of binned values, redshifted by its own velocity. Rows at rest are not touched."""
    if not velocity.any():
        return values
    result = values.copy()
    for row in np.flatnonzero(velocity):
        shifted = wavelength * (1 + velocity[row] / LIGHT_SPEED)
        result[row] = np.interp(wavelength, shifted, values[row])
    return result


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

    def __call__(self, flux: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The velocity at which each star matches best."""
        weight = 1 / (variance + np.float32(0.01) ** 2)
        good = weight > 0
        filled = np.where(good, flux, 1.0)
        for _ in range(3):
            filled = np.where(good, flux, filled - self._lines(filled))
        match = (self._lines(filled) * weight) @ self._templates
        return self._velocity[(match / np.sqrt(weight @ self._templates**2)).argmax(axis=1)]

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
