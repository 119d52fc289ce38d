"""Spectra on any grid, with any gaps, brought to a model's own wavelengths.

A calibrated XP spectrum is a sum of about 90 fixed functions, whatever its sampling. Fitting those
functions to the given points therefore recovers the spectrum at all others, exactly where the
points are dense, and by the covariance of real spectra where they are not.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from astropy import units as u
from scipy.interpolate import BSpline, CubicSpline

from ..cannon.rows import Rows
from ..io import SpectrumBatch
from ..io.layouts import XP_UNIT

#: The noise, and what a sampling leaves unknown, are each summarised in this many broad bands.
BANDS = 6
#: A spectrum must reach from below the first wavelength to above the second, in nm,
NEEDED_RANGE = (420.0, 880.0)
#: with no gap wider than this, and no coarser a step on average than this.
MAX_GAP, MAX_STEP = 40.0, 13.0
#: The flux is divided by its mean between these wavelengths.
_SCALE_RANGE = (496.0, 935.0)
#: Given points are matched to this share of the typical error, which allows for interpolation.
_TOLERANCE = 0.1
_FUNCTIONS = 90


@dataclass
class Samples(Rows):
    """Spectra on a model's grid, in single precision.

    Attributes
    ----------
    flux, error : (stars, pixels)
        In units of ``scale``.
    scale : (stars,)
    unknown : (stars, BANDS)
        How much of each band the star's own sampling left open, from 0 to 1. It is 1 throughout
        for a star with some good points, but too few.
    """

    flux: np.ndarray
    error: np.ndarray
    scale: np.ndarray
    unknown: np.ndarray


def normalised(wavelength: np.ndarray, flux: np.ndarray, error: np.ndarray) -> Samples:
    """Complete spectra, divided by their mean flux. ``scale`` is NaN if that is not positive."""
    scale = flux[:, slice(*np.searchsorted(wavelength, _SCALE_RANGE))].mean(axis=1, dtype=float)
    scale[~(scale > 0)] = np.nan
    with np.errstate(over="ignore"):
        flux, error = (
            (part / scale[:, None].astype(part.dtype)).astype(np.float32, copy=False)
            for part in (flux, error)
        )
    return Samples(flux, error, scale, np.zeros((len(flux), BANDS), np.float32))


def per_wavelength_factor(batch: SpectrumBatch) -> np.ndarray:
    """What turns a batch's flux into `XP_UNIT`: 1 if its unit is no flux density."""
    try:
        return batch.unit.to(XP_UNIT, 1.0, u.spectral_density(batch.wavelength * u.nm))
    except u.UnitsError:
        return np.ones(1)


def per_wavelength(batch: SpectrumBatch) -> SpectrumBatch:
    """A batch as energy per wavelength, if its unit says that it is another flux density."""
    if batch.unit.is_equivalent(XP_UNIT) or batch.unit == u.one:
        return batch
    factor = per_wavelength_factor(batch)
    unit = XP_UNIT if factor.size > 1 else u.one
    return replace(batch, flux=batch.flux * factor, error=batch.error * factor, unit=unit)


def good_pixels(batch: SpectrumBatch) -> np.ndarray:
    """Where there is a finite flux with a positive, finite error."""
    return np.isfinite(batch.flux) & np.isfinite(batch.error) & (batch.error > 0)


def is_enough(wavelength: np.ndarray) -> bool:
    """Whether points at these wavelengths sample enough of an XP spectrum."""
    low, high = NEEDED_RANGE
    if not (wavelength.size and wavelength[0] <= low and wavelength[-1] >= high):
        return False
    steps = np.diff(wavelength)
    return bool(steps.max() <= MAX_GAP and steps.mean() <= MAX_STEP)


