"""The fit of single stars on one wavelength grid."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..model.core import SpectralModel
from ..model.noise import RVS_NOISE_LENGTH, RVS_PIXEL
from ..model.profile import LIGHT_SPEED
from ..model.templates import Templates, doppler_tabulator
from ..rows import Rows
from .binning import BinnedSpectra, Binning
from .estimates import Estimates
from .problem import Forward, Problem, SingleStar
from .shifts import SEARCH_STEP, VelocitySearch, moved
from .solver import minimise
from .start import MAX_SHIFT, Starter

#: At most this share of a star's bins is dropped as spikes.
MAX_CLIPPED = 0.02
#: Errors propagated through a resampler as if independent understate variance by up to this.
MAX_NOISE_SCALE = 3.6
#: Below this signal-to-noise ratio, chi-square alone cannot show that a spectrum is shifted.
BLIND_SNR = 15.0
#: Emission above this share of the continuum at the rim of the masks would bias the labels.
SPILL = 0.025
#: Steps allowed under each penalty. A fit creeps along the kink of the paper's.
MAX_STEPS = {"wall": 60, "paper": 300}


@dataclass
class Observations(Rows):
    """Binned stars as the solver weighs them.

    Attributes
    ----------
    flux, variance : (stars, bins)
        As in `BinnedSpectra`. The variance is infinite in bad bins and spikes.
    scatter : (stars, bins)
        The model's variance; infinite where it is not fitted, as in the calcium cores.
    correlation : (stars,)
        Of the noise in neighbouring bins.
    anchor : (stars,)
        The anchor that the fit started from.
    """

    flux: np.ndarray
    variance: np.ndarray
    scatter: np.ndarray
    correlation: np.ndarray
    anchor: np.ndarray


class _Attempt(NamedTuple):
    """A first fit, with each star's largest scaled residual and `Guess.doubt`."""

    seen: Observations
    found: Estimates
    peak: np.ndarray
    doubt: np.ndarray

    def take(self, rows: np.ndarray, other: "_Attempt", chosen: np.ndarray) -> None:
        """Replace the chosen ones of some rows with another attempt at those rows."""
        pairs: Iterable[tuple[Any, Any]] = zip(self, other, strict=True)
        for kept, new in pairs:
            kept[rows[chosen]] = new[chosen]


