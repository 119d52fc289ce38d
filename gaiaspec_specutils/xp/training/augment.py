"""Real spectra made noisier, fainter, redder or less complete, with their labels to match."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from ...cannon.rows import Rows
from ..instrument import Instrument
from ..sampling import MAX_GAP, MAX_STEP, NEEDED_RANGE, Grid, Samples, normalised

#: Faint copies span these G magnitudes; the archive ends at 17.65, with few exceptions.
FAINT_RANGE = (15.0, 18.2)
#: The chances that a giant and a dwarf are made faint. Faint stars are more often dwarfs.
_FAINT_CHANCE = (0.14, 0.28)
#: Other stars get up to this many times their own noise on top, which regularises the networks.
_MAX_EXTRA_NOISE = 2.2
#: The scatter of real errors about the typical ones, in the natural logarithm.
_ERROR_SCATTER = 0.25
_DEREDDENED_SHARE, _RESAMPLED_SHARE, _SAMPLINGS = 0.08, 0.08, 24
#: Published extinction curves differ by up to this rms, in A_V, between about this many points.
_MAX_CURVE_ERROR, _CURVE_KNOTS = 0.04, 12
#: A_G / A_V, roughly.
G_PER_V = 0.8


@dataclass
class Stars(Rows):
    """Normalised spectra on the model's grid, with rows of `LABELS` that may hold NaN."""

    flux: np.ndarray
    error: np.ndarray
    labels: np.ndarray


def extinction_curve(wavelength: np.ndarray, r_v: np.ndarray) -> np.ndarray:
    """A(wavelength) / A_V of Cardelli, Clayton & Mathis (1989), as (len(r_v), pixels)."""
    x = 1000 / wavelength
    optical = (
        [0.32999, -0.7753, 0.01979, 0.72085, -0.02427, -0.50447, 0.17699, 1],
        [-2.09002, 5.3026, -0.62251, -5.38434, 1.07233, 2.28305, 1.41338, 0],
    )
    a, b = (
        np.where(x < 1.1, infrared * x**1.61, np.polyval(terms, x - 1.82))
        for infrared, terms in zip((0.574, -0.527), optical, strict=True)
    )
    return a + b / r_v[:, None]


@dataclass(frozen=True)
class Augmenter:
    """Draws altered copies of stars."""

    grid: Grid
    instrument: Instrument
    rng: np.random.Generator

    def __call__(self, stars: Stars) -> tuple[Samples, np.ndarray]:
        """One copy of each star, altered in any of the ways that the model must cope with."""
        stars = stars[np.arange(len(stars))]
        rows = self._some(np.isfinite(stars.labels[:, 4]) * _DEREDDENED_SHARE)
        removed = stars.labels[rows, 4].clip(0) / G_PER_V * self.rng.uniform(0.7, 1.1, len(rows))
        removed += self.rng.uniform(-2.4, 1.2, len(rows)).clip(0)  # a third are overcorrected
        stars[rows] = self.reddened(stars[rows], -removed)

        samples = self.noisier(stars)
        resampled = self._some(np.full(len(stars), _RESAMPLED_SHARE))
        for rows in np.array_split(self.rng.permutation(resampled), _SAMPLINGS):
            samples[rows] = self.resampled(samples[rows])
        usable = np.isfinite(samples.scale)
        return samples[usable], stars.labels[usable]

    def _some(self, chance: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.rng.random(len(chance)) < chance)

    def reddened(self, stars: Stars, a_v: np.ndarray) -> Stars:
        """Stars behind more dust or, for a negative A_V, less. The curve varies between them."""
        wavelength, count = self.grid.wavelength, len(stars)
        knots = np.geomspace(wavelength[0], wavelength[-1], _CURVE_KNOTS)
        size = self.rng.uniform(0, _MAX_CURVE_ERROR, (count, 1))
        bends = size * self.rng.standard_normal((count, _CURVE_KNOTS))
        curve = extinction_curve(wavelength, self.rng.uniform(2.7, 3.6, count))
        curve += bends @ CubicSpline(knots, np.eye(_CURVE_KNOTS), bc_type="natural")(wavelength).T
        passed = (10 ** (-0.4 * a_v[:, None] * curve)).astype(np.float32)
        flux, labels = stars.flux * passed, stars.labels.copy()
        labels[:, 4] += self.instrument.magnitude(flux) - self.instrument.magnitude(stars.flux)
        samples = normalised(self.grid.wavelength, flux, stars.error * passed)
        return Stars(samples.flux, samples.error, labels)

    def noisier(self, stars: Stars) -> Samples:
        """Stars with more of their own noise, or with that of a faint star."""
        extra = stars.error * self.rng.random((len(stars), 1), np.float32) * _MAX_EXTRA_NOISE
        rows = self._some(np.take(_FAINT_CHANCE, stars.labels[:, 1] > 3.5))
        extra[rows] = self._fading(stars[rows], self.rng.uniform(*FAINT_RANGE, len(rows)))
        return self._with_noise(stars, extra)

    def faded(self, stars: Stars, magnitude: float) -> Samples:
        """Stars with the noise that they would have at this G."""
        return self._with_noise(stars, self._fading(stars, np.full(len(stars), magnitude)))

    def _fading(self, stars: Stars, magnitude: np.ndarray) -> np.ndarray:
        """The noise to add."""
        error = self.instrument.error(stars.flux, magnitude)
        error *= self.rng.lognormal(0, _ERROR_SCATTER, (len(stars), 1)).astype(np.float32)
        return np.sqrt(np.maximum(error**2 - stars.error**2, 0))

    def _with_noise(self, stars: Stars, extra: np.ndarray) -> Samples:
        flux = stars.flux + extra * self.instrument.noise(len(stars), self.rng)
        return normalised(self.grid.wavelength, flux, np.sqrt(stars.error**2 + extra**2))

    def resampled(self, samples: Samples) -> Samples:
        """Spectra by way of one random sampling: coarser, binned, cut short or with a gap."""
        own, uniform = self.grid.wavelength, self.rng.uniform
        short, coarse, gapped, binned = self.rng.random(4) < (0.5, 0.7, 0.25, 0.3)
        first = uniform(own[0], NEEDED_RANGE[0]) if short else own[0]
        last = uniform(NEEDED_RANGE[1], own[-1]) if short else own[-1]
        step = uniform(2, MAX_STEP) if coarse else uniform(1, 2)
        points = np.arange(first, last, step)
        if gapped:
            points = points[np.abs(points - uniform(*NEEDED_RANGE)) > uniform(0, MAX_GAP / 2)]
        spectra = np.stack([samples.flux, samples.error])
        if binned:
            spectra = gaussian_filter1d(spectra, step / np.diff(own).mean() / 12**0.5, axis=2)
        flux, error = spectra @ CubicSpline(own, np.eye(own.size))(points).T
        return self.grid.resampled(points, flux, np.abs(error))
