"""Pixels into bins. Averaging oversampled pixels loses little, and tames their correlation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...exceptions import InputError
from ..model.instrument import RVS
from ..rows import Rows
from ..settings import FitSettings
from .solver.kernels import f32, inner, kernel

#: A spectrum needs usable data over this share of the band.
MIN_COVERAGE = 0.3
#: Coarser sampling than this, in nm, cannot show the lines.
MAX_STEP = 0.15
#: RVS errors come from the scatter of a few transits, and are noisy themselves: weighting by them
#: loses precision and inflates chi-square. Variances are therefore averaged over about this many
#: nm, except in bins whose variance is this many times the star's typical one.
SMOOTHING, OUTSTANDING = 1.0, 4.0
#: Variances are kept within this factor of the squared mean flux, so that float32 can weigh them.
_EXTREME = 1e16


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
    """Equal groups of consecutive pixels, across the part of a grid that lies in the band.

    Attributes
    ----------
    pixels, pixel_wavelength, step
        The slice of the grid that is binned, its wavelengths and their median step, in nm.
    size
        Pixels in a bin.
    wavelength, span : (bins,)
        The mean of each bin's pixels, and the usual distance there from a bin's first to its last.
    torn : (bins,) bool
        The bins that lie across a gap in the grid.
    independent_scale
        What the binned variance would be multiplied by if the pixels were independent.
    """

    def __init__(self, wavelength: np.ndarray, settings: FitSettings) -> None:
        first, last = np.searchsorted(wavelength, settings.band).tolist()
        steps = np.sort(np.diff(wavelength[first:last]))
        width = settings.band[1] - settings.band[0]
        self.step = float(steps[len(steps) // 2]) if len(steps) else 0.0
        if np.minimum(steps, 2 * self.step).sum() < MIN_COVERAGE * width or self.step > MAX_STEP:
            raise InputError(
                f"the spectrum has {last - first} pixels in the RVS band (it spans "
                f"{wavelength[0]:.6g}-{wavelength[-1]:.6g} nm), but a fit needs {MIN_COVERAGE:.0%} "
                f"of {settings.band[0]:.1f}-{settings.band[1]:.1f} nm, in steps under {MAX_STEP} nm"
            )
        self.size = size = max(1, round(settings.bin_width / self.step))
        self.pixels = slice(first, last - (last - first) % size)
        self.pixel_wavelength = wavelength[self.pixels]
        self.wavelength = self.mean(self.pixel_wavelength)
        span = self.pixel_wavelength[size - 1 :: size] - self.pixel_wavelength[::size]
        beside = np.concatenate([span[1:2], span, span[-2:-1]])
        self.torn = span > 1.5 * np.maximum(beside[:-2], beside[2:]) + self.step / 2
        whole, nearby = 1.0 - self.torn, np.ones(9)
        self.span = np.convolve(span * whole, nearby, "same") / np.convolve(whole, nearby, "same")

        independent = settings.noise == "independent"
        lags = np.subtract.outer(np.arange(size), np.arange(2 * size))
        pairs = lags == 0 if independent else RVS.correlation(lags * self.step)
        variance_factor = float(pairs[:, :size].mean())
        self._correlation = pairs[:, size:].mean() / variance_factor
        self.independent_scale = 1 / (size * variance_factor)
        position = (self.wavelength - self.wavelength[0]) / SMOOTHING
        self._recipe = _Recipe(
            first,
            size,
            min_bins=0.8 * MIN_COVERAGE * width / (self.step * size),
            normalise=settings.continuum_degree is not None,
            variance_factor=variance_factor,
            edges=np.searchsorted(
                position, np.arange(0 if independent else int(position[-1]) + 2)
            ).astype(np.uintp),
            share=(position % 1).astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.wavelength)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average values given at ``pixel_wavelength``, along the last axis."""
        groups = values.reshape(*values.shape[:-1], values.shape[-1] // self.size, self.size)
        return groups @ np.full(self.size, 1 / self.size, values.dtype)

    def __call__(self, flux: np.ndarray, error: np.ndarray) -> BinnedSpectra:
        """Bin whole spectra. A bin with any bad pixel is bad."""
        if flux.shape != error.shape or flux.shape[1] < self.pixels.stop:
            raise ValueError("the flux and its error must lie on the grid that was binned")
        dtype = np.float32 if flux.dtype == error.dtype == np.float32 else np.float64
        flux, error = (np.ascontiguousarray(each, dtype).view() for each in (flux, error))
        flux.flags.writeable = error.flags.writeable = False  # Or each kind is compiled apart.
        level, variance = np.empty((2, len(flux), len(self)), np.float32)
        scale, snr = np.empty((2, len(flux)))
        room = np.empty((3, len(self.pixel_wavelength)))
        _bin(self._recipe, flux, error, room, level, variance, scale, snr)
        return BinnedSpectra(level, variance, scale, snr, np.full(len(flux), self._correlation))


class _Recipe(NamedTuple):
    """A `Binning`, for its kernel.

    Variances are smoothed with overlapping triangles. ``edges`` are the bins at their peaks, and
    ``share`` is how far each bin lies from one peak to the next.
    """

    first: int
    size: int
    min_bins: float
    normalise: bool
    variance_factor: float
    edges: np.ndarray
    share: np.ndarray


@kernel
def _bin(
    recipe: _Recipe,
    fluxes: np.ndarray,
    errors: np.ndarray,
    room: np.ndarray,
    level: np.ndarray,
    variance: np.ndarray,
    scale: np.ndarray,
    snr: np.ndarray,
) -> None:
    size, bins, checked, sums, noise = recipe.size, level.shape[1], room[0], room[1], room[2]
    for star in range(len(fluxes)):
        flux, error = fluxes[star, recipe.first :], errors[star, recipe.first :]
        ratios, pixels = 0.0, 0.0
        for j in range(len(checked)):
            ratio = flux[j] / error[j]
            good = (abs(ratio) < np.inf) & (error[j] > 0) & (error[j] < np.inf)
            ratios += ratio if good else 0.0
            pixels += 1.0 if good else 0.0
            checked[j] = error[j] if good else np.inf
        snr[star] = ratios / pixels

        total, count, pixel = 0.0, 0, np.uintp(0)
        for j in range(bins):
            light, spread = 0.0, 0.0
            for _ in range(size):
                light, spread, pixel = (
                    light + flux[pixel],
                    spread + checked[pixel],
                    pixel + np.uintp(1),
                )
            sums[j], noise[j] = light, spread
        for j in range(bins):
            sums[j] = sums[j] if noise[j] < np.inf else 0.0
            total += sums[j]
            count += noise[j] < np.inf
        mean, features = total / count, 0
        for j in range(bins):
            features += sums[j] > mean * (1 + 1e-5)
        usable = count >= recipe.min_bins and mean > 0 and features > 0
        scale[star] = np.nan if not usable else mean / size if recipe.normalise else 1.0
        unit = 1 / (scale[star] * size)
        for j in range(bins):
            level[star, j] = sums[j] * unit
            square = min(max((noise[j] * unit) ** 2, 1 / _EXTREME), _EXTREME)
            variance[star, j] = square * recipe.variance_factor if noise[j] < np.inf else np.inf
        _smooth(recipe, variance[star])


@inner
def _smooth(recipe: _Recipe, variance: np.ndarray) -> None:
    """Replace ordinary variances by a broken line through their means under each triangle."""
    zero, one = f32(0), f32(1)
    precision, count = zero, zero
    for j in range(len(variance)):
        precision += one / variance[j]
        count += one if variance[j] < np.inf else zero
    limit, edges = f32(OUTSTANDING * count / precision), recipe.edges
    rising, rising_weight, before = zero, zero, zero
    for peak in range(len(edges)):
        start, stop = edges[peak], edges[min(peak + 1, len(edges) - 1)]
        total, weight, rising, rising_weight = rising, rising_weight, zero, zero
        for j in range(start, stop):
            ordinary, share = variance[j] < limit, recipe.share[j]
            value, present = (variance[j], one) if ordinary else (zero, zero)
            total, weight = total + value * (one - share), weight + present * (one - share)
            rising, rising_weight = rising + value * share, rising_weight + present * share
        mean = total / max(weight, f32(1e-20))
        for j in range(edges[max(peak - 1, 0)], start):
            line = before + (mean - before) * recipe.share[j]
            variance[j] = line if variance[j] < limit else variance[j]
        before = mean