class GridFitter:
    """A model prepared for one grid of vacuum wavelengths, in nm and ascending."""

    def __init__(
        self, model: SpectralModel, wavelength: np.ndarray, resolving_power: float | None = None
    ) -> None:
        self.model, self.settings = model, model.settings
        self.bins = Binning(wavelength, self.settings)
        self.basis = model.observed_basis(resolving_power)
        pixels = self.bins.pixel_wavelength
        self.templates = Templates(
            doppler_tabulator(model.wavelength, self.basis, pixels, self.bins.mean)
        )
        self.forward = SingleStar(model.surface, self.templates, model.domain)
        self._degree = self.settings.continuum_degree
        if self._degree is not None and resolving_power is not None:
            self._degree = max(self._degree, self.settings.other_continuum_degree)
        self.continuum = self.bins.mean(self.legendre(pixels)).astype(np.float32)

        scatter = [np.interp(pixels, model.wavelength, each) for each in model.scatter]
        self._scatter = self.bins.mean(np.array(scatter)).astype(np.float32) ** 2
        self._left_out = self._not_fitted(np.zeros(1))[0]
        typical = np.sqrt(np.median(self._scatter, axis=0)) + self._left_out
        level = self.continuum if len(self.continuum) else np.ones((1, len(self.bins)), np.float32)
        self.starter = Starter(model, self.templates, level, typical)

        native = resolving_power is None and np.allclose(self.bins.step, RVS_PIXEL, rtol=0.005)
        noise = self.settings.noise
        self._measure_noise = noise == "measured" or (noise == "auto" and not native)

    def legendre(self, wavelength: np.ndarray) -> np.ndarray:
        """The continuum's terms at any wavelengths, (terms, pixels)."""
        if self._degree is None:
            return np.zeros((0, len(wavelength)))
        first, last = self.bins.pixel_wavelength[[0, -1]]
        position = (2 * wavelength - first - last) / (last - first)
        return np.polynomial.legendre.legvander(position, self._degree).T

    def __call__(self, binned: BinnedSpectra) -> tuple[Observations, Estimates]:
        """Fit stars that all have usable data."""
        attempt = self._attempt(binned, np.zeros(len(binned)))
        if self.settings.max_velocity > MAX_SHIFT:
            self._follow_shifts(binned, attempt)
        if self.settings.emission_margins:
            self._avoid_emission(binned, attempt)
        seen, found, peak, doubt = attempt
        if self._measure_noise:
            self._rescale_noise(seen, found)
            found, peak = self.solve(seen, found.parameters)
        if self.settings.clip is not None:
            self._drop_spikes(seen, found, np.flatnonzero(peak > self.settings.clip))
        found.covariance[:, :-1, :-1] += doubt[:, :, None] * doubt[:, None, :]
        return seen, found

    def problem(self, seen: Observations, forward: Forward | None = None) -> Problem:
        """The least-squares problem of these stars, by default as single stars."""
        root_weight = 1 / np.sqrt(seen.variance + seen.scatter)
        model = forward or self.forward
        return Problem(model, seen.flux, root_weight, self.continuum, self.settings.penalty)

    def solve(
        self, seen: Observations, start: np.ndarray, forward: Forward | None = None
    ) -> tuple[Estimates, np.ndarray]:
        """Minimise from given parameters. Also returns each star's largest scaled residual."""
        problem = self.problem(seen, forward)
        share = np.sqrt(np.minimum(seen.variance, 1e6)) * problem.root_weight
        box = problem.box(self.forward.box(self.settings.max_velocity))
        steps = MAX_STEPS[self.settings.penalty]
        found = minimise(replace(problem, noise_share=share), start, box, max_steps=steps)
        inflation = 1 + 2 * seen.correlation[:, None] * self.starter.smoothness[seen.anchor]
        bins = np.count_nonzero(problem.root_weight > 0, axis=1)
        return Estimates.at(found, box, bins, inflation), found.state[3]

    def rvs_snr(self, seen: Observations, snr: np.ndarray) -> np.ndarray:
        """The signal-to-noise ratios that RVS pixels would have, for spectra on other pixels."""
        if not self._measure_noise:
            return snr
        width = self.bins.step * self.bins.size
        precision = np.sum(1 / seen.variance, axis=1) / np.sum(seen.variance != np.inf, axis=1)
        return np.sqrt(RVS_NOISE_LENGTH / width * precision / (1 + 2 * seen.correlation))

    def residuals(self, seen: Observations, found: Estimates) -> np.ndarray:
        """Data minus model in every bin, in units of the star's mean flux."""
        return seen.flux - self.problem(seen).spectra(found.parameters, np.arange(len(seen)))

    def _attempt(self, binned: BinnedSpectra, frame: np.ndarray, margin: float = 0.0) -> _Attempt:
        """Fit stars that lie near given velocities, with the masks ``margin`` nm wider."""
        left_out = self._not_fitted(frame, margin) if margin or frame.any() else self._left_out
        variance = binned.variance + left_out if margin else binned.variance
        wavelength = self.bins.wavelength
        guess = self.starter(*(moved(a, wavelength, -frame) for a in (binned.flux, variance)))
        guess.parameters[:, -1] += frame
        scatter = self.model.blend(self._scatter, guess.parameters[:, :-1])
        scatter = moved(scatter, wavelength, frame)
        continuum = guess.continuum[:, : len(self.continuum)]
        if len(self.continuum):
            scatter *= np.maximum(continuum.astype(np.float32) @ self.continuum, 0.05) ** 2
        scatter += left_out
        seen = Observations(binned.flux, binned.variance, scatter, binned.correlation, guess.anchor)
        found, peak = self.solve(seen, np.hstack([continuum, guess.parameters]))
        return _Attempt(seen, found, peak, guess.doubt)

    def _not_fitted(self, frame: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Infinity in bins that are masked or beyond the model, and zero elsewhere."""
        rest = self.bins.wavelength / (1 + frame[:, None] / LIGHT_SPEED)
        out = (rest < self.model.wavelength[0]) | (rest > self.model.wavelength[-1])
        for low, high in self.settings.masked:
            out |= (rest > low - margin) & (rest < high + margin)
        return np.where(out, np.inf, 0.0).astype(np.float32)

    @cached_property
    def _search(self) -> VelocitySearch:
        limit = self.settings.max_velocity
        return VelocitySearch(self.bins.wavelength, self.starter.spectra, limit)

    def _follow_shifts(self, binned: BinnedSpectra, attempt: _Attempt) -> None:
        """Search for the velocity of stars that do not fit at rest, and fit them again there."""
        found = attempt.found
        strayed = np.abs(found.velocity) > MAX_SHIFT
        misfit = found.chi2 + found.pressure > found.chi2_ceiling
        rows = np.flatnonzero(strayed | misfit | (binned.snr < BLIND_SNR) | self._measure_noise)
        if not len(rows):
            return
        frame = self._search(binned.flux[rows], binned.variance[rows])
        agrees = np.abs(frame - found.velocity[rows]) < 2 * SEARCH_STEP
        frame = np.where(agrees, found.velocity[rows], frame)
        shifted = np.abs(frame) > MAX_SHIFT
        rows, frame, agrees = rows[shifted], frame[shifted], agrees[shifted]
        if not len(rows):
            return
        there = self._attempt(binned[rows], frame)
        better = agrees | (there.found.chi2 / there.found.dof < (found.chi2 / found.dof)[rows])
        attempt.take(rows, there, better)

    def _avoid_emission(self, binned: BinnedSpectra, attempt: _Attempt) -> None:
        """Fit again, with wider masks, the stars whose emission spills out of them."""
        seen, found = attempt.seen, attempt.found
        # The anchors' spectra are enough to pass over most stars at rest.
        rim = np.flatnonzero(_rim(self._left_out))
        level = found.continuum @ self.continuum[:, rim] if len(self.continuum) else 1.0
        excess = seen.flux[:, rim] - level * self.starter.spectra[:, rim][seen.anchor]
        suspect = _stands_out(excess, seen.variance[:, rim], SPILL / 2)
        rows = np.flatnonzero(suspect | (np.abs(found.velocity) > MAX_SHIFT))
        for margin in self.settings.emission_margins:
            if len(rows):
                some = seen[rows]
                variance = np.where(_rim(some.scatter), some.variance, np.inf)
                rows = rows[_stands_out(self.residuals(some, found[rows]), variance, SPILL)]
            if len(rows):
                wider = self._attempt(binned[rows], found.velocity[rows], margin)
                attempt.take(rows, wider, np.ones(len(rows), bool))

    def _rescale_noise(self, seen: Observations, found: Estimates) -> None:
        """Take the size of the noise, and its correlation, from the residuals."""
        residuals = self.residuals(seen, found)
        bins = np.count_nonzero(np.isfinite(seen.variance + seen.scatter), axis=1)[:, None]
        scale = np.ones((len(seen), 1))
        for _ in range(6):
            scaled = np.clip(residuals / np.sqrt(scale * seen.variance + seen.scatter), -4, 4)
            power = np.sum(scaled**2, axis=1, keepdims=True)
            scale = np.clip(scale * power / bins, self.bins.independent_scale, MAX_NOISE_SCALE)
        seen.variance = (seen.variance * scale).astype(np.float32)
        neighbours = np.sum(scaled[:, 1:] * scaled[:, :-1], axis=1)
        seen.correlation = np.clip(neighbours / np.maximum(power[:, 0], 1e-30), 0.0, 0.7)

    def _drop_spikes(self, seen: Observations, found: Estimates, rows: np.ndarray) -> None:
        """Fit again without the few bins that miss by far more than the rest."""
        if not len(rows):
            return
        some = seen[rows]
        miss = np.abs(self.residuals(some, found[rows])) / np.sqrt(some.variance + some.scatter)
        rest = np.quantile(miss, 1 - MAX_CLIPPED, axis=1, keepdims=True)
        some.variance[miss > np.maximum(rest, self.settings.clip or np.inf)] = np.inf
        seen[rows], found[rows] = some, self.solve(some, found.parameters[rows])[0]


def _rim(scatter: np.ndarray) -> np.ndarray:
    """The masked bins that have a fitted neighbour."""
    masked = np.isinf(scatter)
    return masked & ~(np.roll(masked, 1, axis=-1) & np.roll(masked, -1, axis=-1))


def _stands_out(excess: np.ndarray, variance: np.ndarray, limit: float) -> np.ndarray:
    """Whether each star's weighted mean excess is above a limit by more than noise explains."""
    precision = np.sum(1 / variance, axis=1) + 1e-6
    return np.sum(excess / variance, axis=1) / precision > np.hypot(limit, 3.5 * precision**-0.5)
