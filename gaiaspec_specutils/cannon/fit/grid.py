"""A model on one grid of wavelengths, and the fit of binned stars from given starting points."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..model.core import SpectralModel
from ..model.profile import LIGHT_SPEED
from ..rows import Rows
from .binning import Binning
from .estimates import Estimates
from .solver.descent import Box
from .solver.doppler import DopplerTable, observed_basis
from .solver.forward import Data, Forward, LeftOut
from .solver.problem import Problem
from .solver.tables import DensityTable, SurfaceTable

#: Steps allowed under each penalty. A fit creeps along the kink of the paper's.
MAX_STEPS = {"wall": 60, "paper": 300}
#: The basis is tabulated this many km/s beyond a single star's velocities, for its companions.
COMPANION_ROOM = 260.0
_WHOLE = LeftOut()


@dataclass
class Observations(Rows):
    """Binned stars as the solver weighs them.

    Attributes
    ----------
    flux, variance : (stars, bins) float32
        As in `BinnedSpectra`. The variance is infinite in bad bins and spikes.
    scatter : (stars, bins) float32
        The model's variance; infinite where it is not fitted, as in the calcium cores.
    correlation : (stars,)
        Of the noise in neighbouring bins.
    noise_scale : (stars,)
        The factor, measured from the residuals, that ``variance`` includes; one if there is none.
    """

    flux: np.ndarray
    variance: np.ndarray
    scatter: np.ndarray
    correlation: np.ndarray
    noise_scale: np.ndarray


@dataclass(frozen=True)
class Legendre:
    """The terms of a continuum that spans some wavelengths. It may have none, and is then one."""

    terms: int
    first: float
    last: float

    def __call__(self, wavelength: np.ndarray) -> np.ndarray:
        """The terms at any wavelengths, (terms, pixels)."""
        position = (2 * wavelength - self.first - self.last) / (self.last - self.first)
        return np.polynomial.legendre.legvander(position, max(self.terms - 1, 0)).T[: self.terms]


@lru_cache(maxsize=6)
def _tables(model: SpectralModel) -> tuple[SurfaceTable, DensityTable, np.ndarray]:
    """What all grids share: the polynomials, the density, and the scatter by pixel."""
    scatter = np.array(model.scatter.T, np.float32, order="C")
    return SurfaceTable.of(model.surface), DensityTable.of(model.domain), scatter


class Grid:
    """A model prepared for one grid of vacuum wavelengths, in nm and ascending.

    Attributes
    ----------
    bins : `Binning`
    basis : (components, pixels)
        Through the instrument's profile, on the model's wavelengths.
    legendre, continuum
        The continuum's terms, as a function of wavelength and in the bins.
    scatter : (regimes, bins)
        The model's variance.
    masked : (bins,)
        `not_fitted` for a star at rest.
    forward, box
        A single star, and the bounds of its coordinates and velocity.
    """

    def __init__(
        self, model: SpectralModel, wavelength: np.ndarray, resolving_power: float | None = None
    ) -> None:
        settings, domain = model.settings, model.domain
        self.model, self.settings, self.resolving_power = model, settings, resolving_power
        self.bins = Binning(wavelength, settings)
        pixels, degree = self.bins.pixel_wavelength, settings.continuum_degree
        if degree is not None and resolving_power is not None:
            degree = max(degree, settings.other_continuum_degree)
        self.legendre = Legendre(0 if degree is None else degree + 1, pixels[0], pixels[-1])
        self.continuum = np.array(self.legendre(self.bins.wavelength), np.float32, order="C")

        surface, density, scatter = _tables(model)
        observed = observed_basis(model, resolving_power)
        table = DopplerTable.of(observed, self.bins, settings.max_velocity + COMPANION_ROOM)
        paper, places = settings.penalty == "paper", np.arange(len(domain.lower) + 1)[None]
        self.forward = Forward(surface, density, table, self.continuum, paper, places)
        self.box = Box.of_star(domain.lower, domain.upper, settings.max_velocity)
        self.basis, self.scatter = observed.values, self._binned_scatter(scatter)
        self.masked = self.not_fitted(np.zeros(1))[0]

    def not_fitted(self, velocity: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Infinity in bins that are masked or beyond the model, and zero elsewhere.

        There is a row for each velocity. The masks are ``margin`` nm wider to each side.
        """
        rest = self.bins.wavelength / (1 + velocity[:, None] / LIGHT_SPEED)
        out = (
            (rest < self.model.wavelength[0]) | (rest > self.model.wavelength[-1]) | self.bins.torn
        )
        for low, high in self.settings.masked:
            out |= (rest > low - margin) & (rest < high + margin)
        return np.where(out, np.float32(np.inf), np.float32(0))

    def problem(self, seen: Observations, left_out: LeftOut = _WHOLE) -> Problem:
        """The least-squares problem of these stars, as single stars."""
        arrays = (np.require(a, np.float32, "CW") for a in (seen.flux, seen.variance, seen.scatter))
        flux, variance, scatter = arrays
        data = Data(flux, variance, scatter, np.zeros(len(flux)), left_out)
        return Problem(self.forward, data, self.box.with_continuum(len(self.continuum)))

    def solve(self, seen: Observations, start: np.ndarray, left_out: LeftOut = _WHOLE) -> Estimates:
        """Minimise from given parameters."""
        steps = MAX_STEPS[self.settings.penalty]
        return self.problem(seen, left_out).estimates(start, seen.correlation, steps)

    def refit(self, seen: Observations, found: Estimates, extra: np.ndarray) -> Estimates:
        """Fit again with the same weights, and ``extra`` (terms, bins) at the continuum's end.

        Where the grid's own continuum has no terms, a constant takes their place.
        """
        terms, level = self.continuum, found.continuum
        if not len(terms):
            terms, level = np.ones((1, len(self.bins))), np.ones((len(found), 1))
        continuum = np.array(np.vstack([terms, extra]), np.float32, order="C")
        added = np.zeros((len(found), len(extra)))
        start = np.column_stack([level, added, found.coordinates, found.velocity])
        forward = self.forward._replace(continuum=continuum)
        problem = Problem(forward, self.problem(seen).data, self.box.with_continuum(len(continuum)))
        return problem.estimates(start, seen.correlation, MAX_STEPS[self.settings.penalty])

    def residuals(self, seen: Observations, found: Estimates) -> np.ndarray:
        """Data minus model in every bin, in units of the star's mean flux."""
        return seen.flux - found.model

    def _binned_scatter(self, by_pixel: np.ndarray) -> np.ndarray:
        place = np.interp(
            self.bins.pixel_wavelength, self.model.wavelength, np.arange(len(by_pixel))
        )
        below = np.minimum(place.astype(int), len(by_pixel) - 2).reshape(len(self.bins), -1)
        share = (place.reshape(below.shape) - below).astype(np.float32)
        weights = np.hstack([1 - share, share])[:, None] / np.float32(self.bins.size)
        return np.square((weights @ by_pixel[np.hstack([below, below + 1])])[:, 0].T, order="C")
