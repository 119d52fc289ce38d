"""A model on one grid of wavelengths, and the fit of binned stars from given starting points."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..model.core import SpectralModel
from ..model.profile import LIGHT_SPEED
from ..rows import Rows
from .binning import Binning
from .estimates import Estimates
from .shifts import resampled
from .solver.descent import Box
from .solver.doppler import DopplerTable, observed_basis
from .solver.forward import Data, Forward, LeftOut
from .solver.kernels import kernel, matmul
from .solver.problem import TOLERANCE, Problem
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
        position = (2 * np.asarray(wavelength, float) - self.first - self.last) / (
            self.last - self.first
        )
        terms = np.empty((self.terms, len(position)))
        _legendre(position, terms)
        return terms


@kernel
def _legendre(position: np.ndarray, out: np.ndarray) -> None:
    """NumPy's ``legvander``, whose own loop would take a tenth of one star's fit."""
    for n in range(len(out)):
        for j, x in enumerate(position):
            out[n, j] = (
                x**n if n < 2 else ((2 * n - 1) * x * out[n - 1, j] - (n - 1) * out[n - 2, j]) / n
            )


@lru_cache(maxsize=6)
def _tables(model: SpectralModel) -> tuple[SurfaceTable, DensityTable, np.ndarray]:
    """What all grids share: the polynomials, the density, and the scatter summed over pixels."""
    sums = np.cumsum(np.pad(model.scatter.T, ((1, 0), (0, 0))), axis=0, dtype=float)
    return SurfaceTable.of(model.surface), DensityTable.of(model.domain), np.ascontiguousarray(sums)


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
        # Grids that fill the band share their terms, and need not convert their coefficients.
        ends = zip(pixels[[0, -1]].tolist(), settings.band, strict=True)
        first, last = (edge if abs(end - edge) < 0.2 else end for end, edge in ends)
        self.legendre = Legendre(0 if degree is None else degree + 1, first, last)
        self.continuum = np.array(self.legendre(self.bins.wavelength), np.float32, order="C")

        surface, density, scatter = _tables(model)
        self._observed = observed = observed_basis(model, resolving_power)
        table = DopplerTable.of(observed, self.bins, settings.max_velocity + COMPANION_ROOM)
        paper, places = settings.penalty == "paper", np.arange(len(domain.lower) + 1)[None]
        self.forward = Forward(surface, density, table, self.continuum, paper, places)
        self.box = Box.of_star(domain.lower, domain.upper, settings.max_velocity)
        self._whole_box = self.box.with_continuum(len(self.continuum))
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
        flux, variance, scatter = (
            np.ascontiguousarray(each, np.float32)
            for each in (seen.flux, seen.variance, seen.scatter)
        )
        return Problem(
            self.forward,
            Data(flux, variance, scatter, np.zeros(len(flux)), left_out),
            self._whole_box,
        )

    def solve(self, seen: Observations, start: np.ndarray, left_out: LeftOut = _WHOLE) -> Estimates:
        """Minimise from given parameters."""
        steps = MAX_STEPS[self.settings.penalty]
        return self.problem(seen, left_out).estimates(start, seen.correlation, steps)

    def refit(
        self, seen: Observations, found: Estimates, extra: np.ndarray, tolerance: float = TOLERANCE
    ) -> Estimates:
        """Fit again with the same weights, and ``extra`` (terms, bins) at the continuum's end.

        Where the grid's own continuum has no terms, a constant takes their place. The fit ends
        when less chi-square than ``tolerance`` is left to gain.
        """
        terms, level = self.continuum, found.continuum
        if not len(terms):
            terms, level = np.ones((1, len(self.bins)), np.float32), np.ones((len(found), 1))
        continuum = np.array(np.vstack([terms, extra]), np.float32, order="C")
        added = np.zeros((len(found), len(extra)))
        start = np.column_stack([level, added, found.coordinates, found.velocity])
        forward = self.forward._replace(continuum=continuum)
        problem = Problem(forward, self.problem(seen).data, self.box.with_continuum(len(continuum)))
        return problem.estimates(
            start, seen.correlation, MAX_STEPS[self.settings.penalty], tolerance
        )

    def weights(self, coordinates: np.ndarray) -> np.ndarray:
        """What the model's `Surface` gives, more quickly."""
        return self.forward.surface.weights(coordinates)[..., : len(self.basis)]

    def spectra_at(self, found: Estimates, wavelength: np.ndarray) -> np.ndarray:
        """The best-fitting normalised spectra at ascending wavelengths; NaN beyond the model."""
        rest, observed = self.weights(found.coordinates)[:, 0], self._observed
        toward_rest = -found.velocity / (1 + found.velocity / LIGHT_SPEED)
        spectra = matmul(rest, observed.by_component)
        return resampled(spectra, observed.wavelength, wavelength, toward_rest)

    def residuals(self, seen: Observations, found: Estimates) -> np.ndarray:
        """Data minus model in every bin, in units of the star's mean flux."""
        return seen.flux - found.model

    def _binned_scatter(self, sums: np.ndarray) -> np.ndarray:
        """The square of each regime's mean scatter across each bin."""
        bins, pixels = self.bins, len(sums) - 1
        centre = np.interp(bins.wavelength, self.model.wavelength, np.arange(pixels) + 0.5)
        half = max(bins.step * bins.size * pixels / np.ptp(self.model.wavelength), 1.0) / 2
        ends = np.rint([centre - half, centre + half]).astype(int).clip(0, pixels)
        ends[0] = np.minimum(ends[0], ends[1] - 1)
        mean = (sums[ends[1]] - sums[ends[0]]) / (ends[1] - ends[0])[:, None]
        return np.square(mean.T, dtype=np.float32, order="C")
