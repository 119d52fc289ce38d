"""What is known of Gaia's photometers besides the labelled spectra. Retrained models inherit it."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import interp1d


@dataclass(frozen=True)
class Instrument:
    """The noise of XP spectra, and Gaia's G band. Fluxes are in W / (m2 nm).

    Attributes
    ----------
    wavelength : (pixels,)
        In nm.
    noise_modes : (modes, pixels)
        Times independent normal deviates, they give noise of unit variance in each pixel, with the
        correlations that calibrating the coefficients brings.
    variance_law : (3, pixels)
        The typical variance as a polynomial in the flux, from the constant up.
    passband : (pixels,)
        G is -2.5 log10 of its product with a spectrum.
    intrinsic_colour : (terms,)
        The coefficients of unreddened G - Ks; see `.training.extinction`.
    """

    wavelength: np.ndarray
    noise_modes: np.ndarray
    variance_law: np.ndarray
    passband: np.ndarray
    intrinsic_colour: np.ndarray

    def on(self, wavelength: np.ndarray) -> "Instrument":
        """The same instrument at other wavelengths."""
        per_nm = self.passband / np.gradient(self.wavelength)
        modes, law, per_nm = (
            interp1d(self.wavelength, part)(wavelength.clip(*self.wavelength[[0, -1]]))
            for part in (self.noise_modes, self.variance_law, per_nm)
        )
        modes = (modes / np.linalg.norm(modes, axis=0)).astype(np.float32)
        passband = per_nm * np.gradient(wavelength)
        return Instrument(wavelength, modes, law, passband, self.intrinsic_colour)

    def magnitude(self, flux: np.ndarray) -> np.ndarray:
        """The G magnitudes of spectra."""
        return -2.5 * np.log10(np.maximum(flux @ self.passband, 1e-30))

    def scale(self, flux: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
        """The factors that bring spectra of any scale to these G magnitudes."""
        return 10 ** (0.4 * (self.magnitude(flux) - magnitude))

    def error(self, flux: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
        """The typical errors of spectra of any scale, in that scale, at these G magnitudes."""
        scale = self.scale(flux, magnitude)
        powers = np.column_stack([scale**-2, 1 / scale])
        background, photons = (
            np.outer(powers[:, i], self.variance_law[i]).astype(np.float32) for i in range(2)
        )
        positive = np.maximum(flux, 0)
        relative = self.variance_law[2].astype(np.float32)
        return np.sqrt(background + positive * (photons + positive * relative))

    def noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Correlated noise of unit variance, (count, pixels)."""
        return rng.standard_normal((count, len(self.noise_modes)), np.float32) @ self.noise_modes
