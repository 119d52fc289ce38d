"""Pixels into bins. Averaging oversampled pixels loses little, and tames their correlation."""

from dataclasses import dataclass

import numpy as np

from ...exceptions import InputError
from ..model.noise import correlation
from ..rows import Rows
from ..settings import FitSettings

#: A spectrum needs usable data over this share of the band.
MIN_COVERAGE = 0.3
#: Coarser sampling than this, in nm, cannot show the lines.
MAX_STEP = 0.15
#: Pixels binned at once, so that the several passes over them stay in the processor's cache.
BLOCK_PIXELS = 300_000
#: RVS errors come from the scatter of a few transits, and are noisy themselves: weighting by them
#: loses precision and inflates chi-square. Variances are therefore averaged over about this many
#: nm, except in bins whose variance is this many times the star's typical one.
SMOOTHING, OUTSTANDING = 1.0, 4.0


@dataclass
class BinnedSpectra(Rows):
    """Binned stars, each in units of its own mean flux.

    Attributes
    ----------
    flux, variance : (stars, bins) float32
        A bad bin has flux 0 and infinite variance.
    scale : (stars,)
        The mean flux that was divided out. NaN for a star without usable data.
    snr : (stars,)
        The mean of flux over error, across the good pixels of the band.
    correlation : (stars,)
        Of the noise in neighbouring bins.
    """

    flux: np.ndarray
    variance: np.ndarray
    scale: np.ndarray
    snr: np.ndarray
    correlation: np.ndarray


class Binning:
    """Equal groups of consecutive pixels, across the part of a grid that lies in the band."""

    def __init__(self, wavelength: np.ndarray, settings: FitSettings) -> None:
        first, last = np.searchsorted(wavelength, settings.band)
        steps = np.diff(wavelength[first:last])
        width = settings.band[1] - settings.band[0]
        self.step = float(np.median(steps)) if len(steps) else 0.0
        if np.minimum(steps, 2 * self.step).sum() < MIN_COVERAGE * width or self.step > MAX_STEP:
            raise InputError(
                f"the spectrum has {last - first} pixels in the RVS band (it spans "
                f"{wavelength[0]:.6g}-{wavelength[-1]:.6g} nm), but a fit needs {MIN_COVERAGE:.0%} "
                f"of {settings.band[0]:.1f}-{settings.band[1]:.1f} nm, in steps under {MAX_STEP} nm"
            )
        self.size = max(1, round(settings.bin_width / self.step))
        self.pixels = slice(first, last - (last - first) % self.size)
        self.pixel_wavelength = wavelength[self.pixels]
        self.wavelength = self.mean(self.pixel_wavelength)
        self._min_bins = 0.8 * MIN_COVERAGE * width / (self.step * self.size)
        self._normalise = settings.continuum_degree is not None

        lags = np.subtract.outer(np.arange(self.size), np.arange(2 * self.size))
        pairs = lags == 0 if settings.noise == "independent" else correlation(lags * self.step)
        self._variance_factor = pairs[:, : self.size].mean()
        self._correlation = pairs[:, self.size :].mean() / self._variance_factor
        #: What the binned variance would be multiplied by if the pixels were independent.
        self.independent_scale = 1 / (self.size * self._variance_factor)

        self._tents = None
        if settings.noise != "independent":
            position = (self.wavelength - self.wavelength[0]) / SMOOTHING
            distance = np.abs(position[:, None] - np.arange(position[-1] + 1))
            self._tents = np.maximum(1 - distance, 0).astype(np.float32)

    def __len__(self) -> int:
        return len(self.wavelength)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average values given at ``pixel_wavelength``, along the last axis."""
        groups = values.reshape(*values.shape[:-1], values.shape[-1] // self.size, self.size)
        return groups @ np.full(self.size, 1 / self.size, values.dtype)

    def __call__(
        self, flux: np.ndarray, error: np.ndarray, mask: np.ndarray | None = None
    ) -> BinnedSpectra:
        """Bin whole spectra. A bin with any bad pixel is bad."""
        size = max(1, BLOCK_PIXELS // len(self.pixel_wavelength))
        starts = range(0, max(len(flux), 1), size)
        blocks = [(slice(start, start + size), self.pixels) for start in starts]
        return BinnedSpectra.join(
            [self._bin(flux[b], error[b], None if mask is None else mask[b]) for b in blocks]
        )

    def _bin(self, flux: np.ndarray, error: np.ndarray, mask: np.ndarray | None) -> BinnedSpectra:
        with np.errstate(all="ignore"):
            ratio = flux / error
            good = np.isfinite(ratio)
            good &= error > 0
            good &= error < np.inf
            if mask is not None:
                good &= ~mask
            star, pixel = np.divmod(np.flatnonzero(~good), flux.shape[1])
            ratio[star, pixel] = 0
            snr = ratio.sum(axis=1) / (flux.shape[1] - np.bincount(star, minlength=len(flux)))

            level, noise = self.mean(flux), self.mean(error)
            bad = star, pixel // self.size
            level[bad], noise[bad] = 0, np.inf
            scale = self._scale(level, noise < np.inf)
            level = (level / scale[:, None]).astype(np.float32)
            noise = (noise / scale[:, None]).astype(np.float32)
            variance = np.square(noise, out=noise)
            variance *= np.float32(self._variance_factor)
            self._smooth(variance)
        return BinnedSpectra(level, variance, scale, snr, np.full(len(flux), self._correlation))

    def _smooth(self, variance: np.ndarray) -> None:
        if self._tents is None:
            return
        precision = 1 / variance
        typical = np.count_nonzero(precision > 0, axis=1) / precision.sum(axis=1)
        ordinary = variance < (OUTSTANDING * typical[:, None]).astype(np.float32)
        sums = np.where(ordinary, variance, 0) @ self._tents
        means = sums / np.maximum(ordinary.astype(np.float32) @ self._tents, 1e-20)
        np.copyto(variance, means @ self._tents.T, where=ordinary)

    def _scale(self, level: np.ndarray, good: np.ndarray) -> np.ndarray:
        """The mean of each star, or NaN if it is too sparse, not positive, or featureless."""
        count = np.count_nonzero(good, axis=1)
        mean = level.sum(axis=1) / count.astype(level.dtype)
        usable = (count >= self._min_bins) & (mean > 0) & (level.max(axis=1) > mean * (1 + 1e-5))
        return np.where(usable, mean if self._normalise else 1.0, np.nan)
