"""A second fit of the labels, which uses what real stars have shown about the residuals.

It serves two kinds of spectrum. Those of other instruments have ripples, which the first fit
absorbs in a free continuum, along with much of the hydrogen wings; here the ripples get a prior.
Metal-poor stars have little signal but in the calcium cores, which the first fit leaves out.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..cannon.fit.estimates import Estimates
from ..cannon.fit.grid import Grid, Legendre, Observations
from ..cannon.fit.shifts import resampled
from ..cannon.fit.solver.problem import Evaluation
from ..cannon.model.instrument import RVS
from ..cannon.model.profile import LIGHT_SPEED, convolve, frequencies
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
#: The most steps, the longest in coordinates, and one so short that it is not worth taking.
_STEPS, _REACH, _SETTLED = 8, 0.7, 0.03
#: Later steps are halved, since a star that is still moving then tends to swing to and fro.
_FULL_STEPS = 3
#: Rows of the design matrices that are held at once.
_ROWS_AT_ONCE = 1000
_REPLACED = ("coordinates", "covariance", "covariance_stat")


def refitted(grid: Grid, seen: Observations, found: Estimates) -> Estimates:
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
    refit = _refit(grid)
    for some in np.array_split(rows, -(-len(rows) * refit.priors.shape[1] // _ROWS_AT_ONCE)):
        point, covariance, noise = refit(seen[some], found[some], fe_h[some])
        result.coordinates[some], result.covariance[some, :-1, :-1] = point, covariance
        result.covariance_stat[some, :-1, :-1] = noise
    return result


def _has_ripples(grid: Grid) -> bool:
    """Whether the first fit had the more flexible continuum of other instruments."""
    return len(grid.continuum) - 1 != grid.model.settings.continuum_degree


class _Refit:
    """Generalised least squares on the grid's bins, taken as the star's rest frame."""

    def __init__(self, grid: Grid) -> None:
        self.grid, model, bins = grid, grid.model, grid.bins
        assert model.patterns is not None

        self.wings = -frequencies(bins.wavelength) * (WINGS if _has_ripples(grid) else WINGS / 2)
        self.scatter = np.sqrt(grid.scatter)
        self.distance = np.abs(np.subtract.outer(bins.wavelength, RVS.lines)).min(axis=1)

        free = (model.settings.continuum_degree or 0) + 1
        self.continuum = grid.continuum[:free]
        ripples = patterns = self.continuum[:0]
        if _has_ripples(grid):
            degrees = np.arange(free, max(RIPPLE_DEGREE + 1, free))
            ripples = Legendre(RIPPLE_DEGREE + 1, *bins.wavelength[[0, -1]])(bins.wavelength)[
                degrees
            ]
            ripples *= 5 * RIPPLE_SIZE / degrees[:, None]
            patterns, rest = (
                np.array(model.patterns, np.float32, order="C"),
                np.zeros(len(model.patterns)),
            )
            patterns = np.nan_to_num(
                resampled(patterns, np.array(model.wavelength), bins.wavelength, rest)
            )
        cores = CORE_DEPTH * np.exp(-((self.distance / CORE_WIDTH * 1.3) ** 2))
        self.nuisance = np.vstack([self.continuum, cores, patterns, ripples], dtype=np.float32)
        counts = [len(model.scaling.names) + 1, 1, free, 1 + len(patterns), len(ripples)]
        multiples = RIPPLE_MULTIPLES if len(ripples) else (1.0,)
        self.priors = np.array([np.repeat([_WEAK, 1, _WEAK, 1, m**-2], counts) for m in multiples])

    def __call__(
        self, seen: Observations, found: Estimates, fe_h: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The coordinates, their covariance, and the part of that which is noise."""
        problem, (stars, labels) = self.grid.problem(seen), found.coordinates.shape
        parameters = np.zeros((stars, len(problem.box.lower)))
        here = parameters[:, -labels - 1 : -1]
        parameters[:, 0], here[:] = 1, found.coordinates
        flux, root_weight, noise = self._at_rest(seen, found, fe_h, problem(parameters).spectra)
        point, covariance = found.coordinates.copy(), found.covariance[:, :-1, :-1].copy()
        gain, rows = np.empty((stars, labels, flux.shape[1]), np.float32), np.arange(stars)
        for done in range(_STEPS):
            step = self._plausible(point[rows], covariance[rows]) - here[rows]
            step *= 1.0 if done < _FULL_STEPS else 0.5
            length = np.linalg.norm(step, axis=1)
            moving = (length > _SETTLED) | (done == 0)
            if not len(rows := rows[moving]):
                break
            here[rows] += (step / np.maximum(length / _REACH, 1)[:, None])[moving]
            design = self._design(problem(parameters[rows], rows, jacobian=True), flux[rows])
            design *= root_weight[rows, None]
            gram = (design @ design.mT).astype(float)
            if done == 0:
                prior = self._likeliest_prior(gram)
            wanted = np.eye(prior.shape[1], labels)[None]
            inverse = np.linalg.solve(gram[:, :-1, :-1] + prior[rows], wanted).mT
            point[rows] = here[rows] + (inverse @ gram[:, :-1, -1:])[..., 0]
            covariance[rows] = inverse[..., :labels]
            gain[rows] = inverse.astype(np.float32) @ design[:, :-1]
        return point, covariance, gain * (noise * root_weight**2)[:, None] @ gain.mT

    def _design(self, model: Evaluation, flux: np.ndarray) -> np.ndarray:
        """The derivatives by each coordinate, velocity and nuisance term, then the residual."""
        slopes, spectra = model.jacobian[:, len(self.grid.continuum) :], model.spectra[:, None]
        slopes[:, -1] *= _VELOCITY_UNIT
        parts = (
            slopes,
            convolve(spectra, self.wings),
            spectra * self.nuisance,
            flux[:, None] - spectra,
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _plausible(self, point: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Where to linearise the model: as near as the errors allow to where stars lie.

        A loose fit can stray far along a curved valley, where its slopes say little of the star.
        """
        model = self.grid.model
        if model.population is not None:
            everyone = np.ones(len(point), bool)
            point = with_prior(model.population, point, covariance, covariance, everyone)[0]
        return np.clip(point, model.domain.lower, model.domain.upper)

    def _likeliest_prior(self, gram: np.ndarray) -> np.ndarray:
        """For each star, the precision matrix of the prior that has the greatest evidence."""
        priors = self.priors[:, None] * np.eye(self.priors.shape[1])
        if len(priors) == 1:
            return priors[np.zeros(len(gram), int)]
        total, gradient = gram[:, None, :-1, :-1] + priors, gram[:, None, :-1, -1:]
        explained = np.sum(gradient * np.linalg.solve(total, gradient), axis=(2, 3))
        deviances = np.linalg.slogdet(total)[1] - np.log(self.priors).sum(axis=1) - explained
        return priors[np.argmin(deviances, axis=1)]

    def _at_rest(
        self, seen: Observations, found: Estimates, fe_h: np.ndarray, first: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The flux over its smooth continuum, one over its error, and its noise, at rest.

        ``first`` is the first fit's normalised spectrum there.
        """
        grid, wavelength = self.grid, self.grid.bins.wavelength
        observed = wavelength * (1 + found.velocity[:, None] / LIGHT_SPEED)
        position = np.interp(observed, wavelength, np.arange(len(wavelength)))
        nearest = np.rint(position).astype(int)
        left = np.minimum(position.astype(int), len(wavelength) - 2)

        rows, share = np.arange(len(seen))[:, None], position - left

        def moved(values: np.ndarray) -> np.ndarray:
            below = values[rows, left]
            return below + share * (values[rows, left + 1] - below)

        variance, scatter = seen.variance[rows, nearest], seen.scatter[rows, nearest]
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
        root_weight = good / np.sqrt(noise + error * inflation)
        return tuple(a.astype(np.float32) for a in (flux, root_weight, noise))


_refit = lru_cache(maxsize=6)(_Refit)
