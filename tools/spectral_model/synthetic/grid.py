"""The grid of synthetic spectra, and its broadening."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import j1, spherical_jn

from gaiaspec_specutils.cannon.model.profile import convolve, frequencies
from gaiaspec_specutils.rvs.medium import vacuum_wavelength

LABELS = ("teff", "logg", "fe_h", "alpha_fe", "vbroad")
LIMB_DARKENING = 0.5
#: The share of spectra left out of training, to measure what the polynomials miss.
HELD_OUT = 0.08
#: Each spectrum is broadened once within each of these intervals, in km/s.
VBROAD_EDGES = np.array([0, 0, 7, 12, 17, 22, 27, 33, 42, 52, 64, 80, 100, 125, 155.0])


@dataclass(frozen=True)
class Grid:
    """Unbroadened spectra on vacuum wavelengths in nm, with the first four labels."""

    wavelength: np.ndarray
    labels: np.ndarray
    flux: np.ndarray

    @classmethod
    def read(cls, path: Path) -> "Grid":
        with np.load(path) as arrays:
            labels = np.column_stack([arrays[name] for name in LABELS[:4]])
            wavelength = vacuum_wavelength(arrays["wavelength_air_angstrom"] / 10)
            return cls(wavelength, labels, arrays["flux"])

    def split(self) -> tuple["Grid", "Grid"]:
        """The spectra to train on, and those left out."""
        out = np.random.default_rng(0).random(len(self.flux)) < HELD_OUT
        return self[~out], self[out]

    def __getitem__(self, rows: np.ndarray) -> "Grid":
        return Grid(self.wavelength, self.labels[rows], self.flux[rows])

    def at_many_speeds(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The five labels and the flux of every spectrum, repeated across the range of speeds."""
        shape = len(self.flux), len(VBROAD_EDGES) - 1
        speeds = rng.uniform(VBROAD_EDGES[:-1], VBROAD_EDGES[1:], shape).T
        labels = np.vstack([np.column_stack([self.labels, vbroad]) for vbroad in speeds])
        return labels, np.vstack([self.rotated(vbroad) for vbroad in speeds])

    def rotated(self, vbroad: np.ndarray) -> np.ndarray:
        """Each spectrum with its own rotational broadening, in km/s."""
        return convolve(self.flux, rotation(vbroad, frequencies(self.wavelength)))


def rotation(vbroad: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """The Fourier transforms of rotational profiles, (speeds, frequencies)."""
    phase = np.linspace(1e-6, vbroad.max() * frequency.max() + 1, 20_000)
    disc, limb = j1(phase) / phase, spherical_jn(1, phase) / phase
    transfer = 2 * ((1 - LIMB_DARKENING) * disc + LIMB_DARKENING * limb) / (1 - LIMB_DARKENING / 3)
    return np.interp(np.outer(vbroad, frequency), phase, transfer).astype(np.float32)
