"""The fit of single stars on one wavelength grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..model.instrument import RVS
from . import second_looks
from .binning import BinnedSpectra
from .estimates import Estimates
from .grid import Grid, Observations
from .shifts import SEARCH_STEP, moved
from .start import MAX_SHIFT, Starter, starter_for

__all__ = ["GridFitter", "Observations"]

#: Errors propagated through a resampler as if independent understate variance by up to this.
MAX_NOISE_SCALE = 3.6
#: Other instruments' errors are often rough. A model that knows their residuals allows this range.
ROUGH_NOISE_SCALES = (0.02, 50.0)
#: Below this signal-to-noise ratio, chi-square alone cannot show that a spectrum is shifted.
BLIND_SNR = 15.0
#: Within this many km/s of rest, a search cannot have taken other lines for those of calcium.
MODEST = 120.0


@dataclass
class _Attempt:
    """A first fit, with each star's `Guess.rival`."""

    seen: Observations
    found: Estimates
    rival: np.ndarray

    def replace(self, rows: np.ndarray, other: "_Attempt", chosen: np.ndarray) -> None:
        """Replace the chosen ones of some rows with another attempt at those rows."""
        rows = rows[chosen]
        self.seen[rows], self.found[rows] = other.seen[chosen], other.found[chosen]
        self.rival[rows] = other.rival[chosen]


