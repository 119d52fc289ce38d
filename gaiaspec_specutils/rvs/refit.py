"""A second fit of the labels, which uses what real stars have shown about the residuals.

It serves two kinds of spectrum. Those of other instruments have ripples, which the first fit
absorbs in a free continuum, along with much of the hydrogen wings; here the ripples get a prior.
Metal-poor stars have little signal but in the calcium cores, which the first fit leaves out.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..cannon.fit.estimates import Estimates
from ..cannon.fit.single import GridFitter, Observations
from ..cannon.model.instrument import RVS
from ..cannon.model.profile import LIGHT_SPEED, convolve, frequencies
from ..cannon.model.templates import interpolate
from ..constraints.isochrone_prior import with_prior

#: RVS spectra are fitted again below this [Fe/H].
METAL_POOR = -0.9
#: At these [Fe/H], the centres of the cores have these errors, as shares of the continuum. They
#: are large where stars may be active, and fall off over ``CORE_WIDTH`` nm.
CORE_FE_H, CORE_ERROR, CORE_WIDTH = (-1.8, -0.9, 0.5), (0.006, 0.03, 0.2), 0.2
#: The profile has Lorentzian wings of about this half width, in km/s, and half as uncertain for
#: RVS. The three cores may all be deeper or shallower, by about this share of their flux.
WINGS, CORE_DEPTH = 1.5, 0.04
#: Cores that the first fit misses by more than this share of the continuum stay out.
MAX_CORE_MISS = 0.08
#: Ripples are Legendre polynomials up to this degree, of about this size at the fifth, and falling
#: in inverse proportion. Each spectrum takes whichever multiple of that it makes most likely.
RIPPLE_DEGREE, RIPPLE_SIZE, RIPPLE_MULTIPLES = 28, 0.003, (1.0, 3.0, 10.0, 40.0)
#: The precision that keeps an unconstrained parameter finite, and the unit of velocity, km/s.
_WEAK, _VELOCITY_UNIT = 0.05, 30.0
#: The number of steps, and the longest in coordinates.
_STEPS, _REACH = 4, 0.7
_STARS_AT_ONCE = 64
_REPLACED = ("coordinates", "covariance", "covariance_stat")


def refitted(grid: GridFitter, seen: Observations, found: Estimates) -> Estimates:
    """The estimates, with new coordinates and covariances for the stars that gain by it.

    Those coordinates may lie beyond the model's bounds.
    """
    model = grid.model
    if model.patterns is None or not len(grid.continuum) or "fe_h" not in model.scaling.names:
        return found
    fe_h = model.scaling.labels(found.coordinates)[:, model.scaling.names.index("fe_h")]
    rows = np.flatnonzero(fe_h < (np.inf if _has_ripples(grid) else METAL_POOR))
    if not len(rows):
        return found
    result = replace(found, **{name: getattr(found, name).copy() for name in _REPLACED})
    for start in range(0, len(rows), _STARS_AT_ONCE):
        some = rows[start : start + _STARS_AT_ONCE]
        point, covariance, noise = _refit(grid)(seen[some], found[some], fe_h[some])
        result.coordinates[some] = point
        result.covariance[some, :-1, :-1], result.covariance_stat[some, :-1, :-1] = (
            covariance,
            noise,
        )
    return result


def _has_ripples(grid: GridFitter) -> bool:
    """Whether the first fit had the more flexible continuum of other instruments."""
    return len(grid.continuum) - 1 != grid.model.settings.continuum_degree


class _Refit:
    """Generalised least squares on the grid's bins, taken as the star's rest frame."""

    def __init__(self, grid: GridFitter) -> None:
        self.grid, model, bins = grid, grid.model, grid.bins
        assert model.patterns is not None

        def binned(values: np.ndarray) -> np.ndarray:
            sampled = interpolate(model.wavelength, values, bins.pixel_wavelength)
            return bins.mean(sampled).astype(np.float32)

        slope = np.gradient(grid.basis, np.log(model.wavelength), axis=1) / LIGHT_SPEED
        wings = convolve(grid.basis, -frequencies(model.wavelength))
        self.basis, self.slope = binned(grid.basis), binned(slope * _VELOCITY_UNIT)
        self.wings = binned(wings * (WINGS if _has_ripples(grid) else WINGS / 2))
        self.scatter = binned(model.scatter)
        self.distance = np.abs(np.subtract.outer(bins.wavelength, RVS.lines)).min(axis=1)

        free = (model.settings.continuum_degree or 0) + 1
        self.continuum = grid.continuum[:free]
        ripples = patterns = self.continuum[:0]
        if _has_ripples(grid):
            position = np.interp(bins.wavelength, bins.wavelength[[0, -1]], [-1, 1])
            degrees = np.arange(free, max(RIPPLE_DEGREE + 1, free))
            ripples = np.polynomial.legendre.legvander(position, RIPPLE_DEGREE).T[degrees]
            ripples *= 5 * RIPPLE_SIZE / degrees[:, None]
            patterns = binned(model.patterns)
        cores = CORE_DEPTH * np.exp(-((self.distance / CORE_WIDTH * 1.3) ** 2))
        self.nuisance = np.vstack([self.continuum, cores, patterns, ripples], dtype=np.float32)
        counts = [len(model.scaling.names) + 1, 1, free, 1 + len(patterns), len(ripples)]
        multiples = RIPPLE_MULTIPLES if len(ripples) else (1.0,)
        self.priors = np.array([np.repeat([_WEAK, 1, _WEAK, 1, m**-2], counts) for m in multiples])

    def __call__(
        self, seen: Observations, found: Estimates, fe_h: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The coordinates, their covariance, and the part of that which is noise."""
        model, labels = self.grid.model, found.coordinates.shape[1]
        flux, weight, noise = self._at_rest(seen, found, fe_h)
        point, covariance, prior = found.coordinates, found.covariance[:, :-1, :-1], None
        here = point
        for _ in range(_STEPS):
            step = self._plausible(point, covariance) - here
            here = here + step / np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / _REACH, 1)
            weights = model.surface(here)
            spectra = weights @ self.basis
            shift, wings = weights[:, :1] @ self.slope, weights[:, :1] @ self.wings
            nuisance = spectra[:, :1] * self.nuisance
            design = np.concatenate([spectra[:, 1:], shift, wings, nuisance], axis=1)
            weighted = design * weight[:, None]
            gram = (weighted @ design.mT).astype(float)
            gradient = weighted @ (flux - spectra[:, 0])[..., None]
            prior = self._likeliest_prior(gram, gradient) if prior is None else prior
            inverse = np.linalg.inv(gram + prior)[:, :labels]
            point, covariance = here + (inverse @ gradient)[..., 0], inverse[..., :labels]

        gain = inverse.astype(np.float32) @ weighted
        return point, covariance, gain * noise[:, None] @ gain.mT

    def _plausible(self, point: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Where to linearise the model: as near as the errors allow to where stars lie.

        A loose fit can stray far along a curved valley, where its slopes say little of the star.
        """
        model = self.grid.model
        if model.population is not None:
            everyone = np.ones(len(point), bool)
            point = with_prior(model.population, point, covariance, covariance, everyone)[0]
        return np.clip(point, model.domain.lower, model.domain.upper)

    def _likeliest_prior(self, gram: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """For each star, the precision matrix of the prior that has the greatest evidence."""
        deviances = []
        for prior in self.priors:
            total = gram + np.diag(prior)
            explained = np.sum(gradient * np.linalg.solve(total, gradient), axis=(1, 2))
            deviances.append(np.linalg.slogdet(total)[1] - np.log(prior).sum() - explained)
        return self.priors[np.argmin(deviances, axis=0), None] * np.eye(gram.shape[1])

    def _at_rest(
        self, seen: Observations, found: Estimates, fe_h: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The flux over its smooth continuum, its weights and its noise, in the rest frame."""
        grid, wavelength = self.grid, self.grid.bins.wavelength
        observed = wavelength * (1 + found.velocity[:, None] / LIGHT_SPEED)
        position = np.interp(observed, wavelength, np.arange(len(wavelength)))
        nearest = np.rint(position).astype(int)
        left = np.minimum(position.astype(int), len(wavelength) - 2)

        def moved(values: np.ndarray) -> np.ndarray:
            below, above = (np.take_along_axis(values, i, axis=1) for i in (left, left + 1))
            return below + (position - left) * (above - below)

        variance, scatter = (
            np.take_along_axis(a, nearest, 1) for a in (seen.variance, seen.scatter)
        )
        good = np.isfinite(variance) & (
            np.abs(observed - wavelength[nearest]) < 2 * grid.bins.step * grid.bins.size
        )
        residual = moved(np.where(np.isfinite(seen.variance), grid.residuals(seen, found), 0.0))
        level = moved(found.continuum @ grid.continuum)
        terms = self.continuum * good[:, None]
        normal = terms @ self.continuum.T + 1e-6 * np.eye(len(self.continuum))
        smooth = np.linalg.solve(normal, terms @ level[..., None])[..., 0] @ self.continuum
        good &= smooth > 0.05
        smooth = np.where(good, smooth, 1.0)
        first = grid.model.surface(found.coordinates)[:, 0] @ self.basis
        flux = np.where(good, (level * first + residual) / smooth, first)

        cores = good & (self.distance < RVS.core_width + grid.bins.step * grid.bins.size)
        miss = np.sum(residual / smooth, axis=1, where=cores) / np.maximum(cores.sum(axis=1), 1)
        used = np.abs(miss) < MAX_CORE_MISS
        used &= grid.model.correction is not None  # Synthetic cores are too far off.
        size = used * np.exp(np.interp(fe_h, CORE_FE_H, np.log(CORE_ERROR)))
        good &= np.isfinite(scatter) | (cores & used[:, None])
        error = grid.model.blend(self.scatter, found.coordinates) ** 2
        error += (size[:, None] * np.exp(-((self.distance / CORE_WIDTH) ** 2))) ** 2
        inflation = 1 + 2 * seen.correlation[:, None]
        noise = np.where(good, variance / smooth**2, 1.0) * inflation
        weight = good / (noise + error * inflation)
        return tuple(a.astype(np.float32) for a in (flux, weight, noise))


_refit = lru_cache(maxsize=6)(_Refit)
