"""The empirical correction: how real stars differ from the synthetic spectra at their labels.

It has two parts. A real star looks like the synthetic spectrum of slightly *shifted* labels, which
carries over to any resolution. What no shift explains is the *residual*, which is learned with the
libraries' smoothing undone as far as their noise allows. Both regressions have terms for each
instrument, which are thrown away.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from gaiaspec_specutils.cannon.model.core import SpectralModel
from gaiaspec_specutils.cannon.model.instrument import RVS
from gaiaspec_specutils.cannon.model.profile import (
    LIGHT_SPEED,
    Profile,
    frequencies,
    gaussian_width,
)
from gaiaspec_specutils.cannon.model.resolution import ROTATION_VARIANCE
from gaiaspec_specutils.cannon.model.scaling import BROADENING_KNEE
from gaiaspec_specutils.cannon.model.templates import interpolate
from gaiaspec_specutils.cannon.rows import Rows
from gaiaspec_specutils.constraints.isochrone_prior import with_prior
from gaiaspec_specutils.rvs.chunk import ChunkFit

from .libraries import Library
from .regression import SmoothTerms, ridge
from .synthetic.emulator import SCALING, SUN

#: The temperatures of the stars that the correction is learned from, and the most noise per bin.
TEFF_RANGE, MAX_NOISE = (3800.0, 7800.0), 0.025
#: Of a difference between the libraries, this share is taken to be the better one's own.
BETTER_SHARE = 0.2
#: The other is further from the resolution of RVS. In the shift, its variances count so many times.
COARSER_VARIANCE = 3.0
#: The synthesis was adjusted to the Sun, which counts as a star with no correction. These are the
#: errors of its shift, and its variance as a share of that of a good library spectrum.
SUN_ERRORS, SUN_VARIANCE = np.array([0.016, 0.16, 0.06, 0.06]) / SCALING.scale[:4], 0.3
#: The residual is regressed in these bands of cosine modes: in the calcium cores, and elsewhere.
#: Mode n has a period of 53 / n nm. Finer detail shows in one library alone, where it cannot be
#: told from that instrument's fringes. Hydrogen lines reach only the modes below the last number.
CORE_BANDS, BANDS = (0, 100, 200, 300), (0, 14, 30, 60, 100, 160, 230, 300)
HYDROGEN_MODES = 160
_PASCHEN, _BESIDE_PASCHEN = 860.08, 857.5


@dataclass
class Fits(Rows):
    """Library stars as one model fits them, before any prior.

    Attributes
    ----------
    library
        Each star's place in the list of libraries.
    width
        The standard deviation of the star's lines, with the instrument's, in km/s.
    noise
        Per bin, as a share of the flux.
    """

    library: np.ndarray
    precise: np.ndarray
    reference: np.ndarray
    reference_error: np.ndarray
    coordinates: np.ndarray
    covariance: np.ndarray
    velocity: np.ndarray
    width: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, core: SpectralModel, libraries: list[Library]) -> "Fits":
        parts = []
        for index, library in enumerate(libraries):
            found = map(
                np.concatenate, zip(*library.fitter(core).map(_kept, library.spectra), strict=True)
            )
            coordinates, covariance, velocity, noise = found
            warped = coordinates[:, 4] * SCALING.scale[4] + SCALING.pivot[4]
            squared = BROADENING_KNEE**2 * np.where(warped > 0, np.expm1(warped), warped)
            profile = gaussian_width(library.resolving_power) ** 2
            width = np.sqrt(np.maximum(profile + ROTATION_VARIANCE * squared, profile / 3))
            known = (
                np.full(len(noise), index),
                library.precise,
                library.reference,
                library.reference_error,
            )
            parts.append(cls(*known, coordinates, covariance, velocity, width, noise))
        return cls.join(parts)

    def best_labels(self, core: SpectralModel, bias: np.ndarray | float = 0.0) -> np.ndarray:
        """The coordinates that the fit less its bias, the references and the prior give together.

        Regressing on the noisy references themselves would flatten every slope.
        """
        assert core.population is not None
        fitted, covariance = self.coordinates[:, :4] - bias, self.covariance[:, :4, :4]
        errors = self.reference_error * [1, 1, 1, 10]  # The prior holds the trend of [alpha/Fe].
        gain = covariance @ np.linalg.inv(covariance + np.eye(4) * errors[:, None] ** 2)
        mean = fitted + np.einsum("nij,nj->ni", gain, self.reference - fitted)
        covariance = covariance - gain @ covariance
        return with_prior(core.population, mean, covariance, covariance, np.ones(len(self), bool))[
            0
        ]


def _kept(fit: ChunkFit) -> tuple[np.ndarray, ...]:
    noise = np.sqrt(np.median(fit.seen.variance, axis=1))
    return fit.labels.coordinates, fit.labels.covariance, fit.found.velocity, noise


def calcium_cores(wavelength: np.ndarray) -> np.ndarray:
    """One within 0.3 nm of the calcium lines, and falling smoothly to zero beyond."""
    return np.exp(-((np.abs(np.subtract.outer(wavelength, RVS.lines)).min(axis=1) / 0.36) ** 6))


def residuals(
    core: SpectralModel, libraries: list[Library], fits: Fits, coordinates: np.ndarray
) -> np.ndarray:
    """Normalised data minus the model at these coordinates, at rest on the model's pixels."""
    coordinates = np.column_stack([_inside(core, coordinates), fits.coordinates[:, 4]])
    coordinates[:, 4] = np.maximum(coordinates[:, 4], SCALING.coordinates([*SUN[:4], 0.0])[4])
    nominal = np.array([gaussian_width(library.resolving_power) for library in libraries])
    width = np.minimum(fits.width, nominal[fits.library])
    transfer = np.exp(-(np.outer(width, frequencies(core.wavelength)) ** 2) / 2)
    modes = core.surface(coordinates)[:, 0] @ fft.dct(core.basis) * transfer
    models, wings = fft.idct(modes), fft.idct(-modes * frequencies(core.wavelength))

    band = (core.wavelength > RVS.band[0] + 0.05) & (core.wavelength < RVS.band[1] - 0.05)
    wavelength = core.wavelength[band]
    terms = np.polynomial.legendre.legvander(np.linspace(-1, 1, band.sum()), 4)
    outside_cores = calcium_cores(wavelength) < 0.5
    spectra = [(each.spectra.wavelength, flux) for each in libraries for flux in each.spectra.flux]
    result = np.zeros_like(models)
    for row, (observed, flux) in enumerate(spectra):
        rest, good = observed / (1 + fits.velocity[row] / LIGHT_SPEED), flux > 0
        data, model = CubicSpline(rest[good], flux[good])(wavelength), models[row, band]
        seen = np.interp(wavelength, rest, good) > 0.99
        weighted = terms.T * (seen & outside_cores)
        level = terms @ np.linalg.solve(weighted @ terms, weighted @ (data / model))
        miss = data / level - model
        # The wavelength scale and the profile's width drift along the band, and it has wings.
        slope = np.gradient(model)
        drifts = np.vstack([terms.T * slope, terms.T[:3] * np.gradient(slope), wings[row, band]])
        weighted = drifts * (seen & outside_cores)
        miss -= np.linalg.solve(weighted @ drifts.T, weighted @ miss) @ drifts
        result[row, band] = np.where(seen, miss, 0.0)
    return result