@dataclass(frozen=True)
class Grid:
    """A model's wavelengths, and what real spectra look like on them.

    Attributes
    ----------
    wavelength : (pixels,)
        In nm.
    typical_error : (pixels,)
        Of normalised spectra.
    functions : (functions, pixels)
        Principal components, each times the rms of its amplitude.
    """

    wavelength: np.ndarray
    typical_error: np.ndarray
    functions: np.ndarray

    @classmethod
    def of(cls, wavelength: np.ndarray, samples: Samples) -> "Grid":
        """Learn from complete spectra."""
        typical = np.median(samples.error, axis=0).astype(float)
        whitened = samples.flux / typical
        variance, vectors = np.linalg.eigh(whitened.T @ whitened / len(samples))
        functions = (vectors * np.sqrt(variance.clip(0))).T[::-1][:_FUNCTIONS]
        return cls(wavelength, typical, functions * typical)

    @cached_property
    def bands(self) -> np.ndarray:
        """The weights of overlapping bands, (pixels, BANDS). Each band's add up to 1."""
        position = np.log(self.wavelength / self.wavelength[0])
        knots = np.arange(-2, BANDS + 1) * 1.000001 * position[-1] / (BANDS - 2)
        weights = BSpline.design_matrix(position, knots, 2).toarray()
        return (weights / weights.sum(axis=0)).astype(np.float32)

    @cached_property
    def _spline(self) -> CubicSpline:
        return CubicSpline(self.wavelength, self.functions, axis=1)

    def smoothed(self, flux: np.ndarray) -> np.ndarray:
        """The nearest spectra that XP's functions can make."""
        return self.resampled(self.wavelength, flux, flux).flux

    def covers(self, wavelength: np.ndarray) -> np.ndarray:
        """Which wavelengths lie within the grid, but for rounding."""
        return (wavelength > self.wavelength[0] - 0.01) & (wavelength < self.wavelength[-1] + 0.01)

    def samples(self, batch: SpectrumBatch, binned: bool = False) -> Samples:
        """A batch on this grid. Stars with too few good points have a NaN ``scale``.

        With ``binned``, each flux is the mean over its pixel, and not the value at its centre.
        """
        good = good_pixels(batch)
        own = batch.wavelength.shape == self.wavelength.shape and np.allclose(
            batch.wavelength, self.wavelength, rtol=1e-6
        )
        if own and good.all():
            return normalised(self.wavelength, batch.flux, batch.error)
        good &= self.covers(batch.wavelength)
        blank = np.zeros((len(batch), self.wavelength.size), np.float32)
        result = normalised(self.wavelength, blank, blank)
        alike: dict[bytes, list[int]] = {}
        for row, pattern in enumerate(np.packbits(good, axis=1)):
            alike.setdefault(pattern.tobytes(), []).append(row)
        for stars in alike.values():
            rows, points = np.array(stars), good[stars[0]]
            flux, error = batch.flux[rows][:, points], batch.error[rows][:, points]
            if own and points.all():
                result[rows] = normalised(self.wavelength, flux, error)
            elif is_enough(batch.wavelength[points]):
                width = np.gradient(batch.wavelength)[points] if binned else None
                result[rows] = self.resampled(batch.wavelength[points], flux, error, width)
            else:
                result.unknown[rows] = points.any()
        return result

    def resampled(
        self,
        wavelength: np.ndarray,
        flux: np.ndarray,
        error: np.ndarray,
        width: np.ndarray | None = None,
    ) -> Samples:
        """Spectra that share their good points, at the grid's wavelengths.

        The errors are those of a continuous function at each point, so they are interpolated.
        """
        typical = np.interp(wavelength, self.wavelength, self.typical_error)
        design = self._spline(wavelength)
        if width is not None:
            ends = np.clip(
                [wavelength - width / 2, wavelength + width / 2], *self.wavelength[[0, -1]]
            )
            integrals = self._spline.antiderivative()(ends)
            design = (integrals[:, 1] - integrals[:, 0]) / (ends[1] - ends[0])
        design /= _TOLERANCE * typical
        covariance = np.linalg.inv(design @ design.T + np.eye(len(design)))
        spread = covariance @ self.functions
        amplitudes = flux @ (design / (_TOLERANCE * typical)).T
        place = np.interp(self.wavelength, wavelength, np.arange(wavelength.size))
        left = np.minimum(place.astype(int), wavelength.size - 2)
        relative, share = error / typical, place - left
        relative = relative[:, left] * (1 - share) + relative[:, left + 1] * share
        result = normalised(self.wavelength, amplitudes @ spread, relative * self.typical_error)
        variance = np.sum(self.functions * spread, axis=0) / self.typical_error**2
        variance = np.maximum(variance - 2 * _TOLERANCE**2, 0)
        result.unknown[:] = (variance / (1 + variance)) @ self.bands
        return result