class GridFitter(Grid):
    """A `Grid` that finds its own starting points, and takes a second look at each fit."""

    def __call__(self, binned: BinnedSpectra) -> tuple[Observations, Estimates]:
        """Fit stars that all have usable data."""
        if self.settings.max_velocity > MAX_SHIFT:
            attempt = self._attempt_at_any_velocity(binned)
        else:
            attempt = self._attempt(binned, np.zeros(len(binned)))
        if self.settings.emission_margins:
            self._avoid_emission(binned, attempt)
        seen, found, rival = attempt.seen, attempt.found, attempt.rival
        if self.measures_noise:
            seen = second_looks.with_measured_noise(seen, found, self.noise_limits)
            found = self.solve(seen, found.parameters)
        if self.settings.clip is not None:
            self._drop_spikes(seen, found, self.settings.clip)
        found.covariance[:, :-1, :-1] += rival[:, :, None] * rival[:, None, :]
        return seen, found

    @cached_property
    def measures_noise(self) -> bool:
        """Whether the noise is taken from the residuals, and not from the errors alone."""
        native = self.resolving_power is None and abs(self.bins.step / RVS.pixel - 1) < 0.005
        return self.settings.noise == "measured" or (self.settings.noise == "auto" and not native)

    @property
    def noise_limits(self) -> tuple[float, float]:
        """Of the factor by which the measured variance may differ from the stated one."""
        if self.resolving_power is not None and self.model.patterns is not None:
            return ROUGH_NOISE_SCALES
        return self.bins.independent_scale, MAX_NOISE_SCALE

    def rvs_snr(self, seen: Observations, snr: np.ndarray) -> np.ndarray:
        """The signal-to-noise ratios that RVS pixels would have, for spectra on other pixels."""
        if not self.measures_noise:
            return snr
        width = self.bins.step * self.bins.size
        precision = np.sum(1 / seen.variance, axis=1) / np.sum(seen.variance != np.inf, axis=1)
        return np.sqrt(RVS.noise_length / width * precision / (1 + 2 * seen.correlation))

    @cached_property
    def starter(self) -> Starter:
        """What finds the starting points. Other grids share it."""
        return starter_for(self)

    @cached_property
    def _from_starter(self) -> np.ndarray:
        """Turns the coefficients of the starter's continuum into those of this grid's."""
        terms, first, last = self.legendre.terms, self.legendre.first, self.legendre.last
        if self.legendre == self.starter.legendre:
            return np.eye(terms)
        nodes = (first + last + (last - first) * np.cos(np.linspace(0, np.pi, terms))) / 2
        own, other = self.legendre(nodes), self.starter.legendre(nodes)
        return np.linalg.solve(own.T, other.T).T if terms else np.zeros((1, 0))

    def _attempt(self, binned: BinnedSpectra, frame: np.ndarray, margin: float = 0.0) -> _Attempt:
        """Fit stars that lie near given velocities, with the masks ``margin`` nm wider."""
        masked = self.not_fitted(frame, margin) if margin or frame.any() else self.masked
        variance = binned.variance + masked if margin else binned.variance
        guess = self.starter(self.bins, binned.flux, variance, frame)
        scatter = self.model.blend(self.scatter, guess.parameters[:, :-1])
        scatter = moved(scatter, self.bins.wavelength, frame)
        continuum = guess.continuum @ self._from_starter
        if len(self.continuum):
            level = continuum.astype(np.float32) @ self.continuum
            scatter *= np.square(np.maximum(level, 0.05, out=level), out=level)
        scatter += masked
        unscaled = np.ones(len(binned))
        seen = Observations(binned.flux, binned.variance, scatter, binned.correlation, unscaled)
        found = self.solve(seen, np.hstack([continuum, guess.parameters]))
        return _Attempt(seen, found, guess.rival)

    def _attempt_at_any_velocity(self, binned: BinnedSpectra) -> _Attempt:
        """Fit at rest, and again at the velocity that a search finds for stars that may be shifted.

        Spectra on other pixels are seldom at rest, so theirs is tried first if it is modest.
        """
        searched = np.zeros(len(binned))
        if self.measures_noise:
            searched = self.starter.velocity(self.bins, binned.flux, binned.variance)
        first = np.where((np.abs(searched) > MAX_SHIFT) & (np.abs(searched) < MODEST), searched, 0)
        attempt = self._attempt(binned, first)
        found, rows = attempt.found, np.arange(len(binned))
        if not self.measures_noise:
            strayed = np.abs(found.velocity) > MAX_SHIFT
            misfit = found.chi2 + found.gain_outside > found.chi2_ceiling
            if not len(rows := rows[strayed | misfit | (binned.snr < BLIND_SNR)]):
                return attempt
            searched[rows] = self.starter.velocity(
                self.bins, binned.flux[rows], binned.variance[rows]
            )

        agrees = np.abs(searched - found.velocity) < 2 * SEARCH_STEP
        second = np.where(agrees, found.velocity, searched - first)
        if len(rows := rows[np.abs(second - first)[rows] > MAX_SHIFT]):
            there = self._attempt(binned[rows], second[rows])
            better = there.found.chi2 / there.found.dof < (found.chi2 / found.dof)[rows]
            attempt.replace(rows, there, agrees[rows] | better)
        return attempt

    def _avoid_emission(self, binned: BinnedSpectra, attempt: _Attempt) -> None:
        """Fit again, with wider masks, the stars whose emission spills out of them."""
        seen, found = attempt.seen, attempt.found
        # Stars at rest share their masks, so a few bins are enough to pass over most of them.
        rim = np.flatnonzero(second_looks.rim(self.masked))
        suspect = second_looks.spills(
            seen.flux[:, rim] - found.model[:, rim], seen.variance[:, rim]
        )
        rows = np.flatnonzero(suspect | (np.abs(found.velocity) > MAX_SHIFT))
        for margin in self.settings.emission_margins:
            if len(rows):
                variance = np.where(
                    second_looks.rim(seen.scatter[rows]), seen.variance[rows], np.inf
                )
                rows = rows[second_looks.spills(seen.flux[rows] - found.model[rows], variance)]
            if len(rows):
                wider = self._attempt(binned[rows], found.velocity[rows], margin)
                attempt.replace(rows, wider, np.ones(len(rows), bool))

    def _drop_spikes(self, seen: Observations, found: Estimates, clip: float) -> None:
        """Fit again without the few bins that miss by far more than the rest."""
        rows = np.flatnonzero(found.worst > clip)
        if len(rows):
            some, first = seen[rows], found[rows]
            some.variance[second_looks.spikes(some, first, clip)] = np.inf
            seen[rows], found[rows] = some, self.solve(some, first.parameters)