def _inside(core: SpectralModel, coordinates: np.ndarray) -> np.ndarray:
    return np.clip(coordinates[:, :4], core.domain.lower[:4] - 0.05, core.domain.upper[:4] + 0.05)


class LineStrengths:
    """How strong the synthetic lines are at any coordinates. Errors grow with them."""

    def __init__(self, synthetic: SpectralModel) -> None:
        self._model, wavelength = synthetic, synthetic.wavelength
        basis = Profile(9000)(wavelength, synthetic.basis)
        narrow = (basis - gaussian_filter1d(basis, 60)) * (1 - calcium_cores(wavelength))
        self._gram = narrow @ narrow.T / len(wavelength)
        smooth = Profile(3000)(wavelength, synthetic.basis)
        self._paschen = interpolate(wavelength, smooth, np.array([_BESIDE_PASCHEN, _PASCHEN])) @ [
            1,
            -1,
        ]

    def weights(self, coordinates: np.ndarray) -> np.ndarray:
        """Those of the synthetic basis, for a star that hardly turns."""
        still = np.full(len(coordinates), SCALING.coordinates(SUN)[4])
        points = np.column_stack([_inside(self._model, coordinates), still])
        return self._model.surface(points)[:, 0]

    def __call__(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the narrow lines and of the hydrogen lines, each (stars, 1) and of order one."""
        weights = self.weights(coordinates)
        metals = np.sqrt(np.sum(weights @ self._gram * weights, axis=1, keepdims=True))
        return metals / 0.03, np.maximum(weights @ self._paschen, 0)[:, None] / 0.05


class Correction:
    """The shift and the residual as functions of the coordinates. Both start at zero."""

    def __init__(self, synthetic: SpectralModel, stars: np.ndarray) -> None:
        self.synthetic, self.strengths = synthetic, LineStrengths(synthetic)
        self._smooth = SmoothTerms(stars, 1.0, 30), SmoothTerms(stars, 2.5, 8)
        self._shift = np.zeros((30 + 8, 4))
        terms = np.hstack(self._residual_terms(stars[:1])).shape[1]
        self._residual = np.zeros((terms, len(synthetic.wavelength)))

    def __call__(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights and spectra whose product is the correction, before any broadening."""
        shifted = self.strengths.weights(coordinates[:, :4] + self.shift(coordinates))
        change = shifted - self.strengths.weights(coordinates)
        weights = np.hstack([change, *self._residual_terms(coordinates)])
        return weights, np.vstack([self.synthetic.basis, self._residual])

    def shift(self, coordinates: np.ndarray) -> np.ndarray:
        """What to add to a real star's coordinates to find its synthetic look-alike."""
        return np.hstack([terms(coordinates) for terms in self._smooth]) @ self._shift

    def update_shift(self, fits: Fits) -> tuple[np.ndarray, np.ndarray]:
        """Take out the bias of fits that were made with the present correction.

        Returns the stars' best coordinates, and their look-alikes as their instruments see them.
        """
        best = fits.best_labels(self.synthetic)
        former = self.shift(best)
        wanted = np.vstack([former + fits.coordinates[:, :4] - fits.reference, np.zeros(4)])
        variance = np.einsum("nii->ni", fits.covariance)[:, :4] + fits.reference_error**2
        variance *= np.where(fits.library[:, None] > 0, COARSER_VARIANCE, 1)
        variance = np.vstack([variance, SUN_ERRORS**2])
        # The libraries differ in their biases, and the less precise references in their scale.
        # Only dwarfs have enough precise ones to show that.
        dwarfs = best[:, 1] > SCALING.coordinates([5000, 3.5, 0, 0, 0])[1]
        contrast = np.append(fits.library - BETTER_SHARE, 0)[:, None]
        rough = np.append(~fits.precise & dwarfs, 0)[:, None] * 1.0
        for _ in range(2):
            fine, broad = (terms(_with_sun(best)) for terms in self._smooth)
            groups = [fine, broad, contrast * broad, rough]
            found = np.hstack([ridge(groups, wanted[:, [i]], variance[:, i], 5) for i in range(4)])
            self._shift, rest = np.split(found, [len(self._shift)])
            own = groups[2][:-1] @ rest[:-1]
            best = fits.best_labels(self.synthetic, self.shift(best) - former + own)
        return best, best + self.shift(best) + own

    def update_residual(self, fits: Fits, best: np.ndarray, residual: np.ndarray) -> None:
        """Learn from the stars' residuals against their synthetic look-alikes."""
        wavelength, points = self.synthetic.wavelength, _with_sun(best)
        shared = self._residual_terms(points)
        group = np.repeat(np.arange(len(shared)), [terms.shape[1] for terms in shared])
        # Each instrument has a fixed pattern, and its profile's faults grow with the lines.
        member = np.append(fits.library, -1)[:, None] == [0, 1]
        contrast = member @ [[-BETTER_SHARE], [1 - BETTER_SHARE]]
        own = [member * 1.0, contrast * self.strengths(points)[0]]
        width = np.append(fits.width, fits.width.min())
        transfer = np.exp(-(np.outer(width, frequencies(wavelength)) ** 2) / 2).clip(1e-3)

        band = (wavelength > RVS.band[0] + 0.05) & (wavelength < RVS.band[1] - 0.05)
        taper, cores = gaussian_filter1d(band * 1.0, 8), calcium_cores(wavelength)
        coefficients = np.zeros_like(self._residual)
        for zone, edges in ((cores, CORE_BANDS), (1 - cores, BANDS)):
            modes = fft.dct(np.vstack([residual, 0 * zone]) * zone * taper, norm="ortho") / transfer
            for low, high in pairwise(edges):
                # Outside the cores, whatever does not grow with the lines is the instrument's.
                count = len(shared) if zone is cores else 3 if low < HYDROGEN_MODES else 2
                least = zone.mean() * 0.002**2 * np.mean(transfer[:, low:high] ** -2, axis=1)
                found = _reweighted(shared[:count] + own, modes[:, low:high], fits.library, least)
                coefficients[group < count, low:high] += found[: np.sum(group < count)]
        self._residual = fft.idct(coefficients, norm="ortho") * taper

    def _residual_terms(self, coordinates: np.ndarray) -> list[np.ndarray]:
        fine, broad = (terms(coordinates) for terms in self._smooth)
        metals, hydrogen = self.strengths(coordinates)
        return [fine * metals, broad * metals, broad * hydrogen, fine, broad]


def _with_sun(coordinates: np.ndarray) -> np.ndarray:
    return np.vstack([coordinates, SCALING.coordinates(SUN)[:4]])


def _reweighted(
    groups: list[np.ndarray], values: np.ndarray, library: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """A regression that weighs each star by its own misfit, so that active ones count little."""
    miss = values
    for _ in range(2):
        own = np.mean(miss[:-1] ** 2, axis=1)
        typical = np.array([np.median(own[library == i]) for i in (0, 1)])
        variance = np.append(0.7 * own + 0.3 * typical[library], SUN_VARIANCE * typical[0])
        coefficients = ridge(groups, values, variance + least)
        miss = values - np.hstack(groups) @ coefficients
    return coefficients
