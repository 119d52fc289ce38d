"""The model's basis on a spectrum's own bins, at any velocity."""

from collections.abc import Callable

import numpy as np

from .profile import LIGHT_SPEED

#: The basis is tabulated every so many km/s, and shifted linearly in between. Half a step
#: changes a line's width by a tenth of a per cent.
VELOCITY_STEP = 1.0

#: From a velocity in km/s to the basis and its derivative by velocity, (2, components, bins).
Tabulator = Callable[[float], np.ndarray]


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


def doppler_tabulator(
    wavelength: np.ndarray,
    basis: np.ndarray,
    pixels: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray],
) -> Tabulator:
    """Tabulate a basis by shifting it, sampling it at the pixels and binning with ``reduce``."""

    def sample(velocity: float) -> np.ndarray:
        return reduce(interpolate(wavelength, basis, pixels / (1 + velocity / LIGHT_SPEED)))

    def tabulate(velocity: float) -> np.ndarray:
        half = VELOCITY_STEP / 2
        slope = (sample(velocity + half) - sample(velocity - half)) / VELOCITY_STEP
        return np.array([sample(velocity), slope], dtype=np.float32)

    return tabulate
