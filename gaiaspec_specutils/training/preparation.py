"""What training spectra need before the regression: one continuum, and weights.

It is all learned on bins, from a rough model in which a star has one weight in every bin.
"""

from dataclasses import dataclass

import numpy as np

from ..cannon.fit.binning import BinnedSpectra, Binning
from ..cannon.fit.second_looks import MAX_CLIPPED
from ..cannon.model.regression import excess_variance
from ..cannon.rows import Rows
from ..cannon.settings import FitSettings

#: A spectrum whose upper envelope is further than this from one was only scaled.
NORMALISED_WITHIN = 0.15
#: In the rough model, no star counts as more precise than this.
_BEST_PRECISION = 0.005
#: The continuum follows the labels only linearly with fewer stars than this for each term.
_STARS_PER_TERM = 10
#: Fits of the rough model, each with the last one's values in gaps and spikes.
_ROUNDS = 3


def outside(wavelength: np.ndarray, intervals: tuple[tuple[float, float], ...]) -> np.ndarray:
    """Which wavelengths lie in none of the intervals."""
    low, high = np.reshape(intervals, (-1, 2, 1)).transpose(1, 0, 2)
    return ~((wavelength > low) & (wavelength < high)).any(axis=0)


def envelope(binned: BinnedSpectra) -> np.ndarray:
    """A level near each star's continuum, in the units of its binned flux."""
    step = max(1, binned.flux.shape[1] // 100)
    good = np.isfinite(binned.variance[:, ::step])
    ordered = np.sort(np.where(good, binned.flux[:, ::step], np.inf), axis=1)
    level = ordered[np.arange(len(good)), (0.8 * good.sum(axis=1)).astype(int)]
    return np.where((level > 0) & (level < np.inf), level, np.float32(1))


@dataclass
class Prepared(Rows):
    """Stars on the common continuum.

    Attributes
    ----------
    flux, variance : (stars, bins)
        The variance is infinite in bad bins and spikes.
    own, common : (stars, terms)
        The continuum that the star came with, in its own units, and the one that it is given.
    """

    flux: np.ndarray
    variance: np.ndarray
    own: np.ndarray
    common: np.ndarray


class Preparation:
    """Learned from some training stars, and then applied to all.

    Each star's continuum is replaced by the one that most stars with its labels have, so that the
    model stays normalised as the survey's well-normalised spectra are.

    Parameters
    ----------
    design : (stars, terms)
        The polynomial's terms for the stars in ``binned``.
    labels
        How many labels there are.

    Attributes
    ----------
    scatter : (bins,)
        The variance about the model at the given labels, beyond the noise.
    """

    def __init__(
        self,
        bins: Binning,
        settings: FitSettings,
        design: np.ndarray,
        labels: int,
        binned: BinnedSpectra,
    ) -> None:
        self._bins, self._clip = bins, settings.clip
        self._normalise = settings.continuum_degree is not None
        position = np.interp(bins.pixel_wavelength, bins.pixel_wavelength[[0, -1]], [-1, 1])
        legendre = np.polynomial.legendre.legvander(position, settings.continuum_degree or 0)
        self._pixel_terms = legendre.T.astype(np.float32)
        self._terms = bins.mean(self._pixel_terms)
        self._fitted = outside(bins.wavelength, settings.masked)

        level, flux, variance = self._levelled(binned)
        good = np.isfinite(variance)
        template = (flux * good).sum(axis=0) / np.maximum(good.sum(axis=0), 1).astype(np.float32)
        own = self._continuum(flux, good, template)
        curve = self._curve(own, self._terms)
        flux, variance = flux / curve, variance / curve**2

        root = np.sqrt(np.mean(1 / (variance + _BEST_PRECISION**2), axis=1))
        projector = np.linalg.pinv(design * root[:, None]) * root
        freedom = np.maximum(1 - np.einsum("nt,tn->n", design, projector), 0.05)
        clean = variance
        for _ in range(_ROUNDS):
            self._rough = projector @ np.where(np.isfinite(clean), flux, template)
            template = (design @ self._rough).astype(np.float32)
            residual = (flux - template) / np.sqrt(freedom).astype(np.float32)[:, None]
            self.scatter = np.maximum(excess_variance(residual, clean)[0], 0)
            clean = self._without_spikes(residual, variance)
            if np.isfinite(clean).all():
                break

        used = design.shape[1] if len(design) >= _STARS_PER_TERM * design.shape[1] else 1 + labels
        given = level * binned.scale
        kept = np.where(abs(given - 1) < NORMALISED_WITHIN, given, 1.0) if self._normalise else 1.0
        self._common = _robust_fit(design[:, :used], (own.T * kept).T)

    def __call__(self, design: np.ndarray, binned: BinnedSpectra) -> Prepared:
        """Put stars on the common continuum, and find their spikes."""
        level, flux, variance = self._levelled(binned)
        good, template = np.isfinite(variance), (design @ self._rough).astype(np.float32)
        own = self._continuum(flux, good, template)
        curve = self._curve(own, self._terms)
        flux, variance = flux / curve, variance / curve**2
        variance = self._without_spikes(flux - template, variance)
        common = design[:, : len(self._common)] @ self._common
        curve = self._curve(common, self._terms)
        return Prepared(
            flux * curve, variance * curve**2, own * (level * binned.scale)[:, None], common
        )

    def pixels(
        self, stars: Prepared, flux: np.ndarray, error: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same stars' whole spectra as the regression's flux and weight, in the band."""
        band, size = self._bins.pixels, self._bins.size
        unit = stars.own[:, :1]
        with np.errstate(all="ignore"):
            factor = self._curve(stars.common, self._pixel_terms)
            factor /= self._curve(stars.own / unit, self._pixel_terms)
            flux = (flux[:, band] / unit).astype(np.float32) * factor
            factor *= (error[:, band] / unit).astype(np.float32)
            np.square(factor, out=factor)
            factor += np.repeat(self.scatter, size) + np.float32(1e-12)
            weight = np.reciprocal(factor, out=factor)
        bad = np.repeat(~np.isfinite(stars.variance), size, axis=1)
        flux[bad] = weight[bad] = 0
        return flux, weight

    def _without_spikes(self, residual: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The variance, made infinite at far outliers, unless the whole star fits badly."""
        if self._clip is None:
            return variance
        far = residual**2 > self._clip**2 * (variance + self.scatter)
        far &= np.count_nonzero(far, axis=1)[:, None] <= MAX_CLIPPED * far.shape[1]
        return np.where(far, np.float32(np.inf), variance)

    def _levelled(self, binned: BinnedSpectra) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The stars' envelopes, and their flux and variance in that unit, less absurd values."""
        if not self._normalise:
            return np.ones(len(binned)), binned.flux, binned.variance
        level = envelope(binned)
        flux, variance = binned.flux / level[:, None], binned.variance / level[:, None] ** 2
        absurd = abs(flux - 0.5) > 2
        flux[absurd], variance[absurd] = 0, np.inf
        return level, flux, variance

    def _continuum(self, flux: np.ndarray, good: np.ndarray, template: np.ndarray) -> np.ndarray:
        """The polynomials that best turn the templates into the stars."""
        if not self._normalise:
            return np.ones((len(flux), 1))
        terms = self._terms
        weighted = template * (good & self._fitted)
        pairs = (terms[:, None] * terms).reshape(-1, terms.shape[1])
        gram = ((weighted * template) @ pairs.T).reshape(-1, len(terms), len(terms))
        target = ((weighted * flux) @ terms.T).astype(float)
        return np.linalg.solve(gram + 1e-4 * np.eye(len(terms)), target[..., None])[..., 0]

    @staticmethod
    def _curve(coefficients: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return np.maximum(coefficients.astype(np.float32) @ terms, 0.05)


def _robust_fit(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear coefficients that follow the majority of the rows."""
    residual = values - np.median(values, axis=0)
    for _ in range(5):
        miss = np.sum(residual**2, axis=1)
        weighted = design.T / (miss + 2 * np.median(miss) + 1e-12)
        coefficients = np.linalg.lstsq(weighted @ design, weighted @ values)[0]
        residual = values - design @ coefficients
    return coefficients
