"""Instrument profiles, and convolution on a grid that is even in velocity."""

from dataclasses import dataclass

import numpy as np

LIGHT_SPEED = 299_792.458  # km/s
_FWHM_PER_SIGMA = 2 * np.sqrt(2 * np.log(2))


@dataclass(frozen=True)
class Profile:
    """A line-spread function: a Gaussian core with Lorentzian wings, as diffraction gives.

    Attributes
    ----------
    resolving_power
        Of the core.
    wings
        The half width of the Lorentzian, in km/s.
    ripple
        Pairs of wavelength and relative response: what the instrument's own normalisation leaves.
    """

    resolving_power: float
    wings: float = 0.0
    ripple: tuple[tuple[float, float], ...] = ()

    def __call__(self, wavelength: np.ndarray, spectra: np.ndarray) -> np.ndarray:
        """Spectra as the instrument records them."""
        smoothed = convolve(spectra, self.transfer(frequencies(wavelength)))
        if not self.ripple:
            return smoothed
        return smoothed * np.interp(wavelength, *np.transpose(self.ripple))

    def transfer(self, frequency: np.ndarray) -> np.ndarray:
        """The Fourier transform, at angular frequencies per km/s."""
        core = gaussian_width(self.resolving_power)
        return np.exp(-((frequency * core) ** 2) / 2 - frequency * self.wings)


def gaussian_width(resolving_power: float) -> float:
    """The standard deviation, in km/s, of a Gaussian profile of this resolving power."""
    return LIGHT_SPEED / resolving_power / _FWHM_PER_SIGMA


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
