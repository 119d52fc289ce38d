"""Instrument profiles, and convolution on a grid that is even in velocity."""

from dataclasses import dataclass

import numpy as np

LIGHT_SPEED = 299_792.458  # km/s
RVS_RESOLVING_POWER = 11_500.0
_FWHM_PER_SIGMA = 2 * np.sqrt(2 * np.log(2))


@dataclass(frozen=True)
class Profile:
    """A line-spread function: a Gaussian core, and Gaussian wings.

    Attributes
    ----------
    resolving_power
        Of the core.
    wings
        For each wing, its share of the light and its standard deviation in km/s.
    """

    resolving_power: float
    wings: tuple[tuple[float, float], ...] = ()

    def transfer(self, frequency: np.ndarray) -> np.ndarray:
        """The Fourier transform, at angular frequencies per km/s."""
        core = LIGHT_SPEED / self.resolving_power / _FWHM_PER_SIGMA
        parts = [(1 - sum(share for share, _ in self.wings), core), *self.wings]
        return np.sum([share * np.exp(-((frequency * s) ** 2) / 2) for share, s in parts], axis=0)


def velocity_step(wavelength: np.ndarray) -> float:
    """The mean step of a wavelength grid, in km/s."""
    return LIGHT_SPEED * np.log(wavelength[-1] / wavelength[0]) / (len(wavelength) - 1)


def frequencies(wavelength: np.ndarray) -> np.ndarray:
    """The angular frequencies, per km/s, at which `convolve` needs a transfer function."""
    return np.pi * np.arange(len(wavelength)) / (len(wavelength) * velocity_step(wavelength))


def convolve(spectra: np.ndarray, transfer: np.ndarray) -> np.ndarray:
    """Convolve along the last axis, mirroring the ends."""
    from scipy import fft

    return fft.idct(fft.dct(spectra) * transfer)
